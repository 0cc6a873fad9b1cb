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

  /** `doubt` names the failure that the page shows: "damage" to this site's archive, its "signer", "other", or null. */
  setDoubt(doubt) {
    const hasChanged = doubt !== this.#doubt;
    this.#doubt = doubt;
    if (hasChanged && (this.#result?.tone === "ok" || this.#result?.accept)) this.#draw();
  }

  /** A good result is never green beside a failure, where it would read as the last word on it. */
  #draw() {
    let result = this.#result;
    if (result.tone === "ok" && this.#doubt) {
      result = { ...result, tone: "plain", ...(this.#doubt === "damage" && this.#unconfirmed) };
    }
    // A change is not offered for acceptance while the archive that makes it is damaged or may be forged.
    const mayAccept = !["damage", "signer"].includes(this.#doubt);
    announce(this.#region, { ...result, actions: [...(result.actions ?? []), mayAccept && result.accept] });
  }
}
