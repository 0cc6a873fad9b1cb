import assert from "node:assert/strict";
import { test } from "node:test";

import { Reading, spansIn } from "../../site/search/matching.js";
import { parseQuery } from "../../site/search/query.js";

const query = (q, filters = {}) => parseQuery(new URLSearchParams({ q, ...filters }));
const terms = (q) => query(q).clauses.flat();
const day = (date) => Date.parse(date) / 86_400_000;

test("a match is marked at its place in the source, whatever folding did to the text before it", () => {
  const text = "😀 STRAẞE, cafe\u0301 東京 c(17 C++17";
  const marks = spansIn(text, terms("strasse café 東京 c++17")).map(({ start, end }) => text.slice(start, end));
  assert.deepEqual(marks, ["STRAẞE", "cafe\u0301", "東京", "C++17"]);
});

test("filters alone give the newest first, and blanks are no query", () => {
  assert.equal(query("", { channel: "dev" }).order, "newest");
  assert.equal(query("leak", { channel: "dev" }).order, "best");
  assert.equal(query("  "), null);
});

test("each date filter gives the right first and last day", () => {
  for (const [text, first, last] of [
    ["since:2024-02", day("2024-02-01"), Infinity],
    ["after:2024-02", day("2024-03-01"), Infinity],
    ["until:2024-02", -Infinity, day("2024-02-29")],
    ["before:2024", -Infinity, day("2023-12-31")],
    ["date:2024/2/3", day("2024-02-03"), day("2024-02-03")],
  ]) {
    assert.deepEqual([query(text).firstDay, query(text).lastDay], [first, last], text);
  }
});

test("the snippet marks the author's own words rather than quoted ones", () => {
  const body = `> a leak\n${"filler ".repeat(100)}\nThe LEAKS are mine.`;
  const snippet = new Reading({ title: "", author: "Ann", contentType: "text/plain", body }).snippet(terms("leak"));
  const marks = snippet.filter((piece) => piece.isMarked).map((piece) => piece.text);
  assert.deepEqual(marks, ["LEAKS"]);
});
