// The parts that the verifier's views are made of. Whatever an archive says goes in as text, never as markup.

import { copySelected, element as plainElement, fill } from "../../elements.js";
import { thisHost } from "../host.js";

export { fill };

/** `tag` may carry classes, as in "p.muted". */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  return plainElement(name, classes.length ? { className: classes.join(" ") } : {}, ...children);
}

export const part = (id) => document.getElementById(id);
export const link = (href, ...children) => Object.assign(element("a", ...children), { href });
export const siteLink = (path, ...children) => link(thisHost().urlOf(path), ...children);
export const button = (label, onclick) => Object.assign(element("button", label), { type: "button", onclick });

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
export const size = (bytes) => (bytes < 1e5 ? counted(bytes, "byte") : `${(bytes / 1e6).toFixed(1)} MB`);
export const day = (time) => new Date(time).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });

/** Folds away hashes and ids, which few readers need. */
export const details = (...children) => element("details.proof-details", element("summary", "Details"), ...children);

/**
 * The verifier reports everything as a result: {state, tone?, heading, detail?, actions?, technical?}.
 *
 *   state       names the outcome for scripts and tests
 *   tone        is "ok", "bad", "warn" or "plain"
 *   detail      says what happened and what to do, as a string or a list of strings and elements
 *   actions     lists links and buttons
 *   technical   gives the hashes and ids, which go under Details
 */
export function announce(region, result) {
  const { state, tone = "plain", heading, detail, actions = [], technical } = result;
  Object.assign(region.dataset, { state, tone });
  fill(
    region,
    element("strong", heading),
    detail && element("p", ...[detail].flat(Infinity)),
    actions.some(Boolean) && element("div.verify-actions", ...actions),
    technical && details(element("p", technical)),
  );
}

/** Returns the first result that is bad, or else the first that is a warning. */
export const worstOf = (...results) =>
  results.find((result) => result?.tone === "bad") ?? results.find((result) => result?.tone === "warn");

/** Makes an item of a `.proof-chain` list. */
export const step = (tone, name, ...words) => element(`li.${tone}`, element("b", name), " ", ...words.flat(Infinity));

/** Offers `parts`, as a Blob takes them, to the reader as a download. */
export function saveFile(name, type, parts) {
  const url = URL.createObjectURL(new Blob(parts, { type }));
  Object.assign(link(url), { download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function copyable(label, text) {
  const code = element("code", text);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    copy.textContent = await copySelected(text);
  });
  copy.setAttribute("aria-label", `Copy ${label.toLowerCase()}`);
  return element("div.proof-copy", element("span", label), code, copy);
}
