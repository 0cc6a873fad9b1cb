// Parses what a reader typed, as archiver/search/query.py does, which describes terms, clauses and queries.

import { startOf } from "../text.js";
import { folded } from "./folding.js";
import { plainLabel } from "./keys.js";
import { forms, LETTER, pattern } from "./language.js";
import rules from "./rules.js";

const { limits, patterns } = rules;
const DAY = 86_400_000;
const TERM = pattern(patterns.term, "gi");
const PROSE = rules.prose.map(([source, replacement]) => [pattern(source, "g"), replacement]);
const WORDS = pattern(`${LETTER}+`, "g");
export const IDENTIFIER = `${LETTER}+(?:[._]${LETTER}+)*`;
/** These fields are matched by their whole value, and the others by words and symbols. */
export const LABELS = ["channel", "has", "conversation"];

export const wordsIn = (text) => [...(text.match(WORDS) ?? [])];
export const isWord = (text) => wordsIn(text)[0] === text;

export class BadQuery extends Error {}

/** @returns {never} */
export function refuse(message, value = "") {
  throw new BadQuery(rules.messages[message].replace("{}", () => startOf(value, 200)));
}

/** Makes a term. The punctuation of prose is dropped from it, and every other symbol has to match. */
export function termOf(field, typed, isQuoted = false) {
  const term = (chunks, forms = []) => ({
    field,
    typed,
    chunks,
    isQuoted,
    forms,
    id: `${field} ${isQuoted} ${chunks.join(" ")}`,
  });
  if (LABELS.includes(field)) {
    const value = plainLabel(startOf(typed, limits.channelLength));
    if (field === "has" && !["attachment", "attachments"].includes(value)) refuse("badHas", typed);
    return term([field === "has" ? "attachment" : value]);
  }
  const chunks = folded(typed)
    .split(pattern(`${patterns.space}+`))
    .flatMap((chunk) =>
      PROSE.reduce((text, [prose, replacement]) => text.replace(prose, replacement), chunk).split(" "),
    )
    .filter(Boolean);
  const isInflected = chunks.length === 1 && !isQuoted && field !== "author" && isWord(chunks[0]);
  return term(chunks, isInflected ? forms(chunks[0]) : []);
}

