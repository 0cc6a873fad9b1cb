import assert from "node:assert/strict";
import { test } from "node:test";

import { matched } from "../../site/search/matching.js";
import { BadQuery, parseQuery } from "../../site/search/query.js";
import { wordsOf } from "../../site/search/words.js";

const query = (q, filters = {}) => parseQuery(new URLSearchParams({ q, ...filters }));
const texts = (words) => [...words].map((word) => word.text);
const day = (date) => Date.parse(date) / 86_400_000;

function message(body, { channels = ["dev"], ...data } = {}) {
  const event = { data: { author: "Ann Lee", content_type: "text/plain", body, ...data } };
  return { channels, title: "Topic", event };
}

test("words lose case and accents, and keep their places in the source", () => {
  assert.deepEqual(texts(wordsOf("Café, STRAẞE 東京")), ["cafe", "strasse", "東", "京"]);
  assert.deepEqual(
    [...wordsOf("😀 read.table")],
    [
      { text: "read", joiner: " ", start: 3, end: 7 },
      { text: "table", joiner: ".", start: 8, end: 13 },
    ],
  );
});

test("a query is split into phrases and filters", () => {
  const { phrases, authors, channel, order } = query('leak “out of memory” author:Ann channel:"Ops Room"');
  assert.deepEqual(phrases.map(texts), [["leak"], ["out", "of", "memory"]]);
  assert.deepEqual([authors.map(texts), channel, order], [[["ann"]], "ops room", "best"]);
  assert.equal(query("", { channel: "dev" }).order, "newest");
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

test("a query that cannot be answered is refused", () => {
  for (const text of ["?!", "date:2023-02-29", "since:2024 until:2023", "channel:a channel:b", "a ".repeat(65)]) {
    assert.throws(() => query(text), BadQuery, text);
  }
});

test("a phrase matches only in order and with its joiners", () => {
  assert.ok(matched(message("Out of\nmemory"), query('"out of memory"')));
  assert.equal(matched(message("memory of out"), query('"out of memory"')), null);
  assert.equal(matched(message("read table"), query("read.table")), null);
  assert.ok(matched(message("R\\_HOME", { content_type: "text/markdown" }), query("R_HOME")));
});

test("a cross-posted message matches each of its channels", () => {
  const posted = message("leak", { channels: ["dev", "Users"] });
  const matches = (channel) => Boolean(matched(posted, query("leak", { channel })));
  assert.deepEqual(["dev", "users", "user"].map(matches), [true, true, false]);
});

test("the snippet marks the author's own words rather than quoted ones", () => {
  const { snippet } = matched(message(`> a leak\n${"filler ".repeat(100)}\nThe LEAK is mine.`), query("leak"));
  assert.deepEqual(texts(snippet.filter((piece) => piece.isMarked)), ["LEAK"]);
});
