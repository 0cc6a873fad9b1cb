// Runs search.html. The URL holds the query, and the form and the results follow it.

import { element, fill } from "../elements.js";
import { clipped, minute } from "../text.js";
import { pageUrl, ROOT, withListing } from "./files.js";
import { derivedId, findMessages } from "./ids.js";
import { pattern } from "./language.js";
import { piecesOf, spansIn } from "./matching.js";
import { BadQuery, parseQuery } from "./query.js";
import { Search } from "./results.js";
import rules from "./rules.js";

const PAGE = 10;
const LEFT_OUT_SHOWN = 8;
const FIELDS = ["q", "author", "channel", "since", "until", "order"];
const HAS_AN_ID = /(?<!conversation: *)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;
const BARE_MAIL_ID = pattern(rules.patterns.bareMailId);

const part = (name) => document.getElementById(`search-${name}`);
const form = document.forms.namedItem("search-form");
const [status, notes, list, more, hint] = ["status", "notes", "results", "more", "hint"].map(part);
const [filters, help] = /** @type {HTMLDetailsElement[]} */ (["filters", "help"].map(part));
const field = (name) => /** @type {HTMLInputElement | HTMLSelectElement} */ (form.elements.namedItem(name));
const plainTitle = document.title;
let current = null;

const marked = (pieces) =>
  pieces.map(({ text, isMarked }) => {
    const lines = text.replaceAll("\r", "\n");
    return isMarked ? element("mark", {}, lines) : lines;
  });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const listed = (nodes) => nodes.flatMap((node, index) => [index && ", ", node]);

/** Makes a link to the same search with another text. */
function searchLink(text, ...children) {
  const parameters = new URLSearchParams(location.search);
  parameters.set("q", text);
  return element("a", { href: `?${parameters}` }, ...children);
}

/** Returns the query's text with some of its words replaced. */
const respelled = (replacements) => current.text.replace(/\S+/g, (word) => replacements.get(word) ?? word);

function resultElement({ conversationId, page, id, author, time, channels, heading, terms, snippet, more, leftOut }) {
  const facts = [
    element("bdi", { className: "search-author" }, clipped(author, 80)),
    element("time", { dateTime: time }, minute(time)),
    ...channels.map((name) => element("bdi", { className: "search-channel" }, clipped(name, 80))),
  ];
  const title = marked(piecesOf(heading, spansIn(heading, terms)));
  const lacking = leftOut.slice(0, LEFT_OUT_SHOWN).map((word) => element("s", { dir: "auto" }, clipped(word, 40)));
  const othersLacking = leftOut.length > LEFT_OUT_SHOWN && ` and ${leftOut.length - LEFT_OUT_SHOWN} more`;
  const bound = current.search.state.isExact ? "" : "Up to ";
  const others = `${bound}${more.toLocaleString("en")} more in this conversation`;
  // The filter goes first, where no unclosed quote of the text can take it in.
  const inConversation = `conversation:${conversationId} ${respelled(current.search.state.corrections)}`.trim();
  return element(
    "li",
    {},
    element("h2", { dir: "auto" }, element("a", { href: pageUrl(conversationId, page, id) }, ...title)),
    element("p", { className: "search-facts" }, ...facts),
    element("p", { className: "search-snippet", dir: "auto" }, ...marked(snippet)),
    leftOut.length && element("p", { className: "search-left-out" }, "Without: ", ...listed(lacking), othersLacking),
    more && element("p", { className: "search-others" }, searchLink(inConversation, others)),
  );
}

function summary({ count, isExact, results }) {
  const whole = results.filter((result) => !result.leftOut.length).length;
  if (!whole && results.length) {
    return `${count ? "No message so far has" : "No message has"} every word. These come closest.`;
  }
  if (!count) return "No message matches. Try fewer words, use no wildcards, or check the filters.";
  if (!results.length) return `No match so far. ${counted(count, "message")} may still have one.`;
  const total = `${isExact ? "" : "At most "}${counted(count, "message")}`;
  if (whole < results.length) return `${total} with every word, followed by the closest others`;
  return count > whole ? `${total}, ${whole} shown` : total;
}

function notesOn({ corrections, authors }, query) {
  const note = (...children) => element("p", {}, ...children);
  const unknown = [...corrections.keys()].map((word) => `“${clipped(word, 40)}”`).join(" or ");
  const pages = authors.map(({ name, path, messages }) => {
    const link = element("a", { href: new URL(`./${path}`, ROOT).href }, element("bdi", {}, clipped(name, 80)));
    return element("span", {}, link, ` (${counted(messages, "message")})`);
  });
  // `-lblas` or `-Wall` may be a compiler's option rather than a word to leave out.
  const options = query.excluded.filter((term) => term.forms.length).map((term) => `-${term.typed}`);
  const literal = respelled(new Map(options.map((option) => [option, `"${option}"`])));
  return [
    unknown &&
      note(`No message has ${unknown}. Did you mean `, searchLink(respelled(corrections), respelled(corrections)), "?"),
    pages.length && note(pages.length > 1 ? "Authors: " : "Author: ", ...listed(pages)),
    literal !== current.text &&
      note("A minus leaves a word out. To find it as it is, search for ", searchLink(literal, literal), "."),
  ];
}