/** Lets a channel be found by its later names, and with the `#` of chat. The index knows it by its first name. */
export function withRenamedChannels(query, labels) {
  const otherNames = ({ chunks: [typed] }) => {
    const bare = typed.replace(/^#/, "");
    const renames = labels.filter(([, label]) => [typed, bare].includes(plainLabel(label)));
    return [...(bare === typed ? [] : [bare]), ...renames.map(([name]) => name)];
  };
  const others = (term) => otherNames(term).map((name) => ({ ...termOf("channel", name), typed: term.typed }));
  const widened = (terms) => [...terms, ...terms.filter((term) => term.field === "channel").flatMap(others)];
  return { ...query, clauses: query.clauses.map(widened), excluded: widened(query.excluded) };
}

/** Returns the first and last day of a year, a month or a day, and the days on either side. */
function daysOf(text) {
  const [, year, month, day] = pattern(patterns.date).exec(text) ?? [];
  const at = (months, days) => new Date(0).setUTCFullYear(Number(year), months - 1, days) / DAY;
  const first = at(Number(month ?? 1), Number(day ?? 1));
  if (!Number(year) || new Date(first * DAY).getUTCMonth() + 1 !== Number(month ?? 1)) return null;
  const last = day ? first : at(Number(month ?? 12) + 1, 0);
  return { previous: first - 1, first, last, next: last + 1 };
}

function limitDays(query, name, text) {
  const days = daysOf(text) ?? refuse("badDate", text);
  const [first, last] = rules.dates[name];
  query.firstDay = Math.max(query.firstDay, days[first] ?? -Infinity);
  query.lastDay = Math.min(query.lastDay, days[last] ?? Infinity);
}

/** Whether the text is an error or a passage, in which quotes, OR and a minus are not meant as operators. */
function isPasted(text, parts) {
  const plain = parts.reduce((count, part) => count + (part.name ? 0 : part.all === "OR" ? -1 : 1), 0);
  const words = parts.flatMap((part) => (!part.name && part.all !== "OR" && part.bare.match(/[A-Za-z]+/g)) || []);
  return text.includes("\n") || plain > limits.typedTerms || (plain > 3 && words.length > limits.typedWords);
}

/** Filters count only before and after the text, because an error may itself say `channel:2` or `from:0`. */
function readPasted(query, parts) {
  const isPlain = ({ name, space }) => !name || space;
  const [first, last] = [parts.findIndex(isPlain), parts.findLastIndex(isPlain)];
  parts.forEach(({ all, minus, name, quoted, bare }, number) => {
    const [value, isFilter] = [quoted || bare, number < first || number > last];
    if (isFilter && name in rules.dates && daysOf(value)) {
      if (minus) refuse("datesAlone");
      limitDays(query, name, value);
    } else if (isFilter && name in rules.fields) {
      const term = termOf(rules.fields[name], value, !!quoted);
      if (minus) query.excluded.push(term);
      else query.clauses.push([term]);
    } else {
      for (const word of folded(all).match(pattern(IDENTIFIER, "g")) ?? []) query.clauses.push([termOf("text", word)]);
    }
  });
}

function readTyped(query, parts) {
  let [followsTerm, joins, followsName] = [false, false, false];
  // Alone, or in a short error such as `ld: cannot find -lblas`, a word with a minus is a program's option.
  const isAlone = parts.filter(({ name }) => name !== "conversation").length === 1;
  const hasOptions = isAlone || parts.some(({ all, name }) => !name && pattern(patterns.errorLabel).test(all));
  parts.forEach(({ all, minus, name, space, quoted, bare }, number) => {
    const value = (quoted || bare).replace(/^ +| +$/g, "");
    if (all === "OR" && followsTerm && number + 1 < parts.length) {
      [followsTerm, joins, followsName] = [false, true, false];
      return;
    }
    if (all === "AND" && number > 0 && number < parts.length - 1) return;
    // In `author: Release Planner`, a capitalized word may be the rest of the name as well as a word of the text.
    const isCapitalized = !minus && pattern(patterns.capitalized).test(bare);
    const mayBeName = isCapitalized && followsName && !name;
    followsName = mayBeName || (isCapitalized && rules.fields[name] === "author");
    if (name in rules.dates && (daysOf(value) || !space)) {
      if (minus || joins || parts[number + 1]?.all === "OR") refuse("datesAlone");
      limitDays(query, name, value);
    } else if (name in rules.dates) {
      query.clauses.push([termOf("text", name)], [termOf("text", value, !!quoted)]);
    } else if (value && !(bare && !name && parts.length > 1 && pattern(patterns.loneProse).test(bare))) {
      const term = termOf(rules.fields[name] ?? "text", value, !!quoted);
      if (minus && hasOptions && !name && bare) query.clauses.push([termOf("text", all)]);
      else if (minus) query.excluded.push(term);
      else if (mayBeName) query.clauses.push([term, termOf("author", value)]);
      else query.clauses.push([...(joins ? query.clauses.pop() : []), term]);
    }
    [followsTerm, joins] = [query.clauses.length > 0 && !minus, false];
  });
}

/** Parses the page's URLSearchParams, and returns null if they ask for nothing. */
export function parseQuery(parameters) {
  const given = ["author", "channel", "since", "until"]
    .map((name) => [name, parameters.get(name)?.trim()])
    .filter(([, value]) => value);
  const text = parameters.get("q")?.trim() ?? "";
  if (!text && !given.length) return null;
  if ([text, ...given.flat()].some((part) => part.length > limits.characters)) refuse("tooLong");
  const parts = [...text.matchAll(TERM)].map(([all, minus, name = "", space, quoted = "", bare = ""]) => {
    return { all, minus, name: name.toLowerCase(), space, quoted, bare };
  });
  const query = { clauses: [], excluded: [], firstDay: -Infinity, lastDay: Infinity, isPasted: isPasted(text, parts) };
  (query.isPasted ? readPasted : readTyped)(query, parts);
  for (const [name, value] of given) {
    if (name in rules.dates) limitDays(query, name, value);
    else query.clauses.push([termOf(name, value)]);
  }

  const isFilled = (term) => term.chunks.length > 0;
  const clauses = new Map();
  for (const clause of query.clauses.map((terms) => terms.filter(isFilled))) {
    const id = clause.map((term) => term.id).join("\n");
    if (id && !clauses.has(id)) clauses.set(id, clause);
  }
  const hadEmptyFilter = query.clauses.flat().some((term) => !isFilled(term) && term.field !== "text");
  [query.clauses, query.excluded] = [[...clauses.values()], query.excluded.filter(isFilled)];
  if (hadEmptyFilter || (!clauses.size && query.firstDay === -Infinity && query.lastDay === Infinity)) {
    refuse(query.excluded.length ? "onlyExcluded" : "nothing");
  }
  if (query.firstDay > query.lastDay) refuse("noDays");
  const hasText = query.clauses.flat().some((term) => ["text", "title"].includes(term.field));
  const order = parameters.get("order");
  return { ...query, order: ["newest", "oldest"].includes(order) ? order : hasText ? "best" : "newest" };
}
