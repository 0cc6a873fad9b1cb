// Checks a message's own text against terms, and chooses the snippet to show, as archiver/search/matching.py does.

import { folded, origins } from "./folding.js";
import { LETTER, searchedText } from "./language.js";
import { isWord } from "./query.js";
import rules from "./rules.js";

const { length: LENGTH, leadIn: LEAD_IN, marksPerTerm: MARKS_PER_TERM } = rules.snippet;
const BETWEEN_WORDS = `(?![._]${LETTER})${rules.patterns.separator}+`;
const SPACE = /[ \t\r\n]/;
const patterns = new WeakMap();

/** Between two words of a phrase there may be any punctuation, but not just the dot or underscore of a name. */
function patternOf(term) {
  if (!patterns.has(term)) {
    let [source, before] = ["", ""];
    for (const chunk of term.chunks) {
      if (before) source += isWord(before.at(-1)) && isWord(chunk[0]) ? BETWEEN_WORDS : `${rules.patterns.space}+`;
      source += term.forms.length ? `(?:${term.forms.join("|")})` : chunk.replace(/[$(-+.?[-^{-}]/g, "\\$&");
      before = chunk;
    }
    const [start, end] = [
      isWord(term.chunks[0][0]) ? `(?<!${LETTER})` : "",
      isWord(before.at(-1)) ? `(?!${LETTER})` : "",
    ];
    patterns.set(term, new RegExp(start + source + end, "g"));
  }
  return patterns.get(term);
}

/** The searched texts of one message. */
export class Reading {
  #title;
  #body;
  #display;
  #shown;
  #texts;

  constructor({ title, body, contentType, author, targets = [], display }) {
    const [text, shown] = searchedText(body, contentType);
    [this.#title, this.#body, this.#shown] = [title, [text, ...targets].join("\n"), shown];
    this.#display = [display ?? searchedText(body, contentType, " ")[0], ...targets].join("\n");
    this.#texts = { text: [folded(title), folded(this.#body)], title: [folded(title)], author: [folded(author)] };
  }

  has(term) {
    return this.#texts[term.field].some((text) => text.search(patternOf(term)) >= 0);
  }

  /** Returns the passage with most of the terms. It is from a link's target if nothing else has one. */
  snippet(terms) {
    const spans = spansIn(
      this.#body,
      terms.filter((term) => term.field === "text"),
    );
    const shown = spans.filter((span) => span.end <= this.#shown);
    if (shown.length || !spans.length || spansIn(this.#title, terms).length) {
      return passageOf(this.#body.slice(0, this.#shown), this.#display, shown);
    }
    return passageOf(this.#body, this.#display, spans);
  }
}

/** Finds the terms in a text. Each match is {start, end, term}, and they are sorted. */
export function spansIn(text, terms) {
  const [foldedText, offsets, spans] = [folded(text), origins(text), []];
  terms.forEach((term, number) => {
    let count = 0;
    for (const found of ["text", "title"].includes(term.field) ? foldedText.matchAll(patternOf(term)) : []) {
      let after = found.index + found[0].length;
      while (offsets[after] === offsets[after - 1]) after++;
      spans.push({ start: offsets[found.index], end: offsets[after], term: number });
      if (++count === MARKS_PER_TERM) break;
    }
  });
  return spans.sort((one, other) => one.start - other.start || one.end - other.end);
}

/**
 * Chooses the passage with most of the terms, and prefers the author's own words to quotations. The passage is cut from
 * `display`, which is the text with spaces for the marks of Markdown's quotations.
 */
function passageOf(text, display, spans) {
  let [best, bestWorth] = [0, 0];
  spans.forEach(({ start }, index) => {
    const near = spans.slice(index, index + 20).filter((span) => span.end <= start + LENGTH - LEAD_IN);
    const isQuoted = text
      .slice(Math.max(0, start - 1000), start + 1)
      .split("\n")
      .at(-1)
      .startsWith(">");
    const worth = Math.max(1, new Set(near.map((span) => span.term)).size) + (isQuoted ? 0 : 1.5);
    if (worth > bestWorth) [best, bestWorth] = [start, worth];
  });
  let from = Math.max(0, best - LEAD_IN);
  if (from) from += text.slice(from, best).search(SPACE) + 1;
  let to = Math.min(text.length, from + LENGTH);
  if (to < text.length) to -= /[ \t\r\n][^ \t\r\n]*$/.exec(text.slice(to - 25, to))?.[0].length ?? 0;
  const isInsideCharacter = (at) => at > 0 && text.codePointAt(at - 1) > 0xffff;
  if (isInsideCharacter(from)) from--;
  if (isInsideCharacter(to)) to++;
  return [{ text: from ? "… " : "" }, ...piecesOf(display, spans, from, to), { text: to < text.length ? " …" : "" }];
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
