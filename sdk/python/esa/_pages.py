"""Turns records into columns. A column of one Python type is never looped over in Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import isnan
from operator import itemgetter
from types import EllipsisType, NoneType
from typing import Any

from ._values import INTEGERS, cell, id_of, modified_of, version_of
from .errors import RecordFailed
from .metadata import Field, Member, Record, Structure

NULL, ABSENT = 1, 2
_BLANKS: dict[str, Any] = {"boolean": False, "integer": 0, "float": 0.0, "bytes": b""}


@dataclass
class Packed:
    """Many texts or byte strings in one buffer, and where each ends, in bytes."""

    data: Any
    ends: list[int]

    def size(self) -> int:
        """Roughly how many bytes cross."""
        return len(self.data) + 4 * len(self.ends)


@dataclass
class Column:
    """One member's cells, of which those with a mark are placeholders."""

    name: str
    member: Member
    marks: bytes
    data: Packed | list[Any]

    def size(self) -> int:
        """Roughly how many bytes cross."""
        if isinstance(self.data, Packed):
            return self.data.size()
        return 8 * len(self.data) if isinstance(self.member, Field) else len(repr(self.data))


@dataclass
class Page:
    """Some records of a listing."""

    ids: Packed
    versions: Packed
    modified: list[int | None]
    columns: list[Column]
    rejects: list[RecordFailed]

    def size(self) -> int:
        """Roughly how many bytes cross."""
        return self.ids.size() + self.versions.size() + sum(it.size() for it in self.columns)


def pack(texts: list[str]) -> Packed:
    """Raises `UnicodeEncodeError` for half a surrogate pair."""
    data = "".join(texts)
    lengths = map(len, texts) if data.isascii() else map(len, map(str.encode, texts))
    return Packed(data, list(accumulate(lengths)))


def _pluck(name: str, records: list[Record]) -> list[Any]:
    """An ellipsis stands for an absent value."""
    try:
        return list(map(itemgetter(name), records))
    except KeyError:
        return [record.get(name, ...) for record in records]


def _are_fit(kind: str, cells: list[Any]) -> bool:
    """Whether cells of the kind's own Python type can cross as they are."""
    if kind == "integer":
        return min(cells) in INTEGERS and max(cells) in INTEGERS
    return not any(map(isnan, cells)) if kind == "float" else kind != "json"


def _column(name: str, member: Member, records: list[Record]) -> Column:
    kind = member.kind if isinstance(member, Field) else None
    blank = _BLANKS.get(kind, "") if kind else []
    cells = _pluck(name, records)
    types, marks = set(map(type, cells)), b""
    if not types.isdisjoint((NoneType, EllipsisType)):
        marks = bytes([NULL if it is None else ABSENT if it is ... else 0 for it in cells])
        cells = [blank if it is None or it is ... else it for it in cells]
    if not (kind and types <= {type(blank), NoneType, EllipsisType} and _are_fit(kind, cells)):
        marked = zip(marks or bytes(len(cells)), cells, strict=True)
        cells = [blank if mark else cell(name, member, it) for mark, it in marked]
    if kind == "bytes":
        blobs = Packed(b"".join(cells), list(accumulate(map(len, cells))))
        return Column(name, member, marks, blobs)
    return Column(name, member, marks, _texts(name, cells) if blank == "" else cells)


def _texts(name: str, texts: list[str]) -> Packed:
    try:
        return pack(texts)
    except UnicodeEncodeError:
        raise RecordFailed("the text is not valid Unicode", field=name) from None


def _ids(key: str, records: list[Record]) -> Packed:
    ids = _pluck(key, records)
    types = set(map(type, ids))
    if types == {int}:
        ids = list(map(str, ids))
    elif types != {str} or not all(ids):
        ids = [id_of(key, record.get(key)) for record in records]
    return _texts(key, ids)


def _sound_page(structure: Structure, names: Sequence[str], records: list[Record]) -> Page:
    def each(wanted: str | None, find: Callable[[Structure, Record], Any]) -> list[Any]:
        return [find(structure, record) for record in records] if wanted else []

    return Page(
        _ids(structure.key, records),
        pack([version or "" for version in each(structure.version, version_of)]),
        each(structure.modified, modified_of),
        [_column(name, structure.members[name], records) for name in names if records],
        [],
    )


def build(structure: Structure, wanted: Sequence[str], entries: list[Any]) -> Page:
    """A page of the wanted members, or of all. A record that cannot cross becomes a reject."""
    names = [name for name in structure.members if not wanted or name in wanted]
    if set(map(type, entries)) <= {dict}:
        try:
            return _sound_page(structure, names, entries)
        except RecordFailed:
            pass
    records, rejects = [], []
    for entry in entries:
        if isinstance(entry, RecordFailed):
            rejects.append(entry)
            continue
        record = checked(entry)
        id = None
        try:
            id = id_of(structure.key, record.get(structure.key))
            _sound_page(structure, names, [record])
            records.append(record)
        except RecordFailed as fault:
            rejects.append(RecordFailed(str(fault), field=fault.field, id=id))
    page = _sound_page(structure, names, records)
    page.rejects = rejects
    return page


def checked(record: object) -> Record:
    """What an adapter gave as a record."""
    if not isinstance(record, dict):
        raise TypeError(f"a record must be a dict, and the adapter gave a {type(record).__name__}")
    return record
