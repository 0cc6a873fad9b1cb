// Runs one search. Each candidate from the index is read and checked before it counts as a result.

import { findCandidates } from "./candidates.js";
import { withListing } from "./files.js";
import { matched } from "./matching.js";
import { readMessage } from "./runs.js";

/** A candidate may have every pair of a phrase but not the phrase. After this many, the reader is asked to go on. */
const MISSES_AT_A_TIME = 100;

export class Search {
  results = [];
  #query;
  #budget;
  #listing;
  #candidates;
  #checked = 0;

  constructor(query, budget) {
    this.#query = query;
    this.#budget = budget;
  }

  get isDone() {
    return this.#checked === this.#candidates.count;
  }

  /** The total number of results. Unless `isExact` is true, it is an upper bound. */
  get count() {
    return this.results.length + this.#candidates.count - this.#checked;
  }

  get isExact() {
    return this.isDone || this.#candidates.isExact;
  }

  /** Adds up to `count` results. If the site has moved on meanwhile, `results` is replaced by a new array. */
  async more(count) {
    const wanted = this.results.length + count;
    await withListing(async (listing) => {
      if (listing !== this.#listing) {
        this.#candidates = await findCandidates(listing, this.#query, this.#budget);
        [this.#listing, this.#checked, this.results] = [listing, 0, []];
      }
      await this.#fill(wanted);
    }, this.#listing);
  }

  async #fill(wanted) {
    let misses = 0;
    while (this.results.length < wanted && !this.isDone && misses < MISSES_AT_A_TIME) {
      const length = Math.min(
        this.#candidates.count - this.#checked,
        Math.max(wanted - this.results.length, misses >> 2),
      );
      const read = (_, index) => readMessage(this.#listing, ...this.#candidates.at(this.#checked + index));
      for (const message of await Promise.all(Array.from({ length }, read))) {
        if (this.results.length === wanted) break;
        const result = matched(message, this.#query);
        if (result) this.results.push(result);
        else misses++;
        this.#checked++;
      }
    }
  }
}
