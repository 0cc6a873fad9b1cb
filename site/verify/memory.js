// Keeps the snapshot that the reader last verified, and the publisher's key, in the browser's local storage.

import { Malformed, canonical, decode, encodeText, list, object, optional, text } from "./format/canonical.js";
import { CHECKPOINT, uuid } from "./format/documents.js";
import { parseVerifierKey } from "./format/note.js";
import { thisHost } from "./host.js";

const SCHEMAS = {
  checkpoint: CHECKPOINT,
  keys: object({ verifier_key: text, retired_keys: optional(list(text)) }),
  note: text,
  "retired-lineages": list(uuid),
};

/** Everything is stored by address, so that another corpus at the same address is noticed. */
const itemOf = (name) => `archiver ${name} ${thisHost().root}`;

/** A browser may refuse storage, and what it kept may be damaged. Either way nothing is remembered. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch (error) {
    if (error instanceof DOMException || error instanceof Malformed) return null;
    throw error;
  }
}

const recall = (name) =>
  withStorage((storage) => decode(encodeText(storage.getItem(itemOf(name)) ?? ""), SCHEMAS[name]));
const store = (name, value) => withStorage((storage) => storage.setItem(itemOf(name), canonical(value)));
const forget = (name) => withStorage((storage) => storage.removeItem(itemOf(name)));

export const rememberedCheckpoint = () => recall("checkpoint");

/** Returns the lineages that the reader has seen replaced. A host that serves one of them again is out of date. */
export const retiredLineages = () => recall("retired-lineages") ?? [];

/** The snapshot's signed `note` lets the command line prove it, if the publisher ever signs another history. */
export function rememberSnapshot(snapshot, note = "") {
  const { corpus_id, history_lineage, at } = snapshot;
  const before = rememberedCheckpoint()?.history_lineage ?? history_lineage;
  if (before !== history_lineage) store("retired-lineages", [...retiredLineages(), before]);
  store("note", note);
  store("checkpoint", { checkpoint_version: 1, corpus_id, history_lineage, sequence: at, snapshot });
}

export function forgetCheckpoint() {
  for (const name of ["checkpoint", "note", "retired-lineages"]) forget(name);
}

/** Returns {verifier_key, retired_keys?}, or null. */
export function rememberedKeys() {
  const keys = recall("keys");
  return parseVerifierKey(keys?.verifier_key ?? "").then(
    () => keys,
    () => null,
  );
}

/** Takes a signature that `checkSignature` found to be "signed". The keys that it succeeds are not accepted again. */
export function rememberKey({ key, pinned, changes }) {
  const retired = [...(pinned?.retired_keys ?? []), ...changes.map(({ old }) => old.text)];
  store("keys", { verifier_key: key.text, retired_keys: retired.length ? retired : undefined });
}

export const forgetKeys = () => forget("keys");

/** Returns what is remembered as a file for `archiver verify --checkpoint`, or null. */
export async function checkpointFile() {
  const [checkpoint, keys, lineages] = [rememberedCheckpoint(), await rememberedKeys(), retiredLineages()];
  if (!checkpoint) return null;
  if (!keys) return canonical(checkpoint);
  const note = recall("note");
  return canonical({
    ...checkpoint,
    ...keys,
    checkpoint_version: 2,
    note: note?.includes(`\n${keys.verifier_key}\n\n`) ? note : undefined,
    retired_lineages: lineages.length ? lineages : undefined,
  });
}
