// Standard base64 with padding (RFC 4648, section 4).

import { Malformed, expect } from "./canonical.js";

const CHUNK_BYTES = 3 * 4096; // A multiple of three, so that only the last chunk is padded.

export function toBase64(bytes) {
  const chunks = [];
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    chunks.push(btoa(String.fromCharCode(...bytes.subarray(start, start + CHUNK_BYTES))));
  }
  return chunks.join("");
}

/** The inverse of `toBase64`. It refuses the white space and missing padding that `atob` would accept. */
export function fromBase64(text) {
  let binary;
  try {
    binary = atob(text);
  } catch {
    throw new Malformed("not valid base64");
  }
  expect(btoa(binary) === text, "not canonical base64");
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
