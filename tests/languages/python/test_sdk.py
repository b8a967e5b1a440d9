"""The SDK's logic, natively. It runs in a new project, beside a copy of the example."""

import unittest
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import product
from typing import Any
from uuid import UUID

import adapter
import example

import esa
from esa import _cursors, _pages, _values, http, testing
from esa.http import Request, Response

API = "https://example.com"


def answer(status: int, body: bytes) -> None:
    testing.serve(lambda _: Response(status, body))


def listing(kind: Any, records: Callable[[], Any]) -> esa.Adapter:
    """An adapter with one field, called `it`."""

    class One(example.People):
        def structures(self) -> list[esa.Structure]:
            return [esa.Structure("all", {"it": kind})]

        def records(self, query: esa.Query) -> Any:
            return records()

    return testing.start(One)


def cursor(records: Callable[[], Any]) -> _cursors.Cursor[_pages.Page]:
    structure = esa.Structure("all", {"it": "text"})
    return _cursors.of_records(listing("text", records), structure, esa.Query("all"))


def crossed(kind: Any, *values: Any) -> list[Any]:
    records = [{"id": id, "it": value} for id, value in enumerate(values)]
    return [it["it"] for it in testing.records(listing(kind, lambda: records), "all")]


class Values(unittest.TestCase):
    def test_they_cross_exactly(self) -> None:
        india = timezone(timedelta(hours=5.5))
        cases: list[tuple[Any, list[Any], list[Any]]] = [
            ("integer", [-(2**63), "9007199254740993"], [-(2**63), 2**53 + 1]),
            ("integer", [Decimal("2.0"), None, 3.0], [2, None, 3]),
            ("float", [Decimal("0.1"), 1, float("inf")], [0.1, 1.0, float("inf")]),
            ("float", [2**60, 1152921504606847000, 0], [2.0**60, 2.0**60, 0.0]),
            ("float", esa.json.loads("[0.10000000000000001, -1.50, 5e-324]"), [0.1, -1.5, 5e-324]),
            ("decimal", [Decimal("1E+3"), 0.1, 7], [Decimal(1000), Decimal("0.1"), Decimal(7)]),
            ("text", ["é🙂", "", None, "z", 5], ["é🙂", "", None, "z", "5"]),
            ("boolean", [True, None, False], [True, None, False]),
            ("bytes", [b"\xff", None, bytearray(b"a")], [b"\xff", None, b"a"]),
            ("date", [date(2024, 2, 29), "1899-12-31"], ["2024-02-29", "1899-12-31"]),
            ("time", [time(1, 2, 3, 4)], ["01:02:03.000004"]),
            ("timestamp", [datetime(2040, 1, 1, tzinfo=india)], ["2040-01-01T00:00:00+05:30"]),
            ("uuid", [UUID(int=0)], ["00000000-0000-0000-0000-000000000000"]),
            ("json", ["a", {"b": [Decimal("0.10")]}], ["a", {"b": [Decimal("0.10")]}]),
            (esa.Relation("all"), [7, None], ["7", None]),
            (esa.Relation("all", multiple=True), [["a", 7]], [["a", "7"]]),
            (esa.Collection({"n": "integer"}), [[{"n": "1", "m": 2}]], [[{"n": 1}]]),
        ]
        for kind, given, expected in cases:
            with self.subTest(kind):
                self.assertEqual(crossed(kind, *given), expected)

    def test_what_does_not_fit_fails_its_record(self) -> None:
        cases: list[tuple[Any, list[Any]]] = [
            ("integer", [2**63, 1.5, True, "1.5", "many", Decimal("1e999999999"), 2.0**53]),
            ("float", [float("nan"), "1", True, 2**53 + 1, 10**400]),
            ("float", esa.json.loads("[1e400, -1e400, 1e-400, 0.10000000000000000001]")),
            ("decimal", [Decimal("NaN"), float("inf"), True]),
            ("text", ["\ud800", 1.5, b"a", {}]),
            ("boolean", [1, "false"]),
            ("date", [datetime(2024, 1, 1), 20240101]),
            ("json", [float("nan"), {1}]),
            (esa.Relation("all"), ["", [None]]),
            (esa.Collection({"n": "integer"}), [{}, [1], [{"n": "x"}]]),
        ]
        for kind, value in [(kind, value) for kind, values in cases for value in values]:
            with self.subTest((kind, value)), self.assertRaises(esa.RecordFailed) as caught:
                crossed(kind, None, value)
            self.assertEqual(caught.exception.id, "1")

    def test_a_writes_answer_needs_its_id_and_nothing_else(self) -> None:
        fields: esa.Fields = {"id": "integer", "name": "text", "visits": "integer"}
        structure = esa.Structure("all", fields, version="v", modified="at")
        fit = {"id": 7, "name": None, "v": 2}
        self.assertEqual(_values.written(structure, fit | {"visits": "", "at": "now"}), ("7", fit))
        self.assertEqual(_values.written(structure, {"id": "a", "v": 1.5}), ("a", {}))
        for given in [{"message": "locked"}, {"id": ""}]:
            self.assertRaises(esa.OutcomeUnknown, _values.written, structure, given)

    def test_control_times_keep_their_microseconds(self) -> None:
        self.assertEqual(_values.micros("1970-01-01T01:00:00.000001+01:00"), 1)
        self.assertEqual(_values.micros("1970-01-01 00:00:01"), 1_000_000)
        self.assertEqual(_values.iso(-1), "1969-12-31T23:59:59.999999Z")

    def test_json_rounds_nothing(self) -> None:
        text = '{"a":[12345678901234567890123,0.10000000000000000001,-12.50],"b":"é\\"1.0"}'
        self.assertEqual(esa.json.dumps(esa.json.loads(text)), text)


