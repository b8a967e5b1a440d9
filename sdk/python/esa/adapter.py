"""The class that an author extends, and its defaults. Times are ISO 8601 texts."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from inspect import iscoroutinefunction
from typing import Any, Literal, TypeAlias, TypeVar

from . import helper
from .errors import Error, RecordFailed, TryAgain, Unsupported
from .metadata import Parameter, Record, Structure

RunMode: TypeAlias = Literal["manual", "sync-actions", "external-triggered"]

Records: TypeAlias = Iterable[Record | RecordFailed | TryAgain]
"""Yield `RecordFailed` to go on past a bad record, and `TryAgain` to be resumed after a wait."""


@dataclass(frozen=True)
class Session:
    """The cycle that is starting."""

    system: str
    dry_run: bool


@dataclass(frozen=True)
class Query:
    """What to list. Giving more than was asked for is always allowed."""

    structure: str
    fields: Sequence[str] = ()
    since: str | None = None
    checkpoint: str | None = None


@dataclass(frozen=True)
class Revision:
    """The state of a record that a write was planned on."""

    version: str | None = None
    modified: str | None = None


@dataclass(frozen=True)
class NewRecord:
    """A record to create. It must get the `id`, if `choose_id` gave one."""

    values: Record
    id: str | None = None
    idempotency_key: str = ""


@dataclass
class Listing:
    """Records, with what they cover and the checkpoint that the next query brings back.

    The checkpoint is a `position` in the system's history, or names the whole `content`. These
    and `scope` are read after the last record, so a generator may set them as it goes.
    """

    records: Records = ()
    _: KW_ONLY
    scope: Literal["complete", "changes", "unchanged", "partial"] = "complete"
    position: str | None = None
    content: str | None = None
    estimate: int | None = None


class Adapter(ABC):
    """An adapter. One object serves one run. The first three methods are required."""

    parameters: Sequence[Parameter] = ()
    run_modes: Sequence[RunMode] = ("manual", "sync-actions", "external-triggered")
    locale = "en"
    """The language that `structures` is asked for labels in."""

    @cached_property
    def params(self) -> dict[str, Any]:
        """Each parameter's value, else its default, else `None`; a list if it is repeated."""
        given = ((it, helper.parameter(it.name) or it.defaults) for it in self.parameters)
        return {it.name: all if it.repeated else next(iter(all), None) for it, all in given}

    @abstractmethod
    def structures(self) -> Iterable[Structure]:
        """The structures that the system offers."""

    @abstractmethod
    def records(self, query: Query) -> Records | Listing:
        """Every record of a structure, or a `Listing` of fewer. They are drawn a page at a time."""

    @abstractmethod
    def read(self, structure: str, id: str) -> Record:
        """One record as it is now. Raise `NotFound` if there is none."""

    def read_many(self, structure: str, ids: list[str]) -> Iterable[Record | Error]:
        """What `read` would answer for each ID, in order. It may stop early, after one at least."""
        raise Unsupported

    def deleted(self, query: Query) -> Iterable[str | int | TryAgain]:
        """IDs deleted since the query's time or checkpoint. It follows a listing of changes."""
        raise Unsupported

    def count_range(self, structure: str, min: str, max: str) -> int:
        """How many records have an ID from `min` to `max`; see `helper.detect_deleted`."""
        raise Unsupported

    def choose_id(self, structure: str, values: Record) -> str | None:
        """The ID that a record with these values will get, if the adapter decides it."""
        return None

    def create(self, structure: str, new: NewRecord) -> Record:
        """Creates a record, and answers with its ID and any value stored otherwise than sent."""
        raise Unsupported

    def update(self, structure: str, id: str, last_seen: Revision, changes: Record) -> Record:
        """Sets the given fields and leaves the others. It answers as `create` does."""
        raise Unsupported

    def delete(self, structure: str, id: str, last_seen: Revision) -> None:
        """Deletes a record."""
        raise Unsupported

    def check_delayed(self, structure: str, token: str) -> Record:
        """The result of a write that raised `Delayed`. After a delete the record is ignored."""
        raise Unsupported

    def configure(self, system: str, force: bool) -> bool:
        """Whether new settings are accepted. The default tries them in an empty dry cycle."""
        self.start_sync(Session(system, dry_run=True))
        self.end_sync()
        return True

    def start_sync(self, session: Session) -> None:
        """Starts a cycle."""

    def end_sync(self) -> None:
        """Ends a cycle that went well."""

    def need_sync_again(self) -> bool:
        """Whether another cycle should follow at once."""
        return False

    def lease_session(self) -> None:
        """The instance is still in use."""

    def sync_error_notify(self, message: str) -> None:
        """Says why the run failed."""

    def release(self) -> None:
        """The last call."""

    def current_time(self) -> datetime | str | None:
        """The system's clock, if it can be read."""
        return None

    def progress_report(self) -> str | None:
        """An account of the run as a whole HTML page."""
        return None

    def detailed_report(self) -> str | None:
        """A plain-text log for debugging."""
        return None


A = TypeVar("A", bound=Adapter)


def export(adapter: type[A]) -> type[A]:
    """Makes a class the adapter of the module that is built."""
    for name in vars(Adapter):
        # Nothing would run its body, so a delete would pass for done.
        if iscoroutinefunction(getattr(adapter, name, None)):
            raise TypeError(f"the method `{name}` cannot be async")
    if sys.platform == "wasi":
        from ._component import Component

        # componentize-py calls this name, once for each function.
        component = Component(adapter)
        vars(sys.modules[adapter.__module__])["Esa"] = lambda: component
    return adapter
