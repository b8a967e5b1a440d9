// JSON that rounds no number: one that a double cannot hold is a `bigint` or a `Decimal`.

const NUMBER = /^(-?)(\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i;
const MOST_EXPONENT = 400;
/** A double keeps any 15 digits. */
const LONG_NUMBER = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A decimal number, kept as its digits. `Number(it)` rounds it, and `String(it)` does not. */
export class Decimal {
  /** @param {string | number | bigint} value */
  constructor(value) {
    const [, sign, whole, fraction = "", exponent = 0] = NUMBER.exec(String(value)) ?? [];
    if (!whole || Math.abs(Number(exponent)) > MOST_EXPONENT) {
      throw new RangeError(`${value} is not a decimal number`);
    }
    const point = whole.length + Number(exponent);
    const digits = "0".repeat(Math.max(0, 1 - point)) + (whole + fraction).padEnd(point, "0");
    const head = digits.slice(0, Math.max(1, point));
    const tail = digits.slice(head.length);
    /** Without an exponent. */
    this.digits = sign + head.replace(/^0+(?=\d)/, "") + (tail && `.${tail}`);
  }

  toString() {
    return this.digits;
  }

  /** `JSON.stringify` can keep it exact only as a string. */
  toJSON() {
    return this.digits;
  }
}

/**
 * @param {number} rounded
 * @param {string} source
 */
function exact(rounded, source) {
  if (String(rounded) === source && Math.abs(rounded) < 2 ** 53) return rounded;
  if (/^-?\d+$/.test(source)) return Number.isSafeInteger(rounded) ? rounded : BigInt(source);
  return String(rounded) !== source && LONG_NUMBER.test(source) ? new Decimal(source) : rounded;
}

/** @type {(name: string, value: unknown, context?: { source: string }) => unknown} */
const revive = (_, value, context) =>
  typeof value === "number" ? context && exact(value, context.source) : value;

/** A component's engine shows a reviver the source. Node.js 20, which may run tests, does not. */
const SHOWS_SOURCE = JSON.parse("1", revive) === 1;

/**
 * @param {any} rounded
 * @param {any} quoted The same document with its numbers as strings.
 */
function restore(rounded, quoted) {
  if (typeof rounded === "number") return exact(rounded, quoted);
  if (rounded !== null && typeof rounded === "object") {
    for (const name of Object.keys(rounded)) rounded[name] = restore(rounded[name], quoted[name]);
  }
  return rounded;
}

/**
 * Reads a document, or throws.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  if (SHOWS_SOURCE) return JSON.parse(text, revive);
  const quote = (/** @type {string} */ it) => (it[0] === '"' ? it : `"${it}"`);
  return restore(JSON.parse(text), JSON.parse(text.replace(STRING_OR_NUMBER, quote)));
}

/**
 * Writes a document. What JSON cannot hold throws, where `JSON.stringify` would write something else.
 * @param {any} value
 * @returns {string}
 */
export function stringify(value) {
  if (typeof value === "bigint" || value instanceof Decimal) return String(value);
  if (value === null || ["string", "boolean"].includes(typeof value) || Number.isFinite(value)) {
    return JSON.stringify(value);
  }
  if (Array.isArray(value)) return `[${Array.from(value, (it) => stringify(it ?? null))}]`;
  if (value instanceof Date) return JSON.stringify(value.toISOString());
  if (typeof value?.toJSON === "function") return stringify(value.toJSON());
  if (typeof value !== "object" || Symbol.iterator in value) {
    const what = typeof value === "object" ? `a ${value.constructor.name}` : String(value);
    throw new TypeError(`JSON cannot hold ${what}`);
  }
  const members = Object.entries(value).filter(([, it]) => it !== undefined);
  return `{${members.map(([name, it]) => `${JSON.stringify(name)}:${stringify(it)}`)}}`;
}
