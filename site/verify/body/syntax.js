// Defines which characters of a Markdown source a page may leave out, as archiver/render/body/syntax.py does.

import { visible } from "../../text.js";
import { count } from "./text.js";

/** Markers that begin a line, after any white space and quote marks. */
const OPENERS = {
  bullet: /[ \t\n>]*[-+*](?=[ \t\n])/y,
  number: /[ \t\n>]*([0-9]{1,9})[.)](?=[ \t\n])/y,
  heading: /[ \t\n>]*#{1,6}(?=[ \t\n])/y,
  fence: /[ \t\n>]*(?:`{3,}|~{3,}(?!~))[ \t]*(?![ \t])([^\n>`]*)(?=\n)/y,
  rule: /[ \t\n>]*[-*_][-*_ \t]{2,}(?=\n)/y,
  row: /[ \t\n>]*\|?/y,
  "/underlined": /[ \t\n>]*(?:=+|-+)/y,
  "/head": /[ \t\n>]*[-|:][-|: \t]*(?=\n)/y,
};
const MARKERS = {
  ...OPENERS,
  "/heading": /(?:[ \t]+#+)?/y,
  "/fence": /(?:[ \t\n>]*(?:`{3,}|~{3,}))?/y,
  "/cell": /[ \t]*(\|?)/y,
  break: /(?:[ \t\n>]*\\(?=\n))?/y,
};

const ESCAPE = /\\([!-/:-@[-`{-~])|&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|([A-Za-z0-9]{2,31}));/g;
const IN_TARGET = String.raw`(?:[^ \t\n()\\]|\\[^ \t\n])`;
const INLINE_TARGET = new RegExp(
  String.raw`^\]\([ \t\n]*(?:<([^<>\n]*)>|((?:${IN_TARGET}|\(${IN_TARGET}*\))+))` +
    String.raw`(?:[ \t\n]+("(?:[^"\\]|\\[^\n])*"|'[^']*'|\([^()]*\)))?[ \t\n]*\)$`,
);
const REFERENCE = /^\](?:\[([^[\]]*)\])?$/;
const DEFINITION = /(?:^|\n) {0,3}\[([^[\]\n]+)\]:[ \t\n]*<?([^ \t\n<>]+)/g;

/**
 * Returns each edge's number or language, or null unless `gap` consists of the markers of those edges.
 * A gap is the source between two pieces of content, and `depth` is the number of quotes open before it.
 */
export function markersIn(gap, edges, depth) {
  const [firstLine, ...lines] = gap.split("\n");
  const markers = [];
  let [position, deepest, padded] = [0, depth, false];
  for (const edge of edges) {
    depth += Number(edge === "quote") - Number(edge === "/quote");
    deepest = Math.max(deepest, depth);
    let marker = "";
    const pattern = MARKERS[edge];
    if (pattern) {
      pattern.lastIndex = position;
      const match = pattern.exec(gap);
      if (!match || (edge in OPENERS && pattern.lastIndex <= firstLine.length)) return null;
      [position, marker] = [pattern.lastIndex, match[1] ?? ""];
    }
    padded = edge !== "/row" && (padded || (edge === "/cell" && !marker));
    markers.push(marker);
  }
  if (padded || /[^ \t\n>]/.test(gap.slice(position)) || firstLine.includes(">")) return null;
  if (!lines.length) return [...new Set(edges)].sort().join() === "/cell,cell" ? markers : null;
  // Only a paragraph's later lines may leave out their quote marks.
  const quoted = count(lines.at(-1), ">") === depth || edges.join() === "break";
  return quoted && lines.every((line) => count(line, ">") <= deepest) ? markers : null;
}

function namedCharacter(reference) {
  // In an attribute, unlike in text, a parser does not take the start of an unknown name for a known one.
  return new DOMParser().parseFromString(`<p title="${reference}">`, "text/html").querySelector("p").title;
}

/** Resolves backslash escapes and character references. */
export function unescaped(text) {
  return text.replace(ESCAPE, (whole, character, decimal, hexadecimal, name) => {
    if (character || name) return character ?? namedCharacter(whole);
    const code = decimal ? Number(decimal) : parseInt(hexadecimal, 16);
    return code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? "\ufffd" : visible(String.fromCodePoint(code));
  });
}

/** Returns the text inside a code span, which is given with its backticks, or null if it is not a code span. */
export function codeIn(span, depth, inTable) {
  const [ticks] = /^`*/.exec(span);
  if (!ticks || span.length <= 2 * ticks.length || !span.endsWith(ticks)) return null;
  const lineStart = new RegExp(String.raw`\n[ \t]*(?:>[ \t]*){0,${depth}}`, "g");
  let code = span.slice(ticks.length, -ticks.length).replace(lineStart, " ");
  if (inTable) code = code.replaceAll("\\|", "|");
  return code[0] === " " && code.at(-1) === " " && /[^ ]/.test(code) ? code.slice(1, -1) : code;
}

/** Whether `mark` can open or close emphasis between these two characters: not in `2*3*4`, nor in `snake_case`. */
export function mayEmphasise(outside, mark, inside) {
  return !(mark.startsWith("_") ? /[A-Za-z0-9]/ : /[0-9]/).test(outside) && /[^ \t\n]/.test(inside);
}

export const isSafe = (target) => /^(?:https?:\/\/|ftp:\/\/|mailto:)[^\n]/i.test(target);

/** Such an address led to another message on the Zulip server, and may now lead to that message here. */
export const isZulipTarget = (target) => target.startsWith("#narrow/");

export function definitionsIn(source) {
  return new Map([...source.matchAll(DEFINITION)].reverse().map((match) => [match[1].toLowerCase(), match[2]]));
}

/** Returns the address and title of the link `[label` + `closing`, or null if it must stay text. */
export function targetOf(label, closing, after, definitions) {
  if (label.includes("](") || label.includes("][")) return null;
  let [target, title] = ["", ""];
  const inline = INLINE_TARGET.exec(closing);
  const reference = REFERENCE.exec(closing);
  if (inline) {
    [target, title] = [inline[1] ?? inline[2], (inline[3] ?? "").slice(1, -1)];
  } else if (reference && !(closing === "]" && (after === "(" || after === "["))) {
    target = definitions.get((reference[1] || label).toLowerCase()) ?? "";
  }
  target = unescaped(target);
  return isSafe(target) || isZulipTarget(target) ? { target, title: unescaped(title) } : null;
}
