// Checks one message, and shows the outcome in a reader's words. The hashes go under Details.

import { minute } from "../../text.js";
import { displayable } from "../body/text.js";
import { NotInArchive, proveMessage } from "../chain.js";
import { canonical } from "../format/canonical.js";
import { BadObject, thisHost } from "../host.js";
import { rememberKey, rememberSnapshot, rememberedCheckpoint, rememberedKeys } from "../memory.js";
import { makeReceipt } from "../receipt.js";
import { changeInWords } from "../removals.js";
import { compareWithPage } from "../shown.js";
import {
  announce,
  button,
  copyable,
  counted,
  details,
  element,
  fill,
  listed,
  saveFile,
  siteLink,
  step,
  worstOf,
} from "./elements.js";
import { FAILURES, adviceOn, failureInWords, problemItem } from "./failures.js";
import { linksInWords } from "./links.js";
import { signatureInWords } from "./signature.js";
import { LAST_CHECK, standingInWords } from "./standing.js";

export function archivedMessage({ data, occurred_at: time }, open) {
  const title = data.title ? [" · ", element("bdi", data.title)] : [];
  const byline = element("p", element("bdi", data.author), ` · ${minute(time)}`, ...title);
  const summary = element("summary", "The message as archived");
  const body = element("pre", displayable(data.body));
  return Object.assign(element("details.proof-archived", summary, byline, body), { open });
}

function citations({ corpus_id, history_lineage }, { data, sequence }) {
  const reference = { corpus_id, message_id: data.message_id };
  return [
    copyable("Reference", canonical(reference)),
    copyable("Observation", canonical({ reference, history_lineage, sequence })),
  ];
}

function receiptOffer(chain) {
  const name = `${chain.record.event.data.message_id}.receipt.json`;
  const save = button("Save receipt", async () => {
    try {
      saveFile(name, "application/json", [await makeReceipt(chain)]);
    } catch (error) {
      fill(caption, ...[failureInWords(error, "No receipt was saved.").detail].flat(Infinity));
    }
  });
  const proves = chain.signature.note
    ? "who published this message"
    : "that this message is intact, but not who published it";
  const words = `One file that shows, even offline, ${proves}. It also holds the messages that are stored next to this one.`;
  const caption = Object.assign(element("span", words), { ariaLive: "polite" });
  return element("p.proof-receipt", save, caption);
}

/** Returns a result for each attachment that is not intact. */
function badAttachments(files) {
  return files
    .filter(({ problem }) => problem)
    .map(({ attachment, problem: { kind } }) => {
      const { tone, heading, verb } = FAILURES[kind];
      const warning = kind === "mismatch" ? "Do not rely on that file. " : "";
      const what = ["The message's text is intact, but its attachment ", element("bdi", attachment.name), ` ${verb}. `];
      return { state: kind, tone, heading, detail: [what, warning, adviceOn(kind)] };
    });
}

const PAGE_DIFFERS = {
  state: "differs",
  tone: "bad",
  heading: "This page does not match the archive",
  detail: "The archived message is intact. Rely on that, as it is shown below, and not on the page.",
};

/** Returns the list item about the reader's last check. A replaced history can be accepted from here. */
function historyItem(since, { archive, signature }, mayAccept) {
  const item = step(since.tone, since.heading, since.detail);
  const accept = button("Accept this change", () => {
    rememberSnapshot(archive.snapshot, signature.note?.whole);
    const accepted = step("ok", "Change accepted", "Later checks compare with the archive as it is now.");
    item.replaceWith(Object.assign(accepted, { tabIndex: -1 }));
    accepted.focus();
  });
  const actions = [...(since.actions ?? []), mayAccept && since.state === "new-lineage" && accept];
  if (actions.some(Boolean)) item.append(element("div.verify-actions", ...actions));
  return item;
}

