// An old index or thread page had an anchor for each mail. A server never sees the anchor, so the page that it
// redirects to hands the whole address to the lookup.

if (/^#(?:[0-9]{1,9}|[A-Z2-7]{32})$/.test(location.hash)) {
  location.replace(new URL(`../lookup.html?old=${location.pathname}${location.hash}`, import.meta.url));
}
