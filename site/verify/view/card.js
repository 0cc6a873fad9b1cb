// A card of the verify page that holds a result about this site: its history, or its publisher.

import { announce } from "./elements.js";

export class Card {
  #region;
  #unconfirmed;
  #onShow;
  #result;
  #doubt = null;
  #turn = 0;

  /** `unconfirmed` replaces a good result while a check of this site's own archive stands failed on the page. */
  constructor(region, unconfirmed, onShow = (result) => result) {
    this.#region = region;
    this.#unconfirmed = unconfirmed;
    this.#onShow = onShow;
  }

  show(result) {
    this.#turn += 1;
    this.#result = result;
    this.#draw();
    this.#onShow(result);
  }

  /** Shows the result that `find` returns, unless another has been shown while it ran. */
  async showWhenFound(find) {
    this.show({ state: "working", heading: "Checking…" });
    const turn = this.#turn;
    const result = await find();
    if (turn === this.#turn) this.show(result);
  }

  /** `doubt` is "damage" to this site's archive, "other" for any other failure that the page shows, or null. */
  setDoubt(doubt) {
    const hasChanged = doubt !== this.#doubt;
    this.#doubt = doubt;
    if (hasChanged && this.#result?.tone === "ok") this.#draw();
  }

  /** A good result is never green beside a failure, where it would read as the last word on it. */
  #draw() {
    let result = this.#result;
    if (result.tone === "ok" && this.#doubt) {
      result = { ...result, tone: "plain", ...(this.#doubt === "damage" && this.#unconfirmed) };
    }
    announce(this.#region, result);
  }
}
