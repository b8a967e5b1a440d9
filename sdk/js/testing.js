// Runs an adapter natively, with stand-ins for the host and the server.

import { ofRecords } from "./cursors.js";
import { ConfigurationInvalid } from "./errors.js";
import { guarded } from "./guard.js";
import { connect } from "./helper.js";
import { ABSENT } from "./pages.js";
import { decode, encode } from "./utf8.js";
import { given } from "./values.js";

/** @import { Adapter, Query } from "./adapter.js" */
/** @import { Member, Values } from "./metadata.js" */

/** Lets a function answer every request. */
export { connect as serve } from "./http.js";

/** Stands in for HelperApi. It keeps state, and answers other calls from `answers`. */
export class Host {
  /** @type {Map<string, Uint8Array | undefined>} */
  state = new Map();
  /** @type {Record<string, (...given: any[]) => unknown>} By their WIT names, in camel case. */
  answers = {
    getState: (key) => this.state.get(key),
    setState: (key, value) => void this.state.set(key, value),
  };
  /** @type {unknown[][]} */
  calls = [];
}

/**
 * An adapter with these parameters, whose cycle has started.
 * @template {Adapter} A
 * @param {new () => A} Own
 * @param {Record<string, unknown>} [params]
 */
export function start(Own, params = {}, host = new Host()) {
  connect((call, ...values) => {
    host.calls.push([call, ...values]);
    if (call === "getParameter") return [params[values[0]] ?? []].flat();
    return host.answers[call]?.(...values);
  });
  const adapter = guarded(new Own());
  const missing = adapter.parameters.find((it) => it.required && !(it.name in params));
  if (missing) throw new ConfigurationInvalid(`\`params.${missing.name}\` is missing`);
  adapter.startSync({ system: "test", dryRun: false });
  return adapter;
}

/**
 * A listing, read back from real pages. A record that was rejected throws its error.
 * @param {Adapter} adapter
 * @param {string} name
 * @param {Partial<Query>} [query]
 */
export function records(adapter, name, query) {
  const structure = [...adapter.structures()].find((it) => it.name === name);
  if (!structure) throw new ConfigurationInvalid(`the adapter has no structure \`${name}\``);
  const cursor = ofRecords(adapter, structure, { structure: name, fields: [], ...query });
  /** @type {Values[]} */
  const found = [];
  for (;;) {
    const { page, isLast } = cursor.next();
    if (page.rejects.length) throw page.rejects[0];
    /** @type {Values[]} */
    const rows = unpack(page.ids).map((id) => ({ [structure.key ?? "id"]: id }));
    for (const { name, member, marks, data } of page.columns) {
      unpack(data).forEach((cell, row) => {
        if (marks[row] !== ABSENT) rows[row][name] = marks[row] ? null : restore(member, cell);
      });
    }
    found.push(...rows);
    if (isLast) return found;
  }
}

/**
 * @param {Member} member
 * @param {any} cell
 * @returns {unknown}
 */
function restore(member, cell) {
  if (member.kind === "boolean" && cell !== null) return Boolean(cell);
  if (member.kind !== "collection") return given(member, cell);
  /** @param {ReturnType<typeof import("./values.js").cells>} child */
  const record = (child) => child.map((it) => [it.name, restore(it.member, it.cell)]);
  return cell.map(record).map(Object.fromEntries);
}

/**
 * @param {import("./pages.js").Packed | unknown[]} cells
 * @returns {any[]}
 */
function unpack(cells) {
  if (!("ends" in cells)) return [...cells];
  const isText = typeof cells.data === "string";
  const data = isText ? encode(cells.data) : cells.data;
  const pieces = [...cells.ends].map((end, row) => data.slice(cells.ends[row - 1] ?? 0, end));
  return isText ? pieces.map(decode) : pieces;
}
