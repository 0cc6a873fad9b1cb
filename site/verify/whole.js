// Checks every object that the head reaches. It goes on past a bad object, so that it can name them all.

import { Archive, MAX_HEADS, laterHead, readHead } from "./archive.js";
import { canonical } from "./format/canonical.js";
import { BadObject } from "./host.js";

const PARALLEL_SEGMENTS = 4;

/** Returns the most serious kind among `BadObject`s, or "ok". */
export const verdictOf = (problems) =>
  ["mismatch", "missing", "unfetched"].find((kind) => problems.some((problem) => problem.kind === kind)) ?? "ok";

/** Returns what `read` returns. If it throws a `BadObject`, that is added to `problems` instead. */
async function noting(problems, read) {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof BadObject)) throw error;
    problems.push(error);
    return undefined;
  }
}

async function checkSegment(archive, span) {
  const problems = [];
  const manifest = await noting(problems, () => archive.manifest(span));
  if (!manifest) return { problems };
  const segment = await noting(problems, () => archive.segment(manifest));
  await noting(problems, () => archive.provenance(manifest, segment?.records));
  return { problems, byteCount: manifest.byte_count };
}

const nothingPassed = (archive, problems) => ({ archive, problems, segments: 0, events: 0, byteCount: 0 });

async function checkSnapshot(archive, passed, watcher) {
  const { catalogs, open, corpus_id, history_lineage } = archive.snapshot;
  const findings = nothingPassed(archive, []);
  await noting(findings.problems, () => archive.removals());
  const spans = [];
  for (const span of catalogs) {
    spans.push(...((await noting(findings.problems, () => archive.catalog(span)))?.manifests ?? []));
  }
  if (open) spans.push(open);
  watcher.planned?.(archive.snapshot, spans);

  const waiting = spans.entries();
  const work = async () => {
    for (const [ordinal, span] of waiting) {
      const name = canonical([corpus_id, history_lineage, span]);
      const result = passed.get(name) ?? (await checkSegment(archive, span));
      findings.problems.push(...result.problems);
      if (!result.problems.length) {
        passed.set(name, result);
        findings.segments += 1;
        findings.events += span.record_count;
        findings.byteCount += result.byteCount;
      }
      watcher.checked?.(ordinal, verdictOf(result.problems));
    }
  };
  await Promise.all(Array.from({ length: PARALLEL_SEGMENTS }, work));
  return findings;
}

/**
 * Returns {archive, problems, segments, events, byteCount}. `watcher.planned(snapshot, spans)` is called
 * before the segments are read, and again if a new snapshot is published meanwhile. `watcher.checked(ordinal, verdict)`
 * is called after each segment.
 */
export async function verifyArchive(host, watcher = {}) {
  const passed = new Map();
  let problems = [];
  let head = await noting(problems, () => readHead(host));
  let findings = nothingPassed(null, problems);
  for (let tries = 1; head; tries++) {
    problems = [];
    const archive = await noting(problems, () => Archive.under(host, head));
    findings = archive ? await checkSnapshot(archive, passed, watcher) : nothingPassed(null, problems);
    // A new head can explain a missing object, but never wrong bytes.
    const mayBeGone = ["missing", "unfetched"].includes(verdictOf(findings.problems)) && tries < MAX_HEADS;
    head = mayBeGone && (await laterHead(host, head));
  }
  return findings;
}
