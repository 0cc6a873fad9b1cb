// Rendered Markdown must account for every byte of its source; archiver/render/body/ledger.py describes the pieces.
// The page's `data-cuts` only says where to look. Each piece of source is then checked against what the page shows.

import { folded, readLines } from "./plain.js";
import {
  codeIn,
  definitionsIn,
  isSafe,
  isZulipTarget,
  markersIn,
  mayEmphasise,
  targetOf,
  unescaped,
} from "./syntax.js";
import {
  Difference,
  archivedChildren,
  count,
  excerpt,
  expectAttributes,
  expectBareLinks,
  expectTarget,
  expectText,
  expectWithinSite,
  isBareLink,
  isProse,
  unexpected,
} from "./text.js";

const DIRECTION = { dir: /^auto$/ };
const CELL = { class: /^(?:center|right)$/ };
const WITHOUT_ATTRIBUTES = ["code", "hr", "br", "thead", "tbody", "tr", "em", "strong", "del"];
/** The attributes that each other element may have. */
const ATTRIBUTES = {
  p: { ...DIRECTION, class: /^(?:h[1-6]|h[12] underlined|definitions)$/ },
  blockquote: DIRECTION,
  ul: DIRECTION,
  ol: DIRECTION,
  li: { value: /^[0-9]{1,10}$/ },
  pre: { "data-language": /^/ },
  table: { ...DIRECTION, tabindex: /^0$/ },
  th: CELL,
  td: CELL,
  a: { class: /^(?:link|image|auto)$/, href: /^/, title: /^/, rel: /^/ },
};
const EDGES = { blockquote: "quote", thead: "head", tr: "row", th: "cell", td: "cell" };
const EMPHASIS = { em: ["*", "_"], strong: ["**", "__"], del: ["~~"] };

function edgeOf(element) {
  const { localName, className, parentNode } = element;
  if (localName === "li") return parentNode.localName === "ol" ? "number" : "bullet";
  if (localName === "pre") return element.hasAttribute("data-language") ? "fence" : "";
  if (localName === "p" && className.startsWith("h"))
    return className.endsWith("underlined") ? "underlined" : "heading";
  return EDGES[localName] ?? "";
}

class Comparison {
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #done = 0;
  #cutsTaken = 0;
  #edges = [];
  #run = [];
  #quoteDepth = 0;
  #inTable = false;
  #unindented = false;
  #numbering = new Map();

  constructor(root, text) {
    this.source = new TextEncoder().encode(text);
    this.cuts = root.dataset.cuts.split(" ").map(Number);
    this.definitions = definitionsIn(text);
  }

  check(root) {
    this.#children(root);
    this.#settle(true);
    if (this.#done < this.source.length) throw this.#misread(this.#slice(this.#done, this.#done + 240));
    if (this.#cutsTaken < this.cuts.length) throw new Difference("the page was made from a longer text");
  }

  #slice(start, end) {
    return this.#decoder.decode(this.source.subarray(Math.max(start, 0), end));
  }

  /** Returns the source of the next piece. */
  #take() {
    const start = this.#done;
    this.#done += this.cuts[this.#cutsTaken++] ?? Infinity;
    const splitsCharacter = (this.source[this.#done] & 0xc0) === 0x80;
    if (this.#done > this.source.length || splitsCharacter) throw new Difference("the page was made from another text");
    return this.#slice(start, this.#done);
  }

  #misread(source) {
    return new Difference(`the page does not show ${excerpt(source)} as the archive has it`);
  }

  #edge(name, element) {
    this.#settleText();
    this.#edges.push({ name, element });
  }

  /** Checks the text and block markers that lie between the last piece and the one that comes now. */
  #settle(atEnd = false) {
    this.#settleText();
    if (!this.#edges.length) return;
    const atStart = this.#cutsTaken === 0;
    const source = this.#take();
    const gap = (atStart ? "\n" : "") + source + (atEnd ? "\n" : "");
    const names = this.#edges.map((edge) => edge.name);
    const markers = markersIn(gap, names, this.#quoteDepth);
    if (!markers) throw this.#misread(source + this.#slice(this.#done, this.#done + 30));
    this.#edges.forEach(({ name, element }, i) => {
      this.#quoteDepth += Number(name === "quote") - Number(name === "/quote");
      if (name === "fence") expectText(element.dataset.language, markers[i]);
      if (name === "number") this.#number(element, Number(markers[i]));
      if (name === "bullet") expectAttributes(element);
    });
    this.#unindented = names.at(-1) === "fence" && /\n[`~][^\n]*\n$/.test(gap);
    this.#edges = [];
  }

