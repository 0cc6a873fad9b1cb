// Finds a linked message that is no longer on its page, and offers each message's permalink and reference to copy.

import { copySelected, element } from "./elements.js";

const ROOT = new URL("../", import.meta.url);
const ANCHOR = /^#m-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;

function followMovedMessage() {
  const messageId = ANCHOR.exec(location.hash)?.[1];
  if (!messageId || document.getElementById(`m-${messageId}`)) return;
  location.replace(new URL(`lookup.html#${messageId}`, ROOT));
}

function copyRow(name, value) {
  const field = element("input", { readOnly: true, value });
  const label = element("label", {}, element("span", {}, name), field);
  const button = element("button", { type: "button", ariaLive: "polite" }, "Copy");
  button.addEventListener("click", async () => {
    field.select();
    button.textContent = await copySelected(value);
    button.focus();
  });
  return element("div", {}, label, button);
}

function toggleCitation(link) {
  const message = link.closest(".message");
  const open = message.querySelector(".citation");
  link.ariaExpanded = String(!open);
  if (open) {
    open.remove();
    link.focus();
    return;
  }
  const reference = { corpus_id: document.documentElement.dataset.corpusId, message_id: message.dataset.messageId };
  const panel = element("div", { className: "citation", role: "group", ariaLabel: "Cite this message" });
  panel.append(copyRow("Permalink", link.href), copyRow("Reference", JSON.stringify(reference)));
  panel.append(element("small", {}, "Verify also gives the observation, which adds the lineage and sequence."));
  panel.addEventListener("keydown", (event) => event.key === "Escape" && toggleCitation(link));
  link.closest("footer").after(panel);
  history.replaceState(null, "", `#${message.id}`);
  panel.querySelector("button").focus();
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest(".message-link");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    toggleCitation(link);
  }
});
addEventListener("hashchange", followMovedMessage);
followMovedMessage();
