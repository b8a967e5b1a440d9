// Syncs the contacts of a JSON API, in both directions.

import * as esa from "esa-sdk";

/**
 * The members of the API's objects that are synced. Others are left alone.
 * @type {esa.Fields}
 */
const CONTACT = {
  id: { kind: "integer", readOnly: true },
  name: { kind: "text", required: true },
  email: "text",
  visits: "integer",
};

/**
 * This API keeps numbers as doubles, and would round a large one.
 * @param {esa.Values} values
 */
function checked(values) {
  if (typeof values.visits !== "bigint") return values;
  const message = "the number is too large for the API";
  throw new esa.RecordFailed(message, { field: "visits" });
}

export default class Api extends esa.Adapter {
  /** @type {esa.Parameter[]} */
  parameters = [
    { name: "base_url", required: true, hint: "Where the API is." },
    { name: "page_size", kind: "integer", default: 500 },
  ];

  /** @param {string[]} segments */
  url(...segments) {
    return esa.http.url(this.params.base_url, ...segments);
  }

  /** @returns {esa.Structure[]} */
  structures() {
    const origin = this.url();
    return [{ name: "contacts", fields: CONTACT, writable: true, origin }];
  }

  /** @type {esa.Adapter["records"]} */
  *records({ structure }) {
    // Unlike an offset, an ID skips no record when others are deleted meanwhile.
    const query = { _sort: "id", _limit: this.params.page_size };
    // Each answer is an array. For `{"data": [...]}`, say `.array("data")`.
    let page = esa.http.get(this.url(structure), { query }).array();
    while (page.length) {
      yield* page;
      const rest = { ...query, id_gte: BigInt(page.at(-1).id) + 1n };
      page = esa.http.get(this.url(structure), { query: rest }).array();
    }
  }

  /** @type {esa.Adapter["read"]} */
  read(structure, id) {
    return esa.http.get(this.url(structure, id)).record();
  }

  /** @type {esa.Adapter["create"]} */
  create(structure, { values }) {
    const json = checked(values);
    return esa.http.post(this.url(structure), { json }).record();
  }

  /** @type {esa.Adapter["update"]} */
  update(structure, id, _lastSeen, changes) {
    const json = checked(changes);
    return esa.http.patch(this.url(structure, id), { json }).record();
  }

  /** @type {esa.Adapter["delete"]} */
  delete(structure, id) {
    esa.http.delete(this.url(structure, id));
  }
}
