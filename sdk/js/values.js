// Turns an author's values into what each kind crosses as, exactly or not at all.

import { OutcomeUnknown, RecordFailed } from "./errors.js";
import { Decimal, parse, stringify } from "./json.js";
import { membersOf } from "./metadata.js";

/** @import { Fields, Kind, Member, Structure, Values } from "./metadata.js" */

const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d+))?(Z|[+-]\d\d:?\d\d)?$/i;

/**
 * @param {unknown} condition
 * @returns {asserts condition}
 */
function ensure(condition) {
  if (!condition) throw new TypeError();
}

/** @param {unknown} value */
const isNumber = (value) =>
  typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;

/**
 * A number beyond 2^53 has been rounded already, so it is refused.
 * @param {any} value
 */
function integer(value) {
  if (typeof value === "number") ensure(Number.isSafeInteger(value));
  else ensure((isNumber(value) || typeof value === "string") && /^-?\d+(\.0*)?$/.test(`${value}`));
  const number = BigInt(`${value}`.split(".")[0]);
  ensure(BigInt.asIntN(64, number) === number);
  return number;
}

/** @param {string} spelling */
const significant = (spelling) => /[1-9](\d*[1-9])?/.exec(spelling.replace(/\.|e.*/g, ""))?.[0];

/**
 * A float is exact enough if, printed to as many digits, it gives the same ones.
 * @param {unknown} value
 */
function float(value) {
  ensure(isNumber(value) && !Number.isNaN(Number(value)));
  if (typeof value === "number") return value;
  const [number, digits] = [Number(value), significant(`${value}`)];
  const places = Math.min((digits?.length ?? 1) - 1, 100);
  ensure([`${number}`, number.toExponential(places)].map(significant).includes(digits));
  return number;
}

/**
 * Text crosses as it is, and the host checks its spelling.
 * @param {(value: any) => unknown} spell
 * @returns {(value: any) => string}
 */
const spelled = (spell) => (value) => {
  const text = typeof value === "string" ? value : spell(value);
  ensure(typeof text === "string" && text.isWellFormed());
  return text;
};

const text = spelled((it) => (typeof it === "bigint" || Number.isSafeInteger(it)) && `${it}`);

/** @type {Record<Kind, (value: any) => any>} */
export const CONVERTERS = {
  boolean(value) {
    ensure(typeof value === "boolean");
    return value;
  },
  integer,
  float,
  decimal: spelled((value) => isNumber(value) && new Decimal(`${value}`).digits),
  text,
  bytes(value) {
    ensure(value instanceof Uint8Array);
    return value;
  },
  date: spelled((value) => value.toISOString().slice(0, 10)),
  time: spelled(() => undefined),
  timestamp: spelled((value) => value.toISOString()),
  uuid: spelled(() => undefined),
  json: stringify,
};

/**
 * @template T
 * @param {string} field
 * @param {string} what
 * @param {(value: any) => T} conversion
 * @param {unknown} value
 */
function convert(field, what, conversion, value) {
  try {
    return conversion(value);
  } catch {
    const isPlain = typeof value !== "object" || isNumber(value) || value === null;
    const shown = typeof value === "string" ? `"${value.slice(0, 30)}"` : isPlain && String(value);
    throw new RecordFailed(`${shown || "an object"} is not ${what}`, { field });
  }
}

/** @param {unknown} value */
function id(value) {
  ensure(value !== "");
  return text(value);
}

/**
 * An ID, given as text or as an integer under this name.
 * @type {(name: string, value: unknown) => string}
 */
export const idOf = (name, value) => convert(name, "an ID", id, value);

/**
 * Whether this can be a record: a promise, an array or a map has none of its values as members.
 * @param {unknown} value
 * @returns {value is Values}
 */
