// Tells what became of the messages in an archive's record of removals. A message that has a time of correction was
// corrected, and any other was taken down.

import { canonical, encodeText } from "./format/canonical.js";
import { blobOf } from "./format/checks.js";
import { isTime } from "./format/documents.js";

/** Returns the time at which a message was last corrected, or null. A value that is not a time has no effect. */
export function correctedAt(message) {
  const value = message.metadata?.["archiver.amended-at"];
  return isTime(value) ? value : null;
}

/**
 * Returns a message's last change as {kind, time}, or null if the archive records none. The kind is "corrected" or
 * "taken down". `message` is the event's data, or null if the archive is known not to hold the message.
 */
export function lastChange(removals, messageId, message) {
  const time = message && correctedAt(message);
  if (time) return { kind: "corrected", time };
  const removal = removals.findLast((line) => line.message_ids.includes(messageId));
  return removal ? { kind: "taken down", time: removal.removed_at } : null;
}

/** Describes the change to a message that the archive still holds. */
export function changeInWords({ kind, time }) {
  const what = kind === "corrected" ? "The message" : "Some or all of its text";
  return `${what} was ${kind} on ${time.slice(0, 10)}.`;
}

/** Returns the lines added since an earlier snapshot, or null if the record does not begin with that snapshot's. */
export async function linesSince(removals, earlier) {
  if (!earlier.removals) return removals;
  const lines = removals.map((line) => `${canonical(line)}\n`);
  let bytesLeft = earlier.removals.byte_count; // The lines are ASCII, so each character is one byte.
  const oldLines = lines.filter((line) => (bytesLeft -= line.length) >= 0);
  const { sha256 } = await blobOf(encodeText(oldLines.join("")));
  return sha256 === earlier.removals.sha256 ? removals.slice(oldLines.length) : null;
}
