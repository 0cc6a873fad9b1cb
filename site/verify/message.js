// Takes over the Verify link of each message on a conversation page. The verifier itself loads on first use.

document.addEventListener("click", async (event) => {
  const link = event.target instanceof Element ? event.target.closest(".message-verify") : null;
  const article = link?.closest("article.message");
  if (!article || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const panel = await import("./view/panel.js").catch(() => null);
  if (panel) await panel.togglePanel(article, link);
  else location.assign(link.getAttribute("href"));
});
