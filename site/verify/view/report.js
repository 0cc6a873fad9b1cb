// Puts the findings on a whole archive, this site's or a mirror, into a reader's words.

import { minute } from "../../text.js";
import { HEAD_KEY } from "../host.js";
import { verdictOf } from "../whole.js";
import { counted, details, element, listed, number, size, worstOf } from "./elements.js";
import { FAILURES, adviceOn, problemItem } from "./failures.js";

const MAX_PROBLEMS_LISTED = 1000;
const FILES = {
  segments: "message file",
  attachments: "attachment",
  signatures: "signature",
  keys: "signature",
  removals: "removal record",
  provenance: "import record",
};

function passedInWords({ messages, attachments, byteCount }) {
  const files = attachments ? ` and ${counted(attachments, "attachment")}` : "";
  return `${counted(messages, "message")}${files} (${size(byteCount)})`;
}

function unreachableMirror(root) {
  const why =
    location.protocol === "https:" && root.startsWith("http:")
      ? "A page on HTTPS may not read a mirror on plain HTTP"
      : "The mirror may be down, or may not let other sites' pages read it (CORS)";
  return `This says nothing against the archive. ${why}. Its own verify page or the command line can check it.`;
}

function problemsInWords(findings, root, isMirror) {
  const { archive, problems } = findings;
  const state = verdictOf(problems);
  const { tone, heading } = FAILURES[state];
  if (state === "missing" && problems[0].key === HEAD_KEY) {
    return { state, tone, heading, detail: `There is no archive at ${root}. Check the address.` };
  }
  const sentences = Object.entries(FAILURES).map(([kind, { verb, plural }]) => {
    const names = problems.filter((each) => each.kind === kind).map(({ folder }) => FILES[folder] ?? "contents file");
    const counts = [...new Set(names)].map((name) => counted(names.filter((each) => each === name).length, name));
    return names.length > 0 && `${listed(counts)} ${names.length === 1 ? verb : plural}. `;
  });
  const rest = archive
    ? `${passedInWords(findings)} passed; the rest is not confirmed. `
    : "No message could be checked. ";
  const mirrorAdvice =
    state === "unfetched" ? unreachableMirror(root) : "Use this site instead, and tell the mirror's operator.";
  return { state, tone, heading, detail: [sentences, rest, isMirror ? mirrorAdvice : adviceOn(state)] };
}

/**
 * Returns the verdict. `signer` describes the signature, and `comparisons` how the archive stands to the reader's last
 * check and, for a mirror, to this site.
 */
export function findingsInWords(findings, { root, isMirror, corpusId, signer, comparisons }) {
  if (findings.problems.length) return problemsInWords(findings, root, isMirror);
  if (findings.archive.snapshot.corpus_id !== corpusId) {
    const detail = "That archive is intact, but it is not the one that this site shows.";
    return { state: "other-corpus", tone: "bad", heading: "A different archive", detail };
  }
  const passed = `${passedInWords(findings)} checked and found intact. `;
  const concern = worstOf(signer, ...comparisons);
  if (concern) return { ...concern, detail: [concern.detail, " Apart from that: ", passed] };
  const limits = signer.state === "signed" ? signer.detail : [`${signer.heading}. `, signer.detail];
  const change = comparisons.find(({ state }) => state === "new-lineage");
  if (change) return { ...change, heading: `Intact. ${change.heading}`, detail: [passed, change.detail, " ", limits] };
  const asMirror = isMirror && `${comparisons.at(-1).detail} `;
  return { state: "ok", tone: "ok", heading: "Verified", detail: [passed, asMirror, limits] };
}

/** Returns the Details of a check: each bad object, and the ids of what was checked. */
export function findingsInDetail({ archive, signature, problems }, root, verdict) {
  const { corpus_id, history_lineage, at, published_at } = archive?.snapshot ?? {};
  const facts = {
    Address: root,
    Corpus: corpus_id,
    Lineage: history_lineage,
    Snapshot: archive && `sequence ${number(at)}, published ${minute(published_at)}`,
    Key: signature?.key?.text,
    Note: verdict.technical,
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [element("dt", name), element("dd", value)] : [],
  );
  const list = element("ul.proof-chain", ...problems.slice(0, MAX_PROBLEMS_LISTED).map(problemItem));
  return details(Object.assign(list, { id: "problems" }), Object.assign(element("dl", ...rows), { id: "facts" }));
}
