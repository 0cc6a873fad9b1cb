// Describes how an archive compares with a snapshot that was seen elsewhere or earlier.

import { findChange } from "../../search/changes.js";
import { standing } from "../checkpoint.js";
import { BadObject } from "../host.js";
import { listedSince } from "../removals.js";
import { counted, number } from "./elements.js";

/** To tell a correction from a takedown takes a segment for each message, so it is done only for this many. */
const MOST_MESSAGES_READ = 8;
const RECORDED = { corrected: "a correction", "taken down": "a takedown" };

/** Describes what the archive's removals have gained since the snapshot `seen`. */
async function reasonForLineage(archive, seen) {
  const unexplained = "Operators begin a new lineage when they restore an archive, or correct or remove messages.";
  // The lineage is new whether or not the record can be read.
  const ids = listedSince(await archive.removals().catch(() => []), seen);
  if (!ids.length) return unexplained;
  const changes = ids.length > MOST_MESSAGES_READ ? [] : await Promise.all(ids.map((id) => findChange(archive, id)));
  if (!changes.length || changes.includes(null)) {
    return `It lists ${counted(ids.length, "message")} as corrected or removed since; its About page says which.`;
  }
  const kinds = new Set(changes.map((change) => RECORDED[change.kind]));
  return `It records ${[...kinds].sort().join(" and ")} since.`;
}

function newLineage(now, seen, witness, reason) {
  const declared = now.supersedes?.history_lineage === seen.history_lineage;
  return [
    `The archive is now lineage ${now.history_lineage}, and ${witness} has ${seen.history_lineage}.`,
    declared ? "It declares that it replaces that one." : "It does not name that one as the lineage it replaces.",
    reason,
    "Earlier events may have changed or gone.",
  ].join(" ");
}

const WORDS = {
  same: (now, seen, witness) => ["ok", "History unchanged", `The archive declares exactly the events of ${witness}.`],
  grown: (now, seen, witness) => [
    "ok",
    "History only grew",
    `The archive declares every event of ${witness}, unchanged, and ${counted(now.record_count - seen.record_count, "new event")}.`,
  ],
  stale: (now, seen, witness) => [
    "warn",
    "Stale head",
    `This head ends at sequence ${number(now.at)}, and ${witness} at ${number(seen.at)}. A cache or mirror may be behind. ` +
      "If it stays so, events were withdrawn.",
  ],
  rewritten: (now, seen, witness) => [
    "bad",
    "History was rewritten",
    `The lineage is that of ${witness}, yet its history up to sequence ${number(Math.min(now.at, seen.at))} is not. ` +
      "No honest publisher does that.",
  ],
  "new-lineage": (now, seen, witness, reason) => ["warn", "A new lineage", newLineage(now, seen, witness, reason)],
  "old-lineage": (now, seen, witness) => [
    "warn",
    "A superseded lineage",
    `This is lineage ${now.history_lineage}, which that of ${witness} has replaced. The host is behind.`,
  ],
  "other-corpus": (now, seen, witness) => [
    "bad",
    "Another corpus",
    `This is corpus ${now.corpus_id}, and ${witness} is of ${seen.corpus_id}.`,
  ],
};

export function notCompared(error, witness = "your checkpoint") {
  if (!(error instanceof BadObject)) throw error;
  return { state: "unknown", tone: "warn", heading: `Could not compare with ${witness}`, detail: `${error.message}.` };
}

/** Returns {state, tone, heading, detail}. `witness` names who saw `seen`. The state is `standing`'s or "unknown". */
export async function standingInWords(archive, seen, witness = "your checkpoint") {
  try {
    const state = await standing(archive, seen);
    const reason = state === "new-lineage" && (await reasonForLineage(archive, seen));
    const [tone, heading, detail] = WORDS[state](archive.snapshot, seen, witness, reason);
    return { state, tone, heading, detail };
  } catch (error) {
    return notCompared(error, witness);
  }
}
