import assert from "node:assert/strict";
import { test } from "node:test";

import { Refused, parseWanted } from "../../site/search/ids.js";

const CORPUS = "c0000000-0000-4000-8000-00000000000c";
const ID = "1f0c52d7-0000-4000-8000-000000009e2a";
const OTHER = "b0000000-0000-4000-8000-00000000000b";

test("an id is found in each of its spellings and in links", () => {
  for (const text of [
    ` {${ID.toUpperCase()}} `,
    ID.replaceAll("-", ""),
    `https://example.org/c/b0/${OTHER}-2.html#m-${ID}`,
    `verify.html#sequence=4&message=${ID}`,
  ]) {
    assert.equal(parseWanted(text, CORPUS).messageId, ID, text);
  }
  assert.deepEqual(parseWanted(`https://example.org/c/b0/${OTHER}.html`, CORPUS), { conversationId: OTHER });
});

test("an observation gives its lineage and sequence, and must be of this corpus", () => {
  const reference = { corpus_id: CORPUS, message_id: ID };
  const text = JSON.stringify({ reference, history_lineage: OTHER, sequence: 7 });
  assert.deepEqual(parseWanted(text, CORPUS), { messageId: ID, lineage: OTHER, sequence: 7 });
  assert.throws(() => parseWanted(text, OTHER), Refused);
});

test("anything else is taken for a mail's Message-ID", () => {
  assert.deepEqual(parseWanted("Message-ID: <a.b@\n example.org>", CORPUS), { mailId: "a.b@example.org" });
});
