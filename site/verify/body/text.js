// Checks the text and bare URLs on a page, by the rules of archiver/render/body/text.py.

import { visible } from "../../text.js";

/** The page does not show what the archive holds. */
export class Difference extends Error {}

const URL_PATTERN =
  /(?:https?|ftp):\/\/[^\x00-\x20<>"`\x7f-\xa0\u2000-\u206f\u2400-\u241f\u3000-\u303f\uff00-\uffff]+/g;
const OPENERS = { ")": "(", "]": "[", "}": "{" };

function trimEnd(text, characters) {
  let end = text.length;
  while (end && characters.includes(text[end - 1])) end--;
  return text.slice(0, end);
}

/** Whether `lines[at]` continues a hunk. A blank line does if it stands for a context line that lost its space. */
function continuesHunk(lines, at) {
  if (lines[at] === "") return /^[-+ ]/.test(lines[at + 1] ?? "");
  const isSignature = lines[at] === "-- " && at + 1 < lines.length;
  return /^(?!--- |\+\+\+ )[-+ \\]/.test(lines[at] ?? "") && !isSignature;
}

/** In a hunk of a diff, a carriage return is content. It is shown as ␍, unless it merely ends every line. */
function withReturnsShown(body) {
  const lines = body.split("\n");
  for (let at = 0; at < lines.length; at++) {
    if (!/^@@ -[0-9][^\r]*$/.test(lines[at])) continue;
    const first = at + 1;
    while (continuesHunk(lines, at + 1)) at++;
    const endedLines = lines.slice(first, Math.min(at + 1, lines.length - 1));
    const isMixed = endedLines.some((line) => /^[-+ ]/.test(line) && !line.endsWith("\r"));
    for (let n = first; n <= at; n++) {
      lines[n] = (isMixed ? lines[n] : lines[n].replace(/\r$/, "")).replaceAll("\r", "\u240d");
    }
  }
  return lines.join("\n");
}

/** Returns the text that a page shows for a body. */
export function displayable(body) {
  return trimEnd(visible(withReturnsShown(body).replace(/\r\n?/g, "\n")), " \t\n").replace(/^\n+/, "");
}

export const count = (text, character) => text.split(character).length - 1;

export const excerpt = (text) => `“${text.length > 60 ? `${text.slice(0, 60)}…` : text}”`;

export function expectText(shown, archived) {
  if (shown === archived) return;
  let at = 0;
  while (shown[at] === archived[at]) at++;
  const from = Math.max(0, at - 20);
  const around = (text) => excerpt((from ? "…" : "") + text.slice(from, from + 61));
  throw new Difference(`the page has ${around(shown)} where the archive has ${around(archived)}`);
}

/** `allowed` maps each permitted attribute to a pattern. Any other, such as `hidden` or `style`, is refused. */
export function expectAttributes(element, allowed = {}) {
  for (const { name, value } of element.attributes) {
    if (!Object.hasOwn(allowed, name) || !allowed[name].test(value)) {
      throw new Difference(`the page adds ${name}=${excerpt(value)} to the text`);
    }
  }
}

export function unexpected(node) {
  return new Difference(`the page adds <${node.nodeName.toLowerCase()}> markup at ${excerpt(node.textContent)}`);
}

export const isText = (node) => node.nodeType === Node.TEXT_NODE;
export const isBareLink = (node) => node.localName === "a" && !node.hasAttribute("class");

export function expectTarget(link, target) {
  const shown = link.getAttribute("href") ?? "";
  if (shown !== target) throw new Difference(`a link leads to ${excerpt(shown)}, not to ${excerpt(target)}`);
}

function withoutPunctuation(url) {
  for (let round = 0; round < 4; round++) {
    url = trimEnd(url, ".,;:!?'*");
    const opener = OPENERS[url.at(-1)];
    if (!opener || count(url, opener) >= count(url, url.at(-1))) break;
    url = url.slice(0, -1);
  }
  return url;
}

/** Each of `links`, [offset in text, element], must be one whole URL of the text, and lead to it. */
export function expectBareLinks(text, links) {
  if (!links.length) return;
  const urls = new Map(Array.from(text.matchAll(URL_PATTERN), (match) => [match.index, match[0]]));
  for (const [offset, link] of links) {
    expectAttributes(link, { href: /^/, rel: /^/ });
    if (!urls.has(offset) || link.childElementCount) throw unexpected(link);
    const url = withoutPunctuation(urls.get(offset));
    expectTarget(link, url);
    expectText(link.textContent, url);
  }
}
