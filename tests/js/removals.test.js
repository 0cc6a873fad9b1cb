import assert from "node:assert/strict";
import { test } from "node:test";

import { canonical, encodeText } from "../../site/verify/format/canonical.js";
import { blobOf } from "../../site/verify/format/checks.js";
import { lastChange, linesSince } from "../../site/verify/removals.js";

const [JANUARY, MARCH, MAY] = ["01", "03", "05"].map((month) => `2026-${month}-01T00:00:00Z`);
const REMOVALS = [
  { message_ids: ["a", "b"], removed_at: JANUARY },
  { message_ids: ["b", "c"], removed_at: MARCH },
];
const amended = (value) => ({ metadata: { "archiver.amended-at": value } });

test("a message with a time of correction was corrected, whether or not it is listed", () => {
  for (const id of ["a", "z"]) {
    assert.deepEqual(lastChange(REMOVALS, id, amended(MAY)), { kind: "corrected", time: MAY });
  }
});

test("any other listed message was taken down, at the time of its last line", () => {
  for (const message of [null, {}, amended("yesterday"), amended("")]) {
    assert.deepEqual(lastChange(REMOVALS, "b", message), { kind: "taken down", time: MARCH });
    assert.equal(lastChange(REMOVALS, "z", message), null);
  }
});

test("the lines since a snapshot are those beyond its removals, provided that the record begins with those", async () => {
  const snapshotOf = async (...lines) => ({
    removals: await blobOf(encodeText(lines.map((line) => `${canonical(line)}\n`).join(""))),
  });
  const [first, second] = REMOVALS;
  assert.deepEqual(await linesSince(REMOVALS, {}), REMOVALS);
  assert.deepEqual(await linesSince(REMOVALS, await snapshotOf(first)), [second]);
  assert.deepEqual(await linesSince(REMOVALS, await snapshotOf(first, second)), []);
  assert.equal(await linesSince(REMOVALS, await snapshotOf(second)), null);
  assert.equal(await linesSince([first], await snapshotOf(first, second)), null);
});
