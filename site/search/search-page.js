// Runs search.html. The URL holds the query, and the form and the results follow it.

import { element } from "../elements.js";
import { clipped, minute } from "../text.js";
import { pageUrl, ROOT } from "./files.js";
import { piecesOf, spansIn } from "./matching.js";
import { BadQuery, parseQuery } from "./query.js";
import { Search } from "./results.js";

const PAGE = 10;
const FIELDS = ["q", "author", "channel", "since", "until", "order"];
const LOOKS_LIKE_AN_ID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^\s*(message-id:\s*)?<[^\s@]+@\S+>\s*$/i;

const part = (name) => document.getElementById(`search-${name}`);
const form = document.forms.namedItem("search-form");
const [status, list, more, hint] = ["status", "results", "more", "hint"].map(part);
const [filters, help] = /** @type {HTMLDetailsElement[]} */ (["filters", "help"].map(part));
const field = (name) => /** @type {HTMLInputElement | HTMLSelectElement} */ (form.elements.namedItem(name));
const plainTitle = document.title;
let current = null;

const marked = (pieces) =>
  pieces.map(({ text, isMarked }) => {
    const lines = text.replaceAll("\r", "\n");
    return isMarked ? element("mark", {}, lines) : lines;
  });
const timeElement = (time) => element("time", { dateTime: time }, minute(time));

function resultElement({ event, page, channels, title, snippet }, query) {
  const { conversation_id: conversation, message_id: id, author } = event.data;
  const heading = marked(piecesOf(title, spansIn(title, query.phrases)));
  const facts = [element("bdi", { className: "search-author" }, clipped(author, 80)), timeElement(event.occurred_at)];
  for (const channel of channels.filter(Boolean)) {
    facts.push(element("bdi", { className: "search-channel" }, clipped(channel, 80)));
  }
  return element(
    "li",
    {},
    element("h2", { dir: "auto" }, element("a", { href: pageUrl(conversation, page, id) }, ...heading)),
    element("p", { className: "search-facts" }, ...facts),
    element("p", { className: "search-snippet", dir: "auto" }, ...marked(snippet)),
  );
}

function summary({ count, isExact, results }) {
  if (!count) return "No message matches. Try fewer words, or check the filters.";
  const messages = `${count.toLocaleString("en")} ${count === 1 ? "message" : "messages"}`;
  if (!results.length) return `No match so far. ${messages} may still have one.`;
  return `${isExact ? "" : "At most "}${messages}${count > results.length ? `, ${results.length} shown` : ""}`;
}

function report(text, isProblem = false) {
  status.textContent = text;
  status.classList.toggle("search-problem", isProblem);
}

async function showMore(count, moveFocus) {
  const { search, query } = current;
  const [earlier, shown] = [search.results, list.children.length];
  list.ariaBusy = "true";
  report("Searching…");
  const failure = await search.more(count).then(
    () => null,
    (error) => error,
  );
  if (current?.search !== search) return;
  if (search.results !== earlier) list.replaceChildren();
  list.append(...search.results.slice(list.children.length).map((result) => resultElement(result, query)));
  report(failure ? `The search did not finish. ${failure.message}` : summary(search), Boolean(failure));
  more.textContent = failure ? "Try again" : search.results.length < shown + count ? "Keep looking" : "More results";
  more.hidden = !failure && search.isDone;
  list.ariaBusy = "false";
  history.replaceState({ shown: search.results.length }, "");
  if (moveFocus) (list.children[shown]?.querySelector("a") ?? (more.hidden ? status : more)).focus();
}

function start() {
  const parameters = new URLSearchParams(location.search);
  const text = parameters.get("q") ?? "";
  for (const name of FIELDS) field(name).value = parameters.get(name) ?? "";
  filters.open ||= FIELDS.slice(1).some((name) => parameters.get(name));
  document.title = text ? `${clipped(text, 60)} · ${plainTitle}` : plainTitle;
  hint.hidden = !LOOKS_LIKE_AN_ID.test(text.slice(0, 1000));
  hint.querySelector("a").href = new URL(`lookup.html?${new URLSearchParams({ q: text })}`, ROOT).href;
  list.replaceChildren();
  list.ariaBusy = "false";
  more.hidden = true;
  current = null;
  report("");
  try {
    const query = parseQuery(parameters);
    if (query) current = { query, search: new Search(query), address: location.search };
    else field("q").focus();
  } catch (error) {
    if (!(error instanceof BadQuery)) throw error;
    report(error.message, true);
  }
  help.open = !current;
  // A reader who comes back from a result sees as many results as before.
  if (current) showMore(Math.max(PAGE, history.state?.shown ?? 0), false);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const given = FIELDS.map((name) => [name, field(name).value.trim()]).filter(([, value]) => value);
  const url = new URL(`?${new URLSearchParams(given)}`, location.href);
  history[url.search === location.search ? "replaceState" : "pushState"](null, "", url);
  start();
});
field("order").addEventListener("change", () => form.requestSubmit());
more.addEventListener("click", () => list.ariaBusy !== "true" && showMore(PAGE, true));
addEventListener("popstate", () => current?.address !== location.search && start());
start();
