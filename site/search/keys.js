// Computes the 40-bit keys of the index, as archiver/search/keys.py does.

import { sha256Hex } from "../verify/sha256.js";
import { lowerAscii } from "./folding.js";
import { stem } from "./language.js";

const [K1, K2, K3] = [0x9e3779b97f4a7c15n, 0xd6e8feb86659fd93n, 0xc2b2ae3d27d4eb4fn];
const JOINERS = { " ": 0n, ".": 1n, _: 2n, "": 3n };
/** This is added to the hash of each word and symbol of an author's name. */
export const AUTHOR_SALT = 256n;
/** The low 22 bits of a word's key come from the word, and the others from its stem. So its forms share a slot. */
const FORMS = 2 ** 22;

const utf8 = (text) => new TextEncoder().encode(text);

function mixed(value) {
  const product = BigInt.asUintN(64, value * K1);
  return product ^ (product >> 32n);
}

function hashOf(token) {
  const bytes = utf8(token);
  const eightAt = (at) => bytes.subarray(at, at + 8).reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  const [first, last] = [mixed(eightAt(0)), bytes.length - 8];
  if (last <= 0) return first;
  return mixed(mixed(first ^ eightAt(Math.min(8, last))) ^ eightAt(last)) + BigInt(bytes.length) * K3;
}

/** Returns the key of up to three words and symbols, with the joiner between each two. */
export function seriesKey(tokens, joiner = "", salt = 0n) {
  const hash = tokens.map((token) => hashOf(token) + salt).reduce((all, next) => all * K3 + next + JOINERS[joiner]);
  return Number(BigInt.asUintN(64, hash * K2) >> 24n);
}

export const wordKey = (word) => Math.floor(seriesKey([stem(word)]) / FORMS) * FORMS + (seriesKey([word]) % FORMS);

/** Trims ASCII white space from a channel's name or another filter's value, and lowers its ASCII capitals. */
export const plainLabel = (value) => lowerAscii(value.replace(/^[ \t-\r]+|[ \t-\r]+$/g, ""));

export async function labelKey(field, value) {
  return parseInt((await sha256Hex(utf8(`${field}:${plainLabel(value)}`))).slice(0, 10), 16);
}
