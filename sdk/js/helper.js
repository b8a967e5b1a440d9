// HelperApi: what the host offers an adapter. The WIT's `helper-api` describes each call.

import { Fatal } from "./errors.js";

/** @typedef {"debug" | "info" | "warn" | "error"} Level */
/** @typedef {(call: string, ...given: any[]) => any} Host */

/** The structure is not mapped for this system, or no run is under way. */
export class NotMapped extends Fatal {}

/** @type {Host} */
let host = (call) => {
  throw new Error(`no host answers \`${call}\`; in a test, use \`testing.start\``);
};

/**
 * The component calls this, or `testing` does.
 * @param {Host} answer
 */
export function connect(answer) {
  host = answer;
}

/**
 * @template T
 * @param {T} otherwise
 * @param {() => T} call
 */
function unlessUnmapped(otherwise, call) {
  try {
    return call();
  } catch (error) {
    if (error instanceof NotMapped) return otherwise;
    throw error;
  }
}

/**
 * A parameter's values. `Adapter.params` has them all.
 * @type {(name: string) => any[]}
 */
export const parameter = (name) => host("getParameter", name);

/**
 * Writes a line to the host's log, as `console` does.
 * @type {(level: Level, message: unknown) => void}
 */
export const log = (level, message) => host("log", level, String(message).toWellFormed());

/**
 * Says how far the current listing is, in any unit.
 * @type {(done: number, total?: number) => void}
 */
export const progress = (done, total) =>
  host("progress", BigInt(done), total === undefined ? undefined : BigInt(total));

/**
 * A value that `setState` saved, in this run or an earlier one.
 * @type {(key: string) => Uint8Array | undefined}
 */
export const state = (key) => host("getState", key) ?? undefined;

/**
 * Saves or removes a value. That lasts if the cycle ends well, and never in a dry run.
 * @type {(key: string, value: Uint8Array | undefined) => void}
 */
export const setState = (key, value) => host("setState", key, value);

/**
 * Asks for another run after this one.
 * @type {() => void}
 */
export const startSync = () => host("startSync");

/**
 * Lets the host find deletions by bisection over `countRange`. Return this from `deleted`.
 * @param {string} structure
 * @param {"text" | "integer"} order
 * @returns {string[]}
 */
export function detectDeleted(structure, order) {
  host("detectDeleted", structure, order);
  return [];
}

/** @type {(call: string) => (structure: string, ids: Iterable<string>) => boolean} */
const notice = (call) => (structure, ids) =>
  unlessUnmapped(false, () => {
    host(call, structure, Array.from(ids, String));
    return true;
  });

/** Says that records are gone. It answers false if the structure is not mapped. */
export const trackDeleted = notice("trackDeleted");

/** Says that records changed unseen by listings. False if the structure is not mapped. */
export const noticeChanged = notice("noticeChanged");

/**
 * The IDs that the host believes to exist, in text order.
 * @param {string} structure
 * @returns {Generator<string>}
 */
export function* knownIds(structure) {
  /** @type {string[]} */
  let ids = [];
  do {
    ids = host("knownIds", structure, ids.at(-1), 10_000) ?? [];
    yield* ids;
  } while (ids.length);
}

/**
 * The number to start at when numbering records: `first`, unless the table uses that.
 * @type {(structure: string, field: string, first: bigint) => bigint}
 */
export const reserveNumbers = (structure, field, first) =>
  unlessUnmapped(first, () => host("reserveNumbers", structure, field, BigInt(first)));

/**
 * Gives an ID a canonical key, which is generated unless it is given.
 * @type {(object: string, id: string, key?: string) => string}
 */
export const createXref = (object, id, key) => host("createXref", object, id, key);

/**
 * Ties an ID to a canonical key.
 * @type {(object: string, id: string, key: string) => void}
 */
export const insertXref = (object, id, key) => host("insertXref", object, id, key);

/**
 * An ID's canonical key, if it has one.
 * @type {(object: string, id: string) => string | undefined}
 */
export const canonicalKey = (object, id) => host("getCanonicalKey", object, id) ?? undefined;

/**
 * A canonical key's ID, if it has one.
 * @type {(object: string, key: string) => string | undefined}
 */
export const nativeId = (object, key) => host("getNativeId", object, key) ?? undefined;

/**
 * Deletes one cross-reference, if it is there.
 * @type {(object: string, key: string) => void}
 */
export const deleteXref = (object, key) => host("deleteXref", object, key);

/**
 * Deletes all of this system's cross-references for an object.
 * @type {(object: string) => void}
 */
export const deleteByObject = (object) => host("deleteByObject", object);

/**
 * Keeps a row from being pushed to this system.
 * @type {(object: string, key: string) => void}
 */
export const closeLatch = (object, key) => host("closeLatch", object, key);

/**
 * Lets it be pushed again.
 * @type {(object: string, key: string) => void}
 */
export const openLatch = (object, key) => host("openLatch", object, key);

/**
 * A latch that was never closed is open.
 * @type {(object: string, key: string) => boolean}
 */
export const isLatchClosed = (object, key) => Boolean(host("isLatchClosed", object, key));
