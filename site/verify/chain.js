// Follows and checks the chain of hashes from an archive's head to one message.

import { Archive, underCurrentHead } from "./archive.js";
import { lastChange } from "./removals.js";
import { findChange } from "../search/changes.js";

/** The archive is sound as far as it was read, but does not hold the message. */
export class NotInArchive extends Error {}

/**
 * Returns {head, archive, spans, manifest, record, change}. `onLink(chain)` is called with the links checked so far,
 * starting again from the head if a new snapshot is published meanwhile.
 */
export function proveMessage(host, { corpusId, messageId, sequence }, onLink) {
  return underCurrentHead(host, async (head) => {
    const chain = {};
    const prove = (links) => onLink(Object.assign(chain, links));
    if (head.corpus_id !== corpusId) {
      throw new NotInArchive(
        `This page is of corpus ${corpusId}, but the archive here is another corpus, ${head.corpus_id}.`,
      );
    }
    prove({ head });
    const archive = await Archive.under(host, head);
    prove({ archive });

    const absent = async () => {
      // A listed message may be a corrected one that the link gives a wrong sequence for.
      const listed = lastChange(await archive.removals(), messageId, null);
      const change = listed && ((await findChange(archive, messageId)) ?? listed);
      const why = change
        ? `It was ${change.kind} on ${change.time.slice(0, 10)}.`
        : sequence > head.at
          ? `The head ends at sequence ${head.at}; if the message is new, the host may be serving a stale head.`
          : "";
      return new NotInArchive(`The archive has no message ${messageId} at sequence ${sequence}. ${why}`);
    };
    const spans = await archive.locate(sequence);
    if (!spans.manifest) throw await absent();
    prove({ spans });
    const manifest = await archive.manifest(spans.manifest);
    prove({ manifest });
    const { records } = await archive.segment(manifest);
    await archive.provenance(manifest, records);
    const record = records.find(({ event }) => event.sequence === sequence && event.data.message_id === messageId);
    if (!record) throw await absent();
    prove({ record });
    return { ...chain, change: lastChange(await archive.removals(), messageId, record.event.data) };
  });
}