export function isRecord(value) {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** @param {unknown} value */
function children(value) {
  ensure(Array.isArray(value) && value.every(isRecord));
  return value;
}

/**
 * A value that is not null, as it crosses.
 * @param {string} name
 * @param {Member} member
 * @param {unknown} value
 * @returns {any}
 */
export function cell(name, member, value) {
  if (member.kind === "relation") return [value].flat().map((it) => idOf(name, it));
  if (member.kind === "collection") {
    return convert(name, "an array of records", children, value).map((it) => cells(member, it));
  }
  return convert(name, `a value of the kind ${member.kind}`, CONVERTERS[member.kind], value);
}

/**
 * A function is what every object inherits under a name such as `constructor`.
 * @param {unknown} value
 */
export const isAbsent = (value) => value === undefined || typeof value === "function";

/**
 * A record's declared values, as they cross.
 * @param {{ fields: Fields }} owner
 * @param {Values} record
 * @returns {{ name: string, member: Member, cell: any }[]}
 */
export function cells(owner, record) {
  return [...membersOf(owner)].flatMap(([name, member]) => {
    const value = record[name];
    if (isAbsent(value)) return [];
    return { name, member, cell: value === null ? null : cell(name, member, value) };
  });
}

/**
 * A value that crossed, as the author gets it.
 * @param {{ kind: string, multiple?: boolean }} member
 * @param {any} value
 */
export function given({ kind, multiple }, value) {
  if (value === null) return null;
  if (kind === "integer") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (kind === "decimal") return new Decimal(value);
  if (kind === "json") return parse(value);
  return kind === "relation" && !multiple ? (value[0] ?? null) : value;
}

/**
 * A control time. One without an offset is taken as UTC.
 * @param {Date | string} when
 */
export function micros(when) {
  if (when instanceof Date) return BigInt(when.getTime()) * 1000n;
  const [, date, time, fraction = "", offset = "Z"] = TIME.exec(when) ?? [];
  const millis = Date.parse(
    `${date}T${time}${offset.toUpperCase().replace(/(\d\d)(\d\d)/, "$1:$2")}`,
  );
  if (!date || Number.isNaN(millis)) throw new RangeError(`${when} is not an ISO 8601 time`);
  return BigInt(millis) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
}

/**
 * A control time as text.
 * @param {bigint | null | undefined} micros
 */
export function iso(micros) {
  if (micros == null) return undefined;
  const rest = ((micros % 1000n) + 1000n) % 1000n;
  const millis = new Date(Number((micros - rest) / 1000n)).toISOString();
  return millis.replace("Z", `${String(rest).padStart(3, "0")}Z`);
}

/**
 * A record's version, if it has one.
 * @type {(structure: Structure, record: Values) => string | undefined}
 */
export const versionOf = ({ version: name }, record) =>
  name && record[name] != null ? convert(name, "a version", text, record[name]) : undefined;

/**
 * When a record last changed, if it says.
 * @type {(structure: Structure, record: Values) => bigint | undefined}
 */
export const modifiedOf = ({ modified: name }, record) =>
  name && record[name] != null
    ? convert(name, "an ISO 8601 time", micros, record[name])
    : undefined;

/**
 * The ID in a write's answer, and the values that fit. One that does not fit is for the next
 * listing to report, as the ID must not be lost.
 * @param {Structure} structure
 * @param {Values} answer
 * @returns {{ id: string, values: Values }}
 */
export function written(structure, answer) {
  const [{ key = "id", version, modified }, members] = [structure, membersOf(structure)];
  /** @param {string} name */
  const fits = (name) => {
    const [member, value] = [members.get(name), answer[name]];
    try {
      if (member && value !== null) cell(name, member, value);
      if (name === version) versionOf(structure, answer);
      if (name === modified) modifiedOf(structure, answer);
      return true;
    } catch {
      return false;
    }
  };
  const names = [...members.keys(), version ?? [], modified ?? []].flat();
  const kept = names.filter((name) => !isAbsent(answer[name]) && fits(name));
  const values = Object.fromEntries(kept.map((name) => [name, answer[name]]));
  try {
    return { id: idOf(key, answer[key]), values };
  } catch (fault) {
    if (!(fault instanceof RecordFailed)) throw fault;
    // That error would promise that nothing was written.
    throw new OutcomeUnknown(`\`${key}\` of a write's answer: ${fault.message}`);
  }
}
