// Splits text into words without case and accents, as archiver/search/folding.py does.

import letters from "./letters.js";

const FORMS = new Map();
for (const [first, stretch] of Object.entries(letters.forms)) {
  stretch.split("|").forEach((form, index) => FORMS.set(Number(first) + index, form));
}

const ASCII = Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code).toLowerCase();
  return [[/[a-z0-9]/.test(character) ? "l" : "s", character]];
});

function kindOf(point) {
  let [low, high] = [0, letters.starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (letters.starts[middle] <= point) low = middle;
    else high = middle;
  }
  return letters.kinds[low];
}

/** Folds a code point into [kind, character] pairs. */
function partsOf(point) {
  if (point < 128) return ASCII[point];
  const character = String.fromCodePoint(point);
  const isHangul = point >= 0xac00 && point <= 0xd7a3;
  return Array.from(isHangul ? character.normalize("NFD") : (FORMS.get(point) ?? character), (part) => {
    const code = part.codePointAt(0);
    if (code < 128) return ASCII[code][0];
    const kind = kindOf(code);
    return [kind, kind === "s" ? " " : part];
  });
}

/**
 * Yields {text, joiner, start, end}. `joiner` is "." or "_" when just that stands between the word and the one before,
 * and else " ". `start` and `end` are offsets in the source.
 */
export function* wordsOf(source) {
  let word = null;
  let [gapLength, gapFirst, gapLast] = [0, " ", " "];
  const separate = (character) => {
    if (gapLength++ === 0) gapFirst = character;
    gapLast = character;
  };
  for (let start = 0, end; start < source.length; start = end) {
    const point = source.codePointAt(start);
    end = start + (point > 0xffff ? 2 : 1);
    for (const [kind, character] of partsOf(point)) {
      if (kind === "s") {
        separate(character);
      } else if (kind === "i") {
        if (word && !gapLength) word.end = end;
      } else {
        if (kind === "u") separate(" ");
        if (kind === "m" && gapLength && gapLast === " ") gapLength--;
        if (gapLength || !word) {
          if (word) yield word;
          word = { text: "", joiner: word && gapLength === 1 && "._".includes(gapFirst) ? gapFirst : " ", start, end };
        }
        word.text += character;
        word.end = end;
        gapLength = 0;
        if (kind !== "l") separate(" ");
      }
    }
  }
  if (word) yield word;
}
