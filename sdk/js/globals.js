// What a component has in the place of two globals that its engine lacks.

import { log } from "./helper.js";
import { stringify } from "./json.js";

/** @param {unknown} value */
function show(value) {
  try {
    return typeof value !== "object" || value instanceof Error ? String(value) : stringify(value);
  } catch {
    return String(value);
  }
}

/**
 * @param {import("./helper.js").Level} level
 * @returns {(...values: unknown[]) => void}
 */
const writer =
  (level) =>
  (...values) =>
    log(level, values.map(show).join(" "));

/** Writes to the host's log. */
export const console = {
  debug: writer("debug"),
  log: writer("info"),
  info: writer("info"),
  warn: writer("warn"),
  error: writer("error"),
};

/** @returns {never} */
export function fetch() {
  throw new TypeError("an adapter has no fetch; use esa.http, which needs no await");
}
