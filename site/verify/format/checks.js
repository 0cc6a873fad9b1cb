// Checks each link of the chain from head to event. A check takes bytes, and returns a value or throws `Malformed`.

import { sha256Hex } from "../sha256.js";
import { Malformed, decode, decodeLines, encode, expect } from "./canonical.js";
import { CATALOG, CATALOG_LENGTH, MANIFEST, PROVENANCE, recordsIn } from "./documents.js";
import { decodeSegment } from "./segment.js";

export const blobOf = async (bytes) => ({ sha256: await sha256Hex(bytes), byte_count: bytes.length });

export async function headOf(snapshot) {
  const { corpus_id, history_lineage, at } = snapshot;
  return { head_version: 1, corpus_id, history_lineage, at, snapshot: await blobOf(encode(snapshot)) };
}

function coverageOf({ sequences, manifests }) {
  return {
    first_sequence: sequences?.[0] ?? manifests[0].first_sequence,
    last_sequence: sequences?.at(-1) ?? manifests.at(-1).last_sequence,
    record_count: sequences?.length ?? recordsIn(manifests),
  };
}

/** Returns the span by which a parent document refers to a manifest or a catalog. */
export const spanOf = async (document) => ({ ...(await blobOf(encode(document))), ...coverageOf(document) });

export async function checkBlob(bytes, blob) {
  expect(bytes.length === blob.byte_count, `has ${bytes.length} bytes, not the declared ${blob.byte_count}`);
  const found = await sha256Hex(bytes);
  expect(found === blob.sha256, `its SHA-256 is ${found}, not the declared ${blob.sha256}`);
  return bytes;
}

export function checkDocument(bytes, schema, identity) {
  const document = decode(bytes, schema);
  for (const [field, noun] of [
    ["corpus_id", "corpus"],
    ["history_lineage", "lineage"],
  ]) {
    expect(document[field] === identity[field], `belongs to ${noun} ${document[field]}, not ${identity[field]}`);
  }
  return document;
}

function checkSpan(document, span) {
  const inWords = (each) => `${each.record_count} records in ${each.first_sequence}..${each.last_sequence}`;
  const found = inWords(coverageOf(document));
  expect(found === inWords(span), `covers ${found}, not the declared ${inWords(span)}`);
  return document;
}

export function checkCatalog(bytes, span, identity, isLast) {
  const catalog = checkSpan(checkDocument(bytes, CATALOG, identity), span);
  const { length } = catalog.manifests;
  expect(
    isLast || length === CATALOG_LENGTH,
    `lists ${length} manifests, but only the last catalog may have under 256`,
  );
  return catalog;
}

export const checkManifest = (bytes, span, identity) => checkSpan(checkDocument(bytes, MANIFEST, identity), span);

/** Checks the frames and events, and that they are exactly those listed. `checkBlob` checks the digest. */
export function checkSegment(bytes, { sequences }) {
  const records = decodeSegment(bytes);
  for (let i = 0; i < Math.max(records.length, sequences.length); i++) {
    const [held, listed] = [records[i]?.event.sequence ?? Infinity, sequences[i] ?? Infinity];
    if (held < listed) throw new Malformed(`holds sequence ${held}, which its manifest does not list`);
    if (listed < held) throw new Malformed(`lacks sequence ${listed}, which its manifest lists`);
  }
  return records;
}

/** Give each imported message among `records` its line of a provenance object. */
export function attachProvenance(bytes, records) {
  const bySequence = new Map(records.map((record) => [record.event.sequence, record]));
  let last = 0;
  for (const line of decodeLines(bytes, PROVENANCE)) {
    expect(line.sequence > last, `sequence ${line.sequence} follows ${last}`);
    last = line.sequence;
    const record = bySequence.get(last);
    expect(
      record?.event.data.message_id === line.message_id,
      `its segment has no message ${line.message_id} at sequence ${last}`,
    );
    record.provenance = line;
  }
}
