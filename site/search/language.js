// Knows the forms of English words, how words are mistyped, and the text that Markdown shows.
// archiver/search/language.py does the same from the same rules.

import rules from "./rules.js";

export const LETTER = rules.patterns.letter;
export const pattern = (source, flags = "") => new RegExp(source.replaceAll("LETTER", LETTER), flags);
export const distinct = (items, keyOf = (item) => item) => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];

const IRREGULAR = new Map(Object.entries(rules.irregular));
const STEPS = rules.stemming.map(([endings, rest, addition]) => ({ endings, rest: pattern(rest), addition }));
const ENGLISH = /^[a-z]{2,20}$/;

/** Returns what all forms of a folded word have in common. It need not be a word itself. */
export function stem(word) {
  word = IRREGULAR.get(word) ?? word;
  if (IRREGULAR.has(word) || !ENGLISH.test(word)) return word;
  for (const { endings, rest, addition } of STEPS) {
    const ending = endings.find((ending) => word.endsWith(ending));
    const found = ending && rest.exec(word.slice(0, -ending.length));
    if (found) word = found[1] + addition;
  }
  return word;
}

/** Returns the word, and then every other spelling with its stem. Most of those are in no message. */
export function forms(word) {
  if (!ENGLISH.test(word)) return [word];
  const root = stem(word);
  const bases = [root, root.slice(0, -1), root + root.at(-1), `${root}s`, `${root}z`];
  const guesses = bases.flatMap((base) => rules.endings.map((ending) => base + ending));
  return distinct([word, ...[...guesses, ...IRREGULAR.keys()].filter((guess) => stem(guess) === root)]);
}

/** Returns 2 if two neighbouring letters were swapped, 1 for one wrong, missing or extra letter, and else 0. */
export function slip(typed, meant) {
  if (typed === meant) return 0;
  let same = 0;
  while (typed[same] === meant[same]) same++;
  [typed, meant] = [typed.slice(same), meant.slice(same)];
  if (typed.length > 1 && typed[1] + typed[0] + typed.slice(2) === meant) return 2;
  return Number([meant, meant.slice(1)].includes(typed.slice(1)) || typed === meant.slice(1));
}

// Python's ^ and $ know no other end of a line than \n.
const anchored = (source) => source.replace(/(?<!\[)\^/g, "(?<![^\\n])").replaceAll("$", "(?![^\\n])");
const MARKDOWN = pattern(rules.markdown.map(([source]) => `(${anchored(source)})`).join("|"), "gs");
/** The kind of each rule, by the number of the group that holds the whole of it. */
const MARKDOWN_KINDS = rules.markdown.flatMap(([source, kind]) => [kind, ...pattern(`|${source}`).exec("").slice(1)]);

/**
 * Returns the text that a body shows, followed by the targets of its links, and the length of the shown part.
 * `quoteMark` stands for each `>` that begins a quotation in Markdown. Ranking needs those, but snippets do not.
 */
export function searchedText(body, contentType, quoteMark = ">") {
  if (contentType !== "text/markdown") return [body, body.length];
  const targets = [];
  const shown = (_, ...groups) => {
    const group = groups.findIndex((text) => text !== undefined);
    const [kind, inner] = [MARKDOWN_KINDS[group], groups[group + 1]];
    if (kind === "entity") return rules.entities[inner] ?? String.fromCharCode(Math.min(inner.slice(1), 0xd7ff));
    if (kind === "quote") return inner.replaceAll(">", quoteMark);
    if (kind === "link") targets.push(groups[group + 2]);
    return kind === "code" ? inner : inner.replace(MARKDOWN, shown);
  };
  const text = body.replace(MARKDOWN, shown);
  return [[text, ...targets].join("\n"), text.length];
}
