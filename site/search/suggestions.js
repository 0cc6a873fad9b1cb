// Suggests spellings and authors, as archiver/search/suggestions.py does.

import { folded } from "./folding.js";
import { distinct, slip } from "./language.js";
import { wordsIn } from "./query.js";
import rules from "./rules.js";

/** Swapped letters are taken to be this many times as likely as any one other slip. */
const SWAP_ODDS = 16;

/** Returns the archive's likeliest word that is one slip away, or null. */
export async function spelling(index, word) {
  if (word.length < 4 || /[0-9]/.test(word)) return null;
  // A swap in the middle of four letters changes both ends.
  const ends = distinct([word.slice(0, 2), word.slice(-2), ...(word.length === 4 ? [word[0] + word[2]] : [])]);
  let [best, bestOdds] = [null, 0];
  // Whole files are dear, so the first run, which is the largest, is then tried alone.
  const stages = index.hasRanges ? [index.runs] : [index.runs.slice(0, 1), index.runs];
  for (const [runs, letters] of stages.flatMap((runs) => ends.map((letters) => [runs, letters]))) {
    const odds = new Map();
    for (const [meant, count] of await index.spellings(runs, letters, word.length)) {
      const kind = (meant.startsWith(letters) || meant.endsWith(letters)) && slip(word, meant);
      if (kind) odds.set(meant, (odds.get(meant) ?? 0) + count * (kind === 2 ? SWAP_ODDS : 1));
    }
    for (const [meant, value] of odds) if (value > bestOdds) [best, bestOdds] = [meant, value];
    if (bestOdds >= SWAP_ODDS) break; // That is likely enough to spare the further requests.
  }
  return best;
}

/** Returns the authors whose names have all of the query's words, and end in its last. One message makes no page. */
export async function authorPages(index, query) {
  const terms = query.clauses.flat();
  const words = terms.flatMap((term) => term.chunks.flatMap(wordsIn));
  if (!words.length || words.length > 5 || terms.some((term) => !["text", "author"].includes(term.field))) return [];
  // Without ranges, only a word that was looked up by itself, or a name given as one, is worth its files.
  if (!index.hasRanges && terms.at(-1).field === "text" && !terms.at(-1).forms.length) return [];
  const pages = new Map();
  for (const [name, path, count] of await index.authors(words.at(-1))) {
    const own = wordsIn(folded(name));
    if (own.at(-1) !== words.at(-1) || !words.every((word) => own.includes(word))) continue;
    pages.set(path, { name, path, messages: (pages.get(path)?.messages ?? 0) + count });
  }
  const largestFirst = [...pages.values()].sort((one, other) => other.messages - one.messages);
  return largestFirst.slice(0, rules.limits.names).filter((page) => page.messages > 1);
}
