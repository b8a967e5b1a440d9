// Converts to and from the shapes that jco gives the WIT's types.

import * as errors from "./errors.js";
import { stringify } from "./json.js";
import { defaultsOf, membersOf } from "./metadata.js";
import { checked } from "./pages.js";
import { CONVERTERS, cells, given, idOf, modifiedOf, versionOf } from "./values.js";

/** @import * as Metadata from "esa:adapter/metadata@0.1.0" */
/** @import * as Pages from "esa:adapter/pages@0.1.0" */
/** @import * as Types from "esa:adapter/types@0.1.0" */
/** @import { Listing } from "./adapter.js" */
/** @import { Field, Member, Parameter, Relation, Structure, Values } from "./metadata.js" */
/** @import { Column, Page } from "./pages.js" */

/**
 * Any exception as the interface's error.
 * @param {unknown} it
 * @returns {Types.Error}
 */
export function error(it) {
  const val = it instanceof errors.EsaError ? it.message.toWellFormed() : "";
  if (it instanceof errors.RecordFailed) return { tag: "record-failed", val: problem(it) };
  if (it instanceof errors.NotFound) return { tag: "not-found" };
  if (it instanceof errors.OptimisticLockFailure) return { tag: "optimistic-lock-failure" };
  if (it instanceof errors.Delayed) {
    return { tag: "delayed", val: { token: val, afterMs: millis(it.after) } };
  }
  if (it instanceof errors.TryAgain) {
    const afterMs = it.after == null ? undefined : millis(it.after);
    return { tag: "try-again", val: { message: val, afterMs } };
  }
  if (it instanceof errors.OutcomeUnknown) return { tag: "outcome-unknown", val };
  if (it instanceof errors.CheckpointExpired) return { tag: "checkpoint-expired" };
  if (it instanceof errors.AuthenticationFailed) return { tag: "authentication-failed", val };
  if (it instanceof errors.ConfigurationInvalid) return { tag: "configuration-invalid", val };
  if (it instanceof errors.Unsupported) return { tag: "unsupported" };
  return { tag: "fatal", val: val || errors.explain(it).toWellFormed() };
}

/** @param {number} seconds */
const millis = (seconds) => Math.floor(Math.max(0, Math.min(seconds * 1000, 2 ** 32 - 1)));

/** @param {errors.RecordFailed} it */
const problem = (it) => ({ field: it.field, message: it.message.toWellFormed() });

/**
 * @param {Parameter} it
 * @returns {Metadata.Parameter}
 */
export function parameter(it) {
  const tag = it.kind ?? "text";
  const convert = tag === "table" ? stringify : CONVERTERS[tag];
  if (!convert) throw new TypeError(`the parameter \`${it.name}\` has the unknown kind ${tag}`);
  return {
    name: it.name,
    label: it.label ?? it.name,
    hint: it.hint ?? "",
    kind: it.choices ? { tag: "choice", val: it.choices } : { tag },
    repeated: !!it.repeated,
    required: !!it.required,
    secret: !!it.secret,
    default: defaultsOf(it).map((value) => ({ tag, val: convert(value) })),
  };
}

/**
 * @param {Structure} it
 * @returns {Metadata.Structure}
 */
export function structure(it) {
  /** @param {"create" | "update" | "delete"} write */
  const takes = (write) =>
    Array.isArray(it.writable) ? it.writable.includes(write) : !!it.writable;
  return {
    name: it.name,
    label: it.label ?? it.name,
    origin: it.origin ?? "",
    operations: { create: takes("create"), update: takes("update"), delete: takes("delete") },
    locks: !!it.locks,
    idempotentCreate: !!it.idempotentCreate,
    timestamped: !!it.modified,
  };
}

/**
 * @param {string} name
 * @param {Field} it
 * @returns {Metadata.Field}
 */
