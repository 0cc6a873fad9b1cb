// Finds a linked message that is no longer on its page, and offers each message's permalink and reference to copy.

import { copySelected, element } from "./elements.js";

const ROOT = new URL("../", import.meta.url);
const ANCHOR = /^#m-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;
const LATER_PAGE = /[0-9a-f]{12}-\d+(?:\.html)?$/;

const lookupOf = (messageId) => new URL(`lookup.html#${messageId}`, ROOT).href;

function followMovedMessage() {
  const messageId = ANCHOR.exec(location.hash)?.[1];
  if (messageId && !document.getElementById(`m-${messageId}`)) location.replace(lookupOf(messageId));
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

// A takedown can remove a later page of a conversation, but a link through lookup.html keeps working.
if (LATER_PAGE.test(location.pathname)) {
  for (const link of document.querySelectorAll(".message-link")) {
    link.setAttribute("href", lookupOf(link.closest(".message").getAttribute("data-message-id")));
  }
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
