// The interface's typed errors. The host decides what to do by the class, so choose it with care.

/** Any of the errors below. Every other exception fails the run, with its source line. */
export class EsaError extends Error {}

/** This record failed, and nothing was written. A listing yields one, with its `id` if certain. */
export class RecordFailed extends EsaError {
  /**
   * @param {string} message
   * @param {{ field?: string, id?: string | number | bigint }} [about]
   */
  constructor(message, { field, id } = {}) {
    super(message);
    this.field = field;
    this.id = id;
  }
}

/** The record does not exist. Never use it for "access denied". */
export class NotFound extends EsaError {}

/** The record changed after `lastSeen`. */
export class OptimisticLockFailure extends EsaError {}

/** The write is not done yet. The host hands `token` to `checkDelayed`, `after` seconds on. */
export class Delayed extends EsaError {
  /** @param {string} token */
  constructor(token, after = 0) {
    super(token);
    this.after = after;
  }
}

/** The system is busy, and nothing was written. It asked for a wait of `after` seconds. */
export class TryAgain extends EsaError {
  /**
   * @param {string} message
   * @param {number} [after]
   */
  constructor(message, after) {
    super(message);
    this.after = after;
  }
}

/** A write was sent and its answer was lost. The host finds out what became of it. */
export class OutcomeUnknown extends EsaError {}

/** The system no longer accepts the query's checkpoint. The host lists again without one. */
export class CheckpointExpired extends EsaError {}

/** The system refused the credentials. */
export class AuthenticationFailed extends EsaError {}

/** A parameter or grant is wrong. Say which, and how to mend it. */
export class ConfigurationInvalid extends EsaError {}

/** The adapter does not offer this call. */
export class Unsupported extends EsaError {}

/** The run cannot go on. */
export class Fatal extends EsaError {}

/**
 * An exception's message, and the last lines of the author's own code that led to it.
 * @param {unknown} error
 */
export function explain(error) {
  /** @type {Record<string, string>} By the lines of the bundle; `bundle.js` writes it. */
  const origins = Reflect.get(globalThis, "esaOrigins") ?? {};
  const stack = (error instanceof Error && error.stack) || "";
  const places = [...stack.matchAll(/:(\d+):\d+\)?$/gm)].flatMap(([, line]) => origins[line] ?? []);
  return String(error) + (places.length ? `, at ${places.slice(0, 4).join(", from ")}` : "");
}
