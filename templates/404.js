// Runs inside 404.html, which a host may serve at any address. It finds the top of the site, points the links there,
// and follows an address from the archive's earlier home.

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
  // An old address may lie outside the site's folder.
  return (await holdsThisArchive(assumedRoot)) ? location.origin + assumedRoot : null;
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
if (root && messageId) {
  location.replace(`${root}lookup.html#${messageId}`);
} else if (root) {
  const { parseOldLink } = await import(`${root}static/search/old-links.js`);
  const address = location.pathname + location.search + location.hash;
  const link = parseOldLink(address);
  if (link?.list) {
    const { pageOfList } = await import(`${root}static/search/old-lists.js`);
    // Any host has addresses that look like a month's. This page stays unless the archive has that list.
    const page = await pageOfList(link.list, link.volume);
    if (page && page !== location.href) location.replace(page);
  } else if (link) {
    location.replace(`${root}lookup.html?old=${address}`);
  }
}
