"""JSON that rounds no number: one with a point or an exponent is a `Decimal`."""

import json
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

_plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def loads(text: str | bytes) -> Any:
    """Reads a document, or raises `ValueError`."""
    return json.loads(text, parse_float=Decimal)


def dumps(value: object) -> str:
    """Writes a document. What JSON cannot hold raises `ValueError` or `TypeError`."""
    match value:
        case Mapping():
            members = (f"{_plain(str(name))}:{dumps(it)}" for name, it in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            return "[" + ",".join(map(dumps, value)) + "]"
        case Decimal() if value.is_finite():
            return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
        case date() | time():
            return _plain(value.isoformat())
        case UUID():
            return _plain(str(value))
    return _plain(value)
