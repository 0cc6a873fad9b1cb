// Runs one search, as archiver/search/results.py does.
//
// The index proposes candidates, best first. Each is read, and is checked wherever the index cannot be sure. A result
// stands for its conversation, whose other candidates are then passed over. If that gives few results, a second ranking
// adds partial matches.

import { received, sendsRanges, withListing } from "./files.js";
import { Index, pathIn, remembered } from "./index.js";
import { distinct } from "./language.js";
import { Reading } from "./matching.js";
import { Messages } from "./messages.js";
import { refuse, termOf, withRenamedChannels } from "./query.js";
import { daysFor, Evidence, hintsOf, isPlainText, rank } from "./ranking.js";
import rules from "./rules.js";
import { authorPages, spelling } from "./suggestions.js";

const { budget, limits } = rules;

/** A search that follows the site: if a publish deletes the runs that it reads, it starts again on the new ones. */
export class Search {
  #query;
  #isGrouped;
  #listing;
  /** @type {SearchOfListing} */
  state;

  constructor(query, isGrouped = true) {
    this.#query = query;
    this.#isGrouped = isGrouped && !query.clauses.some(([term]) => term.field === "conversation");
  }

  /**
   * Adds up to `count` results to `state`, which is replaced if the site has moved on meanwhile. On a host without
   * ranges, a first page ends early rather than pass its budget of bytes.
   */
  async more(count, isFirstPage = false) {
    const budgetEnd = received + budget.firstPage.bytes;
    const wanted = (this.state?.results.length ?? 0) + count;
    await withListing(async (listing) => {
      if (listing !== this.#listing) {
        const last = listing.search.at(-1);
        const index = new Index(listing.search, !last || (await sendsRanges(pathIn(last, "days.bin"), "ARSX")));
        const query = withRenamedChannels(this.#query, listing.channel_labels ?? []);
        const state = new SearchOfListing(index, new Messages(listing, index), query, this.#isGrouped);
        await state.start(listing.author_pages);
        [this.#listing, this.state] = [listing, state];
      }
      // In a large archive the index alone may use up the budget.
      const mostReceived = Math.max(budgetEnd, received + budget.firstPage.leastForResults);
      await this.state.fill(wanted, isFirstPage ? mostReceived : Infinity);
    }, this.#listing);
  }
}

class SearchOfListing {
  results = [];
  /** A likely spelling for each word that is in no message. */
  corrections = new Map();
  authors = [];
  #index;
  #messages;
  #query;
  #isGrouped;
  #terms;
  #evidence;
  #days;
  #isTaken;
  /** The ranking of the messages that may meet the whole query, and the ranking that is being read. */
  #whole;
  #ranking;
  #wasCertain = false;
  #checked = 0;
  #misses = 0;

  constructor(index, messages, query, isGrouped) {
    [this.#index, this.#messages, this.#query, this.#isGrouped] = [index, messages, query, isGrouped];
    this.#terms = [...query.clauses.flat(), ...query.excluded];
    this.#evidence = new Evidence(index, query);
    this.#isTaken = new Uint8Array(index.size);
  }

  async start(hasAuthorPages) {
    const [index, query, evidence] = [this.#index, this.#query, this.#evidence];
    const hints = query.order === "best" ? hintsOf(query.clauses, false) : [];
    [this.#days, this.authors] = await Promise.all([
      daysFor(index, query),
      hasAuthorPages ? authorPages(index, query) : [],
      evidence.gather(this.#terms, hints),
    ]);
    const channels = this.#terms.filter((term) => term.field === "channel");
    for (const { typed } of channels) {
      // One typed name may stand for several names of the index.
      if (evidence.isAbsent(channels.filter((term) => term.typed === typed))) refuse("noChannel", typed);
    }
    this.#ranking = this.#whole = this.#rank(query.clauses, hints, false);
    this.#wasCertain = this.#terms.every((term) => evidence.isCertain(term));
    const words = query.clauses.filter((clause) => isPlainText(clause) && clause[0].forms.length && !query.isPasted);
    for (const [word] of words.filter((clause) => evidence.isAbsent(clause)).slice(0, limits.corrections)) {
      const meant = await spelling(index, word.chunks[0]);
      if (meant) this.corrections.set(word.typed, meant);
    }
    // Where words of a pasted text were skipped, most candidates would fail, and the second ranking covers them.
    if (this.#mayBePartial && query.isPasted && !this.isExact) this.#whole.position = Infinity;
  }

  #rank(clauses, hints, isPartial) {
    const candidates = rank(this.#evidence, this.#days, this.#query, clauses, hints, isPartial);
    return { ...candidates, clauses, isPartial, position: 0, members: new Map() };
  }

  /** The number of messages that meet the whole query. Unless `isExact` is true, it is an upper bound. */
  get count() {
    return this.#whole.order.length - this.#misses;
  }

  get isExact() {
    return this.#checked === this.#whole.order.length || this.#wasCertain;
  }

  get #mayBePartial() {
    const { order, clauses } = this.#query;
    const hasOptional = clauses.some((clause) => this.#evidence.isOptional(clause));
    const hasChoice = hasOptional && clauses.filter(([term]) => term.field === "text").length > 1;
    return order === "best" && (this.corrections.size > 0 || hasChoice);
  }

  get #needsPartial() {
    return !this.#ranking.isPartial && this.#mayBePartial && this.results.length < budget.fewResults;
  }

  get isDone() {
    return !this.#waiting(1).length && !this.#needsPartial;
  }

  /** Returns the next candidates of the present ranking that no result stands for. */
  #waiting(count) {
    const [ranking, batch] = [this.#ranking, []];
    while (this.#isTaken[ranking.order[ranking.position]]) ranking.position++;
    for (let at = ranking.position; at < ranking.order.length && batch.length < count; at++) {
      if (!this.#isTaken[ranking.order[at]]) batch.push(ranking.order[at]);
    }
    return batch;
  }

  /** Reads on until there are that many results. After many candidates that fail, the reader is asked to go on. */
  async fill(wanted, mostReceived) {
    let missesLeft = this.#index.hasRanges ? budget.misses : budget.wholeFileMisses;
    while (this.results.length < wanted && !this.isDone && missesLeft > 0) {
      let batch = this.#waiting(wanted - this.results.length);
      if (!batch.length) await this.#rankPartial();
      else if (!this.#index.hasRanges && mostReceived < Infinity) {
        batch = await this.#affordable(batch, mostReceived);
        if (!batch.length) return;
      }
      const pages = await Promise.all(batch.map((number) => this.#messages.page(number)));
      // Fetch the first candidate of each conversation ahead of its turn.
      const firsts = distinct(
        batch.map((number, at) => ({ number, ...pages[at] })).reverse(),
        (one) => one.conversationId,
      );
      await Promise.all(firsts.flatMap((one) => [this.#messages.message(one.number), this.#groupOf(one.number, one)]));
      for (const number of batch) {
        if (!this.#isTaken[number] && !(await this.#check(number))) missesLeft--;
      }
    }
  }

  /** Returns the first of the candidates whose pages fit the budget. The best candidate of all is read in any case. */
  async #affordable(candidates, mostReceived) {
    const { besidesPage } = budget.firstPage;
    const least = Number(!this.results.length && !this.#ranking.position);
    // Even finding a candidate's page takes a file, so only as many are asked about as could fit.
    const batch = candidates.slice(0, Math.max(least, Math.floor((mostReceived - received) / besidesPage)));
    const costs = await Promise.all(batch.map((number) => this.#messages.pageCost(number)));
    let expected = received;
    return batch.filter((_, at) => (expected += costs[at] + besidesPage) <= mostReceived || at < least);
  }

  async #rankPartial() {
    const clauses = this.#query.clauses.map((clause) => {
      const meant = isPlainText(clause) && this.corrections.get(clause[0].typed);
      return meant ? [termOf("text", meant)] : clause;
    });
    const hints = hintsOf(clauses, true);
    await this.#evidence.gather(clauses.flat(), hints);
    this.#ranking = this.#rank(clauses, hints, true);
  }

  async #groupOf(number, { conversationId }) {
    const { members, held } = this.#ranking;
    return this.#isGrouped
      ? remembered(members, conversationId, () => this.#index.members(conversationId, held))
      : [number];
  }

  /** Adds a candidate to the results if it is a match, and returns whether it is. */
  async #check(number) {
    const { clauses, held, isPartial, order } = this.#ranking;
    const message = await this.#messages.message(number);
    const [group, reading] = [await this.#groupOf(number, message), new Reading(message)];
    const lacking = this.#lacking(number, reading, clauses);
    this.#ranking.position = order.indexOf(number, this.#ranking.position) + 1;
    if (!isPartial) this.#checked++;
    if (!lacking || (lacking.length && !isPartial)) {
      if (!isPartial) this.#misses++;
      held[number] = 0;
      return false;
    }
    for (const member of group) this.#isTaken[member] = 1;
    const more = group.filter((member) => held[member] >= held[number]).length - 1;
    const leftOut = this.#query.clauses
      .filter((typed, at) => lacking.includes(clauses[at]) || clauses[at] !== typed)
      .map((clause) => clause.map((term) => term.typed).join(" OR "));
    const terms = clauses.flat();
    this.results.push({ ...message, terms, snippet: reading.snippet(terms), more, leftOut });
    return true;
  }

  /** Returns the clauses that a message lacks, or null if it is not even a partial match. */
  #lacking(number, reading, clauses) {
    const evidence = this.#evidence;
    const has = (term) => evidence.ofTerm(term)?.[number] !== 0 && (evidence.isCertain(term) || reading.has(term));
    const lacking = clauses.filter((clause) => !clause.some(has));
    const lacksAll = clauses.every((clause) => clause[0].field !== "text" || lacking.includes(clause));
    const lacksRequired = lacking.some((clause) => !evidence.isOptional(clause));
    return this.#query.excluded.some(has) || lacksRequired || (lacking.length && lacksAll) ? null : lacking;
  }
}
