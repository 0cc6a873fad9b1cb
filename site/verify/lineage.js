// Finds out what the operator did to the messages that the record of removals has listed since an earlier snapshot.

import { Unreadable, fetchListing } from "../search/files.js";
import { findMessages } from "../search/ids.js";
import { BadObject } from "./host.js";
import { correctedAt } from "./removals.js";

/** Each message costs a small lookup file. One that is still in the archive must be read from its segment too. */
const MAX_LOOKUPS = 500;
const MAX_SEGMENTS_READ = 8;

/** Returns a map from id to fate, which lacks the messages that would cost too much to tell. */
async function fatesOf(archive, ids) {
  const fates = new Map();
  const listing = ids.length <= MAX_LOOKUPS && (await fetchListing());
  if (listing.history_lineage !== archive.snapshot.history_lineage) return fates;
  const places = (await Promise.all(ids.map((id) => findMessages(listing, id)))).flat();
  const present = new Set(places.map((place) => place.messageId));
  for (const id of ids) if (!present.has(id)) fates.set(id, "removed");
  let [readUpTo, segmentsRead] = [0, 0];
  for (const { sequence } of places.sort((one, other) => one.sequence - other.sequence)) {
    if (sequence <= readUpTo || ++segmentsRead > MAX_SEGMENTS_READ) continue;
    for (const { event } of await archive.recordsAround(sequence)) {
      const { data } = event;
      if (present.has(data.message_id)) fates.set(data.message_id, correctedAt(data) ? "corrected" : "blanked");
      readUpTo = event.sequence;
    }
  }
  return fates;
}

/**
 * Returns {time, fate} for each message that `lines` list, oldest first. The time is that of its last line.
 * The fate is "removed", "blanked" or "corrected", or "unknown" if it would cost too much or cannot be read.
 */
export async function changesIn(archive, lines) {
  const times = new Map(lines.flatMap((line) => line.message_ids.map((id) => [id, line.removed_at])));
  const fates = await fatesOf(archive, [...times.keys()]).catch((error) => {
    if (error instanceof Unreadable || error instanceof BadObject) return new Map();
    throw error;
  });
  const changes = [...times].map(([id, time]) => ({ time, fate: fates.get(id) ?? "unknown" }));
  return changes.sort((one, other) => Date.parse(one.time) - Date.parse(other.time));
}
