// Checks that an element shows all of a message's body, shows nothing else, and is visible to the reader.

import { compareMarkdown } from "./markdown.js";
import { comparePlain } from "./plain.js";
import { Difference, displayable, excerpt, isText } from "./text.js";

const MIN_FONT_PIXELS = 6;
const CSS_ESCAPE = /\\(?:[0-9a-f]+ ?|[^])/g; // Only controls, quotes and backslashes are written so.

function expectDisplayed(element) {
  const style = getComputedStyle(element);
  const hidden =
    style.display === "none" ||
    style.contentVisibility === "hidden" ||
    Number(style.opacity) < 0.3 ||
    style.clipPath !== "none" ||
    style.clip !== "auto";
  if (hidden) throw new Difference(`the page's styles hide ${excerpt(element.textContent)}`);
  return style;
}

function backgroundBehind(element) {
  for (; element; element = element.parentElement) {
    const { backgroundColor } = getComputedStyle(element);
    if (backgroundColor !== "rgba(0, 0, 0, 0)") return backgroundColor;
  }
  return "rgb(255, 255, 255)";
}

const words = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");

/** Catches the usual ways in which a style sheet hides or adds words. A script cannot know every way. */
export function expectLegible(root) {
  for (let outer = root.parentElement; outer; outer = outer.parentElement) expectDisplayed(outer);
  for (const element of [root, ...root.querySelectorAll("*")]) {
    const style = expectDisplayed(element);
    const illegible =
      style.visibility !== "visible" ||
      parseFloat(style.fontSize) < MIN_FONT_PIXELS ||
      /^rgba\(.*, 0(?:\.[012]\d*)?\)$/.test(style.webkitTextFillColor) ||
      style.webkitTextFillColor === backgroundBehind(element) ||
      style.unicodeBidi.endsWith("override");
    if (illegible && [...element.childNodes].some((node) => isText(node) && node.data.trim())) {
      throw new Difference(`the page's styles hide ${excerpt(element.textContent)}`);
    }
    // The site's own styles put these words before an image's link and a block of code.
    const label = element.matches("a.image") ? "Image" : element.matches("pre") ? (element.dataset.language ?? "") : "";
    for (const side of ["::before", "::after"]) {
      const added = getComputedStyle(element, side).content.replace(CSS_ESCAPE, "");
      const harmless = /^(?:none|normal|attr\(data-language\)|(?:open|close)-quote)$/.test(added);
      if (!harmless && words(added) && words(added) !== words(label)) {
        throw new Difference(`the page's styles add ${added} to the text`);
      }
    }
  }
}

/** Throws a `Difference` unless `holder` shows `body`. Markdown may always be shown as its source. */
export function compareBody(holder, body, contentType) {
  const [root, ...others] = [...holder.childNodes].filter((node) => !isText(node) || node.data.trim());
  if (root?.localName !== "div" || others.length) {
    throw new Difference(`the page shows ${excerpt(holder.textContent)} in a form that archiver does not write`);
  }
  const compare = contentType === "text/markdown" && root.className === "markdown" ? compareMarkdown : comparePlain;
  compare(root, displayable(body));
  expectLegible(holder);
}
