// Follows and checks the chain from an archive's head and signature to one message and its attachments.

import { Archive, laterHead, underCurrentHead } from "./archive.js";
import { attachmentsOf } from "./format/attachments.js";
import { noting } from "./host.js";
import { lastChange } from "./removals.js";
import { checkSignature } from "./signature.js";
import { findChange } from "../search/changes.js";

/** The archive is sound as far as it was read, but does not hold the message. `technical` gives the ids. */
export class NotInArchive extends Error {
  constructor(message, technical, wasRemoved = false) {
    super(message);
    this.technical = technical;
    this.wasRemoved = wasRemoved;
  }
}

async function absence(archive, { messageId, sequence }) {
  const { at } = archive.snapshot;
  const technical = `The archive has no message ${messageId} at sequence ${sequence}. It ends at sequence ${at}.`;
  // A listed message may be a corrected one that the link gives a wrong sequence for.
  const listed = lastChange(await archive.removals(), messageId, null);
  const change = listed && ((await findChange(archive, messageId)) ?? listed);
  if (change) return new NotInArchive(`It was ${change.kind} on ${change.time.slice(0, 10)}.`, technical, true);
  const why =
    sequence > at
      ? "If it is new, this host may still be serving an older copy of the archive. Try again in a few minutes."
      : "The link may be wrong, or the page may have been altered. Do not rely on this message.";
  return new NotInArchive(`The archive has no such message. ${why}`, technical);
}

/** Returns {spans, manifest, segment, provenance, record}, or null. `prove(links)` is called after each step. */
export async function findRecord(archive, { messageId, sequence }, prove = (links) => links) {
  const spans = await archive.locate(sequence);
  if (!spans.manifest) return null;
  prove({ spans });
  const manifest = await archive.manifest(spans.manifest);
  prove({ manifest });
  const { bytes: segment, records } = await archive.segment(manifest);
  const provenance = await archive.provenance(manifest, records);
  const record = records.find(({ event }) => event.sequence === sequence && event.data.message_id === messageId);
  return record ? { spans, manifest, segment, provenance, record } : null;
}

/**
 * Returns {head, archive, signature, spans, manifest, segment, provenance, record, files, change}. `onLink(chain)` is
 * called with the links checked so far, starting again from the head if a new snapshot is published meanwhile.
 * `files` has {attachment, problem?} for each attachment, because a bad one leaves the rest of the message proven.
 */
export function proveMessage(host, wanted, pinned, onLink) {
  return underCurrentHead(host, async (head) => {
    const chain = {};
    const prove = (links) => onLink(Object.assign(chain, links));
    if (head.corpus_id !== wanted.corpusId) {
      throw new NotInArchive(
        "This address now holds a different archive from the one that this page belongs to.",
        `This page is of corpus ${wanted.corpusId}, and the archive here is corpus ${head.corpus_id}.`,
      );
    }
    prove({ head });
    const archive = await Archive.under(host, head);
    prove({ archive });
    prove({ signature: await checkSignature(archive, pinned) });
    const found = await findRecord(archive, wanted, prove);
    if (!found) throw await absence(archive, wanted);
    prove(found);
    const message = found.record.event.data;
    const files = [];
    for (const attachment of attachmentsOf(message)) {
      const problems = [];
      await noting(problems, () => archive.attachment(attachment));
      const [problem] = problems;
      if (problem && problem.kind !== "mismatch" && (await laterHead(host, head))) throw problem;
      files.push({ attachment, problem });
    }
    prove({ files });
    return { ...chain, change: lastChange(await archive.removals(), wanted.messageId, message) };
  });
}
