import assert from "node:assert/strict";
import { test } from "node:test";

import { clipped, startOf, visible } from "../../site/text.js";
import { Difference, displayable, expectText } from "../../site/verify/body/text.js";

test("control characters and direction overrides are made visible", () => {
  assert.equal(visible("a\0\f\x1b\t\n\u202etxt"), "a␀␌␛\t\n\ufffdtxt");
});

test("a label is one line, and is cut between characters", () => {
  assert.equal(clipped(" a\n\tb\u3000c ", 10), "a b c");
  assert.equal(clipped("abc def", 5), "abc…");
  assert.equal(clipped("😀😀😀", 3), "😀😀😀");
  assert.equal(startOf("a😀😀", 2), "a😀");
});

test("a body's line endings become newlines, and blank ends go", () => {
  assert.equal(displayable("\r\n\n  a\r\nb\rc \t\n\n"), "  a\nb\nc");
});

test("a hunk shows the carriage returns that make a difference", () => {
  const shown = (lines) => displayable(`@@ -1 +1 @@\n${lines}`).replace("@@ -1 +1 @@\n", "");
  assert.equal(shown("-a\r\n+a\n"), "-a␍\n+a");
  assert.equal(shown("+a\r-b\n"), "+a␍-b");
  assert.equal(shown("-a\r\n+b\r\n-- \n2.43\n"), "-a\n+b\n-- \n2.43");
  assert.equal(shown("+a\n\nThanks\r\nAnn"), "+a\n\nThanks\nAnn");
});

test("a difference is quoted where it begins", () => {
  const lead = "x".repeat(100);
  assert.throws(
    () => expectText(`${lead} pay 90`, `${lead} pay 40`),
    (error) => error instanceof Difference && /“…x+ pay 90” where the archive has “…x+ pay 40”/.test(error.message),
  );
});
