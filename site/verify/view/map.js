// Draws a square for each segment, which takes its colour when the segment is checked, and a progress bar.

import { counted, element, fill, number } from "./elements.js";

const MAX_CELLS = 1500;
const SEVERITY = ["ok", "unfetched", "missing", "mismatch"];
const STATES = { ok: "intact", unfetched: "could not fetch", missing: "missing", mismatch: "does not match" };

/** A watcher for `verifyArchive`. In a large archive one cell stands for several segments. */
export class SegmentMap {
  /** The map stops changing once `signal` is aborted, because a later check may be using the figure. */
  constructor(figure, signal) {
    this.signal = signal;
    this.figure = figure;
    this.grid = figure.querySelector(".segment-map");
    this.bar = figure.querySelector("progress");
    this.count = figure.querySelector("[data-count]");
    figure.hidden = true;
  }

  planned(snapshot, spans) {
    this.signal.throwIfAborted();
    this.spans = spans;
    this.done = this.events = 0;
    this.perCell = Math.ceil(spans.length / MAX_CELLS);
    this.cells = [];
    for (let first = 0; first < spans.length; first += this.perCell) {
      const group = spans.slice(first, first + this.perCell);
      const name = `Sequences ${number(group[0].first_sequence)} to ${number(group.at(-1).last_sequence)}`;
      const node = Object.assign(element("span"), { title: name });
      this.cells.push({ node, name, left: group.length, worst: 0 });
    }
    fill(this.grid, ...this.cells.map((cell) => cell.node));
    this.grid.classList.toggle("dense", this.cells.length > 400);
    this.bar.max = Math.max(snapshot.record_count, 1);
    this.figure.hidden = !spans.length;
    this.#showProgress();
  }

  checked(ordinal, verdict) {
    this.signal.throwIfAborted();
    const cell = this.cells[Math.floor(ordinal / this.perCell)];
    cell.left -= 1;
    cell.worst = Math.max(cell.worst, SEVERITY.indexOf(verdict));
    if (cell.worst || !cell.left) {
      cell.node.className = SEVERITY[cell.worst];
      cell.node.title = `${cell.name}: ${STATES[SEVERITY[cell.worst]]}`;
    }
    this.done += 1;
    this.events += this.spans[ordinal].record_count;
    this.#showProgress();
  }

  checkedAttachments(done, total) {
    this.signal.throwIfAborted();
    Object.assign(this.bar, { max: total, value: done });
    this.#showCount(`, and ${number(done)} of ${counted(total, "attachment")}`);
  }

  #showProgress() {
    this.bar.value = this.events;
    this.#showCount("");
  }

  #showCount(attachments) {
    const grouped = this.perCell > 1 ? ` (${this.perCell} to a square)` : "";
    const parts = `${number(this.done)} of ${counted(this.spans.length, "segment")} checked${grouped}`;
    this.count.textContent = parts + attachments;
  }
}
