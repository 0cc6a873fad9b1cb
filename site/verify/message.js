// Takes over the Verify link of each message on a conversation page, and adds the button that downloads an mbox.
// The verifier itself loads on first use.

import { element } from "../elements.js";

document.addEventListener("click", async (event) => {
  const link = event.target instanceof Element ? event.target.closest(".message-verify") : null;
  const article = link?.closest("article.message");
  if (!article || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const panel = await import("./view/panel.js").catch(() => null);
  if (panel) await panel.togglePanel(article, link);
  else location.assign(link.getAttribute("href"));
});

const tools = document.querySelector(".conversation-tools");
const conversationId = /([0-9a-f-]{36})(?:-\d+)?(?:\.html)?$/.exec(location.pathname)?.[1];
if (tools && conversationId) {
  const button = element("button", { type: "button", className: "conversation-mbox" }, "Download as mbox");
  const status = element("div", { className: "verdict conversation-download", role: "status" });
  button.addEventListener("click", async () => {
    if (status.dataset.state === "working") return;
    const view = await import("./view/download.js").catch(() => null);
    if (view) await view.downloadConversation(conversationId, status);
    else status.textContent = "The download could not start. Check your connection and reload the page.";
  });
  tools.append(button);
  tools.after(status);
}
