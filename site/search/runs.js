// Reads one run of the index. A run's messages are numbered from 0.

import { jsonOf, openSlot, part, Unreadable, viewOf, whole } from "./files.js";

const SLOT_BITS = 8;
const IMPACTS = 8;
const PLACES_IN_SLOT = 4;
const SLOTS_OF_PLACES = 512;

const pathIn = (run, file) => `search/${encodeURIComponent(run.name)}/${file}`;

function eachVarint(bytes, take) {
  let [value, scale] = [0, 1];
  for (let at = 0; at < bytes.length; at++) {
    value += (bytes[at] & 127) * scale;
    scale *= 128;
    if (bytes[at] < 128) {
      take(value);
      value = 0;
      scale = 1;
    }
  }
}

/** Returns the size of a key's slot, and a function that reads each message's impact plus 1, or 0 without the key. */
export async function openKey(run, key) {
  const restBits = run.key_bits - run.shard_bits - SLOT_BITS;
  const kept = Math.floor(key / 2 ** (40 - run.key_bits));
  const place = Math.floor(kept / 2 ** restBits);
  const floor = (kept % 2 ** restBits) * 2 ** run.message_bits * IMPACTS;
  const slot = await openSlot(pathIn(run, `terms-${place >> SLOT_BITS}.bin`), place % 2 ** SLOT_BITS);
  const read = async () => {
    const impacts = new Uint8Array(run.messages);
    let value = -floor;
    eachVarint(await slot.read(), (gap) => {
      value += gap;
      if (value >= 0 && value < run.messages * IMPACTS) impacts[Math.floor(value / IMPACTS)] = (value % IMPACTS) + 1;
    });
    return impacts;
  };
  return { size: slot.size, read };
}

/** Returns the day of each message. */
export async function readDays(run) {
  const path = pathIn(run, "days.bin");
  const days = new Int32Array(run.messages);
  let [filled, day, countFollows] = [0, 0, false];
  eachVarint((await whole(path, "ARSX")).subarray(12), (value) => {
    if (!countFollows) day += value & 2 ? -((value >> 2) + 1) : value >> 2;
    const count = countFollows ? value : 1 - (value & 1);
    countFollows = count === 0;
    days.fill(day, filled, (filled += count));
  });
  if (filled !== run.messages) throw new Unreadable(path, "it is damaged");
  return days;
}

/** Fetches a message's event, with its channels, its conversation's title and the page that shows it. */
export async function readMessage(listing, run, number) {
  const slot = Math.floor(number / PLACES_IN_SLOT);
  const path = pathIn(run, `places-${Math.floor(slot / SLOTS_OF_PLACES)}.bin`);
  const places = jsonOf(path, await (await openSlot(path, slot % SLOTS_OF_PLACES)).read());
  const [segment, offset, length, sequence, page, channel, title, ...furtherChannels] = places[number % PLACES_IN_SLOT];
  const readFrom = async (digest) => {
    const file = objectPath("segments", digest, "v4");
    const frame = await part(file, "EVLOG", offset, offset + length);
    if (viewOf(frame).getBigUint64(5) !== BigInt(sequence)) throw new Unreadable(file, "it is damaged");
    return jsonOf(file, frame.subarray(13, -4));
  };
  const event = await readFrom(segment).catch(async (error) => {
    const successor = run === listing.search.at(-1) && (await presentSegment(listing, sequence).catch(() => null));
    if (!successor || successor === segment) throw error;
    return readFrom(successor);
  });
  return { event, page, channels: [channel, ...furtherChannels], title };
}

const objectPath = (folder, digest, suffix) => `archive/${folder}/${encodeURIComponent(digest)}.${suffix}`;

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
