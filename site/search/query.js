// Parses what the reader typed into {phrases, authors, channel, firstDay, lastDay, order}.

import { startOf } from "../text.js";
import { plainChannel } from "./keys.js";
import { wordsOf } from "./words.js";

const MOST_CHARACTERS = 1000;
const MOST_WORDS = 64;
const CHANNEL_LENGTH = 200; // The index keeps no more of a name.
const DAY = 86_400_000;
const TERM =
  /(?:(author|from|channel|since|until|after|before|date):(?=\S))?(?:["“”„«»]([^"“”„«»]*)["“”„«»]?|([^\s"“”„«»]+))/gi;

export class BadQuery extends Error {}

/** Returns the first and last day of a year, a month or a day, counted from 1970-01-01 UTC. */
function daysOf(text) {
  const [, year, month, day] = /^(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?$/.exec(text) ?? [];
  const at = (months, days) => new Date(0).setUTCFullYear(Number(year), months - 1, days);
  const first = at(Number(month ?? 1), Number(day ?? 1));
  if (!year || new Date(first).getUTCMonth() + 1 !== Number(month ?? 1)) {
    throw new BadQuery(`“${text}” is not a date. Write it as 2021, 2021-03 or 2021-03-14.`);
  }
  return [first / DAY, day ? first / DAY : at(Number(month ?? 12) + 1, 0) / DAY];
}

function addFilter(query, name, value) {
  if (name === "author" || name === "from") {
    const words = [...wordsOf(value)];
    if (!words.length) throw new BadQuery(`The author “${value}” has no letters or digits to look for.`);
    query.authors.push(words);
  } else if (name === "channel") {
    const channel = plainChannel(startOf(value, CHANNEL_LENGTH));
    if ((query.channel ?? channel) !== channel) throw new BadQuery("A search covers one channel. Name only one.");
    query.channel = channel;
  } else {
    const [first, last] = daysOf(value);
    const bounds = {
      since: [first, Infinity],
      after: [last + 1, Infinity],
      until: [-Infinity, last],
      before: [-Infinity, first - 1],
      date: [first, last],
    };
    const [from, to] = bounds[name];
    query.firstDay = Math.max(query.firstDay, from);
    query.lastDay = Math.min(query.lastDay, to);
  }
}

/** Parses the page's URLSearchParams, and returns null if they ask for nothing. */
export function parseQuery(parameters) {
  const filters = ["author", "channel", "since", "until"]
    .map((name) => [name, parameters.get(name)?.trim()])
    .filter(([, value]) => value);
  const text = parameters.get("q")?.trim() ?? "";
  if (!text && !filters.length) return null;
  if ([text, ...filters.flat()].some((part) => part.length > MOST_CHARACTERS)) {
    throw new BadQuery("That is more than 1,000 characters. Search for a part of it.");
  }

  const query = { phrases: [], authors: [], channel: null, firstDay: -Infinity, lastDay: Infinity };
  for (const [, name, quoted, bare] of text.matchAll(TERM)) {
    const value = (quoted ?? bare).trim();
    if (!name) query.phrases.push([...wordsOf(value)]);
    else if (value) filters.push([name.toLowerCase(), value]);
  }
  query.phrases = query.phrases.filter((words) => words.length);
  if (!query.phrases.length && (!filters.length || /\S/.test(text.replace(TERM, (all, name) => (name ? "" : all))))) {
    throw new BadQuery("There are no letters or digits to look for. Punctuation and symbols are not indexed.");
  }
  for (const [name, value] of filters) addFilter(query, name, value);
  if (query.firstDay > query.lastDay)
    throw new BadQuery("The dates leave no day to search. Put the earlier one first.");
  if ([...query.phrases, ...query.authors].flat().length > MOST_WORDS) {
    throw new BadQuery(`That is more than ${MOST_WORDS} words. Search for a part of it.`);
  }

  const order = parameters.get("order");
  query.order = ["newest", "oldest"].includes(order) ? order : query.phrases.length ? "best" : "newest";
  return query;
}
