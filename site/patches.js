// Adds buttons that copy and download each patch in a message, and that copy each attached text file.

import { patchesIn } from "./diffs.js";
import { copySelected, element } from "./elements.js";

const MAX_PATCHES = 20;
const DAMAGED = "This patch would not apply, because some of its lines were wrapped or left out.";

/** Makes a button that shows the word that `act` returns, or why it failed. */
function actionButton(name, act) {
  const button = element("button", { type: "button", ariaLive: "polite" }, name);
  button.addEventListener("click", async () => {
    button.textContent = await act().catch((error) => `Failed: ${error.message}`);
    button.focus({ preventScroll: true });
  });
  button.addEventListener("pointerenter", () => button.textContent.startsWith("Copied") && (button.textContent = name));
  return button;
}

async function copy(text, holder) {
  const field = element("textarea", { className: "unseen", readOnly: true, value: text });
  holder.append(field);
  field.select();
  const outcome = await copySelected(text);
  field.remove();
  return outcome === "Copied" ? outcome : "The browser refused to copy. Download it instead.";
}

function download(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/x-diff" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return "Downloaded";
}

/** A page shows control characters as pictures and drops trailing space, so the bytes come from the verified event. */
async function exactPatch(article, shown, number) {
  const [{ Archive }, { thisHost }] = await Promise.all([import("./verify/archive.js"), import("./verify/host.js")]);
  const archive = await Archive.current(thisHost());
  const message = await archive.message(Number(article.dataset.sequence), article.dataset.messageId);
  if (!message) throw new Error("the archive no longer has this message");
  const exact = patchesIn(message.body);
  // Markdown may indent or quote a block of code, and then only the page has the bare patch.
  const isInMarkup = message.content_type === "text/markdown" && exact.length !== shown.length;
  const patch = (isInMarkup ? shown : exact)[number];
  if (!patch || patch.isDamaged) throw new Error("the archived message has no such patch");
  return patch.text;
}

function fileName(article, suffix) {
  const title = (article.querySelector(".message-title") ?? document.querySelector("h1"))?.textContent ?? "";
  const words = title.replace(/\[[^\]]*\]|^re:/gi, "").match(/[\p{L}\p{N}_]+/gu) ?? ["message"];
  return `${words.join("-").slice(0, 52)}${suffix}.patch`;
}

function addPatchButtons(article, body) {
  const blocks = body.querySelector(".markdown") ? [...body.querySelectorAll("pre")] : [body];
  const patches = blocks.flatMap((block) => patchesIn(block.textContent));
  const rows = patches.slice(0, MAX_PATCHES).map(({ files, isDamaged }, number) => {
    if (isDamaged) return element("div", { className: "patch-actions" }, element("span", {}, DAMAGED));
    const text = () => exactPatch(article, patches, number);
    const name = fileName(article, patches.length > 1 ? `-${number + 1}` : "");
    const row = element("div", { className: "patch-actions" });
    row.append(actionButton("Copy patch", async () => copy(await text(), row)));
    row.append(actionButton("Download patch", async () => download(await text(), name)));
    row.append(element("span", {}, files.length > 1 ? `${files[0]} and ${files.length - 1} more` : files[0]));
    return row;
  });
  body.after(...rows);
}

async function textOf(link) {
  const response = await fetch(link.href);
  if (!response.ok) throw new Error(`the host answered ${response.status}`);
  const bytes = await response.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8, so download it instead");
  }
}

for (const body of document.querySelectorAll("article.message .message-body")) {
  addPatchButtons(body.closest("article"), body);
}
for (const link of document.querySelectorAll(".attachment.text a[download]")) {
  const holder = element("span", { className: "patch-actions" });
  holder.append(actionButton("Copy", async () => copy(await textOf(link), holder)));
  const save = () => /** @type {HTMLElement} */ (link).click();
  holder.append(element("button", { type: "button", onclick: save }, "Download"));
  link.closest(".attachment").append(holder);
}
