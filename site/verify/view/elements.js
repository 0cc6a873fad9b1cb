// The parts that the verifier's views are made of. Whatever an archive says goes in as text, never as markup.

import { copySelected, element as plainElement, fill } from "../../elements.js";

export { fill };

/** `tag` may carry classes, as in "p.muted". */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  return plainElement(name, classes.length ? { className: classes.join(" ") } : {}, ...children);
}

export const link = (href, ...children) => Object.assign(element("a", ...children), { href });
export const button = (label, onclick) => Object.assign(element("button", label), { type: "button", onclick });

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
export const size = (bytes) => (bytes < 1e5 ? counted(bytes, "byte") : `${(bytes / 1e6).toFixed(1)} MB`);

/** Builds a live region's content. `state` is for scripts and tests; `tone` is "ok", "bad", "warn" or "plain". */
export function announce(region, state, tone, heading, ...details) {
  Object.assign(region.dataset, { state, tone });
  fill(region, element("strong", heading), details.some(Boolean) && element("p", ...details));
}

export const FAILURES = {
  mismatch: { tone: "bad", heading: "Does not match", advice: "The bytes are not those that the archive declares." },
  missing: {
    tone: "warn",
    heading: "Could not fetch",
    advice: "The host lacks part of the archive, so that part is unproven. Nothing that was read is wrong.",
  },
  unfetched: {
    tone: "warn",
    heading: "Could not fetch",
    advice: "This says nothing against the archive. Check your connection and try again.",
  },
};

export const problemItem = ({ key, kind, problem }) =>
  element(`li.${FAILURES[kind].tone}`, element("b", FAILURES[kind].heading), " ", element("code", key), `: ${problem}`);

export function copyable(label, text) {
  const code = element("code", text);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    copy.textContent = await copySelected(text);
  });
  copy.setAttribute("aria-label", `Copy ${label.toLowerCase()}`);
  return element("div.proof-copy", element("span", label), code, copy);
}
