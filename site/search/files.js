// Fetches the site's files, whole or in part, from hosts that may ignore Range, compress, or answer with a page.

export const ROOT = new URL("../../", import.meta.url);
const AT_ONCE = 24;
const STALL_SECONDS = 10;
const WHOLE_BYTES_KEPT = 2 ** 26;

/** The file is gone, forbidden, out of reach, or not what it should be. A newer listing may do without it. */
export class Unreadable extends Error {
  constructor(path, cause) {
    super(`Could not read ${path}: ${cause}.`);
  }
}

/** The host has stopped answering, so it is not asked for a newer listing either. */
class Stalled extends Unreadable {}

let running = 0;
const waiting = [];
let stall = new AbortController();
let stallTimer;
/** The bytes of all answers so far. They are counted as they travelled, if the host said how many that was. */
export let received = 0;

/** Gives up all requests if none makes progress for a while. On a slow link some have to wait long for their turn. */
function noteProgress() {
  clearTimeout(stallTimer);
  if (!running) return;
  stallTimer = setTimeout(() => {
    stall.abort();
    stall = new AbortController();
  }, 1000 * STALL_SECONDS);
}

async function request(path, options) {
  const { signal } = stall;
  if (running >= AT_ONCE) await new Promise((resolve) => waiting.push(resolve));
  else running++;
  try {
    noteProgress();
    const response = await fetch(new URL(path, ROOT), { ...options, signal });
    const [reader, chunks] = [response.body?.getReader(), []];
    for (let chunk; (chunk = (await reader?.read())?.value); noteProgress()) chunks.push(chunk);
    const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
    chunks.reduce((offset, chunk) => (bytes.set(chunk, offset), offset + chunk.length), 0);
    if (bytes.length) received += Number(response.headers.get("Content-Length") ?? bytes.length);
    return { status: response.status, headers: response.headers, bytes };
  } catch {
    if (signal.aborted) throw new Stalled(path, `the host sent nothing for ${STALL_SECONDS} seconds`);
    return { status: 0, headers: new Headers(), bytes: new Uint8Array() };
  } finally {
    if (waiting.length) waiting.shift()();
    else running--;
    noteProgress();
  }
}

export const textOf = (bytes) => new TextDecoder().decode(bytes);

function checked(path, { status, bytes }, start) {
  if (status !== 200) throw new Unreadable(path, status ? `HTTP ${status}` : "the host did not answer");
  if (textOf(bytes.subarray(0, start.length)) !== start) throw new Unreadable(path, "the host sent something else");
  return bytes;
}

/** Fetches a file that must begin with the ASCII text `start`. */
export async function whole(path, start, cache = "default") {
  return checked(path, await request(path, { cache }), start);
}

/** Asks for a file's size without fetching it. Returns 0 if the host does not say. */
export async function sizeOf(path) {
  return Number((await request(path, { method: "HEAD" })).headers.get("Content-Length"));
}

export function jsonOf(path, bytes) {
  try {
    return JSON.parse(textOf(bytes));
  } catch {
    throw new Unreadable(path, "it is damaged");
  }
}

const wholeFiles = new Map();
const firstAnswers = new Map();

function keep(path, bytes) {
  let size = bytes.length;
  for (const [older, { length }] of [...wholeFiles].reverse()) {
    if ((size += length) > WHOLE_BYTES_KEPT) wholeFiles.delete(older);
  }
  wholeFiles.set(path, bytes);
}

async function fetchPart(path, start, from, to) {
  let bytes = wholeFiles.get(path);
  if (!bytes) {
    let answer = await request(path, { headers: { Range: `bytes=${from}-${to - 1}` } });
    if (answer.status === 206 && isExactly(answer, from, to)) return answer.bytes;
    // A range of compressed bytes, or of a page that stands in for the file, is of no use.
    if ([0, 206, 416].includes(answer.status)) answer = await request(path, { cache: "reload" });
    keep(path, (bytes = checked(path, answer, start)));
  }
  if (to > bytes.length) {
    wholeFiles.delete(path);
    throw new Unreadable(path, "it is cut short");
  }
  return bytes.subarray(from, to);
}

function isExactly({ headers, bytes }, from, to) {
  return (
    bytes.length === to - from &&
    headers.get("Content-Range")?.startsWith(`bytes ${from}-`) &&
    (headers.get("Content-Encoding") ?? "identity") === "identity" &&
    !headers.get("Content-Type")?.startsWith("text/html")
  );
}

/** Fetches a range of an immutable file. Later calls wait for the first, since the host may send the whole file. */
export async function part(path, start, from, to) {
  if (from === to) return new Uint8Array();
  if (firstAnswers.has(path)) return firstAnswers.get(path).then(() => fetchPart(path, start, from, to));
  const answer = fetchPart(path, start, from, to);
  firstAnswers.set(path, answer);
  answer.catch(() => firstAnswers.delete(path));
  return answer;
}

/** Finds out, from one small file, whether the host sends the ranges that it is asked for. */
export async function sendsRanges(path, start) {
  await part(path, start, 0, start.length);
  return !wholeFiles.has(path);
}

export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Finds one slot of a slotted file. Returns its size, and a function that fetches it. */
export async function openSlot(path, slot) {
  const offsets = viewOf(await part(path, "ARSX", 4 + 4 * slot, 12 + 4 * slot));
  const [from, to] = [offsets.getUint32(0, true), offsets.getUint32(4, true)];
  if (from < 12 + 4 * slot || to < from) throw new Unreadable(path, "it is damaged");
  return { size: to - from, read: () => part(path, "ARSX", from, to) };
}

const LISTING = "search-index.txt";

/** Fetches the listing of runs. It always asks the host, since the runs of an older listing may be gone. */
export async function fetchListing(cache = "no-cache") {
  const bytes = await whole(LISTING, "{", cache);
  const listing = jsonOf(LISTING, bytes.subarray(0, bytes.indexOf(10)));
  if (listing.listing_version !== 2) throw new Unreadable(LISTING, "it is of another version, so reload the page");
  return listing;
}

/** Calls `work(listing)`, and again with a newer listing for as long as files vanish because the site has moved on. */
export async function withListing(work, known) {
  let listing = known ?? (await fetchListing());
  for (let tries = 1; ; tries++) {
    try {
      return await work(listing);
    } catch (error) {
      if (!(error instanceof Unreadable) || error instanceof Stalled || tries === 4) throw error;
      const newer = await fetchListing("reload");
      if (JSON.stringify(newer) === JSON.stringify(listing)) throw error;
      listing = newer;
    }
  }
}

/** Returns the address of a conversation's page, or a permalink if a message's id is given. */
export function pageUrl(conversationId, page, messageId) {
  const id = encodeURIComponent(conversationId);
  const url = new URL(`c/${id.slice(0, 2)}/${id}${page > 1 ? `-${Number(page)}` : ""}.html`, ROOT);
  if (messageId) url.hash = `m-${messageId}`;
  return url.href;
}
