// Remembers the snapshot that this browser last verified at this site, and compares an archive with it.

import { Archive } from "./archive.js";
import { Malformed, canonical, decode } from "./format/canonical.js";
import { CHECKPOINT } from "./format/documents.js";
import { BadObject, thisHost } from "./host.js";

// The checkpoint is stored by address, so that another corpus at the same address is noticed.
const STORAGE_KEY = `archiver checkpoint ${thisHost().root}`;

export function checkpointOf(snapshot) {
  const { corpus_id, history_lineage, at } = snapshot;
  return { checkpoint_version: 1, corpus_id, history_lineage, sequence: at, snapshot };
}

/** A browser may refuse storage, and what it kept may be damaged. Either way nothing is remembered. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch (error) {
    if (error instanceof DOMException || error instanceof Malformed) return null;
    throw error;
  }
}

export const remembered = () =>
  withStorage((storage) => decode(new TextEncoder().encode(storage.getItem(STORAGE_KEY) ?? ""), CHECKPOINT));

export const remember = (snapshot) =>
  withStorage((storage) => storage.setItem(STORAGE_KEY, canonical(checkpointOf(snapshot))));

export const forget = () => withStorage((storage) => storage.removeItem(STORAGE_KEY));

/**
 * Returns "same", "grown", "stale", "rewritten", "new-lineage", "old-lineage" or "other-corpus".
 * Throws a `BadObject` if the archive lacks what would show it.
 */
export async function standing(archive, seen) {
  const now = archive.snapshot;
  if (now.corpus_id !== seen.corpus_id) return "other-corpus";
  if (now.history_lineage !== seen.history_lineage) {
    return seen.supersedes?.history_lineage === now.history_lineage ? "old-lineage" : "new-lineage";
  }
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
