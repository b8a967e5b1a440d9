"""Refuses a method that leaves its work for later, where it would pass for done and never run."""

from collections.abc import Callable
from inspect import isasyncgen, isawaitable, iscoroutine, isfunction, isgenerator
from typing import Any

from .adapter import A, Adapter
from .errors import Fatal

_LISTINGS = ("structures", "records", "deleted", "read_many")


def _checked(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        result = method(*arguments, **named)
        if iscoroutine(result):
            # Else Python warns of it as well.
            result.close()
        if isawaitable(result) or isasyncgen(result):
            raise Fatal(f"the method `{name}` cannot be async or return an awaitable")
        if isgenerator(result) and name not in _LISTINGS:
            raise Fatal(f"the method `{name}` cannot be a generator")
        return result

    return call


def guarded(adapter: A) -> A:
    """The adapter, with the result of each of the interface's methods checked."""
    for name, default in vars(Adapter).items():
        if isfunction(default) and not name.startswith("_"):
            vars(adapter)[name] = _checked(name, getattr(adapter, name))
    return adapter
