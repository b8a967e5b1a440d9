// The SDK's logic, natively. It runs in a new project, beside a copy of the example.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as esa from "esa-sdk";
import * as testing from "esa-sdk/testing";
import Api from "./adapter.js";
import { ofRecords } from "./esa-sdk/cursors.js";
import { iso, micros, written } from "./esa-sdk/values.js";
import People from "./example.js";

const { Decimal, http } = esa;

const API = "https://example.com";

/** @type {(status: number, body: string) => void} */
const answer = (status, body) => testing.serve(() => new http.Response(status, body));

/** @type {(kind: any, records: () => any) => esa.Adapter} An adapter with one field, `it`. */
const listing = (kind, records) =>
  Object.assign(testing.start(People), {
    structures: () => [{ name: "all", fields: { it: kind } }],
    records,
  });

/** @param {() => any} records */
function cursor(records) {
  const adapter = listing("text", records);
  return ofRecords(adapter, [...adapter.structures()][0], { structure: "all", fields: [] });
}

/** @type {(kind: any, values: unknown[]) => unknown[]} */
function crossed(kind, values) {
  const adapter = listing(kind, () => values.map((it, id) => ({ id, it })));
  return testing.records(adapter, "all").map(({ it }) => it);
}

const RELATION = { kind: "relation", target: "all" };
const COLLECTION = { kind: "collection", fields: { n: "integer" } };

test("values cross exactly", () => {
  /** @type {[unknown, unknown[], unknown[]?][]} */
  const cases = [
    ["integer", [-(2n ** 63n), "9007199254740993"], [-(2n ** 63n), 2n ** 53n + 1n]],
    ["integer", [new Decimal("2.0"), null, 3n], [2, null, 3]],
    ["float", [new Decimal("0.1"), 1n, Infinity], [0.1, 1, Infinity]],
    ["float", [2n ** 60n, 1152921504606847000n, 0n], [2 ** 60, 2 ** 60, 0]],
    ["float", esa.json.parse("[0.10000000000000001, -1.50, 5.0e-324]"), [0.1, -1.5, 5e-324]],
    ["decimal", [1e21, 1.5e-7], [new Decimal(`1${"0".repeat(21)}`), new Decimal("0.00000015")]],
    ["text", ["é🙂", "", null, "z", 5], ["é🙂", "", null, "z", "5"]],
    ["boolean", [true, null, false]],
    ["bytes", [Uint8Array.of(255), null, Uint8Array.of(1, 2)]],
    ["date", [new Date("2024-02-29"), "1899-12-31"], ["2024-02-29", "1899-12-31"]],
    ["timestamp", [new Date(1)], ["1970-01-01T00:00:00.001Z"]],
    ["json", ["a", { b: [2n ** 70n] }]],
    [RELATION, [7, null], ["7", null]],
    [{ ...RELATION, multiple: true }, [["a", 7]], [["a", "7"]]],
    [COLLECTION, [[{ n: "1", m: 2 }]], [[{ n: 1 }]]],
  ];
  for (const [kind, given, expected = given] of cases) {
    assert.deepEqual(crossed(kind, given), expected);
  }
});

test("what does not fit fails its record", () => {
  /** @type {[unknown, unknown[]][]} */
  const cases = [
    ["integer", [2n ** 63n, 2 ** 53, 1.5, true, "1.5", "", "many"]],
    ["float", [NaN, "1", true, 2n ** 53n + 1n, 10n ** 400n]],
    ["float", esa.json.parse("[1e400, -1e400, 1e-400, 0.10000000000000000001]")],
    ["decimal", [NaN, Infinity, true]],
    ["text", ["\ud800", 1.5, {}, true]],
    ["boolean", [1, "false"]],
    ["date", [new Date(NaN), 20240101]],
    ["json", [NaN, new Map()]],
    [RELATION, ["", [null]]],
    [COLLECTION, [{}, [1], [{ n: "x" }]]],
  ];
  for (const [kind, values] of cases) {
    for (const value of values) assert.throws(() => crossed(kind, [null, value]), { id: "1" });
  }
  assert.throws(() => crossed("text", ["\ud83d", "\ude42"]), esa.RecordFailed);
});