class Listings(unittest.TestCase):
    def test_the_example_lists_and_reads(self) -> None:
        people = testing.start(example.People, count=10_000)
        listed = testing.records(people, "person")
        self.assertEqual([it["id"] for it in listed], list(range(1, 10_001)))
        self.assertEqual(people.read("person", "10000"), listed[-1])
        self.assertRaises(esa.NotFound, people.read, "person", "10001")

    def test_an_async_method_is_refused(self) -> None:
        async def delete() -> None: ...

        self.assertRaises(TypeError, esa.export, type("It", (example.People,), {"delete": delete}))

    def test_work_that_is_left_for_later_is_not_done(self) -> None:
        async def later() -> None: ...

        class Pending:
            def __await__(self) -> None: ...

        results: list[Callable[..., Any]] = [
            lambda *_: later(),
            lambda *_: Pending(),
            lambda *_: (it for it in "ab"),
        ]
        for name, result in product(["delete", "check_delayed", "end_sync"], results):
            people: esa.Adapter = testing.start(type("It", (example.People,), {name: result}))
            self.assertRaisesRegex(esa.Fatal, name, getattr(people, name))

    def test_bad_records_fail_alone_and_absent_is_not_null(self) -> None:
        records = [{"id": 1}, {"id": 2, "it": []}, {"it": "c"}, {"id": 4, "it": None}]
        page, _ = cursor(lambda: records).next()
        self.assertEqual((page.ids.data, page.columns[0].marks), ("14", b"\2\1"))
        self.assertEqual([(it.id, it.field) for it in page.rejects], [("2", "it"), (None, "id")])

    def test_an_answer_that_is_no_list_is_not_an_empty_listing(self) -> None:
        self.assertRaises(TypeError, cursor, dict)
        self.assertRaises(TypeError, cursor, lambda: None)
        self.assertRaises(esa.Fatal, Response(200, b"{}").array)
        self.assertRaises(esa.Fatal, Response(200, b"[]").array, "data")

    def test_a_generator_that_raised_never_passes_for_complete(self) -> None:
        def records() -> esa.Records:
            yield from ({"id": id} for id in range(20))
            raise esa.TryAgain("busy")

        open = cursor(records)
        open.next()
        self.assertRaisesRegex(esa.Fatal, "busy", open.next)
        self.assertRaises(esa.Fatal, open.next)

    def test_a_first_page_that_is_tried_again_starts_anew(self) -> None:
        faults = [esa.TryAgain("busy")]

        def records() -> esa.Records:
            yield {"id": 1}
            if faults:
                raise faults.pop()
            yield {"id": 2}

        open = cursor(records)
        self.assertRaises(esa.TryAgain, open.next)
        page, is_last = open.next()
        self.assertEqual((page.ids.data, is_last), ("12", True))

    def test_records_that_grow_make_smaller_pages(self) -> None:
        sizes = [1] * 400 + [100_000] * 200
        open = cursor(lambda: [{"id": id, "it": "x" * size} for id, size in enumerate(sizes)])
        pages = [open.next()]
        while not pages[-1][1]:
            pages.append(open.next())
        self.assertEqual(sum(len(page.ids.ends) for page, _ in pages), 600)
        self.assertLessEqual(max(page.size() for page, _ in pages), 4 << 20)


