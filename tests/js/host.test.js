import assert from "node:assert/strict";
import { test } from "node:test";

import { Malformed } from "../../site/verify/format/canonical.js";
import { Host, keyOf } from "../../site/verify/host.js";

const PAGE = `<!doctype html><title>Home</title>${"<p>Text".repeat(100)}`;

/** Asks a host that gives this answer for an object of at most 20 bytes. Gives its text, or the kind of failure. */
async function outcome(context, body, type, status = 200) {
  const response = new Response(body, { status, headers: { "Content-Type": type } });
  context.mock.method(globalThis, "fetch", async () => response);
  return new Host("http://127.0.0.1/").get("archive/head.json", 20).then(
    (bytes) => new TextDecoder().decode(bytes),
    (error) => error.kind,
  );
}

for (const [name, answer, expected] of [
  ["an object of the largest size is read", [`{${"x".repeat(19)}`, "application/json"], `{${"x".repeat(19)}`],
  ["an object with one byte too many does not match", [`{${"x".repeat(20)}`, "application/json"], "mismatch"],
  ["an object that is labelled as a page is read", ["EVLOG", "text/html"], "EVLOG"],
  ["a page stands for a missing object", [PAGE, "text/html; charset=utf-8"], "missing"],
  ["so does a page without markup", ["Not found", "text/html"], "missing"],
  ["so does status 404", ["{}", "application/json", 404], "missing"],
  ["an object that was overwritten with a page does not match", [PAGE, "application/json"], "mismatch"],
  ["a server's error says nothing of the object", [PAGE, "text/html", 503], "unfetched"],
]) {
  test(name, async (context) => assert.equal(await outcome(context, ...answer), expected));
}

test("only a digest can become part of a path", () => {
  assert.equal(keyOf("segments", { sha256: "a".repeat(64) }), `archive/segments/${"a".repeat(64)}.v4`);
  assert.throws(() => keyOf("segments", { sha256: "../head" }), Malformed);
});
