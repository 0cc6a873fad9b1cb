// Runs inside 404.html, which a host may serve at any address. It finds the top of the site and points the links there.

const assumedRoot = document.querySelector("script[data-root]")?.getAttribute("data-root") ?? "/";

/** @param {string} folder */
async function holdsThisArchive(folder) {
  try {
    const response = await fetch(`${folder}archive/head.json`);
    return (await response.json()).corpus_id === document.documentElement.dataset.corpusId;
  } catch {
    return false; // The host sent no JSON, or nothing at all.
  }
}

/** Tries the folders above this address, the deepest first, since one archive may lie inside another. */
async function findRoot() {
  const names = location.pathname.split("/").slice(0, -1).slice(0, 16);
  for (; names.length; names.pop()) {
    const folder = `${location.origin}${names.join("/")}/`;
    if (await holdsThisArchive(folder)) return folder;
  }
  return null;
}

const root = await findRoot();
if (root && root !== location.origin + assumedRoot) {
  for (const name of ["href", "src", "action"]) {
    for (const element of document.querySelectorAll(`[${name}]`)) {
      const path = element.getAttribute(name) ?? "";
      if (path.startsWith(assumedRoot) && !path.startsWith("//")) {
        element.setAttribute(name, root + path.slice(assumedRoot.length));
      }
    }
  }
}
// A permalink may name a page that a takedown did away with. The lookup knows what became of the message.
const messageId = /^#m-([0-9a-f-]{36})$/.exec(location.hash)?.[1];
if (root && messageId) location.replace(`${root}lookup.html#${messageId}`);