/** Returns the verdict on a proven message, list items for what else was found, and whether the page differs. */
async function judge({ archive, signature, record, files, change }, article) {
  const { compared, differences } = article ? compareWithPage(article, record) : { compared: [], differences: [] };
  const seen = rememberedCheckpoint()?.snapshot;
  const since = seen && (await standingInWords(archive, seen, LAST_CHECK, false));
  const signer = signatureInWords(signature);
  const failures = [differences.length > 0 && PAGE_DIFFERS, ...badAttachments(files)];
  // An older or replaced history does not speak against this message, so only a rewritten one fails it.
  const failure = worstOf(...failures, signer, since?.tone === "bad" && since);

  const items = differences.map((difference) => step("bad", "This page", difference));
  for (const other of failures) {
    if (other && other !== failure) items.push(step(other.tone, other.heading, other.detail));
  }
  // Only the conversation's id is compared, because its heading may come from another message.
  const shown = listed(compared.filter((part) => part !== "conversation"));
  const passed = failure ? "plain" : "ok"; // Nothing is green beneath a failure.
  if (article && !differences.length)
    items.push(step(passed, "This page", `The ${shown} shown here are those in the archive.`));
  if (files.length && !files.some(({ problem }) => problem)) {
    items.push(step(passed, "Attachments", `${counted(files.length, "file")} downloaded and found intact.`));
  }
  if (change) items.push(step("plain", change.kind === "corrected" ? "Corrected" : "Takedown", changeInWords(change)));
  if (signer !== failure) items.push(step(signer.tone === "ok" ? passed : signer.tone, signer.heading, signer.detail));
  if (since && since !== failure) {
    items.push(historyItem({ ...since, tone: since.tone === "ok" ? passed : since.tone }, { archive, signature }, !failure));
  }

  const detail = article
    ? "This message is shown as the archive holds it."
    : "The archive holds this message intact. No page was compared with it.";
  const verdict = failure ?? { state: "ok", tone: "ok", heading: "Verified", detail };
  return { verdict, items, differs: differences.length > 0 };
}

function errorInWords(error) {
  if (!(error instanceof NotInArchive)) {
    return failureInWords(error, "The message may be unchanged, but that cannot be confirmed here.");
  }
  const { message: detail, technical, wasRemoved } = error;
  const actions = [wasRemoved && siteLink("about.html#removals", "See the record")];
  return {
    state: "absent",
    tone: wasRemoved ? "plain" : "bad",
    heading: "Not in the archive",
    detail,
    actions,
    technical,
  };
}

/** Fills `holder` as the check goes on, and returns the verdict. With an `article`, that is compared too. */
export async function showProof(holder, wanted, article, signal) {
  const host = thisHost(signal);
  const [status, facts, more] = [element("div.verdict"), element("ul.proof-chain.proof-facts"), element("div")];
  const links = element("ol.proof-chain");
  const limits = element(
    "p.proof-limits",
    "This shows integrity, not authorship: nothing here proves who wrote a message. This host also sent the checker, so ",
    siteLink("verify.html#independent", "an independent check needs the command line"),
    ".",
  );
  const folded = details(links);
  status.setAttribute("role", "status");
  fill(holder, status, facts, more, folded, limits);
  announce(status, { state: "working", heading: "Checking…" });
  let verdict;
  try {
    const showLinks = (chain) => fill(links, ...linksInWords(host, chain));
    const chain = await proveMessage(host, wanted, await rememberedKeys(), showLinks);
    const { archive, signature, record } = chain;
    if (signature.state === "signed") rememberKey(signature);
    const judged = await judge(chain, article);
    verdict = judged.verdict;
    fill(facts, ...judged.items);
    const archived = archivedMessage(record.event, !article || judged.differs);
    const mayKeep = chain.files.every(({ problem }) => !problem);
    fill(more, mayKeep && receiptOffer(chain), archived, ...citations(archive.snapshot, record.event));
  } catch (error) {
    if (signal.aborted) return null;
    if (error instanceof BadObject) links.append(problemItem(error));
    verdict = errorInWords(error);
  }
  if (verdict.technical) folded.append(element("p", verdict.technical));
  announce(status, { ...verdict, technical: null });
  return verdict;
}
