// Checks every object that the head reaches. It goes on past a bad object, so that it can name them all.

import { Archive, MAX_HEADS, laterHead, readHead } from "./archive.js";
import { attachmentsOf } from "./format/attachments.js";
import { canonical } from "./format/canonical.js";
import { isMessage } from "./format/documents.js";
import { keyOf, noting } from "./host.js";
import { checkSignature } from "./signature.js";

const PARALLEL_DOWNLOADS = 4;

/** Returns the most serious kind among `BadObject`s, or "ok". */
export const verdictOf = (problems) =>
  ["mismatch", "missing", "unfetched"].find((kind) => problems.some((problem) => problem.kind === kind)) ?? "ok";

/** Calls `check(item, ordinal)` for each item, a few at a time. */
function inParallel(items, check) {
  const waiting = items.entries();
  const work = async () => {
    for (const [ordinal, item] of waiting) await check(item, ordinal);
  };
  return Promise.all(Array.from({ length: PARALLEL_DOWNLOADS }, work));
}

async function checkSegment(archive, span) {
  const problems = [];
  const manifest = await noting(problems, () => archive.manifest(span));
  if (!manifest) return { problems, attachments: [] };
  const segment = await noting(problems, () => archive.segment(manifest));
  await noting(problems, () => archive.provenance(manifest, segment?.records));
  const messages = segment?.records.filter(isMessage) ?? [];
  const attachments = messages.flatMap(({ event }) => attachmentsOf(event.data));
  return { problems, attachments, messages: messages.length, byteCount: manifest.byte_count };
}

/** Returns the attachments that the segments name. `passed` keeps the good results for a later head. */
async function checkSegments(findings, passed, watcher) {
  const { archive, problems } = findings;
  const { catalogs, open, corpus_id, history_lineage } = archive.snapshot;
  const spans = [];
  for (const span of catalogs) spans.push(...((await noting(problems, () => archive.catalog(span)))?.manifests ?? []));
  if (open) spans.push(open);
  watcher.planned?.(archive.snapshot, spans);

  const attachments = new Map();
  await inParallel(spans, async (span, ordinal) => {
    const name = canonical([corpus_id, history_lineage, span]);
    const result = passed.get(name) ?? (await checkSegment(archive, span));
    problems.push(...result.problems);
    // Messages may share a file. One that declares another size for it is checked by itself.
    for (const each of result.attachments) attachments.set(`${keyOf("attachments", each)} ${each.byte_count}`, each);
    if (!result.problems.length) {
      passed.set(name, result);
      findings.messages += result.messages;
      findings.byteCount += result.byteCount;
    }
    watcher.checked?.(ordinal, verdictOf(result.problems));
  });
  return attachments;
}

async function checkAttachments(findings, attachments, passed, watcher) {
  const problems = [];
  let done = 0;
  await inParallel([...attachments], async ([name, attachment]) => {
    if (passed.has(name) || (await noting(problems, () => findings.archive.attachment(attachment)))) {
      passed.set(name, true);
      findings.attachments += 1;
      findings.byteCount += attachment.byte_count;
    }
    watcher.checkedAttachments?.(++done, attachments.size);
  });
  for (const problem of new Map(problems.map((each) => [each.key, each])).values()) findings.problems.push(problem);
}

/**
 * Returns {archive, signature, problems, messages, attachments, byteCount}. The numbers count what passed.
 * `pinned` is as for `checkSignature`. `watcher.planned(snapshot, spans)` is called before the segments are read,
 * and again if a new snapshot is published meanwhile. `watcher.checked(ordinal, verdict)` is called after each segment,
 * and `watcher.checkedAttachments(done, total)` after each attachment.
 */
export async function verifyArchive(host, pinned = null, watcher = {}) {
  const passed = new Map();
  let head;
  for (let tries = 1; ; tries++) {
    const problems = [];
    head ??= await noting(problems, () => readHead(host));
    const archive = head && (await noting(problems, () => Archive.under(host, head)));
    const signature = archive && (await noting(problems, () => checkSignature(archive, pinned)));
    const findings = { archive, signature, problems, messages: 0, attachments: 0, byteCount: 0 };
    if (archive) {
      await noting(problems, () => archive.removals());
      await checkAttachments(findings, await checkSegments(findings, passed, watcher), passed, watcher);
    }
    // A new head can explain a missing object, but never wrong bytes.
    const mayBeGone = head && ["missing", "unfetched"].includes(verdictOf(problems)) && tries < MAX_HEADS;
    head = mayBeGone && (await laterHead(host, head));
    if (!head) return findings;
  }
}
