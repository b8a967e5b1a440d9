"""Draws a listing from an author's iterable, a page at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from time import monotonic
from typing import Any, Generic, TypeVar

from . import _pages
from ._values import id_of
from .adapter import Adapter, Listing, Query
from .errors import Fatal, NotFound, RecordFailed, TryAgain
from .metadata import Structure

# A page aims at these, and one far larger is cut in half.
_BYTES, _SECONDS, _ENTRIES = 512 << 10, 0.25, 4096
_TOO_MANY_BYTES = 8 * _BYTES

P = TypeVar("P", _pages.Page, _pages.Packed)


class Cursor(Generic[P]):
    """Pages start small and grow, so that large or slow records stay within a call's limits."""

    def __init__(self, open: Callable[[], Listing], build: Callable[[list[Any]], P]) -> None:
        self._open = open
        self._build: Callable[[list[Any]], P] = build
        self._room = 16
        self._is_under_way = False
        self._start()

    def _start(self) -> None:
        try:
            self.listing = self._open()
        except (NotFound, RecordFailed) as error:
            raise _failed(error) from None
        records: Iterable[Any] = self.listing.records
        if isinstance(records, Mapping | str | bytes):
            # An empty one would pass for a system without records.
            raise TypeError(f"the adapter gave a {type(records).__name__} as a listing")
        self._entries: Iterator[Any] = iter(records)
        self._drawn: list[Any] = []
        self._has_ended = self._has_raised = False

    def _draw(self) -> None:
        # A generator that has raised ends at once, which would pass for the end of the records.
        if self._has_raised and self._is_under_way:
            raise Fatal("the listing has failed, and cannot go on")
        if self._has_raised:
            self._start()
        self._has_raised = True
        drawn, wait = self._drawn, None
        try:
            for entry in islice(self._entries, max(0, self._room - len(drawn))):
                if type(entry) is TryAgain:
                    wait = entry
                    break
                drawn.append(entry)
        except (NotFound, RecordFailed, TryAgain) as error:
            if isinstance(error, TryAgain) and not self._is_under_way:
                raise
            raise _failed(error) from None
        self._has_raised = False
        if wait:
            raise wait
        self._has_ended |= len(drawn) < self._room

    def next(self) -> tuple[P, bool]:
        """A page, and whether it is the last. After `TryAgain` it can be called again."""
        started = monotonic()
        self._draw()
        count = min(self._room, len(self._drawn))
        page = self._build(self._drawn[:count])
        while (size := page.size()) > _TOO_MANY_BYTES and count > 1:
            count //= 2
            page = self._build(self._drawn[:count])
        del self._drawn[:count]
        growth = min(4, _BYTES / (size + 1), _SECONDS / (monotonic() - started + 1e-6))
        self._room = max(1, min(_ENTRIES, int(count * growth)))
        self._is_under_way = True
        return page, self._has_ended and not self._drawn


def _failed(error: Exception) -> Fatal:
    return Fatal(f"the listing cannot go on: {str(error) or type(error).__name__}")


def of_records(adapter: Adapter, structure: Structure, query: Query) -> Cursor[_pages.Page]:
    """Opens a listing of records."""

    def open() -> Listing:
        listing = adapter.records(query)
        return listing if isinstance(listing, Listing) else Listing(listing)

    return Cursor(open, lambda entries: _pages.build(structure, query.fields, entries))


def of_deletions(adapter: Adapter, structure: Structure, query: Query) -> Cursor[_pages.Packed]:
    """Opens a listing of deleted IDs."""

    def open() -> Listing:
        ids: Iterable[Any] = adapter.deleted(query)
        return Listing(ids)

    return Cursor(open, lambda ids: _pages.pack([id_of(structure.key, id) for id in ids]))
