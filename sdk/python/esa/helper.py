"""HelperApi: what the host offers an adapter. The WIT's `helper-api` describes each call."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, cast

from .errors import Fatal


class NotMapped(Fatal):
    """The structure is not mapped for this system, or no run is under way."""


def _outside(call: str, *_: Any) -> Any:
    raise RuntimeError(f"no host answers `{call}`; in a test, use `esa.testing.start`")


host: Callable[..., Any] = _outside
"""Takes a call's name and arguments. The component sets it, or `esa.testing` does."""


def parameter(name: str) -> list[Any]:
    """A parameter's values. `Adapter.params` has them all."""
    return list(host("get_parameter", name))


def log(level: Literal["debug", "info", "warn", "error"], message: object) -> None:
    """Writes a line to the host's log. `print` does so at the level `info`."""
    host("log", level, str(message))


def progress(done: int, total: int | None = None) -> None:
    """Says how far the current listing is, in any unit."""
    host("progress", done, total)


def state(key: str) -> bytes | None:
    """A value that `set_state` saved, in this run or an earlier one."""
    return cast(bytes | None, host("get_state", key))


def set_state(key: str, value: bytes | None) -> None:
    """Saves or removes a value. That lasts if the cycle ends well, and never in a dry run."""
    host("set_state", key, value)


def start_sync() -> None:
    """Asks for another run after this one."""
    host("start_sync")


def detect_deleted(structure: str, order: Literal["text", "integer"]) -> list[str]:
    """Lets the host find deletions by bisection over `count_range`. Return this from `deleted`."""
    host("detect_deleted", structure, order)
    return []


def _notify(call: str, structure: str, ids: Iterable[str]) -> bool:
    try:
        host(call, structure, list(ids))
    except NotMapped:
        return False
    return True


def track_deleted(structure: str, ids: Iterable[str]) -> bool:
    """Says that records are gone. It answers false if the structure is not mapped."""
    return _notify("track_deleted", structure, ids)


def notice_changed(structure: str, ids: Iterable[str]) -> bool:
    """Says that records changed unseen by listings. False if the structure is not mapped."""
    return _notify("notice_changed", structure, ids)


def known_ids(structure: str) -> Iterator[str]:
    """The IDs that the host believes to exist, in text order."""
    after = None
    while ids := host("known_ids", structure, after, 10_000):
        yield from ids
        after = ids[-1]


def reserve_numbers(structure: str, field: str, first: int) -> int:
    """The number to start at when numbering records: `first`, unless the table uses that."""
    try:
        return cast(int, host("reserve_numbers", structure, field, first))
    except NotMapped:
        return first


def create_xref(object: str, id: str, key: str | None = None) -> str:
    """Gives an ID a canonical key, which is generated unless it is given."""
    return cast(str, host("create_xref", object, id, key))


def insert_xref(object: str, id: str, key: str) -> None:
    """Ties an ID to a canonical key."""
    host("insert_xref", object, id, key)


def canonical_key(object: str, id: str) -> str | None:
    """An ID's canonical key, if it has one."""
    return cast(str | None, host("get_canonical_key", object, id))


def native_id(object: str, key: str) -> str | None:
    """A canonical key's ID, if it has one."""
    return cast(str | None, host("get_native_id", object, key))


def delete_xref(object: str, key: str) -> None:
    """Deletes one cross-reference, if it is there."""
    host("delete_xref", object, key)


def delete_by_object(object: str) -> None:
    """Deletes all of this system's cross-references for an object."""
    host("delete_by_object", object)


def close_latch(object: str, key: str) -> None:
    """Keeps a row from being pushed to this system."""
    host("close_latch", object, key)


def open_latch(object: str, key: str) -> None:
    """Lets it be pushed again."""
    host("open_latch", object, key)


def is_latch_closed(object: str, key: str) -> bool:
    """A latch that was never closed is open."""
    return bool(host("is_latch_closed", object, key))
