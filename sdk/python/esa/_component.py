"""Serves the exported WIT functions from an `Adapter`. Only a component imports this."""

from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err, Ok, Result
from wit_world import exports
from wit_world.exports import esa
from wit_world.imports import esa_adapter_types as types
from wit_world.imports import metadata, pages

from . import _cursors, _imports, _pages, _wire, errors, helper, http
from ._guard import guarded
from ._values import id_of, iso, micros, written
from .adapter import Adapter, NewRecord, Query, Revision, Session
from .metadata import Collection, Field, Member, Relation, Structure

helper.host = _imports.call_helper
http.transport = _imports.send

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def _served(method: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Turns every exception into one of the interface's errors."""

    @wraps(method)
    def serve(*arguments: Arguments.args, **named: Arguments.kwargs) -> T:
        try:
            return method(*arguments, **named)
        except BaseException as error:
            raise Err(_wire.error(error)) from None

    return serve


def _query(it: pages.Query) -> Query:
    return Query(it.structure, it.fields, iso(it.since), it.checkpoint)


def _revision(it: types.Revision) -> Revision:
    return Revision(it.version, iso(it.modified))


class Component(exports.Esa):
    """An adapter as the host sees it. Every listing goes through a cursor."""

    def __init__(self, adapter: type[Adapter]) -> None:
        self._make = adapter
        self._cursors: dict[str, _cursors.Cursor[Any]] = {}
        self._opened = 0

    @cached_property
    def _adapter(self) -> Adapter:
        # Not in `__init__`, which runs while the component is built.
        return guarded(self._make())

    @cached_property
    def _structures(self) -> dict[str, Structure]:
        return {it.name: it for it in self._adapter.structures()}

    def _structure(self, name: str) -> Structure:
        if name not in self._structures:
            raise errors.ConfigurationInvalid(f"the adapter has no structure `{name}`")
        return self._structures[name]

    def _members(self, name: str) -> Mapping[str, Member]:
        """Of a structure or a collection."""
        if name not in self._structures:
            for structure in self._structures.values():
                if isinstance(member := structure.members.get(name), Collection):
                    return member.members
        return self._structure(name).members

    def _keep(self, cursor: _cursors.Cursor[Any]) -> pages.Cursor:
        self._opened += 1
        self._cursors[str(self._opened)] = cursor
        return pages.Cursor(str(self._opened), cursor.listing.estimate)

    def _written(self, structure: str, answer: object) -> types.Written:
        id, values = written(self._structure(structure), _pages.checked(answer))
        it = _wire.record(self._structure(structure), values, id)
        return types.Written(it.id, it.revision, it.values)

    @_served
    def get_parameters_meta(self, locale: str) -> list[metadata.Parameter]:
        return [_wire.parameter(it) for it in self._make.parameters]

    @_served
    def get_allowed_run_modes(self) -> metadata.RunModes:
        return metadata.RunModes(_wire.flags(metadata.RunModes, self._make.run_modes))

    @_served
    def configure(self, system: str, force: bool) -> str | None:
        return system if self._adapter.configure(system, force) else None

    @_served
    def start_sync(self, session: esa.Session) -> esa.ProtocolVersion:
        vars(self).pop("_structures", None)
        self._adapter.start_sync(Session(session.system, session.dry_run))
        return esa.ProtocolVersion(1, 1)

    @_served
    def end_sync(self) -> None:
        self._adapter.end_sync()

    @_served
    def need_sync_again(self) -> bool:
        return self._adapter.need_sync_again()

    @_served
    def lease_session(self) -> None:
        self._adapter.lease_session()

    def sync_error_notify(self, message: str) -> None:
        try:
            self._adapter.sync_error_notify(message)
        except Exception as error:
            helper.log("warn", errors.explain(error))

    @_served
    def release(self) -> None:
        self._adapter.release()

    @_served
    def get_current_utc_time(self) -> int | None:
        now = self._adapter.current_time()
        return None if now is None else micros(now)

    @_served
    def get_structure_list(self, locale: str) -> list[metadata.Structure]:
        vars(self).pop("_structures", None)
        self._adapter.locale = locale
        return [_wire.structure(it) for it in self._structures.values()]

    @_served
    def get_field_list(self, structure: str, locale: str) -> list[metadata.Field]:
        members = self._members(structure).items()
        return [_wire.field(name, it) for name, it in members if isinstance(it, Field)]

    @_served
    def get_relations(self, structure: str, locale: str) -> list[metadata.Relation]:
        members = self._members(structure).items()
        return [_wire.relation(name, it) for name, it in members if isinstance(it, Relation)]

    @_served
    def get_collections(self, structure: str, locale: str) -> list[metadata.Collection]:
        members = self._members(structure).items()
        found = ((name, it) for name, it in members if isinstance(it, Collection))
        return [metadata.Collection(name, it.label or name) for name, it in found]

    def get_modified(self, query: pages.Query) -> None:
        return None

    @_served
    def get_modified_paged(self, query: pages.Query) -> pages.Cursor:
        structure = self._structure(query.structure)
        return self._keep(_cursors.of_records(self._adapter, structure, _query(query)))

    def get_deleted(self, query: pages.Query) -> None:
        return None

    @_served
    def get_deleted_paged(self, query: pages.Query) -> pages.Cursor:
        structure = self._structure(query.structure)
        return self._keep(_cursors.of_deletions(self._adapter, structure, _query(query)))

    @_served
    def read_data_page(self, cursor: str, index: int) -> pages.DataPage:
        open = self._cursors[cursor]
        page, is_last = open.next()
        if isinstance(page, _pages.Packed):
            return pages.DataPage_Deleted(pages.IdPage(_wire.texts(page), is_last))
        return pages.DataPage_Records(_wire.page(page, open.listing if is_last else None))

    def lease_cursor(self, cursor: str) -> None:
        pass

    @_served
    def close_cursor(self, cursor: str) -> None:
        del self._cursors[cursor]

    @_served
    def count_range(self, structure: str, min: str, max: str) -> int:
        return int(self._adapter.count_range(structure, min, max))

    @_served
    def read(self, structure: str, id: str) -> types.ExternalRecord:
        return _wire.record(self._structure(structure), self._adapter.read(structure, id))

    @_served
    def read_many(
        self, structure: str, ids: list[str]
    ) -> list[Result[types.ExternalRecord, types.Error]]:
        def result(answer: object) -> Result[types.ExternalRecord, types.Error]:
            if isinstance(answer, errors.Error):
                return Err(_wire.error(answer))
            try:
                return Ok(_wire.record(self._structure(structure), answer))
            except errors.RecordFailed as fault:
                return Err(_wire.error(fault))

        return [result(answer) for answer in self._adapter.read_many(structure, ids)]

    @_served
    def choose_id(self, structure: str, values: list[types.NamedValue]) -> str | None:
        id = self._adapter.choose_id(structure, _wire.values(self._members(structure), values))
        return None if id is None else id_of(self._structure(structure).key, id)

    @_served
    def create(self, structure: str, new: types.NewRecord) -> types.Written:
        values = _wire.values(self._members(structure), new.values)
        try:
            answer = self._adapter.create(structure, NewRecord(values, new.id, new.idempotency_key))
        except errors.NotFound as error:
            # A 404 here is about the path, and its message says which.
            raise errors.RecordFailed(str(error)) from None
        return self._written(structure, answer)

    @_served
    def update(
        self, structure: str, id: str, last_seen: types.Revision, values: list[types.NamedValue]
    ) -> types.Written:
        changes = _wire.values(self._members(structure), values)
        answer = self._adapter.update(structure, id, _revision(last_seen), changes)
        return self._written(structure, answer)

    @_served
    def delete(self, structure: str, id: str, last_seen: types.Revision) -> None:
        self._adapter.delete(structure, id, _revision(last_seen))

    @_served
    def check_delayed_create(self, structure: str, token: str) -> types.Written:
        return self._written(structure, self._adapter.check_delayed(structure, token))

    def check_delayed_update(self, structure: str, token: str) -> types.Written:
        return self.check_delayed_create(structure, token)

    @_served
    def check_delayed_delete(self, structure: str, token: str) -> None:
        self._adapter.check_delayed(structure, token)

    @_served
    def get_progress_report(self) -> str | None:
        return self._adapter.progress_report()

    @_served
    def get_detailed_report(self) -> str | None:
        return self._adapter.detailed_report()
