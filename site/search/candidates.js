// Finds and ranks the candidates for a query, which are the messages that the index cannot rule out.

import { AUTHOR, channelKey, phraseKeys, TEXT } from "./keys.js";
import { openKey, readDays } from "./runs.js";

/** Once a query's postings come to this many bytes, its commonest keys are left to the check of the text. */
const POSTINGS_BUDGET = 700_000;
const COMMON = 0.4;
const NUMBERS = 2 ** 31;
const EARLIEST_DAY = -719_162;

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Fetches each key's postings in every run. `isWhole` is false if a required key was left out. */
async function readKeys(runs, required, optional, budget) {
  const open = async (key) => {
    const slots = await Promise.all(runs.map((run) => openKey(run, key)));
    return { key, slots, size: sum(slots.map((slot) => slot.size)) };
  };
  const [needed, wanted] = await Promise.all([required, optional].map((keys) => Promise.all([...keys].map(open))));
  needed.sort((one, other) => one.size - other.size);
  const common = COMMON * sum(runs.map((run) => run.messages));
  const isOver = () => sum([...needed, ...wanted].map(({ size }) => size)) > budget;
  while (isOver() && needed.length > 1 && needed.at(-1).size > common) needed.pop();
  while (isOver() && wanted.length) wanted.pop();
  /** @returns {Promise<[number, Uint8Array[]]>} */
  const read = async ({ key, slots }) => [key, await Promise.all(slots.map((slot) => slot.read()))];
  return {
    postings: new Map(await Promise.all([...needed, ...wanted].map(read))),
    isWhole: needed.length === required.size,
  };
}

/** Returns each message's least impact among the keys, by run. It is 0 unless the message has every key. */
function together(postings, keys) {
  const lists = keys.filter((key) => postings.has(key)).map((key) => postings.get(key));
  const least = (one, other) => one.map((impacts, run) => impacts.map((impact, n) => Math.min(impact, other[run][n])));
  return lists.length ? lists.reduce(least) : null;
}

/** BM25's inverse document frequency. */
function rarity(impactsByRun) {
  const all = sum(impactsByRun.map((impacts) => impacts.length));
  const having = sum(impactsByRun.map((impacts) => impacts.reduce((count, impact) => count + (impact > 0), 0)));
  return Math.log(1 + (all - having + 0.5) / (having + 0.5));
}

/** Returns {count, isExact, at(position) → [run, number]}. */
export async function findCandidates(listing, query, budget = POSTINGS_BUDGET) {
  const runs = listing.search.filter((run) => run.last_day >= query.firstDay && run.first_day <= query.lastDay);
  const phrases = query.phrases.map((words) => phraseKeys(words, TEXT));
  const required = new Set([...phrases, ...query.authors.map((words) => phraseKeys(words, AUTHOR))].flat());
  if (query.channel !== null) required.add(await channelKey(query.channel));
  // Words that stand side by side, as in the query, rank higher.
  const isRanked = query.order === "best";
  const neighbours = (isRanked ? query.phrases.slice(1) : []).flatMap((words, index) =>
    phraseKeys([query.phrases[index].at(-1), words[0]], TEXT),
  );
  const needsDays = (run) => !isRanked || run.first_day < query.firstDay || run.last_day > query.lastDay;

  const optional = new Set(neighbours.filter((key) => !required.has(key)));
  const { postings, isWhole } = await readKeys(runs, required, optional, budget);
  const present = together(postings, [...required]);
  const days = await Promise.all(
    runs.map((run, index) => (needsDays(run) && (present?.[index].some(Boolean) ?? true) ? readDays(run) : null)),
  );
  const scoring = [...phrases.map((keys) => [keys, 1]), ...neighbours.map((key) => [[key], 0.5])]
    .map(([keys, share]) => [together(postings, keys), share])
    .filter(([impacts]) => impacts && isRanked)
    .map(([impacts, share]) => ({ impacts, weight: Math.ceil(100 * share * rarity(impacts)) }));

  // A rank and a message's number across the runs fit one double, and those sort quickly.
  const ranked = [];
  const firsts = [0];
  runs.forEach((run, index) => {
    for (let number = 0; number < run.messages; number++) {
      if (present && !present[index][number]) continue;
      const day = days[index]?.[number];
      if (day < query.firstDay || day > query.lastDay) continue;
      let rank = isRanked ? 0 : day - EARLIEST_DAY;
      for (const { impacts, weight } of scoring) rank += weight * impacts[index][number];
      ranked.push(rank * NUMBERS + firsts[index] + number);
    }
    firsts.push(firsts[index] + run.messages);
  });
  const order = Float64Array.from(ranked).sort();
  if (query.order !== "oldest") order.reverse();

  return {
    count: order.length,
    isExact: isWhole && [...query.phrases, ...query.authors].every((words) => words.length <= 2),
    at(position) {
      const number = order[position] % NUMBERS;
      const index = firsts.findLastIndex((first) => first <= number);
      return [runs[index], number - firsts[index]];
    },
  };
}