function report(text, isProblem = false) {
  status.textContent = text;
  status.classList.toggle("search-problem", isProblem);
}

/** Keeps the reader's place in the history, for when they come back or reload. */
function rememberPlace() {
  if (current && list.ariaBusy === "false") history.replaceState({ shown: list.children.length, scrollY }, "");
}

async function showMore(count, isFirstPage, afterwards) {
  const { search, query } = current;
  const [earlier, shown] = [search.state, list.children.length];
  list.ariaBusy = "true";
  report("Searching…");
  const failure = await search.more(count, isFirstPage).then(
    () => null,
    (error) => error,
  );
  if (current?.search !== search) return;
  const { state } = search;
  if (state !== earlier) {
    list.replaceChildren();
    fill(notes, ...notesOn(state, query));
  }
  list.append(...(state?.results ?? []).slice(list.children.length).map(resultElement));
  if (failure instanceof BadQuery) report(failure.message, true);
  else report(failure ? `The search did not finish. ${failure.message}` : summary(state), Boolean(failure));
  more.textContent = failure ? "Try again" : list.children.length < shown + count ? "Keep looking" : "More results";
  more.hidden = failure ? failure instanceof BadQuery : state.isDone;
  list.ariaBusy = "false";
  afterwards(list.children[shown]);
  if (!failure) rememberPlace();
}

/** Sends a Message-ID to the lookup. Without its angle brackets it looks like an address, so it must be known. */
async function leavesForLookup(text, lookupUrl) {
  const isKnown = async (listing) => (await findMessages(listing, await derivedId(`mail:${text}`), true)).length > 0;
  const leaves =
    pattern(rules.patterns.mailId, "i").test(text) ||
    (BARE_MAIL_ID.test(text) && (await withListing(isKnown).catch(() => false)));
  if (leaves) location.replace(lookupUrl);
  return leaves;
}

async function start() {
  const parameters = new URLSearchParams(location.search);
  const text = parameters.get("q")?.trim() ?? "";
  const place = history.state;
  for (const name of FIELDS) field(name).value = parameters.get(name)?.replace(/\s*\n\s*/g, " ") ?? "";
  filters.open ||= FIELDS.slice(1).some((name) => parameters.get(name));
  document.title = text ? `${clipped(text, 60)} · ${plainTitle}` : plainTitle;
  hint.hidden = !HAS_AN_ID.test(text.slice(0, 1000));
  const lookupUrl = new URL(`lookup.html?${new URLSearchParams({ q: text })}`, ROOT).href;
  hint.querySelector("a").href = lookupUrl;
  list.replaceChildren();
  notes.replaceChildren();
  more.hidden = true;
  current = null;
  report("");
  try {
    const query = parseQuery(parameters);
    if (query) current = { text, query, search: new Search(query), address: location.search };
    else field("q").focus();
  } catch (error) {
    if (!(error instanceof BadQuery)) throw error;
    report(error.message, true);
  }
  help.open = !current;
  list.ariaBusy = String(Boolean(current));
  const started = current;
  if (!started || (await leavesForLookup(text, lookupUrl)) || current !== started) return;
  await showMore(
    Math.max(PAGE, place?.shown ?? 0),
    !place,
    () => place && scrollTo({ top: place.scrollY, behavior: "instant" }),
  );
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  rememberPlace();
  const given = FIELDS.map((name) => [name, field(name).value.trim()]).filter(([, value]) => value);
  const url = new URL(`?${new URLSearchParams(given)}`, location.href);
  history[url.search === location.search ? "replaceState" : "pushState"](null, "", url);
  start();
});
field("order").addEventListener("change", () => form.requestSubmit());
more.addEventListener("click", () => {
  if (list.ariaBusy === "true") return;
  showMore(PAGE, false, (first) => (first?.querySelector("a") ?? (more.hidden ? status : more)).focus());
});

// The results arrive after the browser would restore the place, so the page does it.
history.scrollRestoration = "manual";
let settling;
addEventListener("scroll", () => {
  clearTimeout(settling); // Browsers limit how often the history may be written.
  settling = setTimeout(rememberPlace, 100);
});
for (const type of ["click", "beforeunload"]) addEventListener(type, rememberPlace);
addEventListener("popstate", () => current?.address !== location.search && start());
start();
