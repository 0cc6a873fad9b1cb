// The part of the verify page that checks files from the reader's own disk: a receipt, or a segment and what goes with it.

import { isMessage } from "../format/documents.js";
import { BadObject, thisHost } from "../host.js";
import { rememberedKeys } from "../memory.js";
import { matchAttachments, placeInArchive, verifyPortable, verifyReceipt } from "../portable.js";
import { announce, counted, day, element, fill, listed, number, worstOf } from "./elements.js";
import { FAILURES, failureInWords } from "./failures.js";
import { archivedMessage } from "./proof.js";
import { signatureInWords } from "./signature.js";

const ROLES = { segment: /\.v4$/, sidecar: /\.json$/, provenance: /\.jsonl$/ };
const PLACES = {
  listed: "This site's archive holds that very segment.",
  unlisted:
    "This site's archive does not list it. It may be an earlier state of a segment, divided differently, or made up.",
  "other-lineage": "It belongs to another version of the history than this site's.",
  "other-corpus": "It belongs to a different archive from this site's.",
  unknown: "This site's archive could not be read, to see whether it holds that segment.",
};
const NEEDS_SEGMENT = {
  state: "waiting",
  heading: "Add the segment",
  detail:
    "Its name ends in .v4. Unpack a .v4.zst first. An attachment is checked against the segment that holds its message.",
};
const TOO_MANY = { state: "waiting", tone: "warn", heading: "Give one segment or receipt at a time" };

/** Anyone can write a receipt whose hashes are right, and sign it with a key of their own. Returns why not to trust it. */
function doubtAbout(signature, signer) {
  const { state, key, pinned } = signature;
  if (!key) return "It is not signed, so anyone could have written it.";
  if (state === "unchecked") return ["The signature was not checked. ", signer.detail];
  if (!pinned)
    return [
      signer.detail,
      " This browser does not know that key, so compare the one under Details with the publisher's.",
    ];
  if (pinned.retired_keys?.includes(key.text)) {
    return "It is signed with a key that this site's publisher has since replaced. It is genuine unless that key was stolen.";
  }
  return (
    state === "other-key" &&
    "Its key is not the one that this browser remembers for this site. Compare the one under Details with the publisher's."
  );
}

async function checkReceipt(file) {
  const { corpusId } = document.documentElement.dataset;
  const { snapshot, record, signature } = await verifyReceipt(file, corpusId, await rememberedKeys());
  const signer = signatureInWords(signature);
  const archive = snapshot.corpus_id === corpusId ? "this archive" : "a different archive from this site's";
  const held = `The receipt says that the message below was in ${archive} on ${day(snapshot.published_at)}. `;
  const shown = { message: archivedMessage(record.event, true), technical: signer.technical };
  const doubt = doubtAbout(signature, signer);
  if (!doubt)
    return { ...shown, state: "ok", tone: "ok", heading: "The receipt is genuine", detail: [held, signer.detail] };
  const heading = "Intact, but its publisher is not confirmed";
  return { ...shown, state: signature.state, tone: "warn", heading, detail: [held, doubt] };
}

async function placeOf(manifest) {
  try {
    return await placeInArchive(thisHost(), manifest);
  } catch (error) {
    if (error instanceof BadObject) return "unknown";
    throw error;
  }
}

async function checkSegment(files) {
  const { records, manifest } = await verifyPortable(files);
  const { matched, strangers } = await matchAttachments(records, files.others);
  const range = `Sequences ${number(records[0].event.sequence)} to ${number(records.at(-1).event.sequence)}.`;
  const held = [
    `${files.segment.name} holds ${counted(records.filter(isMessage).length, "message")}. `,
    matched.length > 0 && `They name ${counted(matched.length, "attachment")} that you gave, byte for byte. `,
  ];
  const stranger = strangers.length > 0 && {
    state: "mismatch",
    ...FAILURES.mismatch,
    detail: [
      "No message in that segment has an attachment with the contents of ",
      element("bdi", listed(strangers)),
      ".",
    ],
  };
  if (!manifest) {
    const detail = [held, `Nothing says whose they are. Add its sidecar, ${files.segment.name}.manifest.json.`];
    return worstOf(stranger, {
      state: "unattributed",
      tone: "warn",
      heading: "Unattributed",
      detail,
      technical: range,
    });
  }
  const place = await placeOf(manifest);
  const unchecked =
    manifest.provenance && !files.provenance && " The provenance file that it cites was not given, so was not checked.";
  return (
    stranger || {
      state: place,
      tone: place === "listed" ? "ok" : "warn",
      heading: "The segment matches its sidecar",
      detail: [held, PLACES[place], unchecked],
      technical: `${range} The sidecar names corpus ${manifest.corpus_id}, lineage ${manifest.history_lineage}.`,
    }
  );
}

async function check(files) {
  try {
    return await (files.receipt ? checkReceipt(files.receipt) : files.segment ? checkSegment(files) : NEEDS_SEGMENT);
  } catch (error) {
    if (!(error instanceof BadObject)) return failureInWords(error, "");
    const { tone, heading } = FAILURES[error.kind];
    const problem =
      error.kind === "mismatch" ? "is damaged, was altered, or does not belong with the others" : "cannot be read";
    const detail = [element("bdi", error.key), ` ${problem}. Get a fresh copy.`];
    return { state: error.kind, tone, heading, detail, technical: error.message };
  }
}

/** A receipt is known by its contents, since people rename files. Its keys are sorted, and a manifest's begin otherwise. */
async function roleOf(file) {
  const start = await file
    .slice(0, 32)
    .text()
    .catch(() => "");
  if (/^\{\s*"(?:attachments|catalog|manifest|receipt_version)":/.test(start) || /receipt.*\.json$/.test(file.name))
    return "receipt";
  return Object.keys(ROLES).find((role) => ROLES[role].test(file.name)) ?? "others";
}

/** Returns {receipt?, segment?, sidecar?, provenance?, others}, or null if two files have one role. */
async function sorted(given) {
  const files = { others: [] };
  for (const file of given) {
    const role = await roleOf(file);
    if (role === "others") files.others.push(file);
    else if (files[role]) return null;
    else files[role] = file;
  }
  return files;
}

export function acceptFiles(zone, verdict, messageHolder) {
  let files = null;
  let turn = 0;
  const take = async (given) => {
    const mine = ++turn;
    announce(verdict, { state: "working", heading: "Checking…" });
    fill(messageHolder);
    const added = await sorted(given);
    // The files of one segment may come one by one. A second segment, or a receipt, starts afresh.
    const isFresh = !added || !files || added.receipt || files.receipt || (added.segment && files.segment);
    files = isFresh ? added : { ...files, ...added, others: added.others.length ? added.others : files.others };
    const result = files ? await check(files) : TOO_MANY;
    if (mine !== turn) return;
    announce(verdict, result);
    fill(messageHolder, result.message);
  };
  const input = zone.querySelector("input");
  input.addEventListener("change", () => {
    take([...input.files]);
    input.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") take([...event.dataTransfer.files]);
    });
  }
}
