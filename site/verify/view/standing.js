// Describes how an archive compares with a snapshot that was seen earlier, or on this site.

import { BadObject } from "../host.js";
import { changesIn } from "../lineage.js";
import { linesSince } from "../removals.js";
import { messagesAfter, standing } from "../standing.js";
import { counted, day, link, listed } from "./elements.js";

/** These say what the archive is compared with, and complete "the messages that …". */
export const LAST_CHECK = "you saw at your last check";
export const THIS_SITE = "this site has";

const MAX_DAYS_TOLD = 3;
const DEEDS = {
  removed: "removed",
  blanked: "removed content from",
  corrected: "corrected",
  unknown: "removed or corrected",
};

function deedsInWords(changes) {
  const counts = Object.entries(DEEDS).map(([fate, deed]) => ({
    deed,
    count: changes.filter((each) => each.fate === fate).length,
  }));
  return listed(counts.filter(({ count }) => count).map(({ deed, count }) => `${deed} ${counted(count, "message")}`));
}

function changesInWords(changes) {
  const days = [...new Set(changes.map(({ time }) => day(time)))];
  if (days.length > MAX_DAYS_TOLD)
    return `Between ${days[0]} and ${days.at(-1)} the operator ${deedsInWords(changes)}.`;
  const on = (date) => `On ${date} the operator ${deedsInWords(changes.filter(({ time }) => day(time) === date))}.`;
  return days.map(on).join(" ");
}

/** Takedowns, corrections and restores each begin a new lineage. The record of removals tells which it was. */
async function newLineage(archive, seen) {
  const { supersedes, published_at: published } = archive.snapshot;
  const record = (section) => [link(archive.host.urlOf(`about.html#${section}`), "See the record")];
  const lines = await linesSince(await archive.removals(), seen);
  if (!supersedes || !lines) {
    const lack = lines ? "it does not say that it replaces anything" : "its record of earlier removals has changed";
    const detail = `This is another version of the archive's history, and ${lack}. Ask the operator why.`;
    return { tone: "warn", heading: "The history was replaced without explanation", detail };
  }
  if (!lines.length) {
    const detail =
      `On or before ${day(published)} the operator replaced the archive's history, as happens after a restore from ` +
      "a backup or a correction. No removal was recorded, but messages may have changed or gone.";
    return { tone: "plain", heading: "The history was replaced", detail, actions: record("history") };
  }
  const changes = await changesIn(archive, lines);
  const corrections = changes.filter(({ fate }) => fate === "corrected").length;
  const isAll = corrections === changes.length;
  const isMixed = corrections || changes.some(({ fate }) => fate === "unknown");
  return {
    tone: "plain",
    heading: `Messages were ${isAll ? "corrected" : isMixed ? "removed or corrected" : "removed"}`,
    detail: `${changesInWords(changes)} A browser cannot confirm that nothing else changed with it.`,
    actions: record(isAll ? "corrections" : "removals"),
  };
}

async function grown(archive, seen, witness, mayCount) {
  const { count, isAll } = mayCount ? await messagesAfter(archive, seen.at) : { count: 0, isAll: false };
  const added = count ? `${isAll ? "" : "at least "}${counted(count, "new message")}` : isAll ? "no new ones" : "more";
  return {
    tone: "ok",
    heading: "History only grew",
    detail: `This copy lists every message that ${witness}, and ${added}.`,
  };
}

const WORDS = {
  same: (archive, seen, witness) => ({
    tone: "ok",
    heading: "History unchanged",
    detail: `This copy lists exactly the messages that ${witness}.`,
  }),
  grown,
  stale: (archive, seen, witness) => ({
    tone: "warn",
    heading: "An older copy",
    detail:
      `This copy lacks the latest part of what ${witness}. A cache or mirror may be behind, so try again later. ` +
      "If it stays so, something was withdrawn without a record.",
  }),
  rewritten: (archive, seen, witness) => ({
    tone: "bad",
    heading: "History was rewritten",
    detail:
      `Something that ${witness} is different here, and no removal or correction accounts for it. ` +
      "No honest publisher does that. Do not rely on this copy.",
  }),
  "new-lineage": newLineage,
  "old-lineage": (archive, seen, witness) => ({
    tone: "warn",
    heading: "An outdated copy",
    detail:
      `This copy, of ${day(archive.snapshot.published_at)}, is older than the one that ${witness}. ` +
      "It may show messages that have since been removed or corrected. Try again later, or tell its operator.",
  }),
  "other-corpus": (archive, seen, witness) => ({
    tone: "bad",
    heading: "A different archive",
    detail: `This is a different archive from the one that ${witness}.`,
  }),
};

export function notCompared(error, witness = LAST_CHECK) {
  if (!(error instanceof BadObject)) throw error;
  const detail = `A file that is needed to compare this with what ${witness} is damaged or could not be downloaded.`;
  return { state: "unknown", tone: "warn", heading: "Could not compare", detail, technical: error.message };
}

const position = ({ corpus_id, history_lineage, at }) =>
  `corpus ${corpus_id}, lineage ${history_lineage}, sequence ${at}`;

/**
 * Returns a result whose state is `standing`'s or "unknown". `witness` says where the snapshot `seen` is from.
 * `mayCount` allows a few more segments to be downloaded, to count the new messages.
 */
export async function standingInWords(archive, seen, witness = LAST_CHECK, mayCount = true) {
  try {
    const state = await standing(archive, seen);
    const technical = `Here: ${position(archive.snapshot)}. What ${witness}: ${position(seen)}.`;
    return { state, technical, ...(await WORDS[state](archive, seen, witness, mayCount)) };
  } catch (error) {
    return notCompared(error, witness);
  }
}
