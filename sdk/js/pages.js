// Turns records into columns. Each column is one loop, which calls nothing for a usual value.

import { RecordFailed } from "./errors.js";
import { membersOf } from "./metadata.js";
import { binary, concat, isAscii } from "./utf8.js";
import { cell, idOf, isAbsent, isRecord, modifiedOf, versionOf } from "./values.js";

/** @import { Member, Structure, Values } from "./metadata.js" */

/**
 * Many texts or byte strings in one buffer, and where each ends, in bytes.
 * @typedef {{ data: any, ends: Uint32Array }} Packed
 */

/**
 * One member's cells, of which those with a mark are placeholders.
 * @typedef {{ name: string, member: Member, marks: Uint8Array, data: any, size: number }} Column
 */

/**
 * Some records of a listing.
 * @typedef {object} Page
 * @property {Packed} ids
 * @property {Packed} versions
 * @property {(bigint | undefined)[]} modified
 * @property {Column[]} columns
 * @property {RecordFailed[]} rejects
 * @property {number} size Roughly how many bytes cross.
 */

export const NULL = 1;
export const ABSENT = 2;

/** @type {Record<string, unknown>} */
const BLANKS = {
  boolean: false,
  integer: 0n,
  float: 0,
  bytes: new Uint8Array(),
  relation: [],
  collection: [],
};

/** @type {Record<string, (new (cells: any[]) => unknown) | undefined>} */
const ARRAYS = { boolean: Uint8Array, integer: BigInt64Array, float: Float64Array };

/** @param {{ length: number }[]} pieces */
function endsOf(pieces) {
  const count = pieces.length;
  const ends = new Uint32Array(count);
  for (let row = 0, end = 0; row < count; row++) ends[row] = end += pieces[row].length;
  return ends;
}

/**
 * @param {string} field
 * @param {string[]} texts
 * @returns {Packed}
 */
export function pack(field, texts) {
  const data = texts.join("");
  try {
    return { data, ends: endsOf(isAscii(data) ? texts : texts.map(binary)) };
  } catch {
    throw new RecordFailed("the text is not valid Unicode", { field });
  }
}

/** @param {Packed} packed */
export const sizeOf = ({ data, ends }) => data.length + ends.byteLength;

/**
 * @param {string} name
 * @param {Member} member
 * @param {Values[]} records
 * @returns {Column}
 */
function column(name, member, records) {
  const { kind } = member;
  const blank = BLANKS[kind] ?? "";
  const takesText = blank === "" && kind !== "json";
  const count = records.length;
  /** @type {any[]} */
  const cells = [];
  let marks = new Uint8Array();
  for (let row = 0; row < count; row++) {
    const value = records[row][name];
    if (typeof value === "string" ? takesText : typeof value === "boolean" && blank === false) {
      cells[row] = value;
    } else if (kind === "integer" && Number.isSafeInteger(value)) {
      cells[row] = BigInt(value);
    } else if (value === null || isAbsent(value)) {
      if (!marks.length) marks = new Uint8Array(count);
      marks[row] = value === null ? NULL : ABSENT;
      cells[row] = blank;
    } else {
      cells[row] = cell(name, member, value);
    }
  }
  if (blank === "" || kind === "bytes") {
    const data = blank === "" ? pack(name, cells) : { data: concat(cells), ends: endsOf(cells) };
    return { name, member, marks, data, size: sizeOf(data) };
  }
  const array = ARRAYS[kind];
  const data = array ? new array(cells) : cells;
  return { name, member, marks, data, size: array ? 8 * count : weigh(cells) };
}

/**
 * Of a relation's or a collection's cells.
 * @param {any} value
 * @returns {number}
 */
function weigh(value) {
  if (Array.isArray(value)) return value.reduce((sum, it) => sum + weigh(it), 8);
  return 32 + (value.length ?? value.cell?.length ?? 0);
}

/**
 * @param {Structure} structure
 * @param {[string, Member][]} members
 * @param {Values[]} records
 * @returns {Page}
 */
function soundPage(structure, members, records) {
  const { key = "id", version, modified } = structure;
  const texts = [];
  for (let row = 0; row < records.length; row++) {
    const id = records[row][key];
    texts[row] =
      (typeof id === "string" && id) || Number.isSafeInteger(id) ? `${id}` : idOf(key, id);
  }
  const ids = pack(key, texts);
  const versions = pack("", version ? records.map((it) => versionOf(structure, it) ?? "") : []);
  const columns = records.length ? members.map(([name, it]) => column(name, it, records)) : [];
  return {
    ids,
    versions,
    modified: modified ? records.map((it) => modifiedOf(structure, it)) : [],
    columns,
    rejects: [],
    size: columns.reduce((sum, it) => sum + it.size, sizeOf(ids) + sizeOf(versions)),
  };
}

/**
 * A page of the wanted members, or of all. A record that cannot cross becomes a reject.
 * @param {Structure} structure
 * @param {string[]} wanted
 * @param {any[]} entries
 */
export function build(structure, wanted, entries) {
  const members = [...membersOf(structure)].filter(([it]) => !wanted.length || wanted.includes(it));
  if (entries.every((entry) => entry?.constructor === Object)) {
    try {
      return soundPage(structure, members, entries);
    } catch (error) {
      if (!(error instanceof RecordFailed)) throw error;
    }
  }
  const key = structure.key ?? "id";
  const [records, rejects] = /** @type {[Values[], RecordFailed[]]} */ ([[], []]);
  for (const entry of entries) {
    if (entry instanceof RecordFailed) {
      rejects.push(entry);
      continue;
    }
    let id;
    try {
      id = idOf(key, checked(entry)[key]);
      soundPage(structure, members, [entry]);
      records.push(entry);
    } catch (fault) {
      if (!(fault instanceof RecordFailed)) throw fault;
      rejects.push(new RecordFailed(fault.message, { field: fault.field, id }));
    }
  }
  return { ...soundPage(structure, members, records), rejects };
}

/**
 * What an adapter gave as a record.
 * @param {unknown} record
 */
export function checked(record) {
  if (isRecord(record)) return record;
  const what = record?.constructor?.name ?? record;
  throw new TypeError(`a record must be an object, and the adapter gave: ${what}`);
}
