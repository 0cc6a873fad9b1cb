// Lists each link of the chain from the head to one message, with its hash. The list goes under Details.

import { minute } from "../../text.js";
import { HEAD_KEY, keyOf } from "../host.js";
import { counted, element, link, number, size, step } from "./elements.js";
import { problemItem } from "./failures.js";

/** Takes as much of `proveMessage`'s chain as has been checked, and returns list items. */
export function linksInWords(host, { head, archive, signature, spans, manifest, record, files = [] }) {
  const file = (folder, blob) => link(host.urlOf(keyOf(folder, blob)), element("code", blob.sha256.slice(0, 12)));
  const items = [];
  const add = (name, ...words) => items.push(step("ok", name, ...words));
  if (head) {
    const entry = link(host.urlOf(HEAD_KEY), "entry point");
    add("Head", "The archive's ", entry, " names this corpus, and its latest snapshot by SHA-256.");
  }
  if (archive) {
    const { published_at: time, at } = archive.snapshot;
    const facts = `It was published ${minute(time)} and ends at sequence ${number(at)}.`;
    add("Snapshot", file("snapshots", head.snapshot), ` has that hash. ${facts}`);
  }
  if (signature?.state === "signed") {
    const note = link(host.urlOf(keyOf("signatures", head.snapshot)), "A note");
    add("Signature", note, " that names this snapshot is signed by ", element("code", signature.key.text), ".");
  }
  if (spans?.catalog) {
    const range = `${number(spans.catalog.first_sequence)} to ${number(spans.catalog.last_sequence)}`;
    const words = ` has the hash that the snapshot gives, and lists the manifests for sequences ${range}.`;
    add("Catalog", file("catalogs", spans.catalog), words);
  }
  if (manifest) {
    const parent = spans.catalog ? "catalog" : "snapshot";
    const words = ` has the hash that the ${parent} gives, and ties one segment to this corpus and lineage.`;
    add("Manifest", file("manifests", spans.manifest), words);
  }
  if (!record) return items;
  const held = `holds exactly the ${counted(manifest.record_count, "record")} listed`;
  add(
    "Segment",
    file("segments", manifest),
    ` has the manifest's hash and size, ${size(manifest.byte_count)}, and ${held}.`,
  );
  add(
    "Frame",
    `At byte ${number(record.start)} lies this message, sequence ${number(record.event.sequence)}, with a correct CRC.`,
  );
  if (record.provenance) {
    const words = " has the manifest's hash, and says that the message was imported by ";
    add("Provenance", file("provenance", manifest.provenance), words, element("bdi", record.provenance.importer), ".");
  }
  for (const { attachment, problem } of files) {
    if (problem) items.push(problemItem(problem));
    else
      add(
        "Attachment",
        file("attachments", attachment),
        " has the hash and size that the message gives for ",
        element("bdi", attachment.name),
        ".",
      );
  }
  return items;
}
