// Formats names and times for display, as archiver/render/labels.py does.

export function visible(text) {
  return text
    .replace(/[\x00-\x08\x0b-\x1f]/g, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)))
    .replace(/[\u202d\u202e]/g, "\ufffd");
}

export const startOf = (text, length) => [...text.slice(0, 2 * length)].slice(0, length).join("");

// These are the characters that Python's str.split() treats as white space.
const SPACE = /[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+/;

/** Returns the text as one line of at most that many characters. */
export function clipped(text, length) {
  const line = visible(startOf(text, 4 * length).split(SPACE).filter(Boolean).join(" "));
  return [...line].length > length ? `${startOf(line, length - 1).replace(/ $/, "")}…` : line;
}

export const minute = (time) => `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;