class Http(unittest.TestCase):
    def test_a_status_is_the_error_that_it_means(self) -> None:
        cases: list[tuple[str, int, dict[str, str], type[esa.Error]]] = [
            ("GET", 404, {}, esa.NotFound),
            ("GET", 403, {}, esa.RecordFailed),
            ("GET", 403, {"retry-after": "1"}, esa.TryAgain),
            ("GET", 401, {}, esa.AuthenticationFailed),
            ("GET", 500, {}, esa.RecordFailed),
            ("GET", 503, {}, esa.TryAgain),
            ("POST", 503, {}, esa.OutcomeUnknown),
            ("POST", 303, {}, esa.OutcomeUnknown),
            ("POST", 429, {}, esa.TryAgain),
            ("PATCH", 412, {}, esa.OptimisticLockFailure),
            ("PATCH", 422, {}, esa.RecordFailed),
        ]
        answers = (Response(status, b"", headers) for _, status, headers, _ in cases)
        testing.serve(lambda _: next(answers))
        for method, status, _, error in cases:
            with self.subTest((method, status)):
                self.assertRaises(error, http.request, method, "https://example.com")

    def test_a_write_that_is_queued_or_refused_is_not_done(self) -> None:
        api = testing.start(adapter.Api, base_url=API)
        for status, body in [
            (202, b'{"id": 5, "visits": 4}'),
            (202, b""),
            (200, b'{"error": "locked"}'),
            (200, b'{"id": 7, "errors": ["locked"]}'),
            (200, b'{"success": false}'),
            (200, b'{"ok": false}'),
            (200, b'{"status": "Failed"}'),
            (200, b"<p>Sign in \xff"),
        ]:
            answer(status, body)
            with self.subTest((status, body)):
                unknown, seen, values = esa.OutcomeUnknown, esa.Revision(), {"visits": 4}
                self.assertRaises(unknown, api.create, "contacts", esa.NewRecord(values))
                self.assertRaises(unknown, api.update, "contacts", "7", seen, values)
                self.assertRaises(unknown, api.delete, "contacts", "7", seen)
        answer(204, b"")
        self.assertRaises(esa.OutcomeUnknown, http.patch(API, json={}).record)
        answer(200, b'{"data": {"n": 1}, "errors": ["locked"]}')
        self.assertRaises(esa.OutcomeUnknown, http.patch(API, json={"n": 2}).record, "data")
        answer(429, b"{}")
        self.assertRaises(esa.TryAgain, http.patch(API, json={}, check=False).record)

    def test_a_write_that_is_confirmed_is_done(self) -> None:
        for status, body in [(204, b""), (200, b"{}"), (200, b'{"errors": [], "error": null}')]:
            answer(status, body)
            self.assertEqual(http.delete(API).status, status)
        answer(200, b'{"id": 7, "status": "failed"}')
        self.assertEqual(http.patch(API, json={"status": "failed"}).record()["id"], 7)
        self.assertEqual(http.get(API).record()["id"], 7)
        answer(202, b'{"job": 5}')
        self.assertEqual(http.delete(API, check=False).json(), {"job": 5})

    def test_no_records_beside_an_error_are_not_an_empty_listing(self) -> None:
        answer(200, b'{"data": [], "errors": ["timed out"]}')
        self.assertRaisesRegex(esa.Fatal, "timed out", http.get(API).array, "data")
        answer(200, b'{"data": [], "errors": []}')
        self.assertEqual(http.get(API).array("data"), [])

    def test_a_wait_is_on_the_servers_clock(self) -> None:
        now = {"date": "Sun, 09 Sep 2001 01:46:40 GMT"}
        for headers, wait in [
            ({"retry-after": "Sun, 09 Sep 2001 01:47:00 GMT"}, 20),
            ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1000000030"}, 31),
            ({"x-ratelimit-remaining": "1", "x-ratelimit-reset": "30"}, None),
        ]:
            self.assertEqual(Response(429, b"", now | headers).retry_after(), wait)

    def test_text_stays_text_in_a_url(self) -> None:
        def echo(request: Request) -> Response:
            return Response(200, request.url.encode())

        testing.serve(echo)
        url = http.url("https://example.com/", "a/b?é")
        sent = http.get(url, query={"q": "1&2 3", "unset": None}).body
        self.assertEqual(sent, b"https://example.com/a%2Fb%3F%C3%A9?q=1%262%203")
        self.assertRaises(esa.RecordFailed, http.url, "https://example.com", "..")
        self.assertRaises(esa.RecordFailed, http.post, url, json={"it": float("inf")})
