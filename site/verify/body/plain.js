// A plain body must have every character of the text, in order. Elements may only group whole lines of their kind.

import {
  Difference,
  archivedChildren,
  excerpt,
  expectAttributes,
  expectBareLinks,
  expectText,
  isBareLink,
  isProse,
  unexpected,
} from "./text.js";

const FILE = /^(?:--- |\+\+\+ |diff |[Ii]ndex:? |={20}|(?:new|deleted) file mode )/;
const LINES_OF = new Map([
  ["blockquote", /^ {0,8}>/],
  ["div.patch", new RegExp(`${FILE.source}|${/^(?:[-+ \\@]|$)/.source}`)],
  ["div.trailer", /^/],
  ["span.file", FILE],
  ["span.added", /^\+/],
  ["span.removed", /^-/],
  ["span.hunk", /^@@/],
]);

const TRAILER_LABELS = ["Signature", "List footer"];
const TRAILER_RULE = /^(?:--[ \xa0]?|[-_=.*~]{20,} *)$/;
const MAX_TRAILER_LINES = 31;

const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** A signature or a list's footer is short, and begins with a rule. In Markdown it is one paragraph. */
function isTrailer(element) {
  const text = [...element.childNodes].map((node) => (node.localName === "br" ? "\n" : node.textContent)).join("");
  const lines = linesOf(text);
  return element.matches("div.trailer, p") && TRAILER_RULE.test(lines[0]) && lines.length <= MAX_TRAILER_LINES;
}

/** Returns the quotation, signature or footer inside a fold. `labelOf` returns the label that a quotation must have. */
export function folded(fold, labelOf) {
  const [summary, content, ...others] = fold.childNodes;
  const hasLabel = summary?.localName === "summary" && !summary.childElementCount;
  const isQuote = content?.localName === "blockquote";
  const mayFold = isQuote || (content?.localName && isTrailer(content) && TRAILER_LABELS.includes(summary.textContent));
  if (!hasLabel || !mayFold || others.length) {
    throw new Difference(`the page folds away ${excerpt(fold.textContent)}, which is not a quotation or a signature`);
  }
  expectAttributes(fold, { open: /^/ });
  expectAttributes(summary);
  if (isQuote) expectText(summary.textContent, labelOf(content));
  return content;
}

/** Returns the text inside `container`, after checking that its markup adds nothing to it. */
export function readLines(container) {
  const [links, groups] = [[], []];
  let text = "";
  const read = (parent) => {
    for (let node of archivedChildren(parent)) {
      if (node.localName === "details")
        node = folded(node, (quote) => `${linesOf(quote.textContent).length} quoted lines`);
      if (isBareLink(node)) links.push([text.length, node]);
      if (isProse(node)) {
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
