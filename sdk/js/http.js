// HTTP requests to the URLs in `allow.http`. Each call waits for its answer, with no `await`.
//
// The host adds credentials, undoes gzip, keeps to the grant's rate, and follows the redirects of safe
// requests and repeats them when that may help. An adapter needs to do none of it.

import * as errors from "./errors.js";
import { parse, stringify } from "./json.js";
import { decode, encode, latin1 } from "./utf8.js";
import { isRecord } from "./values.js";

/** For a server that speaks of a rate limit and names no time. */
const UNSTATED_WAIT = 60;

/**
 * Whether a member of an envelope says anything.
 * @param {unknown} it
 */
const isSet = (it) => Boolean(it) && (typeof it !== "object" || Object.keys(Object(it)).length > 0);

/** A request as it is sent. */
export class Request {
  /**
   * @param {string} method
   * @param {string} url
   * @param {Record<string, string>} headers
   * @param {Uint8Array} body
   */
  constructor(method, url, headers, body) {
    this.method = method;
    this.url = url;
    this.headers = headers;
    this.body = body;
  }

  /** Whether it only reads. */
  get isSafe() {
    return ["GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT"].includes(this.method);
  }

  /** The body. */
  text() {
    return decode(this.body);
  }

  /** Leaves out the query, which may hold personal data. */
  toString() {
    return `${this.method} ${this.url.split("?")[0]}`;
  }
}

/** An answer. The names of its headers are in lower case. */
export class Response {
  /** @type {Request | undefined} */
  request;

  /**
   * @param {number} status
   * @param {Uint8Array | string} [body]
   * @param {Record<string, string>} [headers]
   */
  constructor(status, body = "", headers = {}) {
    this.status = status;
    this.body = typeof body === "string" ? encode(body) : body;
    this.headers = headers;
  }

  /** The body, which must be UTF-8. */
  text() {
    try {
      return decode(this.body).replace(/^\ufeff/, "");
    } catch {
      throw new errors.Fatal("the server's answer is not UTF-8");
    }
  }

  /** The body, with exact numbers. */
  json() {
    const text = this.text();
    try {
      return parse(text);
    } catch (error) {
      throw new errors.Fatal(`the server's answer is not JSON: ${error}`);
    }
  }

  /**
   * The array that the body is, or has as this member. An answer that lacks it, or reports an error
   * beside an empty one, is not an empty listing.
   * @param {string} [member]
   * @returns {any[]}
   */
  array(member) {
    const found = this.#part(member, Array.isArray, "the array of records");
    if (!found.length && this.complains()) throw new errors.Fatal(this.#summary(this.request));
    return found;
  }

  /**
   * The object that the body is, or has as this member. A write must be `done` too.
   * @param {string} [member]
   * @returns {import("./metadata.js").Values}
   */
  record(member) {
    const { request } = this;
    if (!request || request.isSafe) return this.#part(member, isRecord, "the record");
    let found;
    try {
      found = this.#part(member, isRecord, "the record");
    } catch {
      throw this.#unconfirmed();
    }
    // What looks like a complaint is none in a record that has all that was sent.
    this.#confirm(this.complains() && (member !== undefined || !covers(found, request)));
    return found;
  }

  /** Throws `OutcomeUnknown` if the write was only queued (202), or the body `complains`. */
  done() {
    this.#confirm(this.complains());
  }

  /** Whether, whatever its status, the body is other than JSON or reports an error. */
  complains() {
    let it;
    try {
      it = JSON.parse(this.text());
    } catch {
      return /[^ \t\r\n]/.test(latin1(this.body));
    }
    if (!isRecord(it)) return false;
    if (isSet(it.error) || isSet(it.errors) || it.success === false || it.ok === false) return true;
    return typeof it.status === "string" && /^(error|fail|failed|failure)$/i.test(it.status);
  }

  /** Whether the status is 2xx. */
  get isSuccess() {
    return this.status >= 200 && this.status < 300;
  }

  /** @param {boolean} isDoubtful */
  #confirm(isDoubtful) {
    if (isDoubtful || this.status === 202 || !this.isSuccess) throw this.#unconfirmed();
  }

