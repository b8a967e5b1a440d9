// Draws a listing from an author's iterable, a page at a time.

import { Listing } from "./adapter.js";
import { Fatal, NotFound, RecordFailed, TryAgain } from "./errors.js";
import { build, pack, sizeOf } from "./pages.js";
import { idOf } from "./values.js";

/** @import { Adapter, Query } from "./adapter.js" */
/** @import { Structure } from "./metadata.js" */

// A page aims at these, and one far larger is cut in half.
const BYTES = 512 << 10;
/** The engine can burn a call's fuel in under a second. */
const MILLIS = 100;
const ENTRIES = 4096;
const TOO_MANY_BYTES = 8 * BYTES;

/**
 * Errors about one record cannot stand for a listing.
 * @param {unknown} error
 */
const ofListing = (error) =>
  error instanceof NotFound || error instanceof RecordFailed ? failed(error) : error;

/** @param {Error} error */
const failed = (error) =>
  new Fatal(`the listing cannot go on: ${error.message || error.constructor.name}`);

/**
 * Pages start small and grow, so that large or slow records stay within a call's limits.
 * @template {{ size: number }} P
 */
export class Cursor {
  #open;
  #build;
  #room = 16;
  #isUnderWay = false;
  #hasThrown = false;
  #hasEnded = false;
  /** @type {unknown[]} */
  #drawn = [];
  /** @type {Iterator<unknown>} */
  #entries = [].values();
  listing = new Listing([]);

  /**
   * @param {() => Listing} open
   * @param {(entries: any[]) => P} build
   */
  constructor(open, build) {
    this.#open = open;
    this.#build = build;
    this.#start();
  }

  #start() {
    try {
      this.listing = this.#open();
    } catch (error) {
      throw ofListing(error);
    }
    const { records } = this.listing;
    if (typeof records !== "object" || !records?.[Symbol.iterator]) {
      throw new TypeError("a listing must be an array or a generator, and not async");
    }
    this.#entries = records[Symbol.iterator]();
    this.#drawn = [];
  }

  #draw() {
    // A generator that has thrown ends at once, which would pass for the end of the records.
    if (this.#hasThrown && this.#isUnderWay) throw new Fatal("the listing has failed already");
    if (this.#hasThrown) this.#start();
    this.#hasThrown = true;
    const [entries, drawn, room] = [this.#entries, this.#drawn, this.#room];
    let wait;
    try {
      for (let count = drawn.length; count < room; count++) {
        const { done, value } = entries.next();
        if (done || value instanceof TryAgain) {
          if (done) this.#hasEnded = true;
          else wait = value;
          break;
        }
        drawn[count] = value;
      }
    } catch (error) {
      throw error instanceof TryAgain && this.#isUnderWay ? failed(error) : ofListing(error);
    }
    this.#hasThrown = false;
    if (wait) throw wait;
  }

  /** A page, and whether it is the last. After `TryAgain` it can be called again. */
  next() {
    const started = Date.now();
    this.#draw();
    let count = Math.min(this.#room, this.#drawn.length);
    let page = this.#build(this.#drawn.slice(0, count));
    while (page.size > TOO_MANY_BYTES && count > 1) {
      count >>= 1;
      page = this.#build(this.#drawn.slice(0, count));
    }
    this.#drawn = this.#drawn.slice(count);
    const growth = Math.min(4, BYTES / (page.size + 1), MILLIS / Math.max(1, Date.now() - started));
    this.#room = Math.max(1, Math.min(ENTRIES, Math.floor(count * growth)));
    this.#isUnderWay = true;
    return { page, isLast: this.#hasEnded && !this.#drawn.length };
  }
}

/**
 * Opens a listing of records.
 * @param {Adapter} adapter
 * @param {Structure} structure
 * @param {Query} query
 */
export function ofRecords(adapter, structure, query) {
  const open = () => {
    const listing = adapter.records(query);
    return listing instanceof Listing ? listing : new Listing(listing);
  };
  return new Cursor(open, (entries) => build(structure, query.fields, entries));
}

/**
 * Opens a listing of deleted IDs.
 * @param {Adapter} adapter
 * @param {Structure} structure
 * @param {Query} query
 */
export function ofDeletions(adapter, { key = "id" }, query) {
  const open = () => new Listing(/** @type {Iterable<any>} */ (adapter.deleted(query)));
  return new Cursor(open, (entries) => {
    const ids = pack(
      key,
      entries.map((id) => idOf(key, id)),
    );
    return { deleted: ids, size: sizeOf(ids) };
  });
}
