// Scripts put untrusted text on a page only through `fill`, which never treats it as markup.

import { visible } from "./text.js";

/** Children that are empty, false, null or undefined are left out. */
export function fill(node, ...children) {
  node.replaceChildren(
    ...children.filter(Boolean).map((child) => (typeof child === "string" ? visible(child) : child)),
  );
  return node;
}

export const element = (tag, properties, ...children) =>
  fill(Object.assign(document.createElement(tag), properties), ...children);

/** Copies `text` and returns a word for the outcome. It must be selected, as plain HTTP has no navigator.clipboard. */
export async function copySelected(text) {
  const copied = await navigator.clipboard?.writeText(text).then(
    () => true,
    () => false,
  );
  return copied || document.execCommand("copy") ? "Copied" : "Selected";
}