  #unconfirmed() {
    if (this.request && !this.isSuccess) return this.error(this.request);
    return new errors.OutcomeUnknown(`the write is not confirmed; ${this.#summary(this.request)}`);
  }

  /** @param {Request | undefined} request */
  #summary(request) {
    const asked = request ?? "a request";
    return `the server answered ${asked} with ${this.status} ${this.#start()}`.trimEnd();
  }

  /**
   * @param {string | undefined} member
   * @param {(found: unknown) => boolean} fits
   * @param {string} what
   */
  #part(member, fits, what) {
    const found = member === undefined ? this.json() : this.json()?.[member];
    if (fits(found)) return found;
    throw new errors.Fatal(`the server's answer lacks ${what}: ${this.#start()}`);
  }

  #start() {
    const start = this.body.subarray(0, 300);
    try {
      return decode(start).replace(/\s+/g, " ");
    } catch {
      return latin1(start).replace(/[^!-~]+/g, " ");
    }
  }

  /** The seconds to wait, by `Retry-After` or by an exhausted `X-RateLimit`. */
  retryAfter() {
    const { "retry-after": after = "", "x-ratelimit-reset": reset = "", date = "" } = this.headers;
    // Its times are on its own clock.
    const now = (Date.parse(date) || Date.now()) / 1000;
    if (/^\d+$/.test(after)) return Number(after);
    if (Date.parse(after)) return Math.max(0, Date.parse(after) / 1000 - now);
    if (this.headers["x-ratelimit-remaining"] !== "0" || !/^\d+$/.test(reset)) return undefined;
    // Some give a time, and some a number of seconds.
    return 1 + (Number(reset) > 1e9 ? Math.max(0, Number(reset) - now) : Number(reset));
  }

  /**
   * What a status other than 2xx means.
   * @param {Request} request
   * @returns {errors.EsaError}
   */
  error(request) {
    const [{ status }, start, after] = [this, this.#start(), this.retryAfter()];
    const message = this.#summary(request);
    const isBusy = [403, 503].includes(status) && after !== undefined;
    if (isBusy || [408, 429].includes(status) || (status === 503 && request.isSafe)) {
      return new errors.TryAgain(message, after);
    }
    if (status === 403 && start.includes("rate limit")) {
      return new errors.TryAgain(message, UNSTATED_WAIT);
    }
    if (status === 401) return new errors.AuthenticationFailed(message);
    if (status === 404 || status === 410) return new errors.NotFound(message);
    if (status === 412) return new errors.OptimisticLockFailure(message);
    // A server that failed may have done so after it wrote.
    const mayHaveWritten = (status === 303 || status >= 500) && !request.isSafe;
    return mayHaveWritten ? new errors.OutcomeUnknown(message) : new errors.RecordFailed(message);
  }
}

/**
 * Whether a record has every member of the object that was sent.
 * @param {object} record
 * @param {Request} request
 */
function covers(record, request) {
  try {
    const sent = JSON.parse(request.text());
    return isRecord(sent) && Object.keys(sent).every((name) => Object.hasOwn(record, name));
  } catch {
    return false;
  }
}

/** @type {(request: Request) => Response} */
let transport = (request) => {
  throw new Error(`no server answers ${request}; in a test, use \`testing.serve\``);
};

/**
 * The component calls this, or `testing.serve` does.
 * @param {typeof transport} send
 */
export function connect(send) {
  transport = send;
}

/**
 * `base` with these path segments, each of which stays one whatever it holds.
 * @param {string} base
 * @param {(string | number | bigint)[]} segments
 */
export function url(base, ...segments) {
  if (segments.some((segment) => /^\.{0,2}$/.test(`${segment}`))) {
    throw new errors.RecordFailed(`the path ${stringify(segments)} cannot be spelled in a URL`);
  }
  return [base.replace(/\/+$/, ""), ...segments.map((it) => encodeURIComponent(`${it}`))].join("/");
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | bigint | null | undefined>} [query] Less what is unset.
 * @property {Record<string, string>} [headers]
 * @property {unknown} [json]
 * @property {Uint8Array | string} [body]
 * @property {boolean} [check] False accepts any answer.
 */

/**
 * Sends a request and waits. A status other than 2xx throws its error, and a DELETE must be `done`.
 * @param {string} method
 * @param {string} url
 * @param {Options} [options]
 */
export function request(method, url, { query, headers, json, body = "", check = true } = {}) {
  const named = Object.entries(headers ?? {}).map(([name, it]) => [name.toLowerCase(), `${it}`]);
  const head = Object.fromEntries(named);
  const pairs = Object.entries(query ?? {}).filter(([, value]) => value != null);
  const search = pairs.map((pair) => pair.map((it) => encodeURIComponent(`${it}`)).join("="));
  if (search.length) url += (url.includes("?") ? "&" : "?") + search.join("&");
  if (json !== undefined) {
    head["content-type"] ??= "application/json";
    try {
      body = stringify(json);
    } catch (error) {
      throw new errors.RecordFailed(`a value cannot be sent as JSON: ${error}`);
    }
  }
  const bytes = typeof body === "string" ? encode(body) : body;
  const sent = new Request(method.toUpperCase(), url, head, bytes);
  const response = transport(sent);
  response.request = sent;
  if (check && !response.isSuccess) throw response.error(sent);
  if (check && sent.method === "DELETE") response.done();
  return response;
}

/** @type {(method: string) => (url: string, options?: Options) => Response} */
const sender = (method) => (url, options) => request(method, url, options);

export const get = sender("GET");
export const post = sender("POST");
export const put = sender("PUT");
export const patch = sender("PATCH");
const remove = sender("DELETE");

export { remove as delete };