  /** An item shows the number that its author wrote, except that "1. 1. 1." counts up. */
  #number(item, written) {
    const last = this.#numbering.get(item.parentNode) ?? { shown: 0 };
    const shown = item.hasAttribute("value") ? item.value : last.shown + 1;
    expectText(`${shown}.`, `${written === last.written ? last.shown + 1 : written}.`);
    this.#numbering.set(item.parentNode, { shown, written });
  }

  #settleText() {
    if (!this.#run.length) return;
    const links = [];
    let shown = "";
    for (const node of this.#run.splice(0)) {
      if (isBareLink(node)) links.push([shown.length, node]);
      shown += node.textContent;
    }
    expectText(shown, unescaped(this.#take()));
    expectBareLinks(shown, links);
  }

  #children(parent) {
    for (const node of archivedChildren(parent)) {
      if (isProse(node)) {
        if (this.#edges.length) this.#settle();
        this.#run.push(node);
      } else if (node.localName === "details") {
        this.#element(folded(node, () => "Long quotation"));
      } else {
        this.#element(node);
      }
    }
  }

  #element(element) {
    const name = element.localName;
    if (!Object.hasOwn(ATTRIBUTES, name) && !WITHOUT_ATTRIBUTES.includes(name)) throw unexpected(element);
    expectAttributes(element, ATTRIBUTES[name]);
    if (name === "br" || name === "hr") {
      if (element.firstChild) throw unexpected(element);
      this.#edge(name === "br" ? "break" : "rule", element);
    } else if (name === "code") {
      this.#codeSpan(element);
    } else if (name === "a") {
      this.#link(element);
    } else if (name in EMPHASIS) {
      this.#emphasis(element);
    } else {
      const edge = edgeOf(element);
      this.#edge(edge, element);
      if (name === "table") this.#inTable = true;
      if (name === "pre") this.#codeBlock(element);
      else this.#children(element);
      if (name === "table") this.#inTable = false;
      this.#edge(`/${edge}`, element);
    }
  }

  #codeSpan(element) {
    this.#settle();
    const source = this.#take();
    const code = codeIn(source, this.#quoteDepth, this.#inTable);
    if (code === null || element.childElementCount) throw this.#misread(source);
    expectText(element.textContent, code);
  }

  #codeBlock(block) {
    const [code, ...others] = block.childNodes;
    if (code?.localName !== "code" || others.length) throw unexpected(block);
    expectAttributes(code);
    const shown = readLines(code);
    if (!shown) return;
    this.#settle();
    const shownLines = shown.split("\n");
    // Each line after the first may lose the indentation and quote marks of the blocks around it, and nothing else.
    const lines = this.#take()
      .split("\n")
      .map((line, i) => {
        const margin = line.slice(0, Math.max(0, line.length - (shownLines[i] ?? line).length));
        const isMargin = /^[ \t>]*$/.test(margin) && count(margin, ">") === this.#quoteDepth;
        return i && isMargin && !this.#unindented ? line.slice(margin.length) : line;
      });
    expectText(shown, lines.join("\n"));
  }

  #emphasis(element) {
    const around = (start) => [this.#slice(start - 1, start), this.#slice(this.#done, this.#done + 1)];
    this.#settle();
    const mark = this.#take();
    const [before, first] = around(this.#done - mark.length);
    if (!EMPHASIS[element.localName].includes(mark) || !mayEmphasise(before, mark, first)) {
      throw this.#misread(before + mark + first);
    }
    this.#children(element);
    this.#settle();
    const closing = this.#take();
    const [last, after] = around(this.#done - closing.length);
    if (closing !== mark || !mayEmphasise(after, mark, last)) throw this.#misread(last + closing + after);
  }

  #link(link) {
    this.#settle();
    const opening = this.#take();
    if (link.querySelector("a")) throw unexpected(link);
    let found;
    if (link.className === "auto") {
      if (link.childElementCount) throw unexpected(link);
      const label = link.textContent;
      expectText(`<${label}>`, opening);
      if (!isSafe(label) && !/^[^ :@]+@[^ :@]+$/.test(label)) throw unexpected(link);
      found = { target: isSafe(label) ? label : `mailto:${label}`, title: "" };
    } else {
      if (opening !== (link.className === "image" ? "![" : "[")) throw this.#misread(opening);
      const start = this.#done;
      this.#children(link);
      this.#settle();
      const label = this.#slice(start, this.#done);
      const closing = this.#take();
      found = targetOf(label, closing, this.#slice(this.#done, this.#done + 1), this.definitions);
      if (!found) throw this.#misread(opening + label + closing);
    }
    if (!isZulipTarget(found.target)) expectTarget(link, found.target);
    else if (link.hasAttribute("href")) expectWithinSite(link);
    expectText(link.title, found.title);
  }
}

export function compareMarkdown(root, text) {
  expectAttributes(root, { class: /^markdown$/, "data-cuts": /^[0-9 ]+$/ });
  if (!root.dataset.cuts) throw unexpected(root);
  new Comparison(root, text).check(root);
}
