// Reads a whole conversation from the archive, and writes it as an mbox. The site's pages say only where to look:
// everything that is written comes from verified events and attachments.

import { ROOT, fetchListing, pageUrl, textOf, whole } from "../search/files.js";
import { findMessages } from "../search/ids.js";
import { Archive, underCurrentHead } from "./archive.js";
import { NotInArchive } from "./chain.js";
import { attachmentsOf } from "./format/attachments.js";
import { UUID } from "./format/documents.js";
import { encodeMail, headerId, inSeriesOrder, madeUpId } from "./format/mbox.js";
import { checkSignature } from "./signature.js";

/** Returns {messageId, sequence, parentId, hasLinks} for each message that the conversation's pages show. */
async function shownMessages(conversationId) {
  const shown = [];
  for (let number = 1; ; number++) {
    const html = textOf(await whole(pageUrl(conversationId, number).slice(ROOT.href.length), "", "no-cache"));
    const page = Object.assign(document.createElement("template"), { innerHTML: html }).content;
    for (const article of page.querySelectorAll("article.message")) {
      shown.push({
        messageId: article.getAttribute("data-message-id"),
        sequence: Number(article.getAttribute("data-sequence")),
        parentId: article.querySelector(".message-parent")?.getAttribute("href").split("#m-")[1],
        hasLinks: Boolean(article.querySelector(".relationships")),
      });
    }
    if (!page.querySelector(`a[href$="${conversationId}-${number + 1}.html"]`)) {
      return shown.sort((one, other) => one.sequence - other.sequence);
    }
  }
}

/** Gathers one conversation's messages, and what they reply to, from whichever segments it is given. */
class Thread {
  messages = new Map();
  #replies = new Map();
  #retracted = new Set();
  #ranges = [];

  constructor(archive, conversationId, shown) {
    this.archive = archive;
    this.conversationId = conversationId;
    for (const { messageId } of shown) this.#replies.set(messageId, []);
  }

  /** Reads the segment that holds the first event at or above `sequence`, unless it has. Returns its last sequence. */
  async read(sequence) {
    const range = this.#ranges.find(([first, last]) => first <= sequence && sequence <= last);
    if (range) return range[1];
    const events = (await this.archive.recordsAround(sequence)).map((record) => record.event);
    for (const event of events) {
      const { data } = event;
      if (data.conversation_id === this.conversationId) {
        this.messages.set(data.message_id, event);
        this.#replies.set(data.message_id, this.#replies.get(data.message_id) ?? []);
      }
      if (data.kind === "replies-to" && data.source_message_id !== data.target_message_id) {
        this.#replies.get(data.source_message_id)?.push(event);
      }
      if (event.type === "relationship.retracted") this.#retracted.add(data.relationship_id);
    }
    const last = events.at(-1)?.sequence ?? Infinity;
    this.#ranges.push([Math.min(sequence, events[0]?.sequence ?? Infinity), last]);
    return last;
  }

  /** Returns the target of the message's earliest standing reply, among the segments read. */
  parentOf(messageId) {
    const standing = this.#replies.get(messageId).filter(({ data }) => !this.#retracted.has(data.relationship_id));
    return standing.sort((one, other) => one.sequence - other.sequence)[0]?.data.target_message_id;
  }

  /** Whether the page knows of a reply or a retraction that the segments read so far do not hold. */
  lags({ messageId, parentId, hasLinks }) {
    return this.parentOf(messageId) !== parentId && Boolean(parentId || hasLinks);
  }
}

async function readThread(archive, conversationId, shown, onProgress) {
  const thread = new Thread(archive, conversationId, shown);
  for (const [done, { messageId, sequence }] of shown.entries()) {
    onProgress(done, shown.length);
    await thread.read(sequence);
    if (!thread.messages.has(messageId)) {
      throw new NotInArchive(
        "A page of this conversation shows a message that the archive does not hold. Reload the page and try again.",
        `The archive has no message ${messageId} of conversation ${conversationId} at sequence ${sequence}.`,
      );
    }
    await thread.read(sequence + 1); // A reply is nearly always asserted directly after its message.
  }
  for (const message of shown) {
    let next = message.sequence;
    while (thread.lags(message) && next <= archive.snapshot.at) next = (await thread.read(next)) + 1;
  }
  return thread;
}

/** Returns {messageId, headerId} or null. A parent may be in another conversation, or not in the archive at all. */
async function parentOf({ data }, thread) {
  const messageId = thread.parentOf(data.message_id) ?? UUID.exec(data.metadata?.missing_parent ?? "")?.[0];
  if (!messageId) return null;
  let parent = thread.messages.get(messageId)?.data;
  if (!parent) {
    const [place] = await findMessages(await fetchListing(), messageId);
    parent = place && (await thread.archive.message(place.sequence, messageId));
  }
  return { messageId, headerId: parent ? headerId(parent) : madeUpId(messageId) };
}

/**
 * Returns {mails, signature}, with a Blob for each message, in the order of their sequences or of a patch series.
 * `onProgress(done, total)` counts the messages read.
 */
export async function conversationAsMbox(host, { corpusId, conversationId }, trusted, onProgress) {
  const shown = await shownMessages(conversationId);
  return underCurrentHead(host, async (head) => {
    if (head.corpus_id !== corpusId || !shown.length) {
      throw new NotInArchive(
        "This conversation is no longer at this address.",
        `The corpus here is ${head.corpus_id}.`,
      );
    }
    const archive = await Archive.under(host, head);
    const signature = await checkSignature(archive, trusted);
    const thread = await readThread(archive, conversationId, shown, onProgress);
    const events = [...thread.messages.values()].sort((one, other) => one.sequence - other.sequence);
    const mails = [];
    for (const event of inSeriesOrder(events)) {
      const files = await Promise.all(attachmentsOf(event.data).map((each) => archive.attachment(each)));
      mails.push(new Blob([encodeMail(event, headerId(events[0].data), await parentOf(event, thread), files)]));
    }
    return { mails, signature };
  });
}
