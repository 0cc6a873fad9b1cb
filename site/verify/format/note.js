// Signed notes (c2sp.org/signed-note) with Ed25519 keys. WebCrypto checks the signatures.
//
//   note         = text  "\n"  signature+                     (the text ends in a newline of its own)
//   signature    = "— " NAME " " base64(key id, 4 bytes; signature, 64 bytes) "\n"
//   verifier key = NAME "+" hex(key id) "+" base64(0x01; public key, 32 bytes)

import { hexOf, sha256Hex } from "../sha256.js";
import { fromBase64 } from "./base64.js";
import { decodeText, encodeText, expect } from "./canonical.js";

export const MAX_NOTE_BYTES = 64 * 1024;
const MAX_SIGNATURES = 100;
const KEY_ID_BYTES = 4;
const ED25519 = 1;
const NAME = String.raw`[^\p{White_Space}+\x00-\x1f]+`;
const VERIFIER_KEY = new RegExp(`^(${NAME})\\+([0-9a-f]{8})\\+(.+)$`, "u");
const SIGNATURE_LINE = new RegExp(`^— (${NAME}) (.+)$`, "u");

/** This browser offers no Ed25519. None does on a page that was loaded over plain HTTP. */
export class CannotCheck extends Error {}

/** Returns {text, name, id, publicKey}. */
export async function parseVerifierKey(text) {
  const [, name, id, encoded] = VERIFIER_KEY.exec(text) ?? [];
  expect(name, "a verifier key has the form NAME+KEYID+BASE64");
  const bytes = fromBase64(encoded);
  expect(bytes.length === 33 && bytes[0] === ED25519, "the verifier key is not an Ed25519 key");
  const digest = await sha256Hex(Uint8Array.from([...encodeText(`${name}\n`), ...bytes]));
  expect(digest.startsWith(id), "the verifier key's id does not belong to its name and key");
  return { text, name, id, publicKey: bytes.subarray(1) };
}

function parseSignature(line) {
  const [, name, encoded] = SIGNATURE_LINE.exec(line) ?? [];
  expect(name, "has a line that is not a signature");
  const bytes = fromBase64(encoded);
  expect(bytes.length > KEY_ID_BYTES, "has a signature that is too short");
  return { name, id: hexOf(bytes.subarray(0, KEY_ID_BYTES)), bytes: bytes.subarray(KEY_ID_BYTES) };
}

/** Returns {whole, text, signatures}, and checks no signature. Each signature is {name, id, bytes}. */
export function parseNote(bytes) {
  const whole = decodeText(bytes);
  expect(!/[\x00-\x09\x0b-\x1f]/.test(whole), "holds a control character");
  const blankLine = whole.lastIndexOf("\n\n") + 1;
  expect(blankLine && whole.endsWith("\n"), "is not a signed note");
  const lines = whole.slice(blankLine + 1, -1).split("\n");
  expect(lines.length <= MAX_SIGNATURES, `has more than ${MAX_SIGNATURES} signatures`);
  return { whole, text: whole.slice(0, blankLine), signatures: lines.map(parseSignature) };
}

/** Whether a signature line claims to be by this key. */
export const namesKey = (signature, key) => signature.name === key.name && signature.id === key.id;

/** Throws `Malformed` unless the key signed the note, or `CannotCheck`. Like Go, it takes the key's first line. */
export async function expectSignedBy(note, key) {
  const signature = note.signatures.find((each) => namesKey(each, key));
  expect(signature, `has no signature by ${key.name}+${key.id}`);
  const subtle = globalThis.crypto?.subtle;
  if (!subtle) throw new CannotCheck();
  const publicKey = await subtle.importKey("raw", key.publicKey, "Ed25519", false, ["verify"]).catch((error) => {
    expect(error.name === "NotSupportedError", `the key ${key.name}+${key.id} is not usable`);
    throw new CannotCheck();
  });
  const isValid = await subtle.verify("Ed25519", publicKey, signature.bytes, encodeText(note.text));
  expect(isValid, `the signature by ${key.name}+${key.id} is wrong`);
}
