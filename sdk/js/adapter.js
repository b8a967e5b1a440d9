// The class that an author extends, and its defaults. Times are ISO 8601 texts.

import { Unsupported } from "./errors.js";
import { parameter } from "./helper.js";
import { defaultsOf } from "./metadata.js";

/** @import { EsaError, RecordFailed, TryAgain } from "./errors.js" */
/** @import { Parameter, Structure, Values } from "./metadata.js" */

/**
 * The cycle that is starting.
 * @typedef {{ system: string, dryRun: boolean }} Session
 */

/**
 * What to list. Giving more than was asked for is always allowed.
 * @typedef {{ structure: string, fields: string[], since?: string, checkpoint?: string }} Query
 */

/**
 * The state of a record that a write was planned on.
 * @typedef {{ version?: string, modified?: string }} Revision
 */

/**
 * A record to create. It must get the `id`, if `chooseId` gave one.
 * @typedef {{ values: Values, id?: string, idempotencyKey?: string }} NewRecord
 */

/**
 * Yield a `RecordFailed` to go on past a bad record, and a `TryAgain` to be resumed after a wait.
 * @typedef {Iterable<Values | RecordFailed | TryAgain>} Records
 */

/** Records, with what they cover and the checkpoint that the next query brings back. */
export class Listing {
  /**
   * The checkpoint is a `position` in the system's history, or names the whole `content`. These
   * and `scope` are read after the last record, so a generator may set them as it goes.
   * @param {Records} records
   * @param {object} [about]
   * @param {"complete" | "changes" | "unchanged" | "partial"} [about.scope]
   * @param {string} [about.position]
   * @param {string} [about.content]
   * @param {number} [about.estimate]
   */
  constructor(records, { scope = "complete", position, content, estimate } = {}) {
    this.records = records;
    this.scope = scope;
    this.position = position;
    this.content = content;
    this.estimate = estimate;
  }
}

/** An adapter. One object serves one run. The first three methods are required; none is async. */
export class Adapter {
  /** @type {Parameter[]} */
  parameters = [];
  /** @type {("manual" | "sync-actions" | "external-triggered")[]} */
  runModes = ["manual", "sync-actions", "external-triggered"];
  /** The language that `structures` is asked for labels in. */
  locale = "en";
  /** @type {Record<string, any> | undefined} */
  #params;

  /** Each parameter's value, else its default; an array if it is repeated. */
  get params() {
    this.#params ??= Object.fromEntries(
      this.parameters.map((it) => {
        const given = parameter(it.name);
        const values = given.length ? given : defaultsOf(it);
        return [it.name, it.repeated ? values : values[0]];
      }),
    );
    return this.#params;
  }

  /**
   * The structures that the system offers.
   * @returns {Iterable<Structure>}
   */
  structures() {
    throw new TypeError("the adapter lacks the method `structures`");
  }

  /**
   * Every record of a structure, or a `Listing` of fewer. They are drawn a page at a time.
   * @param {Query} _query
   * @returns {Records | Listing}
   */
  records(_query) {
    throw new TypeError("the adapter lacks the method `records`");
  }

  /**
   * One record as it is now. Throw `NotFound` if there is none.
   * @param {string} _structure
   * @param {string} _id
   * @returns {Values}
   */
  read(_structure, _id) {
    throw new TypeError("the adapter lacks the method `read`");
  }

  /**
   * What `read` would answer for each ID, in order. It may stop early, after one at least.
   * @param {string} _structure
   * @param {string[]} _ids
   * @returns {Iterable<Values | EsaError>}
   */
  readMany(_structure, _ids) {
    throw new Unsupported();
  }

  /**
   * IDs deleted since the query's time or checkpoint. It follows a listing of changes.
   * @param {Query} _query
   * @returns {Iterable<string | number | bigint | TryAgain>}
   */
  deleted(_query) {
    throw new Unsupported();
  }

  /**
   * How many records have an ID from `min` to `max`; see `helper.detectDeleted`.
   * @param {string} _structure
   * @param {string} _min
   * @param {string} _max
   * @returns {number}
   */
  countRange(_structure, _min, _max) {
    throw new Unsupported();
  }

  /**
   * The ID that a record with these values will get, if the adapter decides it.
   * @param {string} _structure
   * @param {Values} _values
   * @returns {string | undefined}
   */
  chooseId(_structure, _values) {
    return undefined;
  }

  /**
   * Creates a record, and answers with its ID and any value stored otherwise than sent.
   * @param {string} _structure
   * @param {NewRecord} _record
   * @returns {Values}
   */
  create(_structure, _record) {
    throw new Unsupported();
  }

  /**
   * Sets the given fields and leaves the others. It answers as `create` does.
   * @param {string} _structure
   * @param {string} _id
   * @param {Revision} _lastSeen
   * @param {Values} _changes
   * @returns {Values}
   */
  update(_structure, _id, _lastSeen, _changes) {
    throw new Unsupported();
  }

  /**
   * Deletes a record.
   * @param {string} _structure
   * @param {string} _id
   * @param {Revision} _lastSeen
   * @returns {void}
   */
  delete(_structure, _id, _lastSeen) {
    throw new Unsupported();
  }

  /**
   * The result of a write that threw `Delayed`. After a delete the record is ignored.
   * @param {string} _structure
   * @param {string} _token
   * @returns {Values}
   */
  checkDelayed(_structure, _token) {
    throw new Unsupported();
  }

  /**
   * Whether new settings are accepted. The default tries them in an empty dry cycle.
   * @param {string} system
   * @param {boolean} _force
   * @returns {boolean}
   */
  configure(system, _force) {
    this.startSync({ system, dryRun: true });
    this.endSync();
    return true;
  }

  /**
   * Starts a cycle.
   * @param {Session} _session
   */
  startSync(_session) {}

  /** Ends a cycle that went well. */
  endSync() {}

  /**
   * Whether another cycle should follow at once.
   * @returns {boolean}
   */
  needSyncAgain() {
    return false;
  }

  /** The instance is still in use. */
  leaseSession() {}

  /**
   * Says why the run failed.
   * @param {string} _message
   */
  syncErrorNotify(_message) {}

  /** The last call. */
  release() {}

  /**
   * The system's clock, if it can be read.
   * @returns {Date | string | undefined}
   */
  currentTime() {
    return undefined;
  }

  /**
   * An account of the run as a whole HTML page.
   * @returns {string | undefined}
   */
  progressReport() {
    return undefined;
  }

  /**
   * A plain-text log for debugging.
   * @returns {string | undefined}
   */
  detailedReport() {
    return undefined;
  }
}
