// Compares what a page shows of a message with its verified event.

import { clipped, minute, visible } from "../text.js";
import { compareBody, expectLegible } from "./body/compare.js";
import { Difference, excerpt, expectText, isText, unexpected } from "./body/text.js";
import { attachmentsOf } from "./format/attachments.js";
import { keyOf, thisHost } from "./host.js";
import { correctedAt } from "./removals.js";

const CONVERSATION_PAGE = /\/c\/[0-9a-f]{2}\/([0-9a-f-]{36})(-\d+)?(?:\.html)?$/;
const TITLE_LENGTH = 240;
// A theme may add to the header and footer. Words outside these parts would read as the message's own.
const PARTS =
  "header, footer, .patch-actions, .avatar, .message-title, .message-provenance, .message-body, .message-attachments, .relationships, .citation, .proof";

function only(article, selector) {
  const found = article.querySelectorAll(selector);
  if (found.length !== 1) throw new Difference(found.length ? "the page shows it twice" : "the page leaves it out");
  return found[0];
}

function compareLabel(element, archived) {
  if (archived === undefined)
    throw new Difference(`the page has ${excerpt(element.textContent)}, and the archive none`);
  if (element.childElementCount) throw unexpected(element.firstElementChild);
  expectText(element.textContent, visible(archived));
  expectLegible(element);
}

/**
 * Returns the heading if it is this message's title. That is the message which the heading names in `data-title-of`.
 * A doctored page could drop that mark, so it is also the one with the conversation's lowest sequence, unless the mark
 * names a message above it: an earlier mail that was archived later.
 */
function headingFrom(article, title) {
  const heading = document.querySelector(".conversation h1");
  const articles = [...document.querySelectorAll("article.message")];
  const marked = articles.findIndex((each) => each.id === `m-${heading?.getAttribute("data-title-of")}`);
  if (articles[marked] === article) return heading;
  const sequenceOf = (each) => Number(each.dataset.sequence);
  const isFirst =
    articles.every((other) => sequenceOf(other) >= sequenceOf(article)) &&
    !CONVERSATION_PAGE.exec(location.pathname)?.[2];
  const yieldsToEarlier = marked >= 0 && marked < articles.indexOf(article) && articles[marked].getClientRects().length;
  return isFirst && !yieldsToEarlier && clipped(title ?? "", TITLE_LENGTH) ? heading : null;
}

/** A heading is the title on one line, cut short if it is very long. */
function compareHeading(heading, title) {
  if (heading.childElementCount) throw unexpected(heading.firstElementChild);
  expectText(heading.textContent.replace(/^[ \t\n]+|[ \t\n]+$/g, ""), clipped(title, TITLE_LENGTH));
  expectLegible(heading);
}

function expectNothingBeside(parent, parts) {
  for (const node of parent.childNodes) {
    if (isText(node) && node.data.trim()) throw new Difference(`the page adds ${excerpt(node.data.trim())} beside it`);
    if (!node.matches || node.matches(parts)) continue;
    if (node.matches("img, svg")) throw new Difference("the page adds a picture beside it");
    expectNothingBeside(node, parts);
  }
}

function compareProvenance(article, provenance) {
  const notes = article.querySelectorAll(".message-provenance");
  if (!provenance && notes.length)
    throw new Difference("the page calls the message imported, and the archive does not");
  if (!provenance) return;
  const { source, ...fields } = provenance;
  Object.assign(fields, { source_corpus_id: source.corpus_id, source_message_id: source.message_id });
  const note = only(article, ".message-provenance");
  only(note, "[data-field=importer]");
  if (fields.claimed_source_author !== undefined) only(note, "[data-field=claimed_source_author]");
  for (const time of note.querySelectorAll("time")) expectText(time.textContent, minute(fields.imported_at));
  for (const element of note.querySelectorAll("[data-field]")) {
    expectText(element.textContent, visible(String(fields[element.dataset.field] ?? "")));
  }
}

/** A theme may leave the mark out, but a page that shows it must give the archive's time. */
function compareCorrection(mark, time) {
  if (!time) throw new Difference("the page calls the message corrected, and the archive does not");
  compareLabel(only(mark, "time"), minute(time));
}

function compareAttachment(element, attachment) {
  compareLabel(only(element, ".attachment-name"), attachment.name);
  const address = thisHost().urlOf(keyOf("attachments", attachment));
  for (const part of element.querySelectorAll("[href], [src], [srcset]")) {
    if (part.hasAttribute("srcset") || (part.href ?? part.src) !== address) {
      throw new Difference(`${excerpt(attachment.name)} leads to another file`);
    }
    if (part.download) expectText(part.download, visible(attachment.name));
  }
}

/** A theme may leave the attachments out, since the text names them. If it shows any, it must show exactly these. */
function compareAttachments(article, attachments) {
  const list = only(article, ".message-attachments");
  const shown = list.querySelectorAll(".attachment");
  if (shown.length !== attachments.length) {
    throw new Difference(`the page has ${shown.length}, and the archive ${attachments.length}`);
  }
  expectNothingBeside(list, ".attachment");
  attachments.forEach((attachment, ordinal) => compareAttachment(shown[ordinal], attachment));
}

/** Returns {compared, differences}: the names of the parts that were compared, and a sentence for each that differs. */
export function compareWithPage(article, { event, provenance }) {
  const { data, occurred_at: time } = event;
  const heading = headingFrom(article, data.title);
  const titles = [
    ...article.querySelectorAll(".message-title"),
    ...document.querySelectorAll(`[data-title-of="${data.message_id}"]`),
  ].filter((element) => element !== heading);
  const compareTitles = () => {
    for (const element of titles) compareLabel(element, data.title);
    if (heading) compareHeading(heading, data.title ?? "");
  };
  const parts = {
    author: () => compareLabel(only(article, ".message-author"), data.author),
    time: () => {
      const element = only(article, ".message-time");
      expectText(element.getAttribute("datetime") ?? "", time);
      compareLabel(element, minute(time));
    },
    title: (titles.length || heading) && compareTitles,
    text: () => {
      compareBody(only(article, ".message-body"), data.body, data.content_type);
      expectNothingBeside(article, PARTS);
    },
    "list of attachments":
      article.querySelector(".message-attachments") && (() => compareAttachments(article, attachmentsOf(data))),
    provenance:
      (provenance || article.querySelector(".message-provenance")) && (() => compareProvenance(article, provenance)),
    correction:
      article.querySelector(".message-corrected") &&
      (() => compareCorrection(only(article, ".message-corrected"), correctedAt(data))),
    conversation: () => {
      expectText(article.id, `m-${data.message_id}`);
      expectText(CONVERSATION_PAGE.exec(location.pathname)?.[1] ?? data.conversation_id, data.conversation_id);
    },
  };
  const [compared, differences] = [[], []];
  for (const [name, compare] of Object.entries(parts).filter((entry) => entry[1])) {
    compared.push(name);
    try {
      compare();
    } catch (error) {
      if (!(error instanceof Difference)) throw error;
      differences.push(`The ${name} differs: ${error.message}.`);
    }
  }
  return { compared, differences };
}
