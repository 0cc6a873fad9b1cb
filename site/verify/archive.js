// Reads an archive from its head down to its events and checks each step, as archiver/reader/archive.py does.

import { canonical, decode, decodeLines } from "./format/canonical.js";
import {
  attachProvenance,
  blobOf,
  checkBlob,
  checkCatalog,
  checkDocument,
  checkManifest,
  checkSegment,
  spanOf,
} from "./format/checks.js";
import { HEAD, MAX_HEAD_BYTES, REMOVAL, SNAPSHOT } from "./format/documents.js";
import { BadObject, HEAD_KEY, blaming, keyOf } from "./host.js";

export const MAX_HEADS = 5;

export const same = (one, other) => canonical(one) === canonical(other);

/** Returns the fields that are equal in all snapshots of a lineage. */
const lineageFacts = ({ corpus_id, history_lineage, supersedes, fork_ancestry, removals }) => ({
  corpus_id,
  history_lineage,
  supersedes,
  fork_ancestry,
  removals,
});

export const readHead = (host) => blaming(HEAD_KEY, async () => decode(await host.get(HEAD_KEY, MAX_HEAD_BYTES), HEAD));

function readBlob(host, folder, blob, check = (bytes) => bytes) {
  const key = keyOf(folder, blob);
  return blaming(key, async () => check(await checkBlob(await host.get(key, blob.byte_count), blob)));
}

/** Returns the host's head if it differs from `head`. A publisher deletes the open segments that it has replaced. */
export async function laterHead(host, head) {
  try {
    const later = await readHead(host);
    return same(later, head) ? null : later;
  } catch (error) {
    if (error instanceof BadObject) return null;
    throw error;
  }
}

/** Calls `read(head)`, and calls it again with the new head whenever an object is gone and the head has moved. */
export async function underCurrentHead(host, read) {
  let head = await readHead(host);
  for (let tries = 1; ; tries++) {
    try {
      return await read(head);
    } catch (error) {
      // A bucket that may not be listed answers 403 for what it lacks, so "unfetched" counts too.
      const mayBeGone = error instanceof BadObject && error.kind !== "mismatch" && tries < MAX_HEADS;
      head = mayBeGone && (await laterHead(host, head));
      if (!head) throw error;
    }
  }
}

/** One snapshot of an archive. Whatever a method returns has been checked all the way up to that snapshot. */
export class Archive {
  #removals;
  #lastRead = new Map();

  constructor(host, snapshot) {
    this.host = host;
    this.snapshot = snapshot;
  }

  static async under(host, head) {
    const snapshot = await readBlob(host, "snapshots", head.snapshot, (bytes) => checkDocument(bytes, SNAPSHOT, head));
    if (snapshot.at !== head.at) {
      throw new BadObject(HEAD_KEY, "mismatch", `at is ${head.at}, but its snapshot's is ${snapshot.at}`);
    }
    return new Archive(host, snapshot);
  }

  /** Opens the snapshot that the host's head names now. */
  static current(host) {
    return underCurrentHead(host, (head) => Archive.under(host, head));
  }

  async removals() {
    const { removals } = this.snapshot;
    if (!removals) return [];
    return (this.#removals ??= await readBlob(this.host, "removals", removals, (bytes) => decodeLines(bytes, REMOVAL)));
  }

  /** Reads an object, unless it is the last one that was read from its folder. Neighbouring events share them. */
  #read(folder, blob, check) {
    const last = this.#lastRead.get(folder);
    if (last && same(last.blob, blob)) return last.result;
    const result = readBlob(this.host, folder, blob, check);
    this.#lastRead.set(folder, { blob, result });
    return result;
  }

  catalog(span) {
    const isLast = same(span, this.snapshot.catalogs.at(-1));
    return this.#read("catalogs", span, (bytes) => checkCatalog(bytes, span, this.snapshot, isLast));
  }

  manifest(span) {
    return this.#read("manifests", span, (bytes) => checkManifest(bytes, span, this.snapshot));
  }

  segment(manifest) {
    return this.#read("segments", manifest, (bytes) => ({ bytes, records: checkSegment(bytes, manifest) }));
  }

  /** Returns the bytes of one of `attachmentsOf(message)`. */
  attachment(attachment) {
    return readBlob(this.host, "attachments", attachment);
  }

  /** Reads a segment's provenance. If the segment is bad there are no `records`, and only the digest is checked. */
  async provenance(manifest, records) {
    if (!manifest.provenance) return null;
    return readBlob(this.host, "provenance", manifest.provenance, (bytes) => {
      if (records) attachProvenance(bytes, records);
      return bytes;
    });
  }

  /** Finds the spans of the catalog, if any, and of the manifest that hold the first event at or above `sequence`. */
  async locate(sequence) {
    const reaches = (span) => span.last_sequence >= sequence;
    const catalog = this.snapshot.catalogs.find(reaches);
    if (catalog) return { catalog, manifest: (await this.catalog(catalog)).manifests.find(reaches) };
    return { manifest: sequence <= this.snapshot.at ? this.snapshot.open : undefined };
  }

  /** Returns the records of the segment that holds the first event at or above `sequence`, or none if there is none. */
  async recordsAround(sequence) {
    const { manifest: span } = await this.locate(sequence);
    return span ? (await this.segment(await this.manifest(span))).records : [];
  }

  /** Returns the data of that message, or null if it is not at that sequence. */
  async message(sequence, messageId) {
    const records = await this.recordsAround(sequence);
    const data = records.find(({ event }) => event.sequence === sequence)?.event.data;
    return data?.message_id === messageId ? data : null;
  }

  /** Whether this snapshot's history, cut at the earlier one's `at`, is exactly the earlier one's. */
  async contains(earlier) {
    const later = this.snapshot;
    if (!same(lineageFacts(later), lineageFacts(earlier)) || later.at < earlier.at) return false;
    const [full, last] = [earlier.catalogs.slice(0, -1), earlier.catalogs.at(-1)];
    const closedAt = last?.last_sequence ?? 0;
    if (last) {
      const grown = later.catalogs[full.length];
      if (!grown || !same(later.catalogs.slice(0, full.length), full)) return false;
      if (!same(grown, last)) {
        const catalog = await this.catalog(grown);
        const manifests = catalog.manifests.filter((span) => span.last_sequence <= closedAt);
        if (!manifests.length || !same(await spanOf({ ...catalog, manifests }), last)) return false;
      }
    }
    if (!earlier.open) return true;
    const { manifest: successor } = await this.locate(closedAt + 1);
    return same(successor, earlier.open) || same(await this.#spanCutAt(successor, earlier.at), earlier.open);
  }

  /** Returns the span that a segment's manifest had when the segment ended at `at`. */
  async #spanCutAt(span, at) {
    const manifest = await this.manifest(span);
    const { bytes, records } = await this.segment(manifest);
    const lines = await this.provenance(manifest, records);
    const kept = records.filter((record) => record.event.sequence <= at);
    if (!kept.length) return {};
    let linesEnd = 0;
    for (const record of kept) {
      if (record.provenance) linesEnd = lines.indexOf(0x0a, linesEnd) + 1;
    }
    return spanOf({
      ...manifest,
      ...(await blobOf(bytes.subarray(0, kept.at(-1).end))),
      record_count: kept.length,
      sequences: manifest.sequences.slice(0, kept.length),
      provenance: linesEnd ? await blobOf(lines.subarray(0, linesEnd)) : undefined,
    });
  }
}
