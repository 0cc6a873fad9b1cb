// Runs lookup.html, which goes straight to the message, unless there is something that the reader should know first.

import { element, fill } from "../elements.js";
import { clipped } from "../text.js";
import { Archive } from "../verify/archive.js";
import { thisHost } from "../verify/host.js";
import { changeInWords } from "../verify/removals.js";
import { findChange } from "./changes.js";
import { pageUrl, ROOT, textOf, whole, withListing } from "./files.js";
import { derivedId, findByKey, findMessages, parseWanted, Refused } from "./ids.js";
import { pageOfList } from "./old-lists.js";
import { decoded } from "./old-links.js";

const MOST_LISTED = 20;
const form = document.forms.namedItem("lookup-form");
const box = form.querySelector("input");
const [status, list] = ["status", "results"].map((name) => document.getElementById(`lookup-${name}`));
let latest = 0;

/** A missing page counts as empty. The cached copy is refreshed, since a stale one would send the reader back here. */
async function fetchPage(url) {
  const path = url.slice(ROOT.href.length).split("#")[0];
  const text = await whole(path, "", "no-cache").then(textOf, () => "");
  return Object.assign(document.createElement("template"), { innerHTML: text }).content;
}

async function described({ conversationId, page, messageId }) {
  const url = pageUrl(conversationId, page, messageId);
  const content = await fetchPage(url);
  const message = content.getElementById(`m-${messageId}`);
  const text = (parent, selector) => parent?.querySelector(selector)?.textContent.trim();
  const facts = [".message-author", ".message-time"].map((selector) => text(message, selector)).filter(Boolean);
  return { url, isThere: Boolean(message), title: (message && text(content, "h1")) || `Message ${messageId}`, facts };
}

/** Returns any recorded correction or takedown. The lookup works without it, so a failure returns null. */
const changeTo = (messageId) =>
  Archive.current(thisHost()).then(
    (archive) => findChange(archive, messageId),
    () => null,
  );

async function caveat(wanted, listing, found, shown) {
  if (found.length > 1 && wanted.keys) return "Several messages had that address.";
  if (found.length > 1) {
    const part = found.length > shown.length ? ` These are the first ${shown.length}.` : "";
    return `${found.length} different mails have this Message-ID.${part}`;
  }
  if (wanted.lineage && wanted.lineage !== listing.history_lineage) {
    const change = await changeTo(found[0].messageId);
    return (
      `That was observed in lineage ${wanted.lineage}, and this archive shows lineage ${listing.history_lineage}. ` +
      `The message is here, but it may differ from what was seen.${change ? ` ${changeInWords(change)}` : ""}`
    );
  }
  if (wanted.lineage && wanted.sequence && wanted.sequence !== found[0].sequence) {
    return `That observation gives sequence ${wanted.sequence}, but this site has the message at ${found[0].sequence}.`;
  }
  return shown[0].isThere
    ? null
    : "The message is in the archive, but its page does not show it yet. Try again in a minute.";
}

async function find(wanted, listing) {
  for (const key of wanted.keys ?? []) {
    const found = await findByKey(listing, key, MOST_LISTED);
    if (found.length) return found;
  }
  const found = wanted.messageId ? await findMessages(listing, wanted.messageId) : [];
  return found.length || !wanted.mailId ? found : findMessages(listing, await derivedId(`mail:${wanted.mailId}`), true);
}

/** The archive keeps no trace of a removed message's old address, so it can only tell whether any were removed. */
async function unknownAddress([key]) {
  const archive = await Archive.current(thisHost()).catch(() => null);
  const cause = archive?.snapshot.removals
    ? "Messages have been removed from this archive, and it may be one of them."
    : "The message may belong to another archive, or its old page could not be matched to it.";
  const [name, volume] = key?.split("/") ?? [];
  const url = volume && (await pageOfList(name, volume));
  const shown = url ? [{ url, title: "Browse the list's mail from that time", facts: [] }] : [];
  return { note: `No message here had that address. ${cause}`, shown, isProblem: true };
}

/** Returns {url} to go to, or {note, shown, isProblem}. */
async function resolve(parsed, listing) {
  if (parsed.list) {
    const url = await pageOfList(parsed.list, parsed.volume);
    if (!url) throw new Refused(`This archive has no mailing list ${parsed.list}.`);
    return { url };
  }
  const wanted = parsed.identity ? { messageId: await derivedId(parsed.identity) } : parsed;
  const found = await find(wanted, listing);
  if (found.length) {
    const shown = await Promise.all(found.slice(0, MOST_LISTED).map(described));
    const note = await caveat(wanted, listing, found, shown);
    return note ? { note, shown } : { url: shown[0].url };
  }
  if (wanted.keys) return unknownAddress(wanted.keys);
  const url = wanted.conversationId && pageUrl(wanted.conversationId, 1);
  if (url && (await fetchPage(url)).querySelector("[data-message-id]")) return { url };
  const messageId = wanted.messageId ?? (wanted.mailId && (await derivedId(`mail:${wanted.mailId}`)));
  const change = messageId && (await changeTo(messageId));
  if (change) {
    const shown = [{ url: new URL("about.html#removals", ROOT).href, title: "The record of removals", facts: [] }];
    const note = `This message was removed from the archive. It was ${change.kind} on ${change.time.slice(0, 10)}.`;
    return { note, shown, isProblem: true };
  }
  if (wanted.messageId) {
    throw new Refused(
      `This site has no message ${wanted.messageId}. It may be newer than the site, or in another archive.`,
    );
  }
  if (wanted.conversationId) throw new Refused(`This site has no page for conversation ${wanted.conversationId}.`);
  throw new Refused(
    `That is not a message id, reference or link, ` +
      `and no imported mail has the Message-ID <${clipped(wanted.mailId, 200)}>.`,
  );
}

function entry({ url, title, facts }) {
  return element(
    "li",
    {},
    element("h2", { dir: "auto" }, element("a", { href: url }, title)),
    element("p", { className: "search-facts" }, ...facts.map((fact) => element("bdi", {}, clipped(fact, 80)))),
  );
}

function report(text, isProblem, shown = []) {
  fill(status, text);
  status.classList.toggle("search-problem", isProblem);
  list.replaceChildren(...shown.map(entry));
}

async function lookUp(text, go) {
  const turn = ++latest;
  report("Looking…", false);
  try {
    const wanted = parseWanted(text, document.documentElement.dataset.corpusId);
    const { url, note = "", shown, isProblem = false } = await withListing((listing) => resolve(wanted, listing));
    if (turn !== latest) return;
    report(note, isProblem, shown);
    if (url) go(url);
  } catch (error) {
    if (turn !== latest) return;
    const cause = error instanceof Error ? error.message : String(error);
    report(error instanceof Refused ? cause : `The lookup did not finish. ${cause}`, true);
  }
}

function followAddress() {
  const fragment = document.getElementById(location.hash.slice(1)) ? "" : decoded(location.hash.slice(1));
  // A redirect puts an old address after `?old=` just as it came, and the browser carries its fragment over.
  const old = /^\?old=(.*)/.exec(location.search)?.[1];
  const text = old ? old + location.hash : fragment || new URLSearchParams(location.search).get("q");
  if (!text?.trim()) return;
  box.value = text;
  lookUp(text, (url) => location.replace(url));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(box.value, (url) => location.assign(url));
});
addEventListener("hashchange", () => document.getElementById(location.hash.slice(1)) || followAddress());
followAddress();
