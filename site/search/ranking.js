// Finds and ranks the candidates for a query, which are the messages that the index cannot rule out.
// archiver/search/ranking.py does the same. Scores are integers, so that both give the same order.

import { distinct } from "./language.js";
import { isDecidedByIndex, probesOf } from "./probes.js";
import { LABELS, termOf, wordsIn } from "./query.js";
import rules from "./rules.js";

const { budget } = rules;
/** A bonus above any score. The points of a typed form are even, and those of another form odd. */
const TYPED_FIRST = 2 ** 20;
const EARLIEST_DAY = -719_162;

const combined = (lists, pick) => lists.reduce((one, other) => one.map((value, at) => pick(value, other[at])));

/**
 * What the index says about some terms, as far as the budget of bytes allows. The probes that do not fit are skipped,
 * commonest first, and their terms are then checked in each message's text.
 */
export class Evidence {
  #index;
  #isPasted;
  #read = new Map();
  #seen = new Set();
  #ofTerms = new Map();
  #spent = 0;

  constructor(index, query) {
    this.#isPasted = query.isPasted;
    this.#index = index;
  }

  /** Reads the probes of the terms and hints. A hint only affects the order. */
  async gather(terms, hints) {
    const [index, all, seen] = [this.#index, [...terms, ...hints], new Set(this.#seen)];
    const probes = new Map(
      await Promise.all(all.map(async (term) => /** @type {const} */ ([term, await probesOf(term)]))),
    );
    const longest = (group, count) => {
      const unseen = distinct(
        group.flatMap((term) => probes.get(term)),
        ({ id }) => id,
      ).filter(({ id }) => !seen.has(id));
      for (const { id } of unseen) seen.add(id);
      return unseen.sort((one, other) => other.length - one.length).slice(0, count);
    };
    // The text cannot stand in for a label, so labels are always read.
    const chosen = longest(
      terms.filter((term) => LABELS.includes(term.field)),
      terms.length,
    );
    const groups = [longest(terms, budget.probes), longest(hints, budget.hints)];
    const costs = new Map();
    await Promise.all(groups.flat().map(async (probe) => costs.set(probe, await index.cost(probe))));
    // Whole files are dear, so less is spent on what a search can do without: hints, and words of a pasted text.
    let [spent, mostForHints] = [this.#spent, budget.wholeFileSpareBytes];
    let most = this.#isPasted ? mostForHints : budget.wholeFileBytes;
    const wanted = groups.flat();
    if (index.hasRanges) {
      // A pasted text takes many requests, which leaves less for postings. Its rare pairs tell more than its
      // common words do, so its hints need not wait for those.
      const base = this.#isPasted ? budget.pastedBytes : budget.bytes;
      const waits = (probe) => Number(!this.#isPasted && groups[1].includes(probe));
      most = mostForHints = Math.min(budget.mostBytes, base + budget.bytesPerMessage * index.size);
      wanted.sort((one, other) => waits(one) - waits(other) || costs.get(one) - costs.get(other));
    }
    for (const probe of wanted) {
      if (spent && spent + costs.get(probe) > (groups[0].includes(probe) ? most : mostForHints)) continue;
      spent += costs.get(probe);
      chosen.push(probe);
    }
    await Promise.all(chosen.map(async (probe) => this.#read.set(probe.id, await index.points(probe))));
    [this.#spent, this.#seen] = [spent, seen]; // After a failure, the same call can be made again.
    for (const term of all) {
      const known = probes
        .get(term)
        .map(({ id }) => this.#read.get(id))
        .filter(Boolean);
      if (known.length) this.#ofTerms.set(term.id, combined(known, Math.min));
    }
  }

  /** Returns the points of the messages that may have the term, or undefined if the index was not asked. */
  ofTerm(term) {
    return this.#ofTerms.get(term.id);
  }

  ofClause(clause) {
    const known = clause.map((term) => this.ofTerm(term));
    return known.every(Boolean) ? combined(known, Math.max) : undefined;
  }

  isCertain(term) {
    return this.#ofTerms.has(term.id) && isDecidedByIndex(term);
  }

  isAbsent(clause) {
    return this.ofClause(clause)?.some(Boolean) === false;
  }

  /** Whether a partial match may lack the clause. Filters hold, as does a phrase in quotes that a message has. */
  isOptional(clause) {
    const isPhrase = clause.some((term) => term.isQuoted && term.chunks.length > 1);
    return clause.every((term) => term.field === "text") && (!isPhrase || this.isAbsent(clause));
  }
}

export const isPlainText = (clause) => clause.length === 1 && clause[0].field === "text";

/** Returns each two words that are neighbours in the query, and for partial matches the words within its terms. */
export function hintsOf(clauses, isPartial) {
  const words = clauses.filter(isPlainText).map(([term]) => wordsIn(term.chunks.join(" ")));
  const pairs = words
    .slice(1)
    .flatMap(([right], before) => (right && words[before].length ? `${words[before].at(-1)} ${right}` : []));
  const inner = words.filter((group) => group.length > 1 && isPartial).flat();
  return distinct([...pairs, ...inner]).map((text) => termOf("text", text));
}

/** Returns each message's day, where the query's dates or order need it. */
export const daysFor = (index, { firstDay, lastDay, order }) =>
  index.days(
    (run) =>
      firstDay <= run.last_day &&
      run.first_day <= lastDay &&
      (order !== "best" || run.first_day < firstDay || run.last_day > lastDay),
  );

/** Scales BM25's inverse document frequency to an integer. */
function weightOf(points, share) {
  const having = points.reduce((count, value) => count + (value > 0), 0);
  return Math.ceil(100 * share * Math.log(1 + (points.length - having + 0.5) / (having + 0.5)));
}

/**
 * Returns the candidates' `order`, and `held`: for every message, 0 unless it is a candidate, and else 1 more than the
 * number of clauses that it may meet. A partial match meets at least one optional clause, and any other meets them all.
 */
export function rank(evidence, days, query, clauses, hints, isPartial) {
  const allowed = Uint8Array.from(days, (day) => Number(query.firstDay <= day && day <= query.lastDay));
  const [held, scores] = [new Int32Array(days.length).fill(1), new Float64Array(days.length)];
  const hasSome = new Uint8Array(days.length).fill(Number(!isPartial));
  for (const term of query.excluded.filter((term) => evidence.isCertain(term))) {
    evidence.ofTerm(term).forEach((value, number) => value && (allowed[number] = 0));
  }
  const scored = clauses.filter(([term]) => ["text", "title"].includes(term.field));
  // A long query is a passage from some message's body, so the order of its words tells more than a title does.
  const { longQuery } = rules.points;
  const { mostPoints = 255, hintShare } = scored.length >= longQuery.clauses ? longQuery : rules.points;
  for (const clause of clauses) {
    const points = evidence.ofClause(clause);
    if (!points) continue;
    const [isRequired, isText] = [!(isPartial && evidence.isOptional(clause)), clause[0].field === "text"];
    // The bonus keeps one rare word, such as a reader's own name for something, from outweighing several others.
    const weight = scored.includes(clause) ? weightOf(points, 1) + (isPartial ? rules.points.partialBonus : 0) : 0;
    // In a search for one word, every message with the typed form comes first.
    const bonus = weight && scored.length === 1 ? TYPED_FIRST : 0;
    points.forEach((value, number) => {
      if (value) held[number]++;
      if (value && isText) hasSome[number] = 1;
      if (!value && isRequired) allowed[number] = 0;
      scores[number] += weight * Math.min(value, mostPoints) + (value % 2 ? 0 : bonus);
    });
  }
  for (const points of hints.map((hint) => evidence.ofTerm(hint)).filter(Boolean)) {
    const weight = weightOf(points, hintShare);
    points.forEach((value, number) => (scores[number] += weight * Math.min(value, mostPoints)));
  }
  // A rank and a message's number fit one double, and those sort quickly.
  const ranked = [];
  for (let number = 0; number < days.length; number++) {
    if (!allowed[number] || !hasSome[number]) held[number] = 0;
    else ranked.push((query.order === "best" ? scores[number] : days[number] - EARLIEST_DAY) * days.length + number);
  }
  const order = Float64Array.from(ranked)
    .sort()
    .map((value) => value % days.length);
  return { order: query.order === "oldest" ? order : order.reverse(), held };
}
