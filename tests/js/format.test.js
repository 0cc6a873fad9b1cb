import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { Malformed, canonical, decode, decodeLines } from "../../site/verify/format/canonical.js";
import { REMOVAL, isTime } from "../../site/verify/format/documents.js";
import { decodeSegment } from "../../site/verify/format/segment.js";
import { sha256Hex } from "../../site/verify/sha256.js";

const bytesOf = (text) => new TextEncoder().encode(text);
const anything = () => {};
const ID = "11111111-1111-4111-8111-111111111111";

test("canonical JSON sorts keys as text and leaves out undefined values", () => {
  assert.equal(canonical({ b: [1, "é\n"], 10: 1, 9: 2, a: undefined }), '{"10":1,"9":2,"b":[1,"é\\n"]}');
});

test("decoding refuses every other spelling of a value", () => {
  assert.deepEqual(decode(bytesOf('{"a":1,"b":"é"}'), anything), { a: 1, b: "é" });
  for (const text of ['{"b":1,"a":1}', '{"a": 1}', '{"a":1.0}', '"\\u00e9"', '{"a":1,"a":1}', "\ufeff1", "{"]) {
    assert.throws(() => decode(bytesOf(text), anything), Malformed, text);
  }
  assert.throws(() => decode(Uint8Array.of(0x22, 0xff, 0x22), anything), /not valid UTF-8/);
});

test("a faulty line of a list of removals is named", () => {
  const line = (...ids) => `${canonical({ message_ids: ids, removed_at: "2026-01-01T00:00:00Z" })}\n`;
  assert.equal(decodeLines(bytesOf(line(ID) + line(ID)), REMOVAL).length, 2);
  assert.throws(() => decodeLines(bytesOf(line(ID) + line(ID, ID)), REMOVAL), /line 2: message_ids must be sorted/);
  assert.throws(() => decodeLines(bytesOf(line(ID).trim()), REMOVAL), /does not end in a newline/);
});

test("a time must exist and be written in the one canonical way", () => {
  assert.ok(["2024-02-29T23:59:59Z", "2026-01-01T00:00:00.000001Z"].every(isTime));
  const wrong = ["2026-02-29T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00.000000Z", "2026-01-01", 5, null];
  assert.deepEqual(wrong.filter(isTime), []);
});

// One retraction at sequence 7. The CRC is that of Python's zlib.crc32.
const SEGMENT = Buffer.concat([
  Buffer.from("45564c4f47000004000000a8030000000000000007", "hex"),
  bytesOf(
    `{"data":{"relationship_id":"${ID}"},"occurred_at":"2026-01-01T00:00:00Z",` +
      '"schema_version":1,"sequence":7,"type":"relationship.retracted"}',
  ),
  Buffer.from("81fd4dce", "hex"),
]);

test("a segment gives its events with their places", () => {
  const [{ event, start, end }, ...others] = decodeSegment(SEGMENT);
  assert.deepEqual([event.sequence, start, end, others], [7, 8, SEGMENT.length, []]);
});

test("a segment with any byte changed, cut anywhere, or with a frame repeated is refused", () => {
  for (let at = 0; at < SEGMENT.length; at++) {
    const changed = Uint8Array.from(SEGMENT);
    changed[at] ^= 1;
    assert.throws(() => decodeSegment(changed), Malformed);
    assert.throws(() => decodeSegment(SEGMENT.subarray(0, at)), Malformed);
  }
  assert.throws(() => decodeSegment(Buffer.concat([SEGMENT, SEGMENT.subarray(8)])), /sequence 7 follows 7/);
});

test("SHA-256 is right at every length of padding in a browser that withholds crypto.subtle", async () => {
  Object.defineProperty(globalThis, "crypto", { value: undefined });
  const data = Uint8Array.from({ length: 200 }, (_, n) => n * 7);
  for (let end = 3; end <= data.length; end++) {
    const bytes = data.subarray(3, end);
    assert.equal(await sha256Hex(bytes), createHash("sha256").update(bytes).digest("hex"));
  }
});
