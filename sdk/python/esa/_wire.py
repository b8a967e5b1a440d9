"""Converts to and from the types that componentize-py generates for the WIT."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from wit_world.imports import esa_adapter_types as types
from wit_world.imports import metadata, pages

from . import _pages, _values, errors, json
from ._imports import printable
from .adapter import Listing
from .metadata import Collection, Field, Kind, Member, Parameter, Record, Relation, Structure

_SCALARS = {kind: getattr(types, f"Scalar_{kind.title()}") for kind in get_args(Kind)}
_SCALAR_FIELDS = {case: Field(kind) for kind, case in _SCALARS.items()}


def error(it: BaseException) -> types.Error:
    """Any exception as the interface's error."""
    message = printable(str(it))
    match it:
        case errors.RecordFailed():
            return types.Error_RecordFailed(_problem(it))
        case errors.NotFound():
            return types.Error_NotFound()
        case errors.OptimisticLockFailure():
            return types.Error_OptimisticLockFailure()
        case errors.Delayed():
            return types.Error_Delayed(types.Delay(message, _millis(it.after)))
        case errors.TryAgain():
            after = None if it.after is None else _millis(it.after)
            return types.Error_TryAgain(types.Retry(message, after))
        case errors.OutcomeUnknown():
            return types.Error_OutcomeUnknown(message)
        case errors.CheckpointExpired():
            return types.Error_CheckpointExpired()
        case errors.AuthenticationFailed():
            return types.Error_AuthenticationFailed(message)
        case errors.ConfigurationInvalid():
            return types.Error_ConfigurationInvalid(message)
        case errors.Unsupported():
            return types.Error_Unsupported()
        case errors.Fatal():
            return types.Error_Fatal(message)
    return types.Error_Fatal(printable(errors.explain(it)))


def _millis(seconds: float) -> int:
    return int(max(0, min(seconds * 1000, 2**32 - 1)))


def _problem(it: errors.RecordFailed) -> types.Problem:
    return types.Problem(it.field, printable(str(it)))


def parameter(it: Parameter) -> metadata.Parameter:
    """A parameter's description."""
    kind = getattr(metadata, f"ParameterKind_{it.kind.title()}")()
    value = getattr(metadata, f"ParameterValue_{it.kind.title()}")
    convert = json.dumps if it.kind == "table" else _values.CONVERTERS[it.kind]
    return metadata.Parameter(
        name=it.name,
        label=it.label or it.name,
        hint=it.hint,
        kind=metadata.ParameterKind_Choice(list(it.choices)) if it.choices else kind,
        repeated=it.repeated,
        required=it.required,
        secret=it.secret,
        default=[value(convert(one)) for one in it.defaults],
    )


def flags(all: Any, names: Sequence[str]) -> Any:
    """The named members of a `Flag` class."""
    return all(sum({all[name.upper().replace("-", "_")].value for name in names}))


def structure(it: Structure) -> metadata.Structure:
    """A structure's description."""
    writes = ("create", "update", "delete") if it.writable is True else it.writable or ()
    return metadata.Structure(
        name=it.name,
        label=it.label or it.name,
        origin=it.origin,
        operations=flags(metadata.Operations, writes),
        locks=it.locks,
        idempotent_create=it.idempotent_create,
        timestamped=it.modified is not None,
    )


def field(name: str, it: Field) -> metadata.Field:
    """A field's description."""
    return metadata.Field(
        name=name,
        label=it.label or name,
        kind=types.Kind[it.kind.upper()],
        required=it.required,
        identifying=it.identifying,
        settable_on_create=not it.read_only,
        settable_on_update=not (it.read_only or it.create_only),
        max_length=it.max_length,
        empty_is_null=it.empty_is_null,
        untyped=it.untyped,
    )


def relation(name: str, it: Relation) -> metadata.Relation:
    """A relation's description."""
    postponable = it.postponable and not it.required
    return metadata.Relation(
        name, it.label or name, it.target, it.multiple, it.required, postponable
    )


def _scalar(it: Field, cell: Any) -> types.Scalar:
    scalar: types.Scalar = types.Scalar_Null() if cell is None else _SCALARS[it.kind](cell)
    return scalar


def _children(it: Collection, children: list[Record]) -> list[list[types.ChildField]]:
    return [
        [types.ChildField(name, _scalar(it.members[name], cell)) for name, cell in child.items()]
        for child in children
    ]


def _value(member: Member, cell: Any) -> types.Value:
    match member:
        case Field():
            return types.Value_Scalar(_scalar(member, cell))
        case Relation():
            return types.Value_Relation(cell or [])
        case Collection():
            return types.Value_Collection(_children(member, cell or []))


def record(it: Structure, given: object, id: str | None = None) -> types.ExternalRecord:
    """One record. `id` stands in if it has none."""
    values = _pages.checked(given)
    cells = _values.cells(it.members, values)
    return types.ExternalRecord(
        _values.id_of(it.key, values.get(it.key, id)),
        types.Revision(_values.version_of(it, values), _values.modified_of(it, values)),
        [types.NamedValue(name, _value(it.members[name], cell)) for name, cell in cells.items()],
    )


def _given(scalar: types.Scalar) -> Any:
    if isinstance(scalar, types.Scalar_Null):
        return None
    return _values.given(_SCALAR_FIELDS[type(scalar)], scalar.value)


def values(members: Mapping[str, Member], named: list[types.NamedValue]) -> Record:
    """The values of a write, as the author gets them."""

    def given(name: str, value: types.Value) -> Any:
        match value:
            case types.Value_Scalar(scalar):
                return _given(scalar)
            case types.Value_Relation(ids):
                return _values.given(members.get(name), ids)
            case types.Value_Collection(children):
                return [{it.name: _given(it.value) for it in child} for child in children]

    return {it.name: given(it.name, it.value) for it in named}


def texts(packed: _pages.Packed) -> pages.Texts:
    """Many texts."""
    return pages.Texts(packed.data, packed.ends)


def _column(it: _pages.Column) -> pages.Column:
    cells: Any = it.data
    data: pages.ColumnData
    match it.member:
        case Relation():
            data = pages.ColumnData_Relation(cells)
        case Collection() as member:
            data = pages.ColumnData_Collection([_children(member, cell) for cell in cells])
        case Field("boolean"):
            data = pages.ColumnData_Boolean(bytes(cells))
        case Field("bytes"):
            data = pages.ColumnData_Bytes(pages.Blobs(cells.data, cells.ends))
        case Field(kind):
            case = getattr(pages, f"ColumnData_{kind.title()}")
            data = case(texts(cells) if isinstance(cells, _pages.Packed) else cells)
    return pages.Column(it.name, it.marks, data)


def _end(it: Listing) -> pages.ListingEnd:
    checkpoint: pages.Checkpoint | None = None
    if it.position is not None:
        checkpoint = pages.Checkpoint_Position(str(it.position))
    elif it.content is not None:
        checkpoint = pages.Checkpoint_Content(str(it.content))
    return pages.ListingEnd(pages.Scope[it.scope.upper()], checkpoint)


def page(it: _pages.Page, ended: Listing | None) -> pages.Page:
    """A page, which is the last if its listing has `ended`."""
    return pages.Page(
        ids=texts(it.ids),
        versions=texts(it.versions),
        modified=it.modified,
        columns=[_column(column) for column in it.columns],
        rejects=[pages.Reject(_reject_id(one), _problem(one)) for one in it.rejects],
        end=_end(ended) if ended else None,
    )


def _reject_id(it: errors.RecordFailed) -> str | None:
    return None if it.id is None else _values.id_of("id", it.id)
