// Connects `helper` and `http` to the host. Only a component imports this.

import * as helperApi from "esa:adapter/helper-api@0.1.0";
import { handle } from "wasi:http/outgoing-handler@0.2.12";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.12";
import { getRandomU64 } from "wasi:random/random@0.2.12";
import * as errors from "./errors.js";
import { NotMapped } from "./helper.js";
import { Response } from "./http.js";
import { parse } from "./json.js";
import { concat, encode, latin1 } from "./utf8.js";
import { given } from "./values.js";

/** @import { ErrorCode, IncomingResponse } from "wasi:http/types@0.2.12" */
/** @import { Request } from "./http.js" */

/** The most that `blocking-write-and-flush` takes. */
const WRITE_SIZE = 4096;
const READ_SIZE = 1n << 20n;

/** The engine's own generator is seeded when the component is built, so every run would repeat it. */
export const random = () => Number(getRandomU64() >> 11n) / 2 ** 53;

/**
 * The error of a WIT `result`, if that is what was thrown.
 * @param {any} error
 * @returns {{ tag: string, val?: any } | undefined}
 */
const payloadOf = (error) => error?.payload;

/** @type {import("./helper.js").Host} */
export function callHelper(call, ...values) {
  if (call === "getParameter") {
    const all = helperApi.getParameter(values[0]);
    return all.map((it) => (it.tag === "table" ? parse(it.val) : given({ kind: it.tag }, it.val)));
  }
  try {
    return Reflect.get(helperApi, call)(...values);
  } catch (error) {
    const refusal = payloadOf(error);
    if (!refusal) throw error;
    const refused = `the host refused ${call} for \`${values[0]}\``;
    if (refusal.tag !== "not-mapped") throw new errors.Fatal(`${refused}: ${refusal.val}`);
    throw new NotMapped(`${refused}: it is not mapped, or no run is under way`);
  }
}

/**
 * Frees a resource at once, as the host bounds how many there are.
 * @template {object} R
 * @template T
 * @param {R} resource
 * @param {(resource: R) => T} use
 */
function using(resource, use) {
  try {
    return use(resource);
  } finally {
    /** @type {Disposable} */ (resource)[Symbol.dispose]();
  }
}

/**
 * Sends a request through `wasi:http`, and waits for the whole answer.
 * @param {Request} request
 */
export function send(request) {
  const { sink, pending } = start(request);
  return using(pending, () => {
    write(sink, request.body);
    using(pending.subscribe(), (ready) => ready.block());
    const once = pending.get();
    const answer = once?.tag === "ok" ? once.val : undefined;
    const response = answer?.tag === "ok" && using(answer.val, read);
    if (response) return response;
    throw failure(request, answer?.tag === "err" ? answer.val.tag : "HTTP-response-incomplete");
  });
}

/** @param {Request} request */
function start(request) {
  const [, scheme, authority, target] = /^(\w+):\/\/([^/?#]+)\/?([^#]*)/.exec(request.url) ?? [];
  try {
    const headers = Object.entries(request.headers);
    const outgoing = new OutgoingRequest(
      Fields.fromList(headers.map(([n, it]) => [n, encode(it)])),
    );
    outgoing.setMethod({ tag: "other", val: request.method });
    outgoing.setScheme({ tag: "other", val: scheme.toLowerCase() });
    outgoing.setAuthority(authority);
    outgoing.setPathWithQuery(`/${target}`.replace(/[^!-~]+|["<>`]/g, encodeURIComponent));
    return { sink: outgoing.body(), pending: handle(outgoing, undefined) };
  } catch {
    throw new errors.Fatal(`${request} has a URL or a header that is not valid`);
  }
}

/**
 * @param {OutgoingBody} sink
 * @param {Uint8Array} body
 */
function write(sink, body) {
  try {
    using(sink.write(), (stream) => {
      for (let at = 0; at < body.length; at += WRITE_SIZE) {
        stream.blockingWriteAndFlush(body.slice(at, at + WRITE_SIZE));
      }
    });
    OutgoingBody.finish(sink, undefined);
  } catch (error) {
    // The host stops reading only when it has refused the request, and its answer says why.
    if (!payloadOf(error)) throw error;
  }
}

/** @param {IncomingResponse} incoming */
function read(incoming) {
  /** @type {Record<string, string>} */
  const headers = Object.create(null);
  for (const [name, value] of using(incoming.headers(), (fields) => fields.entries())) {
    headers[name] = (name in headers ? `${headers[name]}, ` : "") + latin1(value);
  }
  /** @type {Uint8Array[]} */
  const chunks = [];
  try {
    using(incoming.consume(), (source) =>
      using(source.stream(), (stream) => {
        for (;;) chunks.push(stream.blockingRead(READ_SIZE));
      }),
    );
  } catch (end) {
    if (!payloadOf(end)) throw end;
    if (payloadOf(end)?.tag !== "closed") return undefined;
  }
  return new Response(incoming.status(), concat(chunks), headers);
}

/**
 * The host adds the cause to each of these messages.
 * @param {Request} request
 * @param {ErrorCode["tag"]} code
 */
function failure(request, code) {
  switch (code) {
    case "HTTP-request-denied":
    case "destination-IP-prohibited":
      return new errors.ConfigurationInvalid(`no grant allows ${request}`);
    case "TLS-protocol-error":
    case "configuration-error":
      return new errors.ConfigurationInvalid(`cannot send ${request}`);
    case "loop-detected":
      return new errors.Fatal(`${request} is redirected without end`);
    case "destination-not-found":
    case "destination-unavailable":
    case "connection-refused":
      return new errors.TryAgain(`cannot send ${request}`);
    default:
      return new (request.isSafe ? errors.TryAgain : errors.OutcomeUnknown)(
        `no answer to ${request}`,
      );
  }
}
