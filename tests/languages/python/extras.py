"""The template's adapter, and with `params.extras` two structures that use the rest of the SDK."""

import random
from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, get_args

import adapter as template
import esa
from esa import helper

THING: esa.Fields = {
    **{kind: kind for kind in get_args(esa.Kind)},
    "owner": esa.Relation("contacts"),
    "parts": esa.Collection({"label": "text", "count": "integer"}),
}
NUMBER: esa.Fields = {"word": "text", "large": "integer", "price": "decimal", "day": "date"}

# The server's numbers are doubles, so these kinds are kept there as text.
SPELLINGS: dict[str, Any] = {
    "integer": (str, str),
    "decimal": (str, str),
    "bytes": (bytes.hex, bytes.fromhex),
    "json": (esa.json.dumps, esa.json.loads),
}


def respell(values: esa.Record, way: int) -> esa.Record:
    spelled = [name for name in SPELLINGS if values.get(name) is not None]
    return values | {name: SPELLINGS[name][way](values[name]) for name in spelled}


def stored(values: esa.Record, version: int) -> esa.Record:
    return respell(values, 0) | {"version": version, "changed": datetime.now(UTC)}


def number(id: int) -> esa.Record:
    word = None if id % 3 == 0 else f"é{id}🙂"
    price, day = Decimal(id).scaleb(-20), date(2024, 2, 29)
    return {"id": id, "word": word, "large": 2**63 - id, "price": price, "day": day}


def use_helper_api() -> None:
    key = helper.create_xref("own", "a")
    helper.insert_xref("own", "b", "k")
    helper.close_latch("own", "k")
    seen = [helper.canonical_key("own", "a") == key, helper.native_id("own", "k")]
    seen.append(helper.is_latch_closed("own", "k"))
    helper.open_latch("own", "k")
    helper.delete_xref("own", "k")
    helper.delete_by_object("own")
    helper.progress(1, 2)
    seen += [helper.is_latch_closed("own", "k"), helper.native_id("own", key) is None]
    seen += [helper.track_deleted("unmapped", ["1"]), helper.notice_changed("numbers", ["1"])]
    helper.log("warn", esa.json.dumps([*seen, len(list(helper.known_ids("numbers")))]))
    helper.log("warn", f"state {list(helper.state('key') or b'')} random {random.random()}")


@esa.export
class Api(template.Api):
    parameters = [*template.Api.parameters, esa.Parameter("extras", "table")]

    def structures(self) -> list[esa.Structure]:
        things = esa.Structure(
            "things", THING, version="version", modified="changed", writable=True, locks=True
        )
        extras = [things, esa.Structure("numbers", NUMBER)]
        return super().structures() + (extras if self.params["extras"] is not None else [])

    def records(self, query: esa.Query) -> Any:
        if query.structure != "numbers":
            return (respell(dict(it), 1) for it in super().records(query))  # type: ignore[arg-type]
        if query.checkpoint == "listed":
            return esa.Listing(self.numbers(0), scope="changes", position="listed")
        return esa.Listing(self.numbers(12_000), position="listed")

    def numbers(self, count: int) -> esa.Records:
        act = self.params["extras"].get("act")
        if act == "crash":
            raise ValueError("no numbers\ntoday")
        if act == "helper":
            use_helper_api()
        if act == "reject":
            yield {"id": "bad", "large": 2**63}
            yield esa.RecordFailed("unreadable", id="worse")
        helper.set_state("key", b"\x00\xff")
        for id in range(1, count + 1):
            if id == 5000:
                yield esa.TryAgain("busy", 0)
            yield number(id)

    def deleted(self, query: esa.Query) -> Iterable[int]:
        return self.params["extras"].get("deleted", [])  # type: ignore[no-any-return]

    def read(self, structure: str, id: str) -> esa.Record:
        if structure != "numbers":
            return respell(super().read(structure, id), 1)
        if not id.isdecimal() or int(id) in self.params["extras"].get("deleted", []):
            raise esa.NotFound
        return number(int(id))

    def read_many(self, structure: str, ids: list[str]) -> Iterable[esa.Record | esa.Error]:
        for id in ids:
            try:
                yield self.read(structure, id)
            except esa.NotFound as error:
                yield error

    def create(self, structure: str, new: esa.NewRecord) -> esa.Record:
        if structure == "contacts":
            return super().create(structure, new)
        raise esa.Delayed(
            str(super().create(structure, esa.NewRecord(stored(new.values, 1)))["id"])
        )

    def check_delayed(self, structure: str, token: str) -> esa.Record:
        return self.read(structure, token)

    def lock(self, id: str, last_seen: esa.Revision) -> int:
        version = int(self.read("things", id)["version"])
        if last_seen.version not in (None, str(version)):
            raise esa.OptimisticLockFailure
        return version

    def update(
        self, structure: str, id: str, last_seen: esa.Revision, changes: esa.Record
    ) -> esa.Record:
        if structure == "things":
            changes = stored(changes, self.lock(id, last_seen) + 1)
        return respell(super().update(structure, id, last_seen, changes), 1)

    def delete(self, structure: str, id: str, last_seen: esa.Revision) -> None:
        if structure == "things":
            self.lock(id, last_seen)
        super().delete(structure, id, last_seen)
