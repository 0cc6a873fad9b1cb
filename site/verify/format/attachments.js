// Reads the attachments that a message names, by the rules of archiver/format/attachments.py.

import { Malformed, decode, encodeText, integer, list, object, oneOf, text } from "./canonical.js";
import { digest } from "./documents.js";

export const MAX_ATTACHMENT_BYTES = 25 * 2 ** 20;

const ATTACHMENTS = list(
  object({
    byte_count: integer(0, MAX_ATTACHMENT_BYTES),
    name: text,
    sha256: digest,
    suffix: oneOf("png", "jpg", "gif", "webp", "pdf", "txt", "bin"),
  }),
);

/** Takes an event's data. A value that does not have the exact form is ordinary metadata, and names no attachment. */
export function attachmentsOf(message) {
  const value = message.metadata?.["archiver.attachments"];
  try {
    return value ? decode(encodeText(value), ATTACHMENTS) : [];
  } catch (error) {
    if (error instanceof Malformed) return [];
    throw error;
  }
}

/** Returns the text by which a body of this type names the attachment. */
export function attachmentLine({ name, byte_count: size }, contentType) {
  const line = `[Attachment: ${name}, ${size.toLocaleString("en")} bytes]`;
  return contentType === "text/markdown" ? line.replace(/[\\`*_[\]<>~|&]/g, "\\$&") : line;
}
