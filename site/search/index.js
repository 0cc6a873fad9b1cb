// Reads the postings, days and lists of an index's runs, as archiver/search/index.py does.
// Messages are numbered from 0 across the runs, oldest run first.

import { jsonOf, openSlot, textOf, Unreadable, whole } from "./files.js";
import { labelKey, wordKey } from "./keys.js";
import { distinct } from "./language.js";
import rules from "./rules.js";

const SLOTS = 256;
const IMPACTS = 16;
const IN_TITLE = 8;
/** A file of words has a slot of authors after its postings, and then one of spellings for each length of word. */
const NAMES_SLOT = SLOTS;
const [SHORTEST_SPELLED, LONGEST_SPELLED] = [3, 20];

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const pathIn = (run, file) => `search/${encodeURIComponent(run.name)}/${file}`;

/** Returns the promise that the map has for a key, and makes it if there is none or it has failed. */
export function remembered(promises, key, make) {
  if (!promises.has(key)) {
    promises.set(key, make());
    promises.get(key).catch(() => promises.delete(key));
  }
  return promises.get(key);
}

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

/** Returns the slot that holds a key's postings, and the part of the key that tells it from others there. */
function locate(run, table, key) {
  const { key_bits: keyBits, shard_bits: shardBits } = run.tables[table];
  const [kept, rests] = [Math.floor(key / 2 ** (40 - keyBits)), 2 ** (keyBits - shardBits) / SLOTS];
  const place = Math.floor(kept / rests);
  return { path: pathIn(run, `${table}-${Math.floor(place / SLOTS)}.bin`), slot: place % SLOTS, rest: kept % rests };
}

const nameOf = ({ path, slot }) => `${path} ${slot}`;

export class Index {
  #firsts = [0];
  #opened = new Map();
  #slots = new Map();

  /** Without ranges, reading a part of a file costs as much as reading all of it. */
  constructor(runs, hasRanges) {
    this.runs = runs;
    this.hasRanges = hasRanges;
    for (const run of runs) this.#firsts.push(this.#firsts.at(-1) + run.messages);
    this.size = this.#firsts.at(-1);
  }

  /** Returns the run that has a message, and the message's number within it. */
  runOf(number) {
    const position = this.#firsts.findLastIndex((first) => first <= number);
    return [this.runs[position], number - this.#firsts[position]];
  }

  #open(place) {
    return remembered(this.#opened, nameOf(place), () => openSlot(place.path, place.slot));
  }

  slot(place) {
    return remembered(this.#slots, nameOf(place), async () => (await this.#open(place)).read());
  }

  /** Returns the bytes that a probe takes to read. For whole files it is an estimate, which needs no request. */
  async cost({ table, keys }) {
    if (!this.hasRanges) {
      const share = rules.budget.tableShares[table];
      return sum(this.runs.map((run) => Math.floor((share * run.byte_count) / 2 ** run.tables[table].shard_bits)));
    }
    const places = this.runs.flatMap((run) => keys.map((key) => locate(run, table, key)));
    const slots = await Promise.all(distinct(places, nameOf).map((place) => this.#open(place)));
    return sum(slots.map((slot) => rules.budget.headerBytes + slot.size));
  }

  /** Calls `take(message, impact, form)` for each posting of the keys. Runs with nothing in `among` are not read. */
  async #eachPosting(table, keys, among, take) {
    const inRun = async (run, first) => {
      if (among && !among.subarray(first, first + run.messages).some(Boolean)) return;
      const places = keys.map((key) => locate(run, table, key));
      const span = 2 ** (32 - Math.clz32(run.messages - 1)) * IMPACTS;
      for (const place of distinct(places, nameOf)) {
        const forms = new Map();
        places.forEach((one, form) => nameOf(one) === nameOf(place) && forms.set(one.rest, form));
        let value = 0;
        eachVarint(await this.slot(place), (gap) => {
          const rest = Math.floor((value += gap) / span);
          const [form, low] = [forms.get(rest), value - rest * span];
          if (form !== undefined && low < run.messages * IMPACTS)
            take(first + Math.floor(low / IMPACTS), low % IMPACTS, form);
        });
      }
    };
    await Promise.all(this.runs.map((run, position) => inRun(run, this.#firsts[position])));
  }

  /** Returns what each message scores for a probe, which is 0 if it fails it. */
  async points({ table, keys, inTitle }) {
    const [points, { typed, otherForm }] = [new Uint8Array(this.size), rules.points];
    await this.#eachPosting(table, keys, null, (number, impact, form) => {
      if (!inTitle || impact >= IN_TITLE) points[number] = Math.max(points[number], (form ? otherForm : typed)[impact]);
    });
    return points;
  }

  async members(conversationId, among) {
    const numbers = [];
    const key = await labelKey("conversation", conversationId);
    await this.#eachPosting("threads", [key], among, (number) => numbers.push(number));
    return numbers;
  }

  /** Returns each message's day. In a run that is not wanted, every message gets the run's first. */
  async days(isWanted) {
    const days = new Int32Array(this.size);
    const inRun = async (run, own) => {
      if (!isWanted(run)) return void own.fill(run.first_day);
      const path = pathIn(run, "days.bin");
      let [filled, day, countFollows] = [0, 0, false];
      eachVarint((await whole(path, "ARSX")).subarray(12), (value) => {
        if (!countFollows) day += value & 2 ? -((value >> 2) + 1) : value >> 2;
        const count = countFollows ? value : 1 - (value & 1);
        countFollows = count === 0;
        own.fill(day, filled, (filled += count));
      });
      if (filled !== run.messages) throw new Unreadable(path, "it is damaged");
    };
    await Promise.all(this.runs.map((run, at) => inRun(run, days.subarray(this.#firsts[at], this.#firsts[at + 1]))));
    return days;
  }

  async #lists(runs, word, numbers, parse) {
    const paths = runs.map((run) => locate(run, "words", wordKey(word)).path);
    const read = async (path, number) => parse(path, await this.slot({ path, slot: NAMES_SLOT + number }));
    return (await Promise.all(numbers.flatMap((number) => paths.map((path) => read(path, number))))).flat();
  }

  /** Returns, for each run, at least the authors whose names end in the word, as [name, page, message count]. */
  authors(lastWord) {
    return this.#lists(this.runs, lastWord, [0], jsonOf);
  }

  /** Returns, for each run, at least the words of about this length with these letters at either end, and counts. */
  spellings(runs, letters, length) {
    const lengths = [length - 1, length, length + 1].filter(
      (near) => near >= SHORTEST_SPELLED && near <= LONGEST_SPELLED,
    );
    const parse = (_, bytes) =>
      Array.from(textOf(bytes).matchAll(/([^0-9]+)([0-9])/g), ([, word, bits]) => [word, 2 ** Number(bits)]);
    return this.#lists(
      runs,
      letters,
      lengths.map((near) => 1 + near - SHORTEST_SPELLED),
      parse,
    );
  }
}
