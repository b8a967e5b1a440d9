// UTF-8 by way of the URI functions. QuickJS has no TextEncoder or TextDecoder; those that jco
// bundles for code that names them are written in JavaScript, and slow.

const NOT_ASCII = /[^\0-\x7f]/;
/** Fewer than the arguments that a call can take. */
const CHUNK = 8192;

/** @param {string} text */
export const isAscii = (text) => !NOT_ASCII.test(text);

/**
 * A text's bytes, each as a character. Half a surrogate pair throws.
 * @param {string} text
 */
export const binary = (text) => (isAscii(text) ? text : unescape(encodeURIComponent(text)));

/** @param {string} text */
export function encode(text) {
  const characters = binary(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

/**
 * Each byte as a character.
 * @param {Uint8Array} bytes
 */
export function latin1(bytes) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += CHUNK) {
    pieces.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK)));
  }
  return pieces.join("");
}

/**
 * What is not UTF-8 throws.
 * @param {Uint8Array} bytes
 */
export function decode(bytes) {
  const characters = latin1(bytes);
  return isAscii(characters) ? characters : decodeURIComponent(escape(characters));
}

/** @param {Uint8Array[]} pieces */
export function concat(pieces) {
  const all = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    all.set(piece, at);
    at += piece.length;
  }
  return all;
}
