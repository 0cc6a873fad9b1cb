// Turns terms into the keys to look up, as archiver/search/probes.py does.

import { AUTHOR_SALT, labelKey, seriesKey, wordKey } from "./keys.js";
import { distinct, LETTER, pattern } from "./language.js";
import { IDENTIFIER, isWord, LABELS } from "./query.js";
import rules from "./rules.js";

const tokensIn = (text) => [...text.match(pattern(`${LETTER}+|.`, "g"))];

/** A message passes a probe if it has any of its keys. The first is that of the form that was typed. */
const probeOf = (table, keys, inTitle, length) => ({ table, keys, inTitle, length, id: `${table} ${inTitle} ${keys}` });

/** Returns the probes that every message with the term passes. */
export async function probesOf({ field, chunks, forms }) {
  if (LABELS.includes(field)) {
    return [probeOf(field === "conversation" ? "threads" : "words", [await labelKey(field, chunks[0])], false, 0)];
  }
  const probe = (tokens, joiner = "") => {
    const [inTitle, length] = [field === "title", [...tokens.join("")].length];
    if (field === "author") return probeOf("words", [seriesKey(tokens, joiner, AUTHOR_SALT)], false, length);
    if (tokens.length > 1 || !isWord(tokens[0])) return probeOf("pairs", [seriesKey(tokens, joiner)], inTitle, length);
    return probeOf("words", (forms.length ? forms : tokens).map(wordKey), inTitle, length);
  };
  const text = chunks.join(" ");
  const words = [...text.matchAll(pattern(`${LETTER}+`, "g"))];
  const probes = words.slice(1).map((right, before) => {
    const left = words[before];
    const gap = text.slice(left.index + left[0].length, right.index);
    return probe([left[0], right[0]], [".", "_"].includes(gap) ? gap : " ");
  });
  const series = chunks.flatMap(seriesIn);
  if (words.length === 1 && !series.flat().includes(words[0][0])) series.push([words[0][0]]);
  return distinct([...probes, ...series.map((part) => probe(part))], ({ id }) => id);
}

/**
 * Whether the index has keys for symbols in such a series of touching tokens. It has single symbols, pairs, and triples
 * in which a symbol repeats. To save space, it lacks a word together with the punctuation that prose has beside one.
 */
function isIndexed(series) {
  const symbols = series.filter((token) => !isWord(token));
  const endsInProse = series.length > 1 && isWord(series.at(-2)) && rules.unpaired.afterWord.includes(series.at(-1));
  if (series.length === 3) return new Set(symbols).size < symbols.length && !endsInProse;
  const beginsInProse = series.length > 1 && isWord(series[1]) && rules.unpaired.beforeWord.includes(series[0]);
  return symbols.length > 0 && !endsInProse && !beginsInProse;
}

/** Covers the symbols of a chunk with the longest series that the index has. The pairs of a name's words suffice. */
function seriesIn(chunk) {
  const tokens = pattern(`^${IDENTIFIER}$`).test(chunk) ? [] : tokensIn(chunk);
  const found = [];
  for (let [start, covered] = [0, 0]; start < tokens.length; start++) {
    for (let end = Math.min(start + 3, tokens.length); end > Math.max(start, covered); end--) {
      if (!isIndexed(tokens.slice(start, end)) || (end - start === 1 && tokens.length > 1)) continue;
      found.push(tokens.slice(start, end));
      covered = end;
    }
  }
  return found;
}

/** Whether one key stands for the whole term, so that the index alone can tell which messages have it. */
export function isDecidedByIndex({ field, chunks }) {
  if (LABELS.includes(field) || pattern(`^${LETTER}+(?:[ ._]${LETTER}+)?$`).test(chunks.join(" "))) return true;
  return chunks.length === 1 && seriesIn(chunks[0])[0]?.join("") === chunks[0];
}
