import assert from "node:assert/strict";
import { test } from "node:test";

import { encode } from "../../site/verify/format/canonical.js";
import { lastChange, listedSince } from "../../site/verify/removals.js";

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

test("the ids listed since a snapshot are those beyond its removals, each once", () => {
  const [first, second] = REMOVALS.map((line) => encode(line).length + 1);
  assert.deepEqual(listedSince(REMOVALS, {}), ["a", "b", "c"]);
  assert.deepEqual(listedSince(REMOVALS, { removals: { byte_count: first } }), ["b", "c"]);
  assert.deepEqual(listedSince(REMOVALS, { removals: { byte_count: first + second } }), []);
});
