// Removes case and accents, as archiver/search/folding.py does. In folded text, every non-ASCII character is a letter.

import letters from "./letters.js";

const FORMS = new Map();
for (const [first, stretch] of Object.entries(letters.forms)) {
  stretch.split("|").forEach((form, index) => FORMS.set(Number(first) + index, form));
}

/** This mark removes the space before it. Where the text itself has the character, it is a separator. */
const ATTACH = "\uffff";
const NOT_ASCII = /[^\0-\x7f]/gu;
const foldedCharacters = new Map();

function kindOf(point) {
  let [low, high] = [0, letters.starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (letters.starts[middle] <= point) low = middle;
    else high = middle;
  }
  return letters.kinds[low];
}

function foldCharacter(character) {
  if (!foldedCharacters.has(character)) {
    const isHangul = character >= "\uac00" && character <= "\ud7a3";
    const form = isHangul ? character.normalize("NFD") : (FORMS.get(character.codePointAt(0)) ?? character);
    const byKind = (part) => ({ l: part, s: " ", i: "", u: ` ${part} `, m: `${ATTACH}${part} ` });
    const result = form.replace(NOT_ASCII, (part) => byKind(part)[kindOf(part.codePointAt(0))]);
    foldedCharacters.set(character, result.replaceAll(` ${ATTACH}`, ""));
  }
  return foldedCharacters.get(character);
}

export const lowerAscii = (text) => text.replace(/[A-Z]+/g, (capitals) => capitals.toLowerCase());

export const folded = (text) => lowerAscii(text.replace(NOT_ASCII, foldCharacter).replace(/ ?\uffff/g, ""));

/** Returns the offset in the text that each unit of `folded(text)` comes from, and then the text's length. */
export function origins(text) {
  const offsets = [];
  let [offset, last] = [0, ""];
  for (const character of text) {
    const form = character < "\x80" ? character : foldCharacter(character);
    if (form[0] === ATTACH && last === " ") offsets.pop();
    for (let unit = form[0] === ATTACH ? 1 : 0; unit < form.length; unit++) offsets.push(offset);
    last = form.at(-1) ?? last;
    offset += character.length;
  }
  offsets.push(offset);
  return offsets;
}
