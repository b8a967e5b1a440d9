// These run natively, with a function in the place of the API.

import assert from "node:assert/strict";
import { test } from "node:test";
import { http } from "esa-sdk";
import * as testing from "esa-sdk/testing";
import Api from "./adapter.js";

const API = "https://api.example.com";

test("a listing goes on behind the last ID", () => {
  const first = `${API}/contacts?_sort=id&_limit=1`;
  /** @type {Record<string, string>} */
  const pages = {
    [first]: '[{"id": 1, "name": "A"}]',
    [`${first}&id_gte=2`]: '[{"id": 5, "name": "B", "visits": null}]',
    [`${first}&id_gte=6`]: "[]",
  };
  testing.serve((request) => new http.Response(200, pages[request.url]));
  const api = testing.start(Api, { base_url: API, page_size: 1 });
  assert.deepEqual(testing.records(api, "contacts"), [
    { id: 1, name: "A" },
    { id: 5, name: "B", visits: null },
  ]);
});

test("an update sends only what changed", () => {
  testing.serve((request) => {
    assert.equal(`${request}`, `PATCH ${API}/contacts/7`);
    assert.equal(request.text(), '{"visits":4}');
    return new http.Response(200, '{"id": 7, "name": "A", "visits": 4}');
  });
  const api = testing.start(Api, { base_url: API });
  assert.equal(api.update("contacts", "7", {}, { visits: 4 }).id, 7);
});
