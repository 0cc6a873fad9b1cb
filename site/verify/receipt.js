// Writes and checks receipts. A receipt is one file that holds the path from a signed snapshot to one message.

import { Archive } from "./archive.js";
import { findRecord } from "./chain.js";
import { attachmentsOf } from "./format/attachments.js";
import { fromBase64, toBase64 } from "./format/base64.js";
import {
  decodeText,
  encode,
  encodeText,
  expect,
  list,
  object,
  oneOf,
  optional,
  parse,
  text,
} from "./format/canonical.js";
import { headOf } from "./format/checks.js";
import { CATALOG, MANIFEST, SNAPSHOT, sequence, uuid } from "./format/documents.js";
import { parseNote } from "./format/note.js";
import { BadObject } from "./host.js";
import { sha256Hex } from "./sha256.js";
import { checkSignature, keyHistory } from "./signature.js";

export const MAX_RECEIPT_BYTES = 256 * 2 ** 20;
/** A receipt holds all of its message's attachments, or none if together they are larger than this. */
const MAX_ATTACHED_BYTES = 64 * 2 ** 20;

const RECEIPT = object({
  receipt_version: oneOf(1),
  message_id: uuid,
  sequence,
  snapshot: SNAPSHOT,
  catalog: optional(CATALOG),
  manifest: MANIFEST,
  segment: text,
  provenance: optional(text),
  note: optional(text),
  successors: optional(list(text)),
  attachments: optional(list(text)),
});

/** Takes what `proveMessage` returned, and returns the receipt's bytes. */
export async function makeReceipt({ archive, signature, spans, manifest, segment, provenance, record, files }) {
  const fits = files.reduce((sum, { attachment }) => sum + attachment.byte_count, 0) <= MAX_ATTACHED_BYTES;
  const attachments = fits ? await Promise.all(files.map(({ attachment }) => archive.attachment(attachment))) : [];
  const changes = await keyHistory(archive, signature);
  return encode({
    receipt_version: 1,
    message_id: record.event.data.message_id,
    sequence: record.event.sequence,
    snapshot: archive.snapshot,
    catalog: spans.catalog && (await archive.catalog(spans.catalog)),
    manifest,
    segment: toBase64(segment),
    provenance: provenance ? toBase64(provenance) : undefined,
    note: signature.note?.whole,
    successors: changes.length ? changes.map(({ note }) => note.whole) : undefined,
    attachments: attachments.length ? attachments.map(toBase64) : undefined,
  });
}

/** Returns a stand-in for a `Host` that serves the receipt's contents, so that the usual checks can read them. */
async function hostOf(receipt) {
  const { snapshot, catalog, manifest, segment, provenance, note, successors = [], attachments = [] } = receipt;
  const files = new Map();
  const documents = [catalog, manifest].filter(Boolean).map(encode);
  for (const bytes of [...documents, ...[segment, provenance].filter(Boolean).concat(attachments).map(fromBase64)]) {
    files.set(await sha256Hex(bytes), bytes);
  }
  if (note !== undefined) files.set((await headOf(snapshot)).snapshot.sha256, encodeText(note));
  for (const bytes of successors.map(encodeText)) {
    const oldKey = parseNote(bytes).text.split("\n")[2] ?? "";
    files.set(await sha256Hex(encodeText(oldKey)), bytes);
  }
  const get = async (key) => {
    const bytes = files.get(/[0-9a-f]{64}/.exec(key)?.[0]);
    if (!bytes) throw new BadObject(key, "missing", "is not in the receipt, or was altered");
    return bytes;
  };
  return { get };
}

/**
 * Returns {snapshot, record, signature}, or throws a `BadObject` or `Malformed`. It makes no request.
 * `pinned` is the key that the reader has pinned for the corpus `corpusId`, and says nothing about any other.
 */
export async function checkReceipt(bytes, corpusId, pinned) {
  const receipt = parse(decodeText(bytes), RECEIPT);
  const archive = new Archive(await hostOf(receipt), receipt.snapshot);
  const found = await findRecord(archive, { messageId: receipt.message_id, sequence: receipt.sequence });
  expect(found, `has no message ${receipt.message_id} at sequence ${receipt.sequence}`);
  const named = receipt.attachments ? attachmentsOf(found.record.event.data) : [];
  expect(named.length === (receipt.attachments ?? []).length, "has other attachments than its message names");
  for (const attachment of named) await archive.attachment(attachment);
  const signature = await checkSignature(archive, receipt.snapshot.corpus_id === corpusId ? pinned : null);
  return { snapshot: receipt.snapshot, record: found.record, signature };
}
