// The card "Since your last check", which compares this site's archive with the remembered checkpoint.

import { minute } from "../../text.js";
import { Archive } from "../archive.js";
import { thisHost } from "../host.js";
import { checkpointFile, forgetCheckpoint, rememberSnapshot, rememberedCheckpoint } from "../memory.js";
import { Card } from "./card.js";
import { button, part } from "./elements.js";
import { notCompared, standingInWords } from "./standing.js";

const NOTHING = {
  state: "none",
  heading: "Nothing remembered yet",
  detail: "Once the whole archive passes, this browser remembers it, and can tell you later whether it has changed.",
};
const NO_STORAGE = {
  state: "none",
  heading: "Nothing remembered",
  detail: "This browser does not let the page keep anything.",
};
const SAVED = {
  state: "saved",
  tone: "ok",
  heading: "Remembered",
  detail: "When you come back, this page will say whether any message has changed.",
};
const ACCEPTED = { ...SAVED, state: "accepted", heading: "Change accepted" };
const UNCONFIRMED = {
  state: "unconfirmed",
  heading: "Not confirmed",
  detail:
    "The archive still lists the messages of your last check, but it failed the check above, so some may be damaged.",
};

export class HistoryCard extends Card {
  /** `onShow` is called with each result, and `onAccept` when the reader accepts a new lineage. */
  constructor(onShow, onAccept) {
    super(part("standing"), UNCONFIRMED, onShow);
    this.onAccept = onAccept;
    part("forget").addEventListener("click", () => {
      forgetCheckpoint();
      this.show(NOTHING);
      part("start").focus({ preventScroll: true });
    });
  }

  show(result) {
    super.show(result);
    const checkpoint = rememberedCheckpoint();
    part("kept").hidden = !checkpoint;
    if (!checkpoint) return;
    part("kept-words").textContent =
      `This browser remembers the archive as of ${minute(checkpoint.snapshot.published_at)}.`;
    this.updateDownload();
  }

  /** The downloaded checkpoint also pins the remembered key. */
  async updateDownload() {
    const file = await checkpointFile();
    if (file) part("download").setAttribute("href", `data:application/json,${encodeURIComponent(file)}`);
  }

  #withAcceptButton(since, archive) {
    if (since.state !== "new-lineage") return since;
    const accept = button("Accept this change", () => {
      rememberSnapshot(archive.snapshot);
      this.show(ACCEPTED);
      part("standing").focus();
      this.onAccept();
    });
    return { ...since, accept };
  }

  /** Compares the archive with a returning reader's checkpoint, which downloads a few segments at most. */
  compareOnArrival() {
    const seen = rememberedCheckpoint()?.snapshot;
    if (!seen) return this.show(NOTHING);
    const compare = async (archive) => this.#withAcceptButton(await standingInWords(archive, seen), archive);
    return this.showWhenFound(() => Archive.current(thisHost()).then(compare, notCompared));
  }

  /** Takes the outcome of a whole check. The checkpoint moves only forward, so that evidence is never overwritten. */
  update({ archive, signature }, since, passed) {
    if (passed && (!since || since.tone === "ok")) rememberSnapshot(archive.snapshot, signature.note?.whole);
    if (since) this.show(this.#withAcceptButton(since, archive));
    else if (passed) this.show(rememberedCheckpoint() ? SAVED : NO_STORAGE);
  }
}
