// Shows the proof of one message, with each link of its chain in plain words.

import { minute } from "../../text.js";
import { NotInArchive, proveMessage } from "../chain.js";
import { remembered } from "../checkpoint.js";
import { canonical } from "../format/canonical.js";
import { BadObject, HEAD_KEY, keyOf, thisHost } from "../host.js";
import { changeInWords } from "../removals.js";
import { compareWithPage } from "../shown.js";
import { displayable } from "../body/text.js";
import {
  FAILURES,
  announce,
  copyable,
  counted,
  element,
  fill,
  link,
  listed,
  number,
  problemItem,
  size,
} from "./elements.js";
import { standingInWords } from "./standing.js";

const step = (tone, name, ...words) => element(`li.${tone}`, element("b", name), " ", ...words);

function stepsOf(host, { head, archive, spans, manifest, record }) {
  const file = (folder, blob) => link(host.urlOf(keyOf(folder, blob)), element("code", blob.sha256.slice(0, 12)));
  const range = (span) => `${number(span.first_sequence)} to ${number(span.last_sequence)}`;
  const snapshot = archive?.snapshot;
  return [
    head &&
      step(
        "ok",
        "Head",
        "The archive's ",
        link(host.urlOf(HEAD_KEY), "entry point"),
        " names this corpus, and its latest snapshot by SHA-256.",
      ),
    snapshot &&
      step(
        "ok",
        "Snapshot",
        file("snapshots", head.snapshot),
        ` has that hash. It was published ${minute(snapshot.published_at)} and covers ${counted(snapshot.record_count, "event")}.`,
      ),
    spans?.catalog &&
      step(
        "ok",
        "Catalog",
        file("catalogs", spans.catalog),
        ` has the hash that the snapshot gives, and lists the manifests for sequences ${range(spans.catalog)}.`,
      ),
    manifest &&
      step(
        "ok",
        "Manifest",
        file("manifests", spans.manifest),
        ` has the hash that the ${spans.catalog ? "catalog" : "snapshot"} gives, and ties one segment to this corpus and lineage.`,
      ),
    record &&
      step(
        "ok",
        "Segment",
        file("segments", manifest),
        ` has the manifest's hash and size, ${size(manifest.byte_count)}, and holds exactly the ${counted(manifest.record_count, "event")} listed.`,
      ),
    record &&
      step(
        "ok",
        "Frame",
        `At byte ${number(record.start)} lies this message, sequence ${number(record.event.sequence)}, with a correct CRC.`,
      ),
    record?.provenance &&
      step(
        "ok",
        "Provenance",
        file("provenance", manifest.provenance),
        " has the manifest's hash, and says that the message was imported by ",
        element("bdi", record.provenance.importer),
        ".",
      ),
  ];
}

function archivedMessage({ data, occurred_at: time }, open) {
  const byline = element(
    "p",
    element("bdi", data.author),
    ` · ${minute(time)}`,
    data.title && " · ",
    data.title && element("bdi", data.title),
  );
  const summary = element("summary", "The message as archived");
  return Object.assign(element("details.proof-archived", summary, byline, element("pre", displayable(data.body))), {
    open,
  });
}

function citations({ corpus_id, history_lineage }, { data, sequence }) {
  const reference = { corpus_id, message_id: data.message_id };
  return [
    copyable("Reference", canonical(reference)),
    copyable("Observation", canonical({ reference, history_lineage, sequence })),
  ];
}

/** Fills `holder` as the check goes on. With an `article`, that is compared with the event too. */
export async function showProof(holder, wanted, article, signal) {
  const host = thisHost(signal);
  const [verdict, steps, more] = [element("div.verdict"), element("ol.proof-chain"), element("div")];
  verdict.setAttribute("role", "status");
  fill(
    holder,
    verdict,
    steps,
    more,
    element(
      "p.proof-limits",
      "This shows integrity, not authorship: hashes cannot tell who wrote or published a message. This host also sent the checker, so ",
      link(host.urlOf("verify.html#independent"), "an independent check needs the command line"),
      ".",
    ),
  );
  announce(verdict, "working", "plain", "Checking…");
  try {
    const showSteps = (chain) => fill(steps, ...stepsOf(host, chain));
    const { archive, record, change } = await proveMessage(host, wanted, showSteps);
    if (change) steps.append(step("ok", change.kind === "corrected" ? "Corrected" : "Takedown", changeInWords(change)));
    const { compared, differences } = article ? compareWithPage(article, record) : { differences: [] };
    steps.append(...differences.map((difference) => step("bad", "This page", difference)));
    if (article && !differences.length) {
      // Only the conversation's id is compared, because its heading may come from another message.
      const shown = listed(compared.filter((part) => part !== "conversation"));
      steps.append(step("ok", "This page", `The ${shown} shown here are that event's.`));
    }

    const seen = remembered()?.snapshot;
    const since = seen && (await standingInWords(archive, seen));
    if (since) steps.append(step(since.tone, "Checkpoint", `${since.heading}. ${since.detail}`));
    fill(
      more,
      archivedMessage(record.event, !article || differences.length > 0),
      ...citations(archive.snapshot, record.event),
    );

    if (differences.length) {
      announce(
        verdict,
        "differs",
        "bad",
        "This page does not match the archive",
        "The archived message is intact, and is shown below.",
      );
    } else if (since?.tone === "bad") {
      announce(
        verdict,
        since.state,
        "bad",
        since.heading,
        "The message matches the archive as it is now, which is not the one you checked before.",
      );
    } else {
      const what = article
        ? "This message is shown as the archive holds it."
        : "The archive holds this message intact. No page was compared with it.";
      announce(verdict, "ok", "ok", "Verified", what);
    }
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof BadObject) {
      const { tone, heading, advice } = FAILURES[error.kind];
      steps.append(problemItem(error));
      announce(verdict, error.kind, tone, heading, advice);
    } else if (error instanceof NotInArchive) {
      announce(verdict, "absent", "bad", "Not in the archive", error.message);
    } else {
      announce(verdict, "error", "warn", "The check could not finish", String(error));
    }
  }
}
