"""Runs an adapter natively, with stand-ins for the host and the server."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from . import _cursors, _pages, _values, helper, http
from ._guard import guarded
from .adapter import A, Adapter, Query, Session
from .errors import ConfigurationInvalid
from .metadata import Collection, Record


class Host:
    """Stands in for HelperApi. It keeps state, and answers other calls from `answers`."""

    def __init__(self, params: dict[str, Any]) -> None:
        self.params = params
        self.state: dict[str, bytes | None] = {}
        self.answers: dict[str, Callable[..., Any]] = {}
        self.calls: list[tuple[Any, ...]] = []

    def __call__(self, call: str, *arguments: Any) -> Any:
        """Answers a call by its WIT name, with underscores."""
        self.calls.append((call, *arguments))
        match call, arguments:
            case "get_parameter", [name]:
                value = self.params.get(name, [])
                return value if isinstance(value, list) else [value]
            case "get_state", [key]:
                return self.state.get(key)
            case "set_state", [key, value]:
                self.state[key] = value
        return self.answers[call](*arguments) if call in self.answers else None


def start(adapter: type[A], host: Host | None = None, /, **params: Any) -> A:
    """An adapter with these parameters, whose cycle has started."""
    host = helper.host = host or Host({})
    host.params.update(params)
    for it in adapter.parameters:
        if it.required and it.name not in host.params:
            raise ConfigurationInvalid(f"`params.{it.name}` is missing")
    started = guarded(adapter())
    started.start_sync(Session("test", dry_run=False))
    return started


def serve(answer: Callable[[http.Request], http.Response]) -> None:
    """Lets a function answer every request."""
    http.transport = answer


def records(adapter: Adapter, query: Query | str) -> list[Record]:
    """A listing, read back from real pages. A record that was rejected raises its error."""
    query = Query(query) if isinstance(query, str) else query
    structure = {it.name: it for it in adapter.structures()}[query.structure]
    cursor, is_last = _cursors.of_records(adapter, structure, query), False
    found: list[Record] = []
    while not is_last:
        page, is_last = cursor.next()
        if page.rejects:
            raise page.rejects[0]
        rows: list[Record] = [{structure.key: id} for id in _unpack(page.ids)]
        for column in page.columns:
            marks = column.marks or bytes(len(rows))
            for row, mark, cell in zip(rows, marks, _unpack(column.data), strict=True):
                if mark != _pages.ABSENT:
                    row[column.name] = None if mark else _given(column, cell)
        found += rows
    return found


def _given(column: _pages.Column, cell: Any) -> Any:
    if isinstance(column.member, Collection):
        fields = column.member.members
        return [{name: _values.given(fields[name], it[name]) for name in it} for it in cell]
    return _values.given(column.member, cell)


def _unpack(cells: _pages.Packed | list[Any]) -> list[Any]:
    if isinstance(cells, list):
        return cells
    is_text = isinstance(cells.data, str)
    data = cells.data.encode() if is_text else cells.data
    pieces = [data[start:end] for start, end in pairwise([0, *cells.ends])]
    return [piece.decode() for piece in pieces] if is_text else pieces
