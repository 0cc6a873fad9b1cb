// Runs verify.html, which checks the archive or a mirror, the checkpoint, one linked message, and dropped files.

import { Archive } from "./archive.js";
import { forget, remember, remembered } from "./checkpoint.js";
import { canonical } from "./format/canonical.js";
import { HEAD_KEY, Host, thisHost } from "./host.js";
import { minute } from "../text.js";
import { acceptFiles } from "./view/dropped.js";
import { FAILURES, announce, counted, element, fill, number, problemItem, size } from "./view/elements.js";
import { SegmentMap } from "./view/map.js";
import { showProof } from "./view/proof.js";
import { notCompared, standingInWords } from "./view/standing.js";
import { verdictOf, verifyArchive } from "./whole.js";

const part = (id) => document.getElementById(id);
const mirrorAddress = /** @type {HTMLInputElement} */ (part("mirror-address"));
const { corpusId } = document.documentElement.dataset;
const ownRoot = thisHost().root.href;
const showVerdict = (state, ...words) => announce(part("verdict"), state, ...words);
let running = null;
let checkpointTurn = 0; // It rises with each update of the checkpoint's card, so that a slow answer cannot undo a later one.

/** Returns the folder that holds archive/, given its own address or that of a page in it. */
function rootOf(address) {
  const url = new URL(/^[a-z][a-z0-9+.-]*:\/\//i.test(address) ? address : `${location.protocol}//${address}`);
  if (!/^https?:$/.test(url.protocol)) throw new TypeError("not a web address");
  const path = url.pathname.replace(/\/(?:archive\/head\.json|(?:c\/[0-9a-f]{2}\/)?[^/]+\.html)$/, "/");
  return url.origin + path.replace(/\/?$/, "/");
}

function showCheckpoint({ state, tone = "plain", heading, detail = "" }) {
  const checkpoint = remembered();
  announce(part("standing"), state, tone, heading, detail);
  part("kept").hidden = !checkpoint;
  if (!checkpoint) return;
  const { sequence, snapshot } = checkpoint;
  part("kept-words").textContent =
    `Remembered: sequence ${number(sequence)}, published ${minute(snapshot.published_at)}.`;
  part("download").setAttribute("href", `data:application/json,${encodeURIComponent(canonical(checkpoint))}`);
}

function showNoCheckpoint() {
  checkpointTurn += 1;
  const detail = "Once the whole archive passes, this browser keeps a checkpoint of it.";
  showCheckpoint({ state: "none", heading: "Nothing remembered yet", detail });
}

const ownArchive = () => Archive.current(thisHost());

/** Anyone can make an archive whose hashes are right, so a mirror must also agree with this site. */
function compareMirror(mirror) {
  const witness = "this site's archive";
  return ownArchive().then(
    (own) => standingInWords(mirror, own.snapshot, witness),
    (error) => notCompared(error, witness),
  );
}

/** Compares the archive with a returning reader's checkpoint, which downloads at most one segment. */
async function compareOnArrival() {
  const seen = remembered()?.snapshot;
  if (!seen) return showNoCheckpoint();
  const turn = ++checkpointTurn;
  showCheckpoint({ state: "working", heading: "Comparing…" });
  const words = await ownArchive().then((archive) => standingInWords(archive, seen), notCompared);
  if (turn === checkpointTurn) showCheckpoint(words);
}

/** Only this site's own archive moves the checkpoint, and only forward, so that evidence is never overwritten. */
async function updateCheckpoint(archive, passed) {
  const seen = remembered()?.snapshot;
  const words = seen && (await standingInWords(archive, seen));
  const isOwn = archive.host.root.href === ownRoot;
  if (isOwn && passed && (!words || words.tone === "ok")) remember(archive.snapshot);
  checkpointTurn += 1;
  if (words) {
    showCheckpoint(isOwn ? words : { ...words, heading: `At ${archive.host.root.host}: ${words.heading}` });
  } else if (remembered()) {
    const detail = "When you come back, this page will say whether that history still stands.";
    showCheckpoint({ state: "saved", tone: "ok", heading: "Checkpoint saved", detail });
  } else if (isOwn && passed) {
    const detail = "This browser does not let the page keep a checkpoint.";
    showCheckpoint({ state: "none", tone: "warn", heading: "Nothing remembered", detail });
  }
  return words;
}

function adviceOn(problems, verdict, root) {
  const headAlone = problems.length === 1 && problems[0].key === HEAD_KEY;
  if (headAlone && verdict === "missing") return `There is no archive at ${root}. Check the address.`;
  if (verdict !== "unfetched" || new URL(root).origin === location.origin) return FAILURES[verdict].advice;
  const mixed = location.protocol === "https:" && root.startsWith("http:");
  const why = mixed
    ? "A page on HTTPS may not read a mirror on plain HTTP"
    : "The mirror may be down, or may not let other sites' pages read it (CORS)";
  return `This says nothing against the archive. ${why}. Its own verify page or the command line can check it.`;
}

async function report({ archive, problems, segments, events, byteCount }, root, signal) {
  const verdict = verdictOf(problems);
  const snapshot = archive?.snapshot;
  const isOurs = snapshot?.corpus_id === corpusId;
  const sinceCheckpoint = archive && (await updateCheckpoint(archive, verdict === "ok" && isOurs));
  const asMirror = archive && root !== ownRoot && (await compareMirror(archive));
  signal.throwIfAborted(); // Another check may have started while this one waited.
  const since = ["bad", "warn"]
    .map((tone) => [sinceCheckpoint, asMirror].find((words) => words?.tone === tone))
    .find(Boolean);
  fill(part("problems"), ...problems.slice(0, 1000).map(problemItem));
  if (snapshot) {
    const facts = {
      Address: root,
      Corpus: snapshot.corpus_id,
      Lineage: snapshot.history_lineage,
      Snapshot: `sequence ${number(snapshot.at)}, published ${minute(snapshot.published_at)}`,
    };
    fill(
      part("facts"),
      ...Object.entries(facts).flatMap(([name, value]) => [element("dt", name), element("dd", value)]),
    );
  }
  const proven = `${counted(events, "event")} in ${counted(segments, "segment")} (${size(byteCount)})`;
  if (verdict !== "ok") {
    const { tone, heading } = FAILURES[verdict];
    const failing = problems.filter((problem) => FAILURES[problem.kind].heading === heading);
    const rest = archive && ` ${proven} passed; what lies beneath a failed document was not checked.`;
    showVerdict(verdict, tone, `${heading}: ${counted(failing.length, "object")}`, adviceOn(problems, verdict, root), rest);
  } else if (!isOurs) {
    const detail = `That archive is intact, but it is not this site's corpus, ${corpusId}.`;
    showVerdict("other-corpus", "bad", "Another corpus", detail);
  } else if (since) {
    showVerdict(since.state, since.tone, since.heading, `${proven} are as the archive now declares. ${since.detail}`);
  } else {
    const detail = `${proven} are exactly what the archive declares. That is integrity, not authorship.`;
    showVerdict("ok", "ok", "Verified", detail, asMirror && ` ${asMirror.detail}`);
  }
}

async function verify(root) {
  running?.abort();
  const { signal } = (running = new AbortController());
  fill(part("problems"));
  fill(part("facts"));
  part("stop").hidden = false;
  showVerdict("working", "plain", "Checking…", root);
  part("verdict").scrollIntoView({ block: "nearest" });
  try {
    const map = new SegmentMap(part("map"));
    const watcher = {
      planned: (...given) => signal.aborted || map.planned(...given),
      checked: (...given) => signal.aborted || map.checked(...given),
    };
    const findings = await verifyArchive(new Host(root, signal), watcher);
    signal.throwIfAborted();
    await report(findings, root, signal);
  } catch (error) {
    if (!signal.aborted) showVerdict("error", "warn", "The check could not finish", String(error));
  }
  if (!signal.aborted) hideStop();
}

function hideStop() {
  if (document.activeElement === part("stop")) part("start").focus();
  part("stop").hidden = true;
}

let linkedProof = null;

function showLinkedMessage() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("message")) return;
  linkedProof?.abort();
  linkedProof = new AbortController();
  part("linked").hidden = false;
  const wanted = { corpusId, messageId: given.get("message").toLowerCase(), sequence: Number(given.get("sequence")) };
  part("linked-page").setAttribute("href", `lookup.html#${encodeURIComponent(wanted.messageId)}`);
  showProof(part("linked-proof"), wanted, null, linkedProof.signal);
}

part("start").addEventListener("click", () => verify(ownRoot));
part("stop").addEventListener("click", () => {
  running.abort();
  hideStop();
  showVerdict("stopped", "plain", "Stopped", "The archive as a whole is unproven.");
});
part("mirror").addEventListener("submit", (event) => {
  event.preventDefault();
  try {
    verify(rootOf(mirrorAddress.value.trim()));
  } catch {
    mirrorAddress.setCustomValidity("Give an address that starts with https:// or http://");
    mirrorAddress.reportValidity();
  }
});
mirrorAddress.addEventListener("input", () => mirrorAddress.setCustomValidity(""));
part("forget").addEventListener("click", () => {
  forget();
  showNoCheckpoint();
  part("start").focus({ preventScroll: true });
});
acceptFiles(part("drop"), part("drop-verdict"));
addEventListener("hashchange", showLinkedMessage);

part("own-address").textContent = ownRoot;
part("needs-script").hidden = true;
part("checks").hidden = false;
showLinkedMessage();
compareOnArrival();