export function field(name, it) {
  return {
    name,
    label: it.label ?? name,
    kind: it.kind,
    required: !!it.required,
    identifying: !!it.identifying,
    settableOnCreate: !it.readOnly,
    settableOnUpdate: !it.readOnly && !it.createOnly,
    maxLength: it.maxLength,
    emptyIsNull: !!it.emptyIsNull,
    untyped: !!it.untyped,
  };
}

/**
 * @param {string} name
 * @param {Relation} it
 * @returns {Metadata.Relation}
 */
export function relation(name, { label = name, target, multiple, required, postponable = true }) {
  const flags = { multiple: !!multiple, required: !!required };
  return { name, label, target, ...flags, postponable: postponable && !required };
}

/**
 * @param {{ member: Member, cell: any }} it
 * @returns {Types.Scalar}
 */
const scalar = ({ member, cell }) =>
  cell === null ? { tag: "null" } : /** @type {Types.Scalar} */ ({ tag: member.kind, val: cell });

/** @param {ReturnType<typeof cells>[]} all */
const children = (all) => all.map((one) => one.map((it) => ({ name: it.name, value: scalar(it) })));

/**
 * @param {{ member: Member, cell: any }} it
 * @returns {Types.Value}
 */
function value(it) {
  if (it.member.kind === "relation") return { tag: "relation", val: it.cell ?? [] };
  if (it.member.kind === "collection") return { tag: "collection", val: children(it.cell ?? []) };
  return { tag: "scalar", val: scalar(it) };
}

/**
 * One record. `id` stands in if it has none.
 * @param {Structure} structure
 * @param {unknown} answer
 * @param {string} [id]
 * @returns {Types.ExternalRecord}
 */
export function record(structure, answer, id) {
  const [it, key] = [checked(answer), structure.key ?? "id"];
  return {
    id: idOf(key, it[key] ?? id),
    revision: { version: versionOf(structure, it), modified: modifiedOf(structure, it) },
    values: cells(structure, it).map((one) => ({ name: one.name, value: value(one) })),
  };
}

/** @param {Types.Scalar} it */
const givenScalar = (it) => (it.tag === "null" ? null : given({ kind: it.tag }, it.val));

/**
 * The values of a write, as the author gets them.
 * @param {Structure} structure
 * @param {Types.NamedValue[]} named
 * @returns {Values}
 */
export function values(structure, named) {
  /** @param {Types.ChildField[]} fields */
  const child = (fields) =>
    Object.fromEntries(fields.map((it) => [it.name, givenScalar(it.value)]));
  return Object.fromEntries(
    named.map(({ name, value }) => {
      if (value.tag === "scalar") return [name, givenScalar(value.val)];
      if (value.tag === "collection") return [name, value.val.map(child)];
      return [name, given(membersOf(structure).get(name) ?? { kind: "" }, value.val)];
    }),
  );
}

/**
 * @param {Column} it
 * @returns {Pages.Column}
 */
function column({ name, marks, member: { kind }, data }) {
  return {
    name,
    marks,
    data: { tag: kind, val: kind === "collection" ? data.map(children) : data },
  };
}

/**
 * @param {Listing} it
 * @returns {Pages.ListingEnd}
 */
function end({ scope, position, content }) {
  if (!["complete", "changes", "unchanged", "partial"].includes(scope)) {
    throw new TypeError(`a listing has the unknown scope ${scope}`);
  }
  if (position != null) return { scope, checkpoint: { tag: "position", val: `${position}` } };
  return { scope, checkpoint: content == null ? undefined : { tag: "content", val: `${content}` } };
}

/**
 * A page, which is the last if its listing has `ended`.
 * @param {Page} it
 * @param {Listing} [ended]
 * @returns {Pages.Page}
 */
export function page({ ids, versions, modified, columns, rejects }, ended) {
  return {
    ids,
    versions,
    modified,
    columns: columns.map(column),
    rejects: rejects.map((it) => ({
      id: it.id == null ? undefined : idOf("id", it.id),
      problem: problem(it),
    })),
    end: ended && end(ended),
  };
}