test("a write's answer needs its ID and nothing else", () => {
  /** @type {esa.Fields} */
  const fields = { id: "integer", name: "text", visits: "integer" };
  const structure = { name: "all", fields, version: "v", modified: "at" };
  const values = { id: 7, name: null, v: 2 };
  assert.deepEqual(written(structure, { ...values, visits: "", at: "now" }), { id: "7", values });
  assert.deepEqual(written(structure, { id: "a", v: 1.5 }), { id: "a", values: {} });
  for (const given of [{ message: "locked" }, { id: "" }]) {
    assert.throws(() => written(structure, given), esa.OutcomeUnknown);
  }
});

test("control times keep their microseconds", () => {
  assert.equal(micros("1970-01-01T01:00:00.000001+0100"), 1n);
  assert.equal(micros("1970-01-01 00:00:01"), 1_000_000n);
  assert.equal(iso(-1n), "1969-12-31T23:59:59.999999Z");
});

test("JSON rounds nothing", () => {
  const text = '{"a":[12345678901234567890123,0.10000000000000000001,1.5],"__proto__":"é\\"1.0"}';
  assert.equal(esa.json.stringify(esa.json.parse(text)), text);
  const mixed = esa.json.parse("[9007199254740991, 9007199254740993, 0.30000000000000004, 1e400]");
  assert.deepEqual(mixed, [2 ** 53 - 1, 2n ** 53n + 1n, 0.1 + 0.2, new Decimal(10n ** 400n)]);
});

test("the example lists and reads", () => {
  const people = testing.start(People, { count: 10_000 });
  const listed = testing.records(people, "person");
  assert.ok(listed.length === 10_000 && listed.every((it, row) => it.id === row + 1));
  assert.deepEqual(people.read("person", "10000"), listed.at(-1));
  assert.throws(() => people.read("person", "10001"), esa.NotFound);
});

test("work that is left for later is not done", () => {
  // biome-ignore lint/suspicious/noThenProperty: a promise of a library's own making
  const methods = [async () => {}, () => Promise.resolve(), () => ({ then() {} }), function* () {}];
  for (const name of ["delete", "checkDelayed", "endSync"]) {
    for (const method of methods) {
      class Own extends People {}
      Reflect.set(Own.prototype, name, method);
      const call = () => Reflect.get(testing.start(Own), name)();
      assert.throws(call, new RegExp(`${name}. cannot be`));
    }
  }
});

test("bad records fail alone, and absent is not null", () => {
  const { page } = cursor(() => [{ id: 1 }, { id: 2, it: [] }, {}, { id: 4, it: null }]).next();
  assert.deepEqual([page.ids.data, ...page.columns[0].marks], ["14", 2, 1]);
  const rejects = page.rejects.map((it) => `${it.id} ${it.field}`);
  assert.deepEqual(rejects, ["2 it", "undefined id"]);
});

test("an answer that is no array is not an empty listing", () => {
  for (const given of [{}, null, "", Promise.resolve([])]) {
    assert.throws(() => cursor(() => given), TypeError);
  }
  assert.throws(() => new http.Response(200, "{}").array(), esa.Fatal);
  assert.throws(() => new http.Response(200, "[]").array("data"), esa.Fatal);
});

test("a generator that threw never passes for complete", () => {
  const open = cursor(function* () {
    for (let id = 0; id < 20; id++) yield { id };
    throw new esa.TryAgain("busy");
  });
  open.next();
  assert.throws(() => open.next(), /cannot go on: busy/);
  assert.throws(() => open.next(), esa.Fatal);
});

test("a first page that is tried again starts anew", () => {
  const faults = [new esa.TryAgain("busy")];
  const open = cursor(function* () {
    yield { id: 1 };
    if (faults.length) throw faults.pop();
    yield { id: 2 };
  });
  assert.throws(() => open.next(), esa.TryAgain);
  const { page, isLast } = open.next();
  assert.deepEqual([page.ids.data, isLast], ["12", true]);
});

test("records that grow make smaller pages", () => {
  const record = (/** @type {number} */ id) => ({ id, it: "x".repeat(id < 400 ? 1 : 100_000) });
  const open = cursor(() => [...Array(600).keys()].map(record));
  let [count, isDone] = [0, false];
  while (!isDone) {
    const { page, isLast } = open.next();
    assert.ok(page.size <= 4 << 20);
    [count, isDone] = [count + page.ids.ends.length, isLast];
  }
  assert.equal(count, 600);
});

