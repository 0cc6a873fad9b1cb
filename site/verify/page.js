// Runs verify.html, which checks the archive or a mirror, its signer, its history, a linked message and dropped files.

import { Archive } from "./archive.js";
import { Host, thisHost } from "./host.js";
import { rememberedCheckpoint, rememberedKeys } from "./memory.js";
import { acceptFiles } from "./view/dropped.js";
import { announce, fill, part, worstOf } from "./view/elements.js";
import { FAILURES, failureInWords } from "./view/failures.js";
import { HistoryCard } from "./view/history-card.js";
import { SegmentMap } from "./view/map.js";
import { showProof } from "./view/proof.js";
import { PublisherCard } from "./view/publisher-card.js";
import { findingsInDetail, findingsInWords } from "./view/report.js";
import { signatureInWords } from "./view/signature.js";
import { THIS_SITE, notCompared, standingInWords } from "./view/standing.js";
import { verifyArchive } from "./whole.js";

const mirrorAddress = /** @type {HTMLInputElement} */ (part("mirror-address"));
const { corpusId } = document.documentElement.dataset;
const ownRoot = thisHost().root.href;

/** The latest verdicts on the linked message, this site's whole archive and the archive shown, and those of the cards. */
const verdicts = { linked: null, own: null, shown: null, history: null, signer: null };
let lastCheck = null;
let running = null;
let linkedProof = null;

// The last check was judged against what the browser remembered, so it is repeated when the reader changes that.
const historyCard = new HistoryCard(
  (history) => noteVerdicts({ history }),
  () => lastCheck && report(lastCheck),
);
const publisherCard = new PublisherCard(
  (signer) => {
    noteVerdicts({ signer });
    historyCard.updateDownload();
  },
  () => lastCheck && verify(lastCheck.root),
);

function noteVerdicts(latest) {
  const { linked, own, shown, history, signer } = Object.assign(verdicts, latest);
  const doubts = {
    damage: [linked, own].some((verdict) => verdict && Object.hasOwn(FAILURES, verdict.state)),
    signer: worstOf(signer),
    other: worstOf(linked, shown, history),
  };
  const doubt = Object.keys(doubts).find((name) => doubts[name]) ?? null;
  for (const card of [historyCard, publisherCard]) card.setDoubt(doubt);
}

function showVerdict(verdict) {
  announce(part("verdict"), { ...verdict, technical: null });
  noteVerdicts({ shown: verdict });
}

/** Returns the folder that holds archive/, given its own address or that of a page in it. */
function rootOf(address) {
  const url = new URL(/^[a-z][a-z0-9+.-]*:\/\//i.test(address) ? address : `${location.protocol}//${address}`);
  if (!/^https?:$/.test(url.protocol)) throw new TypeError("not a web address");
  const path = url.pathname.replace(/\/(?:archive\/head\.json|(?:c\/[0-9a-f]{2}\/)?[^/]+\.html)$/, "/");
  return url.origin + path.replace(/\/?$/, "/");
}

/** Anyone can make an archive whose hashes are right, so a mirror must also agree with this site. */
const compareWithThisSite = (mirror) =>
  Archive.current(thisHost()).then(
    (own) => standingInWords(mirror, own.snapshot, THIS_SITE),
    (error) => notCompared(error, THIS_SITE),
  );

/** Shows the verdict on a check. Only this site's own archive changes what the browser remembers. */
async function report({ findings, root, signal }) {
  const { archive, signature, problems } = findings;
  const isMirror = root !== ownRoot;
  const seen = rememberedCheckpoint()?.snapshot;
  const since = archive && seen && (await standingInWords(archive, seen));
  const comparisons = [since, archive && isMirror && (await compareWithThisSite(archive))].filter(Boolean);
  if (signal.aborted) return; // The reader stopped this check, or began another, while it waited.
  const signer = signature && signatureInWords(signature, isMirror);
  const verdict = findingsInWords(findings, { root, isMirror, corpusId, signer, comparisons });
  if (!isMirror) {
    const passed = !problems.length && archive.snapshot.corpus_id === corpusId && !worstOf(signer);
    noteVerdicts({ own: verdict });
    publisherCard.update(signature);
    if (archive) historyCard.update(findings, since, passed);
  }
  fill(part("details"), findingsInDetail(findings, root, verdict));
  showVerdict(verdict);
}

async function verify(root) {
  running?.abort();
  const { signal } = (running = new AbortController());
  lastCheck = null;
  publisherCard.comparedHost = new Host(root);
  fill(part("details"));
  part("stop").hidden = false;
  showVerdict({ state: "working", heading: "Checking…", detail: root });
  part("verdict").scrollIntoView({ block: "nearest" });
  try {
    await arrival; // It remembers this site's key, which a mirror must share.
    const map = new SegmentMap(part("map"), signal);
    const findings = await verifyArchive(new Host(root, signal), await rememberedKeys(), map);
    signal.throwIfAborted();
    await report((lastCheck = { findings, root, signal }));
  } catch (error) {
    if (!signal.aborted) showVerdict(failureInWords(error, ""));
  }
  if (!signal.aborted) hideStop();
}

function hideStop() {
  if (document.activeElement === part("stop")) part("start").focus();
  part("stop").hidden = true;
}

async function showLinkedMessage() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("message")) return;
  linkedProof?.abort();
  linkedProof = new AbortController();
  part("linked").hidden = false;
  const wanted = { corpusId, messageId: given.get("message").toLowerCase(), sequence: Number(given.get("sequence")) };
  part("linked-page").setAttribute("href", `lookup.html#${encodeURIComponent(wanted.messageId)}`);
  const linked = await showProof(part("linked-proof"), wanted, null, linkedProof.signal);
  if (linked) noteVerdicts({ linked });
}

part("start").addEventListener("click", () => verify(ownRoot));
part("stop").addEventListener("click", () => {
  running.abort();
  hideStop();
  showVerdict({ state: "stopped", heading: "Stopped", detail: "The archive as a whole is not confirmed." });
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
acceptFiles(part("drop"), part("drop-verdict"), part("drop-message"));
addEventListener("hashchange", showLinkedMessage);

part("own-address").textContent = ownRoot;
part("needs-script").hidden = true;
part("checks").hidden = false;
const arrival = publisherCard.checkOnArrival();
historyCard.compareOnArrival();
showLinkedMessage();
