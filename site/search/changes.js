// Finds out from a message's id whether it was corrected or taken down. The lookup tables say where to read.

import { BadObject } from "../verify/host.js";
import { lastChange } from "../verify/removals.js";
import { fetchListing, Unreadable } from "./files.js";
import { findMessages } from "./ids.js";

/** Returns the message's `lastChange` in the archive, or null if the files that would tell cannot be fetched. */
export async function findChange(archive, messageId) {
  try {
    const listing = await fetchListing();
    if (listing.history_lineage !== archive.snapshot.history_lineage) return null;
    const [found] = await findMessages(listing, messageId);
    const message = found ? await archive.message(found.sequence, messageId) : null;
    return lastChange(await archive.removals(), messageId, message);
  } catch (error) {
    if (error instanceof Unreadable || error instanceof BadObject) return null;
    throw error;
  }
}
