// Computes the 40-bit keys of the index, as archiver/search/postings.py does.

import { sha256Hex } from "../verify/sha256.js";

const [K1, K2, K3] = [0x9e3779b97f4a7c15n, 0xd6e8feb86659fd93n, 0xc2b2ae3d27d4eb4fn];
const JOINERS = { " ": 0n, ".": 1n, _: 2n };
export const TEXT = 0n;
export const AUTHOR = 256n;

const utf8 = (text) => new TextEncoder().encode(text);
const finished = (hash) => Number(BigInt.asUintN(64, hash * K2) >> 24n);

function mixed(value) {
  const product = BigInt.asUintN(64, value * K1);
  return product ^ (product >> 32n);
}

function hashOf(word, field) {
  const bytes = utf8(word.text);
  const eightAt = (at) => bytes.subarray(at, at + 8).reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  const [first, last] = [mixed(eightAt(0)), bytes.length - 8];
  if (last <= 0) return first + field;
  return mixed(mixed(first ^ eightAt(Math.min(8, last))) ^ eightAt(last)) + BigInt(bytes.length) * K3 + field;
}

/** Returns the keys that a message with this phrase must have: the key of its only word, or of each pair of words. */
export function phraseKeys(words, field) {
  const hashes = words.map((word) => hashOf(word, field));
  if (words.length === 1) return [finished(hashes[0])];
  return words.slice(1).map((word, index) => finished(hashes[index] * K3 + hashes[index + 1] + JOINERS[word.joiner]));
}

/** Trims ASCII white space from a channel's name, and lowers its ASCII capitals. */
export function plainChannel(name) {
  const start = name.search(/[^ \t-\r]|$/);
  const end = name.split("").findLastIndex((unit) => /[^ \t-\r]/.test(unit)) + 1;
  return name.slice(start, end).replace(/[A-Z]/g, (capital) => capital.toLowerCase());
}

export async function channelKey(name) {
  return parseInt((await sha256Hex(utf8(plainChannel(name)))).slice(0, 10), 16);
}
