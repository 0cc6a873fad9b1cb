// Checks the text and bare URLs on a page, by the rules of text.py and prose.py in archiver/render/body/.

import { visible } from "../../text.js";

/** The page does not show what the archive holds. */
export class Difference extends Error {}

const UNSPACED = String.raw`\u0e00-\u0e7f\u30a0-\u30ff\u3400-\u9fff\uac00-\ud7af`;
const ENDS_URL = String.raw`\x00-\x20<>"\x60\x7f-\xa0\u2000-\u206f\u2400-\u241f\u3000-\u309f\uff00-\uffff`;
const URL_PATTERN = new RegExp(
  `(?:https?|ftp)://(?:[^${ENDS_URL}${UNSPACED}]|(?<=[/=#_])[${UNSPACED}]+(?:[のと][${UNSPACED}]+)*)+`,
  "g",
);
const WITHIN_SITE =
  /^\.\.\/\.\.\/(?:c\/[0-9a-f]{2}\/[0-9a-f-]+\.html(?:#m-[0-9a-f-]{36})?|lookup\.html\?old=[\w%/.~-]+)$/;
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

/** Whether a node is part of running text. A mention is, since it only sets some words apart. */
export function isProse(node) {
  const isMention = node.localName === "span" && node.className === "mention";
  if (!isMention) return isText(node) || isBareLink(node);
  expectAttributes(node, { class: /^/ });
  if (node.childElementCount || !/^[@#]/.test(node.textContent)) throw unexpected(node);
  return true;
}

/** A link that the site has made of an old address may lead to a message of this site, and nowhere else. */
export function expectWithinSite(link) {
  const href = link.getAttribute("href") ?? "";
  if (!WITHIN_SITE.test(href)) throw new Difference(`a link leads to ${excerpt(href)}, not to a message of this site`);
}

/** Returns an element's children, without the links that follow old addresses and lead to their messages here. */
export function archivedChildren(parent) {
  return [...parent.childNodes].filter((node) => {
    if (node.localName !== "a" || node.className !== "here") return true;
    const before = node.previousSibling;
    if (before?.localName !== "a" || before.className === "here" || node.childElementCount) throw unexpected(node);
    expectAttributes(node, { class: /^/, href: /^/ });
    expectText(node.textContent, "in this archive");
    expectWithinSite(node);
    return false;
  });
}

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
