import assert from "node:assert/strict";
import { test } from "node:test";

import { patchesIn } from "../../site/diffs.js";

const EDIT = "diff --git a/a b/a\nindex 1..2 100644\n--- a/a\n+++ b/a\n@@ -1,2 +1 @@\n-- \n x\n\\ No newline at end of file\n";
const RENAME = "diff --git a/b b/c\nsimilarity index 100%\nrename from b\nrename to c\n";
const BINARY = "diff --git a/d b/d\nindex 1..2\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\nliteral 0\nHcmV?d00001\n\n";
const texts = (body) => patchesIn(body).map(({ text }) => text);

test("a mail from git gives one patch, without its prose and signature", () => {
  const patch = BINARY + EDIT + RENAME;
  const found = patchesIn(`Why.\n---\n a | 1 -\n\n${patch}-- \n2.43\n`);
  assert.deepEqual(found, [{ text: patch, files: ["d", "a", "c"], isDamaged: false }]);
});

test("prose separates patches, and quoted or headless hunks are none", () => {
  assert.deepEqual(texts(`${EDIT}\nOr else:\n\n${RENAME}`), [EDIT, RENAME]);
  assert.deepEqual(texts(`${EDIT.replace(/^/gm, "> ")}\n@@ -1 +1 @@\n-a\n+b\n--- Original message\n`), []);
});

test("empty lines of context that the end of a message lost are put back", () => {
  const patch = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-a\n+b";
  assert.deepEqual(texts(patch), [`${patch}\n \n`]);
});

test("a patch with wrapped lines is one damaged patch, and never a part that applies", () => {
  const start = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n";
  for (const body of [`${start}-a long\nline\n+b\n${RENAME}`, `${start}-a\n+a long\nline\n@@ -5 +5 @@\n-c\n+d\n`]) {
    assert.deepEqual(patchesIn(body).map(({ isDamaged }) => isDamaged), [true]);
  }
});

test("what git would refuse, or apply only in part, is damaged", () => {
  const names = "--- a/a\n+++ b/a\n";
  for (const body of [
    "--- a/a 2019-05-07 15:36:11\nCEST\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n",
    "diff --git a/a b/a\n@@ -1 +1 @@\n-a\n+b\n",
    `${names}@@ -1,2 +1,2 @@\n-a\n+b\n\\references{\n c\n`,
    `${names}@@ -1,2 +1,2 @@\n a\n b\n`,
    `${names}@@ -1 +1 @@\n-a\n+b\n+c\n`,
    `diff --git a/d b/d\nnew file mode 100644\nindex 0..2\nBinary files /dev/null and b/d differ\n${EDIT}`,
  ]) {
    assert.deepEqual(patchesIn(body).map(({ isDamaged }) => isDamaged), [true], body);
  }
});

test("a change without a hunk is kept, however git spells the file's name", () => {
  for (const names of ['"a/\\303\\251" "b/\\303\\251"', "run run"]) {
    const patch = `diff --git ${names}\nold mode 100644\nnew mode 100755\n`;
    assert.deepEqual(texts(patch), [patch]);
  }
});
