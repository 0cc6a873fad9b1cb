// Checks files outside an archive: a receipt, or a segment NAME.v4 with its sidecar, provenance and attachments.

import { MAX_ATTACHMENT_BYTES, attachmentsOf } from "./format/attachments.js";
import { Malformed, decode, expect } from "./format/canonical.js";
import { attachProvenance, blobOf, checkBlob, checkSegment, spanOf } from "./format/checks.js";
import { MANIFEST, MAX_OBJECT_BYTES } from "./format/documents.js";
import { decodeSegment } from "./format/segment.js";
import { Archive, same, underCurrentHead } from "./archive.js";
import { BadObject, blaming } from "./host.js";
import { MAX_RECEIPT_BYTES, checkReceipt } from "./receipt.js";

function read(file, limit, check) {
  return blaming(file.name, async () => {
    expect(file.size <= limit, "is larger than declared or allowed");
    const buffer = await file.arrayBuffer().catch(() => {
      throw new BadObject(file.name, "unfetched", "the file cannot be read");
    });
    return check(new Uint8Array(buffer));
  });
}

/** Takes `File`s, and returns {records, manifest?}. Without a sidecar only the frames can be checked. */
export async function verifyPortable({ segment, sidecar, provenance }) {
  if (!sidecar) return { records: await read(segment, MAX_OBJECT_BYTES, decodeSegment) };
  const manifest = await read(sidecar, MAX_OBJECT_BYTES, (bytes) => decode(bytes, MANIFEST));
  const records = await read(segment, manifest.byte_count, async (bytes) =>
    checkSegment(await checkBlob(bytes, manifest), manifest),
  );
  if (manifest.provenance && provenance) {
    const blob = manifest.provenance;
    await read(provenance, blob.byte_count, async (bytes) => attachProvenance(await checkBlob(bytes, blob), records));
  }
  return { records, manifest };
}

/** Sorts the files' names by whether a message among `records` has an attachment with the same bytes. */
export async function matchAttachments(records, files) {
  const attachments = records.flatMap(({ event }) => attachmentsOf(event.data));
  const [matched, strangers] = [[], []];
  for (const file of files) {
    const blob = file.size <= MAX_ATTACHMENT_BYTES && (await read(file, MAX_ATTACHMENT_BYTES, blobOf));
    const isNamed = attachments.some(({ sha256, byte_count }) => same({ sha256, byte_count }, blob));
    (isNamed ? matched : strangers).push(file.name);
  }
  return { matched, strangers };
}

/** Returns what `checkReceipt` does. Any fault, even a missing part, is blamed on the file. */
export function verifyReceipt(file, corpusId, pinned) {
  return read(file, MAX_RECEIPT_BYTES, (bytes) =>
    checkReceipt(bytes, corpusId, pinned).catch((error) => {
      throw error instanceof BadObject ? new Malformed(error.message) : error;
    }),
  );
}

/** Looks for a sidecar's manifest in the archive. Returns "listed", "unlisted", "other-lineage" or "other-corpus". */
export function placeInArchive(host, manifest) {
  return underCurrentHead(host, async (head) => {
    if (head.corpus_id !== manifest.corpus_id) return "other-corpus";
    if (head.history_lineage !== manifest.history_lineage) return "other-lineage";
    const found = await (await Archive.under(host, head)).locate(manifest.sequences[0]);
    return found.manifest && same(found.manifest, await spanOf(manifest)) ? "listed" : "unlisted";
  });
}
