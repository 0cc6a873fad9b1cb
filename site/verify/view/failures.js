// Tells a reader what a bad object means, and what to do about it.

import { BadObject } from "../host.js";
import { element, siteLink, step } from "./elements.js";

const ALTERED = "damaged or altered after publication";

/** `verb` and `plural` end a sentence about one file and about several. */
export const FAILURES = {
  mismatch: { tone: "bad", heading: "Does not match", verb: `was ${ALTERED}`, plural: `were ${ALTERED}` },
  missing: { tone: "warn", heading: "Could not fetch", verb: "is missing", plural: "are missing" },
  unfetched: {
    tone: "warn",
    heading: "Could not fetch",
    verb: "could not be downloaded",
    plural: "could not be downloaded",
  },
};

const FILES = {
  attachments: "An attachment",
  provenance: "The record of where this message was imported from",
  removals: "The archive's record of removals",
  signatures: "The publisher's signature",
  keys: "The record of a change of the publisher's key",
};

export function adviceOn(kind) {
  if (kind === "unfetched") return "This says nothing against the archive. Check your connection and try again.";
  return [
    "Try a mirror if you know one, and ",
    siteLink("about.html#contact", "tell the site's operator"),
    ", who can repair it.",
  ];
}

/** Returns the result for a check that ended with `error`. `consequence` says what that leaves unconfirmed. */
export function failureInWords(error, consequence, segment = "The file that holds this message") {
  if (!(error instanceof BadObject)) {
    const detail = "Reload the page and try again. If that does not help, try another browser.";
    return { state: "error", tone: "warn", heading: "The check could not finish", detail, technical: String(error) };
  }
  const { tone, heading, verb } = FAILURES[error.kind];
  const file = { ...FILES, segments: segment }[error.folder] ?? "A file that lists the archive's contents";
  return { state: error.kind, tone, heading, detail: [`${file} ${verb}. ${consequence} `, adviceOn(error.kind)] };
}

/** Names a bad object exactly, for the list under Details. */
export const problemItem = ({ key, kind, problem }) =>
  step(FAILURES[kind].tone, FAILURES[kind].heading, element("code", key), `: ${problem}`);
