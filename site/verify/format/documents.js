// The schemas of events and documents, with each rule that one of them can break by itself. See docs/format.md.

import {
  anyObject,
  encode,
  expect,
  integer,
  list,
  matching,
  object,
  oneOf,
  optional,
  satisfying,
  text,
} from "./canonical.js";

export const MAX_OBJECT_BYTES = 16 * 2 ** 20;
export const MAX_HEAD_BYTES = 4096;
export const CATALOG_LENGTH = 256;
const MAX_NOTE_BYTES = 4096;

const TIME = /^(?!0000)(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(?!0{6})\d{6})?Z$/;

export const digest = matching("a SHA-256 in 64 lower-case hex digits", /^[0-9a-f]{64}$/);
export const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const uuid = matching("a lower-case UUID", UUID);
export const sequence = integer(1, Number.MAX_SAFE_INTEGER);
const position = integer(0, Number.MAX_SAFE_INTEGER);
const time = satisfying("a UTC time such as 2026-10-21T09:30:00Z", isTime);

export function isTime(value) {
  const seconds = typeof value === "string" && TIME.exec(value)?.[1];
  return Boolean(seconds && new Date(`${seconds}Z`).toJSON()?.startsWith(seconds));
}

const metadataKey = matching("keys of 1 to 64 of a-z, 0-9, _, . and -", /^[a-z0-9_.-]{1,64}$/);
function metadata(value, name) {
  anyObject(value, name);
  for (const [key, entry] of Object.entries(value)) {
    metadataKey(key, name);
    text(entry, name);
  }
}

const DATA = {
  "message.created": object({
    message_id: uuid,
    conversation_id: uuid,
    author: text,
    body: text,
    content_type: oneOf("text/plain", "text/markdown"),
    title: optional(text),
    channel: optional(text),
    metadata: optional(metadata),
  }),
  "relationship.asserted": object({
    relationship_id: uuid,
    source_message_id: uuid,
    target_message_id: uuid,
    kind: matching("a kind such as replies-to", /^[a-z][a-z0-9-]{0,63}$/),
    author: optional(text),
  }),
  "relationship.retracted": object({ relationship_id: uuid, author: optional(text) }),
};

/** The event types are listed in the order of their type codes, from 1. */
export const EVENT_TYPES = Object.keys(DATA);

export const isMessage = (record) => record.event.type === "message.created";

export const EVENT = object(
  { schema_version: oneOf(1), type: oneOf(...EVENT_TYPES), sequence, occurred_at: time, data: anyObject },
  (event) => DATA[event.type](event.data, "data"),
);

const identity = { corpus_id: uuid, history_lineage: uuid };
const blobFields = { sha256: digest, byte_count: integer(1, MAX_OBJECT_BYTES) };
const blob = object(blobFields);
const span = object(
  { ...blobFields, first_sequence: sequence, last_sequence: sequence, record_count: sequence },
  ({ first_sequence: first, last_sequence: last, record_count: count }) =>
    expect(count <= last - first + 1, `${count} records cannot lie in ${first}..${last}`),
);

const risesStrictly = (values) => values.every((value, i) => !i || values[i - 1] < value);
export const recordsIn = (spans) => spans.reduce((sum, each) => sum + each.record_count, 0);

function expectRising(spans) {
  expect(
    spans.every((each, i) => !i || spans[i - 1].last_sequence < each.first_sequence),
    "its spans overlap",
  );
}

export const PROVENANCE = object(
  {
    message_id: uuid,
    sequence,
    importer: text,
    imported_at: time,
    source: object({ corpus_id: uuid, message_id: uuid }),
    content_mode: oneOf("copied", "transformed", "summarized", "quoted"),
    verification_status: oneOf("unverified", "integrity_verified"),
    source_history_lineage: optional(uuid),
    source_sequence: optional(sequence),
    source_manifest_sha256: optional(digest),
    claimed_source_author: optional(text),
    verification_detail: optional(text),
  },
  (line) => {
    const together = !line.source_history_lineage === !line.source_sequence;
    expect(together, "source_history_lineage and source_sequence come together or not at all");
    expect(encode(line).length < MAX_NOTE_BYTES, `a provenance line has at most ${MAX_NOTE_BYTES} bytes`);
  },
);

export const REMOVAL = object({ message_ids: list(uuid, 1), removed_at: time }, (line) =>
  expect(risesStrictly(line.message_ids), "message_ids must be sorted, each once"),
);

const forkAncestry = object(
  {
    source_corpus_id: uuid,
    source_history_lineage: uuid,
    through_sequence: position,
    forked_at: time,
    source_manifest_sha256: optional(digest),
    context: optional(text),
  },
  (ancestry) =>
    expect(encode(ancestry).length <= MAX_NOTE_BYTES, `a fork ancestry has at most ${MAX_NOTE_BYTES} bytes`),
);

export const MANIFEST = object(
  {
    manifest_version: oneOf(1),
    format_version: oneOf(4),
    ...identity,
    ...blobFields,
    record_count: sequence,
    sequences: list(sequence),
    provenance: optional(blob),
  },
  ({ record_count: count, sequences }) => {
    expect(sequences.length === count, `record_count is ${count}, but ${sequences.length} sequences are listed`);
    expect(risesStrictly(sequences), "sequences do not rise strictly");
  },
);

export const CATALOG = object(
  { catalog_version: oneOf(1), ...identity, manifests: list(span, 1, CATALOG_LENGTH) },
  (catalog) => expectRising(catalog.manifests),
);

export const SNAPSHOT = object(
  {
    snapshot_version: oneOf(1),
    ...identity,
    at: position,
    record_count: position,
    published_at: time,
    catalogs: list(span),
    open: optional(span),
    previous: optional(blob),
    supersedes: optional(object({ history_lineage: uuid, at: position, snapshot: optional(blob) })),
    fork_ancestry: optional(forkAncestry),
    removals: optional(blob),
  },
  (snapshot) => {
    const { at, record_count: count, catalogs, open } = snapshot;
    expect(
      snapshot.fork_ancestry?.source_corpus_id !== snapshot.corpus_id,
      "fork_ancestry names this corpus as its own source",
    );
    expect(snapshot.supersedes?.history_lineage !== snapshot.history_lineage, "the lineage supersedes itself");
    const spans = open ? [...catalogs, open] : catalogs;
    expectRising(spans);
    const last = spans.at(-1)?.last_sequence ?? 0;
    expect(at === last, `at is ${at}, but the last event beneath is ${last}`);
    expect(count === recordsIn(spans), `record_count is ${count}, but ${recordsIn(spans)} records lie beneath`);
  },
);

export const HEAD = object({ head_version: oneOf(1), ...identity, at: position, snapshot: blob });

export const CHECKPOINT = object(
  { checkpoint_version: oneOf(1), ...identity, sequence: position, snapshot: SNAPSHOT },
  ({ corpus_id, history_lineage, sequence: at, snapshot }) => {
    const agree =
      snapshot.corpus_id === corpus_id && snapshot.history_lineage === history_lineage && snapshot.at === at;
    expect(agree, "the checkpoint and its snapshot disagree");
  },
);