test("a status is the error that it means", () => {
  /** @type {[string, number, new (...given: any[]) => Error, Record<string, string>?][]} */
  const cases = [
    ["GET", 404, esa.NotFound],
    ["GET", 403, esa.RecordFailed],
    ["GET", 403, esa.TryAgain, { "retry-after": "1" }],
    ["GET", 401, esa.AuthenticationFailed],
    ["GET", 500, esa.RecordFailed],
    ["GET", 503, esa.TryAgain],
    ["POST", 503, esa.OutcomeUnknown],
    ["POST", 303, esa.OutcomeUnknown],
    ["POST", 429, esa.TryAgain],
    ["PATCH", 412, esa.OptimisticLockFailure],
    ["PATCH", 422, esa.RecordFailed],
  ];
  for (const [method, status, error, headers] of cases) {
    testing.serve(() => new http.Response(status, "", headers));
    assert.throws(() => http.request(method, "https://example.com"), error);
  }
});

test("a write that is queued or refused is not done", () => {
  const [api, values] = [testing.start(Api, { base_url: API }), { visits: 4 }];
  /** @type {[number, string][]} */
  const cases = [
    [202, '{"id": 5, "visits": 4}'],
    [202, ""],
    [200, '{"error": "locked"}'],
    [200, '{"id": 7, "errors": ["locked"]}'],
    [200, '{"success": false}'],
    [200, '{"ok": false}'],
    [200, '{"status": "Failed"}'],
    [200, "<p>Sign in"],
  ];
  for (const [status, body] of cases) {
    answer(status, body);
    assert.throws(() => api.create("contacts", { values }), esa.OutcomeUnknown, body);
    assert.throws(() => api.update("contacts", "7", {}, values), esa.OutcomeUnknown, body);
    assert.throws(() => api.delete("contacts", "7", {}), esa.OutcomeUnknown, body);
  }
  answer(204, "");
  assert.throws(() => http.patch(API, { json: {} }).record(), esa.OutcomeUnknown);
  answer(200, '{"data": {"n": 1}, "errors": ["locked"]}');
  assert.throws(() => http.patch(API, { json: { n: 2 } }).record("data"), esa.OutcomeUnknown);
  answer(429, "{}");
  assert.throws(() => http.patch(API, { json: {}, check: false }).record(), esa.TryAgain);
});

test("a write that is confirmed is done", () => {
  for (const body of ["", "{}", "null", '{"errors": [], "error": null}']) {
    answer(200, body);
    assert.equal(http.delete(API).status, 200);
  }
  answer(200, '{"id": 7, "status": "failed"}');
  assert.equal(http.patch(API, { json: { status: "failed" } }).record().id, 7);
  assert.equal(http.get(API).record().id, 7);
  answer(202, '{"job": 5}');
  assert.deepEqual(http.delete(API, { check: false }).json(), { job: 5 });
});

test("no records beside an error are not an empty listing", () => {
  answer(200, '{"data": [], "errors": ["timed out"]}');
  assert.throws(() => http.get(API).array("data"), esa.Fatal);
  answer(200, '{"data": [], "errors": []}');
  assert.deepEqual(http.get(API).array("data"), []);
});

test("a wait is on the server's clock", () => {
  /** @param {Record<string, string>} headers */
  const wait = (headers) =>
    new http.Response(429, "", { date: "Sun, 09 Sep 2001 01:46:40 GMT", ...headers }).retryAfter();
  assert.equal(wait({ "retry-after": "Sun, 09 Sep 2001 01:47:00 GMT" }), 20);
  assert.equal(wait({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1000000030" }), 31);
  assert.equal(wait({ "x-ratelimit-remaining": "1", "x-ratelimit-reset": "30" }), undefined);
});

test("text stays text in a URL", () => {
  testing.serve((request) => new http.Response(200, request.url));
  const url = http.url("https://example.com/", "a/b?é");
  const sent = http.get(url, { query: { q: "1&2 3", unset: null } }).text();
  assert.equal(sent, "https://example.com/a%2Fb%3F%C3%A9?q=1%262%203");
  assert.throws(() => http.url("https://example.com", ".."), esa.RecordFailed);
  assert.throws(() => http.post(url, { json: { it: Infinity } }), esa.RecordFailed);
});
