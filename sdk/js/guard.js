// Refuses a method that leaves its work for later, where it would pass for done and never run.

import { Adapter } from "./adapter.js";
import { Fatal } from "./errors.js";

const LISTINGS = ["structures", "records", "deleted", "readMany"];

/** @param {string} name */
const notAsync = (name) =>
  new Fatal(`the method \`${name}\` cannot be async or return a promise; esa.http needs no await`);

/**
 * The adapter, with the result of each of the interface's methods checked.
 * @template {Adapter} A
 * @param {A} adapter
 */
export function guarded(adapter) {
  for (const name of Object.getOwnPropertyNames(Adapter.prototype)) {
    if (name === "constructor" || name === "params") continue;
    /** @type {any} */
    const method = Reflect.get(adapter, name);
    // This much is known before anything is written.
    if (method.constructor.name.startsWith("Async")) throw notAsync(name);
    Reflect.set(adapter, name, (/** @type {unknown[]} */ ...given) => {
      const result = method.apply(adapter, given);
      if (typeof result?.then === "function" || result?.[Symbol.asyncIterator])
        throw notAsync(name);
      if (typeof result?.next === "function" && !LISTINGS.includes(name)) {
        throw new Fatal(`the method \`${name}\` cannot be a generator`);
      }
      return result;
    });
  }
  return adapter;
}
