// Finds out who signed a snapshot, and whether that is the key that the reader trusts or its successor.

import { laterHead } from "./archive.js";
import { Malformed, encodeText, expect } from "./format/canonical.js";
import { headOf } from "./format/checks.js";
import { CannotCheck, MAX_NOTE_BYTES, expectSignedBy, namesKey, parseNote, parseVerifierKey } from "./format/note.js";
import { BadObject, blaming, keyOf } from "./host.js";
import { sha256Hex } from "./sha256.js";

const MAX_KEY_CHANGES = 100;
const MARKER_KEY = "archiver-state/marker.json";
const MAX_MARKER_BYTES = 16 * 2 ** 20;

/** Reads a note whose text must be `lines` and then one verifier key. Returns {note, key}. */
async function readNote(host, path, lines) {
  const note = parseNote(await host.get(path, MAX_NOTE_BYTES));
  const start = lines.map((line) => `${line}\n`).join("");
  expect(note.text.startsWith(start), `its text does not begin with ${lines.join(", ")}`);
  return { note, key: await parseVerifierKey(note.text.slice(start.length, -1)) };
}

/** A bucket that may not be listed answers 403 for what it lacks, and most archives lack most notes. */
const isAbsent = (error) => error instanceof BadObject && (error.kind === "missing" || error.status === 403);

/** Returns {old, note} for each key change that leads from the key `first` to the key `last`, or null if none do. */
async function keyChanges({ host, snapshot }, first, last, retiredKeys = []) {
  const changes = [];
  const retired = new Set(retiredKeys);
  for (let old = first; old.text !== last.text;) {
    if (changes.length === MAX_KEY_CHANGES) return null;
    retired.add(old.text);
    const path = keyOf("keys", { sha256: await sha256Hex(encodeText(old.text)) });
    try {
      old = await blaming(path, async () => {
        const { note, key } = await readNote(host, path, ["archiver/successor/v1", snapshot.corpus_id, old.text]);
        await expectSignedBy(note, old);
        await expectSignedBy(note, key);
        changes.push({ old, note });
        return key;
      });
    } catch (error) {
      if (isAbsent(error)) return null;
      throw error;
    }
    if (retired.has(old.text)) return null;
  }
  return changes;
}

/**
 * Returns {state, key?, trusted?, pinned?, note?, cosigners?, changes?, error?}, and throws a `BadObject` if a note is wrong.
 * `pinned` is {verifier_key, retired_keys?}, as in a checkpoint, or null if the reader trusts no key yet. The states are:
 *
 *   signed      `key` signed the snapshot. It is the trusted key, or the notes in `changes` lead to it from that key.
 *   unchecked   The note names `key`, but this browser cannot check signatures.
 *   unsigned    There is no note, and no key is trusted.
 *   dropped     There is no note, although a key is trusted.
 *   other-key   `key` signed the snapshot, but the trusted key did not hand over to it.
 *   unknown     The host gave no usable answer for a note. `error` says which.
 */
export async function checkSignature(archive, pinned) {
  const { host, snapshot } = archive;
  const head = await headOf(snapshot);
  const path = keyOf("signatures", head.snapshot);
  const lines = ["archiver/snapshot/v1", head.corpus_id, head.history_lineage, head.at, head.snapshot.sha256];
  const found = { trusted: pinned && (await parseVerifierKey(pinned.verifier_key)), pinned };
  try {
    const key = await blaming(path, async () => {
      const { note, key } = await readNote(host, path, lines);
      expect(namesKey(note.signatures[0], key), "its first signature is not the publisher's");
      const others = note.signatures.filter((signature) => !namesKey(signature, key));
      Object.assign(found, { note, key, cosigners: [...new Set(others.map(({ name, id }) => `${name}+${id}`))] });
      await expectSignedBy(note, key);
      return key;
    });
    const changes = await keyChanges(archive, found.trusted || key, key, pinned?.retired_keys);
    return { ...found, state: changes ? "signed" : "other-key", changes };
  } catch (error) {
    if (error instanceof CannotCheck) return { ...found, state: "unchecked" };
    if (!(error instanceof BadObject) || error.kind === "mismatch") throw error;
    // A takedown deletes the notes of the lineage that it replaces. The caller then starts again from the new head.
    if (pinned && (await laterHead(host, head))) throw error;
    if (!isAbsent(error)) return { ...found, state: "unknown", error };
    return { ...found, state: pinned ? "dropped" : "unsigned" };
  }
}

/** Returns the keys that the host says it has left. A host need not serve its marker, which is no part of the format. */
async function keysLeftBehind(host) {
  try {
    const keys = JSON.parse(new TextDecoder().decode(await host.get(MARKER_KEY, MAX_MARKER_BYTES)))?.pin?.retired_keys;
    return Array.isArray(keys) ? keys.slice(-MAX_KEY_CHANGES).map(String) : [];
  } catch (error) {
    if (error instanceof BadObject || error instanceof SyntaxError) return [];
    throw error;
  }
}

/**
 * Returns the key changes that lead to the signer from the oldest key that can be found. A note is named after the old
 * key, so a reader cannot walk back from the present one. The earlier keys are only hints, which the notes must bear out.
 */
export async function keyHistory(archive, { state, key, pinned, changes }) {
  if (state !== "signed") return [];
  for (const hint of [...(await keysLeftBehind(archive.host)), ...(pinned?.retired_keys ?? [])]) {
    try {
      const found = await keyChanges(archive, await parseVerifierKey(hint), key);
      if (found && found.length > changes.length) return found;
    } catch (error) {
      if (!(error instanceof BadObject || error instanceof Malformed)) throw error;
    }
  }
  return changes;
}

/**
 * Tells what a key that the reader got elsewhere has to do with a snapshot whose note is sound. Returns "publisher",
 * "predecessor", "cosigner" or "stranger". Throws a `BadObject` if a signature in its name is wrong, or `CannotCheck`.
 */
export async function roleOf(key, archive, { note, key: publisher }) {
  const path = keyOf("signatures", (await headOf(archive.snapshot)).snapshot);
  const hasSigned = note.signatures.some((signature) => namesKey(signature, key));
  if (!hasSigned) return (await keyChanges(archive, key, publisher)) ? "predecessor" : "stranger";
  await blaming(path, () => expectSignedBy(note, key));
  return key.text === publisher.text ? "publisher" : "cosigner";
}
