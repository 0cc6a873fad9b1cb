// Checks a message's own text against the query, and chooses the snippet to show.

import { plainChannel } from "./keys.js";
import { wordsOf } from "./words.js";

const SPANS_PER_PHRASE = 100;
const SNIPPET_LENGTH = 260;
const LEAD_IN = 70;

/** Finds the phrases in a text. Each match is {start, end, phrase}, and they are sorted by `start`. */
export function spansIn(text, phrases) {
  const spans = [];
  const counts = phrases.map(() => 0);
  const longest = Math.max(0, ...phrases.map((words) => words.length));
  const recent = [];
  for (const word of longest ? wordsOf(text) : []) {
    if (recent.push(word) > longest) recent.shift();
    phrases.forEach((words, phrase) => {
      const first = recent.length - words.length;
      if (first < 0 || word.text !== words.at(-1).text || counts[phrase] === SPANS_PER_PHRASE) return;
      if (
        words.every(
          ({ text, joiner }, n) => recent[first + n].text === text && (!n || recent[first + n].joiner === joiner),
        )
      ) {
        counts[phrase]++;
        spans.push({ start: recent[first].start, end: word.end, phrase });
      }
    });
    if (counts.every((count) => count === SPANS_PER_PHRASE)) break;
  }
  return spans.sort((one, other) => one.start - other.start);
}

const phrasesAmong = (spans) => new Set(spans.map((span) => span.phrase)).size;

/** Returns the message with its `snippet`, or null if it does not match. The index has already checked its date. */
export function matched(message, query) {
  const { author, title = "", content_type: type, body: source } = message.event.data;
  if (query.channel !== null && !message.channels.map(plainChannel).includes(query.channel)) return null;
  if (phrasesAmong(spansIn(author, query.authors)) < query.authors.length) return null;
  const body = type === "text/markdown" ? source.replace(/\\([!-/:-@[-`{-~])/g, "$1") : source;
  const [inTitle, inBody] = [title, body].map((text) => spansIn(text, query.phrases));
  if (phrasesAmong([...inTitle, ...inBody]) < query.phrases.length) return null;
  const showsWhy = inBody.length || !inTitle.length || spansIn(message.title, query.phrases).length;
  return { ...message, snippet: showsWhy ? snippetOf(body, inBody) : snippetOf(title, inTitle) };
}

function isQuoted(text, at) {
  const before = text.slice(Math.max(0, at - 1000), at);
  return before[before.lastIndexOf("\n") + 1] === ">";
}

/** Chooses the passage with most of the phrases, and prefers the author's own words to quotations. */
function snippetOf(text, spans) {
  let [best, bestWorth] = [0, 0];
  spans.forEach(({ start }, index) => {
    const near = spans.slice(index, index + 20).filter((span) => span.end <= start + SNIPPET_LENGTH - LEAD_IN);
    const worth = Math.max(1, phrasesAmong(near)) + (isQuoted(text, start) ? 0 : 1.5);
    if (worth > bestWorth) [best, bestWorth] = [start, worth];
  });
  let from = Math.max(0, best - LEAD_IN);
  if (from) from += text.slice(from, best).search(/\s/) + 1;
  let to = Math.min(text.length, from + SNIPPET_LENGTH);
  if (to < text.length) to -= /\s\S{0,24}$/.exec(text.slice(to - 25, to))?.[0].length ?? 0;
  const isInsideCharacter = (at) => at > 0 && text.codePointAt(at - 1) > 0xffff;
  if (isInsideCharacter(from)) from--;
  if (isInsideCharacter(to)) to++;
  return [{ text: from ? "… " : "" }, ...piecesOf(text, spans, from, to), { text: to < text.length ? " …" : "" }];
}

/** Splits a passage into {text, isMarked} pieces. */
export function piecesOf(text, spans, from = 0, to = text.length) {
  const pieces = [];
  let done = from;
  for (const span of spans) {
    const [start, end] = [Math.max(span.start, done), Math.min(span.end, to)];
    if (start >= end) continue;
    pieces.push({ text: text.slice(done, start) }, { text: text.slice(start, end), isMarked: true });
    done = end;
  }
  return [...pieces, { text: text.slice(done, to) }];
}
