// Finds the messages that a pasted id, reference or link names. archiver/search/lookup.py writes the tables.

import { sha256Hex } from "../verify/sha256.js";
import { Unreadable, viewOf, whole } from "./files.js";
import { endsOfPath, parseOldLink } from "./old-links.js";

const UUID = "[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}";
const MOST_CHARACTERS = 4000;
const PRIME = 2n ** 32n - 5n;
const ENTRY = 44;
const PARTS = 32;
const ADDRESS = /^(?:\w+:\/\/|\/|#narrow\/|www\.|[\w-]+(?:\.[\w-]+)+\/|list\/[^/]+\/)/;

export class Refused extends Error {}

const digitsOf = (uuid) => uuid.replaceAll("-", "").toLowerCase();
const dashed = (digits) => digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
const hexOf = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

function idAfter(lead, text, tail = "(?![0-9a-f])") {
  const found = new RegExp(`${lead}(${UUID})${tail}`, "i").exec(text);
  return found && dashed(digitsOf(found[1]));
}

/** Parses a reference or an observation, as JSON or as people retype it. */
function parseReference(text, corpusId) {
  const idsIn = (field) => {
    const found = [...text.matchAll(new RegExp(`\\b${field}\\W{1,20}(${UUID})(?![0-9a-f])`, "gi"))];
    return [...new Set(found.map((match) => dashed(digitsOf(match[1]))))];
  };
  const [[corpus, otherCorpus], [messageId, otherMessage]] = [idsIn("corpus_id"), idsIn("message_id")];
  if (!corpus || !messageId || otherCorpus || otherMessage) {
    throw new Refused('A reference has one corpus and one message, both UUIDs: {"corpus_id":"…","message_id":"…"}.');
  }
  if (corpus !== corpusId) {
    throw new Refused(
      `That reference is to corpus ${corpus}, and this archive is corpus ${corpusId}. ` +
        "A message with the same id here would be another message. Look it up in that corpus's archive.",
    );
  }
  const lineage = idsIn("history_lineage")[0] ?? null;
  return { messageId, lineage, sequence: Number(/\bsequence\W{1,20}(\d+)/i.exec(text)?.[1]) || null };
}

/** Returns some of {messageId, conversationId, mailId, lineage, sequence}, or what `parseOldLink` returns. */
export function parseWanted(pasted, corpusId) {
  const text = pasted.trim();
  if (text.length > MOST_CHARACTERS)
    throw new Refused("That is more than 4,000 characters. Paste only the id or link.");
  if (/\bcorpus_id\b|^\{.*\bmessage_id\b/is.test(text) && !/^<.*>$/.test(text)) return parseReference(text, corpusId);
  const bare = idAfter(`^["'{]?(?:urn:uuid:|#?m-|#)?`, text, `["'}]?$`);
  if (bare) return { messageId: bare, conversationId: bare, mailId: text };
  const linked = idAfter("(?:(?:#|%23)m-|[#&]message=|lookup(?:\\.html)?(?:#|\\?q=))", text);
  if (linked) return { messageId: linked };
  const conversation = idAfter("(?:^|/)c/[0-9a-f]{2}/", text);
  if (conversation) return { conversationId: conversation };
  const header = text.replace(/^(?:message-id|in-reply-to):/i, "");
  const name = (/<([^<>]*)>/.exec(header)?.[1] ?? header).replace(/[\s<>]/g, "");
  const isAddress = ADDRESS.test(name) || (!/[<@]/.test(header) && /\/|\.html$/.test(name));
  return isAddress ? (parseOldLink(name) ?? endsOfPath(name)) : { mailId: name };
}

/** Derives an id as archiver/format/ids.py does. The first mail with a Message-ID has the identity `mail:ID`. */
export async function derivedId(identity) {
  const digits = await sha256Hex(new TextEncoder().encode(identity));
  const variant = (8 | (parseInt(digits[16], 16) & 3)).toString(16);
  return dashed(`${digits.slice(0, 12)}8${digits.slice(13, 16)}${variant}${digits.slice(17, 32)}`);
}

/** Returns the entries under this id, or with `siblings` under all ids with the same first half, oldest first. */
async function entriesUnder(listing, wantedId, siblings) {
  const digits = digitsOf(wantedId);
  const spread = Number(BigInt(`0x${digits[12] === "8" ? digits.slice(0, 16) : digits}`) % PRIME);
  const inRun = async (run) => {
    const path = `lookup/${encodeURIComponent(run.name)}/${spread % run.shards}.bin`;
    const bytes = (await whole(path, "ARLK")).subarray(4);
    if (bytes.length % ENTRY) throw new Unreadable(path, "it is cut short");
    const found = [];
    for (let at = 0; at < bytes.length; at += ENTRY) {
      const id = hexOf(bytes.subarray(at, at + 16));
      if (!id.startsWith(siblings ? digits.slice(0, 16) : digits)) continue;
      found.push({
        id: dashed(id),
        leadsTo: dashed(hexOf(bytes.subarray(at + 16, at + 32))),
        sequence: Number(viewOf(bytes).getBigUint64(at + 32)),
        page: viewOf(bytes).getUint32(at + 40),
      });
    }
    return found;
  };
  const runs = listing.lookup.filter((run) => run.part === undefined || run.part === spread % PARTS);
  return (await Promise.all(runs.map(inRun))).flat();
}

/** Finds the message with this id, or with `siblings` all mails that have the same Message-ID. */
export async function findMessages(listing, messageId, siblings = false) {
  return (await entriesUnder(listing, messageId, siblings))
    .filter((entry) => entry.page)
    .map(({ id, leadsTo, sequence, page }) => ({ messageId: id, conversationId: leadsTo, sequence, page }));
}

/** Finds the messages that the key of an old link leads to. Of very many, it finds only the `most` oldest. */
export async function findByKey(listing, key, most) {
  const entries = await entriesUnder(listing, await derivedId(`old-link:${key}`), false);
  const aliases = entries.filter((entry) => !entry.page).slice(0, most);
  return (await Promise.all(aliases.map((alias) => findMessages(listing, alias.leadsTo)))).flat();
}
