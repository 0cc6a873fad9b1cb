// Reads the messages of an index by their numbers: from the archive's segments, or from the site's own pages.

import { jsonOf, pageUrl, part, ROOT, sizeOf, textOf, Unreadable, viewOf, whole } from "./files.js";
import { pathIn, remembered } from "./index.js";

const PLACES_IN_SLOT = 4;
const PLACES_IN_FILE = 2048;
const PAGES_IN_FILE = 512;
const PAGE_ENTRY = 28;

const objectPath = (folder, digest, suffix) => `archive/${folder}/${encodeURIComponent(digest)}.${suffix}`;
const pagePath = ({ conversationId, page }) => pageUrl(conversationId, page).slice(ROOT.href.length);

export class Messages {
  #listing;
  #index;
  #pages = new Map();
  #messages = new Map();
  #pageFiles = new Map();

  constructor(listing, index) {
    this.#listing = listing;
    this.#index = index;
  }

  /** Returns a message's {conversationId, sequence, page}. */
  page(number) {
    return remembered(this.#pages, number, async () => {
      const [run, own] = this.#index.runOf(number);
      const start = 4 + (own % PAGES_IN_FILE) * PAGE_ENTRY;
      const path = pathIn(run, `pages-${Math.floor(own / PAGES_IN_FILE)}.bin`);
      const entry = await part(path, "ARSX", start, start + PAGE_ENTRY);
      const digits = Array.from(entry.subarray(0, 16), (byte) => byte.toString(16).padStart(2, "0")).join("");
      const conversationId = digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
      return { conversationId, sequence: Number(viewOf(entry).getBigUint64(16)), page: viewOf(entry).getUint32(24) };
    });
  }

  /** Returns the message's `page` with its id, author, time, title, body, content type, channels and heading. */
  message(number) {
    return remembered(this.#messages, number, async () => {
      const place = await this.page(number);
      // A segment takes a megabyte on a host without ranges, and a page usually a small part of that.
      const path = pagePath(place);
      const html = this.#index.hasRanges ? null : await remembered(this.#pageFiles, path, () => whole(path, ""));
      const shown = html && fromPage(html, place.sequence);
      return { ...place, ...(shown ?? (await this.#fromSegment(number, place))) };
    });
  }

  /** Returns the bytes that a message's page would add to what has been fetched. */
  async pageCost(number) {
    const path = pagePath(await this.page(number));
    return this.#pageFiles.has(path) ? 0 : sizeOf(path);
  }

  async #fromSegment(number, { conversationId, sequence }) {
    const [run, own] = this.#index.runOf(number);
    const path = pathIn(run, `places-${Math.floor(own / PLACES_IN_FILE)}.bin`);
    const slot = await this.#index.slot({ path, slot: Math.floor((own % PLACES_IN_FILE) / PLACES_IN_SLOT) });
    const [segment, offset, length, firstHeading, channels] = jsonOf(path, slot)[own % PLACES_IN_SLOT];
    const readFrom = async (digest) => {
      const file = objectPath("segments", digest, "v4");
      const frame = await part(file, "EVLOG", offset, offset + length);
      if (viewOf(frame).getBigUint64(5) !== BigInt(sequence)) throw new Unreadable(file, "it is damaged");
      return jsonOf(file, frame.subarray(13, -4));
    };
    const { data, occurred_at: time } = await readFrom(segment).catch(async (error) => {
      const isLast = run === this.#listing.search.at(-1);
      const successor = isLast && (await presentSegment(this.#listing, sequence).catch(() => null));
      if (!successor || successor === segment) throw error;
      return readFrom(successor);
    });
    const { message_id: id, author, title = "", body, content_type: contentType } = data;
    const labels = new Map(this.#listing.channel_labels);
    const shownChannels = channels.map((name) => labels.get(name) ?? name);
    const heading = this.#listing.titles?.find(([renamed]) => renamed === conversationId)?.[2] ?? firstHeading;
    return { id, author, time, title, body, contentType, channels: shownChannels, heading };
  }
}

/** After `publish --no-site` the archive is ahead of the listing. An old open segment is a prefix of the new. */
async function presentSegment(listing, sequence) {
  const read = async (path, cache) => jsonOf(path, await whole(path, "{", cache));
  const follow = (folder, blob) => read(objectPath(folder, blob.sha256, "json"));
  const holds = (span) => sequence <= span.last_sequence;
  const head = await read("archive/head.json", "no-cache");
  if (head.history_lineage !== listing.history_lineage) return null;
  const snapshot = await follow("snapshots", head.snapshot);
  const catalog = snapshot.catalogs.find(holds);
  const manifest = catalog ? (await follow("catalogs", catalog)).manifests.find(holds) : snapshot.open;
  return (await follow("manifests", manifest)).sha256;
}

/** Returns the text of a message's body, with a mark before each line of a quotation. */
function bodyText(body, quoteMark) {
  const copy = body.cloneNode(true);
  for (const quotation of copy.querySelectorAll("blockquote:not(blockquote *)")) {
    quotation.replaceWith(quotation.textContent.trim().replace(/^/gm, `${quoteMark} `));
  }
  return copy.textContent;
}

/** Reads a message as its conversation's page shows it. Returns null if a theme's page lacks the usual markup. */
function fromPage(html, sequence) {
  const parsed = new DOMParser().parseFromString(textOf(html), "text/html");
  const article = parsed.querySelector(`[data-sequence="${sequence}"][data-message-id]`);
  const [author, time, body] = ["author", "time", "body"].map((name) => article?.querySelector(`.message-${name}`));
  const heading = parsed.querySelector("main h1")?.textContent;
  if (!author || !time || !body || !heading) return null;
  for (const label of body.querySelectorAll("summary, button")) label.remove();
  for (const block of body.querySelectorAll("p, div, pre, blockquote, li, br, td, th")) block.after("\n");
  const hidden = [...body.querySelectorAll("a")].filter((link) => link.textContent !== link.getAttribute("href"));
  return {
    id: article.getAttribute("data-message-id"),
    author: author.textContent,
    time: time.getAttribute("datetime"),
    title: article.querySelector(".message-title")?.textContent ?? heading,
    body: bodyText(body, ">"),
    display: bodyText(body, body.querySelector(".markdown") ? " " : ">"),
    targets: hidden.map((link) => link.getAttribute("href")),
    contentType: "text/plain",
    channels: [],
    heading,
  };
}
