// Compares an archive with a snapshot that was seen earlier or elsewhere.

import { Archive } from "./archive.js";
import { isMessage } from "./format/documents.js";
import { BadObject, thisHost } from "./host.js";
import { retiredLineages } from "./memory.js";

const MAX_SEGMENTS_COUNTED = 4;

/** A snapshot names only the lineage that it replaced. Across several, its removals and its date tell the order. */
function isOlderLineage(now, seen) {
  if (retiredLineages().includes(now.history_lineage)) return true;
  if (now.supersedes?.history_lineage === seen.history_lineage) return false;
  return (
    seen.supersedes?.history_lineage === now.history_lineage ||
    (now.removals?.byte_count ?? 0) < (seen.removals?.byte_count ?? 0) ||
    Date.parse(now.published_at) < Date.parse(seen.published_at)
  );
}

/** Counts the messages above `sequence` in the next few segments. Returns {count, isAll}. */
export async function messagesAfter(archive, sequence) {
  let count = 0;
  for (let read = 0; read < MAX_SEGMENTS_COUNTED && sequence < archive.snapshot.at; read++) {
    const records = await archive.recordsAround(sequence + 1);
    count += records.filter((record) => record.event.sequence > sequence && isMessage(record)).length;
    sequence = records.at(-1).event.sequence;
  }
  return { count, isAll: sequence >= archive.snapshot.at };
}

/**
 * Returns "same", "grown", "stale", "rewritten", "new-lineage", "old-lineage" or "other-corpus".
 * Throws a `BadObject` if the archive lacks what would show it.
 */
export async function standing(archive, seen) {
  const now = archive.snapshot;
  if (now.corpus_id !== seen.corpus_id) return "other-corpus";
  if (now.history_lineage !== seen.history_lineage) return isOlderLineage(now, seen) ? "old-lineage" : "new-lineage";
  if (now.at >= seen.at) {
    if (!(await archive.contains(seen))) return "rewritten";
    return now.at === seen.at ? "same" : "grown";
  }
  // A catalog that is complete in both snapshots must be the same in both.
  const closedAt = now.catalogs.at(-1)?.last_sequence ?? 0;
  const catalogs = seen.catalogs.filter((span) => span.last_sequence <= closedAt);
  if (!(await archive.contains({ ...seen, catalogs, open: undefined, at: closedAt }))) return "rewritten";
  // An older head is merely stale if what was seen contains it. This site may still have the objects that tell.
  try {
    return (await new Archive(thisHost(archive.host.signal), seen).contains(now)) ? "stale" : "rewritten";
  } catch (error) {
    if (error instanceof BadObject) return "stale";
    throw error;
  }
}
