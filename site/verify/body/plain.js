// A plain body must have every character of the text, in order. Elements may only group whole lines of their kind.

import {
  Difference,
  excerpt,
  expectAttributes,
  expectBareLinks,
  expectText,
  isBareLink,
  isText,
  unexpected,
} from "./text.js";

const FILE = /^(?:--- |\+\+\+ |diff |[Ii]ndex:? |={20}|(?:new|deleted) file mode )/;
const LINES_OF = new Map([
  ["blockquote", /^ {0,8}>/],
  ["div.patch", new RegExp(`${FILE.source}|${/^(?:[-+ \\@]|$)/.source}`)],
  ["span.file", FILE],
  ["span.added", /^\+/],
  ["span.removed", /^-/],
  ["span.hunk", /^@@/],
]);

/** Returns the quote inside a fold. The fold's label must say no more than `labelOf` returns for it. */
export function foldedQuote(fold, labelOf) {
  const [summary, quote, ...others] = fold.childNodes;
  const hasLabel = summary?.localName === "summary" && !summary.childElementCount;
  if (!hasLabel || quote?.localName !== "blockquote" || others.length) {
    throw new Difference(`the page folds away ${excerpt(fold.textContent)}, which is not a quotation`);
  }
  expectAttributes(fold, { open: /^/ });
  expectAttributes(summary);
  expectText(summary.textContent, labelOf(quote));
  return quote;
}

const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** Returns the text inside `container`, after checking that its markup adds nothing to it. */
export function readLines(container) {
  const [links, groups] = [[], []];
  let text = "";
  const read = (parent) => {
    for (let node of parent.childNodes) {
      if (node.localName === "details")
        node = foldedQuote(node, (quote) => `${linesOf(quote.textContent).length} quoted lines`);
      if (isBareLink(node)) links.push([text.length, node]);
      if (isText(node) || isBareLink(node)) {
        text += node.textContent;
        continue;
      }
      const pattern = LINES_OF.get(node.className ? `${node.localName}.${node.className}` : node.localName);
      if (!pattern) throw unexpected(node);
      expectAttributes(node, { class: /^/ });
      const start = text.length;
      read(node);
      groups.push({ node, pattern, start, end: text.length });
    }
  };
  read(container);
  for (const { node, pattern, start, end } of groups) {
    const whole = (start === 0 || text[start - 1] === "\n") && (end === text.length || text[end - 1] === "\n");
    if (!whole || !linesOf(text.slice(start, end)).every((line) => pattern.test(line))) throw unexpected(node);
  }
  expectBareLinks(text, links);
  return text;
}

export function comparePlain(root, text) {
  expectAttributes(root, { class: /^plain(?: fixed)?$/ });
  expectText(readLines(root), text);
}
