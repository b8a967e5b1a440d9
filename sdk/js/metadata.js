// What an adapter says about itself and its system. A label is the name until another is given.

/** @typedef {(typeof KINDS)[number]} Kind */
const KINDS = /** @type {const} */ ([
  "boolean",
  "integer",
  "float",
  "decimal",
  "text",
  "bytes",
  "date",
  "time",
  "timestamp",
  "uuid",
  "json",
]);

/**
 * A record. `null` is null; what is `undefined` is absent, and the host keeps its value.
 * @typedef {Record<string, any>} Values
 */

/**
 * A field that needs more than its kind. The options are those of the WIT's `field`.
 * @typedef {object} Field
 * @property {Kind} kind
 * @property {string} [label]
 * @property {boolean} [required]
 * @property {boolean} [identifying]
 * @property {boolean} [readOnly]
 * @property {boolean} [createOnly]
 * @property {number} [maxLength]
 * @property {boolean} [emptyIsNull]
 * @property {boolean} [untyped]
 */

/**
 * A reference to the structure `target`: an ID, or with `multiple` an array of them.
 * @typedef {object} Relation
 * @property {"relation"} kind
 * @property {string} target
 * @property {string} [label]
 * @property {boolean} [multiple]
 * @property {boolean} [required]
 * @property {boolean} [postponable] True unless it is required.
 */

/**
 * Child records that change with their parent: an array of records with these fields.
 * @typedef {object} Collection
 * @property {"collection"} kind
 * @property {Record<string, Kind | Field>} fields
 * @property {string} [label]
 */

/** @typedef {Field | Relation | Collection} Member */
/** @typedef {Record<string, Kind | Member>} Fields */

/**
 * A kind of record that can be mapped to a table. `key`, `version` and `modified` name members of a
 * record, which need not be among the fields.
 * @typedef {object} Structure
 * @property {string} name
 * @property {Fields} fields
 * @property {string} [key] Holds the ID; by default `id`.
 * @property {string} [version] Changes whenever the record does.
 * @property {string} [modified] Holds the time of the last change.
 * @property {string} [label]
 * @property {string} [origin] Where the records live, as far as parameters decide it.
 * @property {boolean | ("create" | "update" | "delete")[]} [writable]
 * @property {boolean} [locks] Updates and deletes fail when `lastSeen` is stale.
 * @property {boolean} [idempotentCreate]
 */

/**
 * A setting. With `choices` it takes one of those texts, and with `repeated` an array.
 * @typedef {object} Parameter
 * @property {string} name
 * @property {"text" | "integer" | "float" | "boolean" | "table"} [kind] By default text.
 * @property {string} [label]
 * @property {string} [hint]
 * @property {any} [default]
 * @property {string[]} [choices]
 * @property {boolean} [repeated]
 * @property {boolean} [required]
 * @property {boolean} [secret]
 */

/** @type {WeakMap<Fields, Map<string, Member>>} */
const resolved = new WeakMap();

/**
 * The `fields` of a structure or collection, with a `Field` for each bare kind.
 * @param {{ fields: Fields }} owner
 */
export function membersOf({ fields }) {
  let members = resolved.get(fields);
  if (!members) {
    members = new Map();
    for (const [name, it] of Object.entries(fields)) {
      const member = typeof it === "string" ? { kind: it } : it;
      if (![...KINDS, "relation", "collection"].includes(member.kind)) {
        throw new TypeError(`\`${name}\` has the kind ${member.kind}; use ${KINDS.join(", ")}`);
      }
      members.set(name, member);
    }
    resolved.set(fields, members);
  }
  return members;
}

/**
 * A parameter's default, as the list of values that the interface takes.
 * @param {Parameter} parameter
 * @returns {any[]}
 */
export function defaultsOf(parameter) {
  if (parameter.default == null) return [];
  return parameter.repeated ? parameter.default : [parameter.default];
}
