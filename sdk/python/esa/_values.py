"""Turns an author's values into what each kind crosses as, exactly or not at all."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import isnan
from reprlib import repr as brief
from typing import Any
from uuid import UUID

from . import json
from .errors import OutcomeUnknown, RecordFailed
from .metadata import Collection, Field, Member, Record, Relation, Structure

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DIGITS = re.compile("-?[0-9]+")
INTEGERS = range(-(2**63), 2**63)


def _of(value: Any, *types: type) -> Any:
    # To Python a boolean is an integer, and a timestamp is a date.
    if not isinstance(value, types) or type(value) in (bool, datetime) and type(value) not in types:
        raise TypeError
    return value


def _exact(value: Any) -> Decimal:
    number = Decimal(str(_of(value, int, float, Decimal)))
    if not number.is_finite() or abs(number.adjusted()) > 400:
        raise ValueError
    return number


def _integer(value: Any) -> int:
    is_digits = isinstance(value, str) and _DIGITS.fullmatch(value)
    number = int(value) if is_digits or type(value) is int else _exact(value)
    # A float this large has been rounded already.
    if isinstance(value, float) and abs(value) >= 2**53:
        raise ValueError
    if number != int(number) or int(number) not in INTEGERS:
        raise ValueError
    return int(number)


def _float(value: Any) -> float:
    number = float(_of(value, float, int, Decimal))
    if isnan(number):
        raise ValueError
    if not isinstance(value, float):
        # The float is exact enough if, printed to as many digits, it gives the same ones.
        exact = Decimal(value)
        digits = len("".join(map(str, exact.as_tuple().digits)).rstrip("0"))
        if exact not in map(Decimal, [repr(number), f"{number:.{max(digits - 1, 0)}e}"]):
            raise ValueError
    return number


def _spelled(spell: Callable[[Any], str], *types: type) -> Callable[[Any], str]:
    """Text crosses as it is, and the host checks its spelling."""

    def convert(value: Any) -> str:
        text = value if isinstance(value, str) else spell(_of(value, *types))
        # Half a surrogate pair would stop the instance.
        return text if text.isascii() else text.encode().decode()

    return convert


_text = _spelled(str, int, UUID)

CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "boolean": lambda value: _of(value, bool),
    "integer": _integer,
    "float": _float,
    "decimal": _spelled(lambda value: format(_exact(value), "f"), Decimal, int, float),
    "text": _text,
    "bytes": lambda value: bytes(_of(value, bytes, bytearray, memoryview)),
    "date": _spelled(date.isoformat, date),
    "time": _spelled(time.isoformat, time),
    "timestamp": _spelled(datetime.isoformat, datetime),
    "uuid": _spelled(str, UUID),
    "json": lambda value: _text(json.dumps(value)),
}


def _convert(name: str, what: str, convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError):
        raise RecordFailed(f"{brief(value)} is not {what}", field=name) from None


def _id(value: Any) -> str:
    if not (text := _text(value)):
        raise ValueError
    return text


def id_of(name: str, value: Any) -> str:
    """An ID, given as text or as an integer under this name."""
    return str(_convert(name, "an ID", _id, value))


def cell(name: str, member: Member, value: Any) -> Any:
    """A value that is not null, as it crosses."""
    match member:
        case Field(kind):
            return _convert(name, f"a value of the kind {kind}", CONVERTERS[kind], value)
        case Relation():
            return [id_of(name, it) for it in (value if isinstance(value, list) else [value])]
        case Collection():
            children = _convert(name, "a list of records", _children, value)
            return [cells(member.members, child) for child in children]


def _children(value: Any) -> list[Record]:
    return [_of(child, dict) for child in _of(value, list, tuple)]


def cells(members: dict[str, Member] | dict[str, Field], record: Record) -> Record:
    """A record's declared values, as they cross."""
    return {
        name: None if record[name] is None else cell(name, member, record[name])
        for name, member in members.items()
        if name in record
    }


def given(member: Member | None, value: Any) -> Any:
    """A value that crossed, as the author gets it."""
    match member:
        case _ if value is None:
            return None
        case Field("decimal"):
            return Decimal(value)
        case Field("json"):
            return json.loads(value)
        case Relation(multiple=False):
            return next(iter(value), None)
    return value


def micros(when: datetime | str) -> int:
    """A control time. One without an offset is taken as UTC."""
    moment: datetime = when if isinstance(when, datetime) else datetime.fromisoformat(when)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def iso(micros: int | None) -> str | None:
    """A control time as text."""
    if micros is None:
        return None
    return (_EPOCH + micros * _MICROSECOND).isoformat(timespec="microseconds")[:-6] + "Z"


def version_of(structure: Structure, record: Record) -> str | None:
    """A record's version, if it has one."""
    if structure.version is None or (value := record.get(structure.version)) is None:
        return None
    return str(_convert(structure.version, "a version", _text, value))


def modified_of(structure: Structure, record: Record) -> int | None:
    """When a record last changed, if it says."""
    if structure.modified is None or (value := record.get(structure.modified)) is None:
        return None
    return int(_convert(structure.modified, "an ISO 8601 time", micros, value))


def written(structure: Structure, answer: Record) -> tuple[str, Record]:
    """The ID in a write's answer, and the values that fit.

    One that does not fit is for the next listing to report, as the ID must not be lost.
    """

    def fits(name: str, value: Any) -> bool:
        try:
            if value is not None and name in structure.members:
                cell(name, structure.members[name], value)
            version_of(structure, {name: value})
            modified_of(structure, {name: value})
        except RecordFailed:
            return False
        return True

    try:
        id = id_of(structure.key, answer.get(structure.key))
    except RecordFailed as fault:
        # That error would promise that nothing was written.
        raise OutcomeUnknown(f"`{structure.key}` of a write's answer: {fault}") from None
    return id, {name: value for name, value in answer.items() if fits(name, value)}
