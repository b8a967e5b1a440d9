"""What an adapter says about itself and its system. A label is the name until another is given."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

Kind: TypeAlias = Literal[
    "boolean",
    "integer",
    "float",
    "decimal",
    "text",
    "bytes",
    "date",
    "time",
    "timestamp",
    "uuid",
    "json",
]
Operation: TypeAlias = Literal["create", "update", "delete"]

Record: TypeAlias = dict[str, Any]
"""Values by name. `None` is null; what is left out is absent, and the host keeps its value."""


@dataclass(frozen=True)
class Field:
    """A field that needs more than its kind. The options are those of the WIT's `field`."""

    kind: Kind
    _: KW_ONLY
    label: str | None = None
    required: bool = False
    identifying: bool = False
    read_only: bool = False
    create_only: bool = False
    max_length: int | None = None
    empty_is_null: bool = False
    untyped: bool = False

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise ValueError(f"{self.kind!r} is no kind; use one of {', '.join(get_args(Kind))}")


@dataclass(frozen=True)
class Relation:
    """A reference to the structure `target`: an ID, or with `multiple` a list of them."""

    target: str
    _: KW_ONLY
    label: str | None = None
    multiple: bool = False
    required: bool = False
    postponable: bool = True


@dataclass(frozen=True)
class Collection:
    """Child records that change with their parent: a list of records with these fields."""

    fields: Mapping[str, Kind | Field]
    _: KW_ONLY
    label: str | None = None

    @cached_property
    def members(self) -> dict[str, Field]:
        """`fields`, with a `Field` for each bare kind."""
        return {name: Field(it) if isinstance(it, str) else it for name, it in self.fields.items()}


Member: TypeAlias = Field | Relation | Collection
Fields: TypeAlias = Mapping[str, Kind | Member]


@dataclass(frozen=True)
class Structure:
    """A kind of record that can be mapped to a table.

    `key`, `version` and `modified` name the members of a record that hold its ID, its version and
    the time of its last change. They need not be among the fields.
    """

    name: str
    fields: Fields
    _: KW_ONLY
    key: str = "id"
    version: str | None = None
    modified: str | None = None
    label: str | None = None
    origin: str = ""
    writable: bool | Sequence[Operation] = False
    locks: bool = False
    idempotent_create: bool = False

    @cached_property
    def members(self) -> dict[str, Member]:
        """`fields`, with a `Field` for each bare kind."""
        return {name: Field(it) if isinstance(it, str) else it for name, it in self.fields.items()}


@dataclass(frozen=True)
class Parameter:
    """A setting. With `choices` it takes one of those texts, and with `repeated` a list."""

    name: str
    kind: Literal["text", "integer", "float", "boolean", "table"] = "text"
    _: KW_ONLY
    label: str | None = None
    hint: str = ""
    default: Any = None
    choices: Sequence[str] = ()
    repeated: bool = False
    required: bool = False
    secret: bool = False

    @property
    def defaults(self) -> list[Any]:
        """The default, as the list of values that the interface takes."""
        if self.default is None:
            return []
        return list(self.default) if self.repeated else [self.default]
