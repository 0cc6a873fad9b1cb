// Writes a message as one mail of an mboxrd file. It gives the same bytes as archiver/format/mbox.py, which shows them.

import { attachmentLine, attachmentsOf } from "./attachments.js";
import { toBase64 } from "./base64.js";
import { encode, encodeText } from "./canonical.js";

const SEPARATOR = "From archiver-export Thu Jan  1 00:00:00 1970\n";
const DOMAIN = "archiver.invalid";
const TYPES = {
  png: "image/png",
  jpg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
  pdf: "application/pdf",
  txt: "text/plain",
  bin: "application/octet-stream",
};
const PLAIN_WORDS = /^(?!.*=\?)[ -~]{0,900}$/;
const PLAIN_ID = /^[!-;=?-~]{1,998}$/;
const PLAIN_NAME = /^[A-Za-z0-9 ._+-]{1,200}$/;
const NUMBERED_PATCH = /^((?:\[[^[\]]*\] *)*?\[[^[\]]*?)(?<![0-9])([0-9]{1,4})(\/[0-9]{1,4} ?\])/;
const MAX_LINE_BYTES = 998;
// JavaScript's flag `m` would also take a CR or U+2028 for the end of a line, so these patterns look for LF themselves.
const DIFF = /(?<![^\n])(?:@@ -|diff -|\*{15})/;
const FROM_LINE = /(?<![^\n])(?=>*From )/g;

export const madeUpId = (messageId) => `${messageId}@${DOMAIN}`;

/** Returns the Message-ID that stands for a message: the mail's own if that is published, or else a made-up one. */
export function headerId(message) {
  const own = message.metadata?.["archiver.message-id"] ?? "";
  return PLAIN_ID.test(own) ? own : madeUpId(message.message_id);
}

/** Returns a conversation's events with the patches of each series in the order of their numbers, for `git am`. */
export function inSeriesOrder(events) {
  const [seen, series] = [new Map(), new Map()];
  for (const [position, event] of events.entries()) {
    const [, before, digits, after] = NUMBERED_PATCH.exec(event.data.title ?? "") ?? [];
    if (!digits) continue;
    const number = Number(digits);
    const place = `${number} ${before}${after}`;
    seen.set(place, (seen.get(place) ?? 0) + 1);
    const sending = `${seen.get(place)} ${before}${after}`;
    if (!series.has(sending)) series.set(sending, []);
    series.get(sending).push({ number, position, event });
  }
  const ordered = [...events];
  for (const patches of series.values()) {
    const byNumber = [...patches].sort((one, other) => one.number - other.number);
    patches.forEach(({ position }, index) => (ordered[position] = byNumber[index].event));
  }
  return ordered;
}

const base64Lines = (bytes) => toBase64(bytes).replace(/.{1,76}/g, "$&\n");

/** Eleven characters fit an encoded word of RFC 2047, even if each has four bytes. */
const pieces = (text) => text.match(/[^]{1,11}/gu) ?? [];

function words(given) {
  const text = given.replace(/[\x00-\x1f\x7f]/g, " ");
  if (PLAIN_WORDS.test(text)) return text;
  return pieces(text)
    .map((piece) => `=?utf-8?b?${toBase64(encodeText(piece))}?=`)
    .join("\n ");
}

const displayName = (name) => (PLAIN_WORDS.test(name) ? `"${name.replace(/["\\]/g, "\\$&")}"` : words(name));

const percentEncoded = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** Any name but a plain one is written in the continued form of RFC 2231. */
function fileName(name) {
  if (PLAIN_NAME.test(name)) return `filename="${name}"`;
  const [first = "", ...rest] = pieces(name).map(percentEncoded);
  return [`utf-8''${first}`, ...rest].map((piece, number) => `filename*${number}*=${piece}`).join(";\n ");
}

/** Finds the line that names the first attached patch, if the body goes on to show a diff. */
function lineOfShownPatch(message, files) {
  const { body, content_type: type } = message;
  for (const [ordinal, attachment] of attachmentsOf(message).entries()) {
    const line = attachmentLine(attachment, type);
    const at = body.indexOf(line);
    const isShown = at >= 0 && DIFF.test(body.slice(at + line.length));
    if (isShown && DIFF.test(new TextDecoder("latin1").decode(files[ordinal]))) {
      return body.slice(0, at).split("\n").length - 1;
    }
  }
  return undefined;
}

/** Indents the body from this line on, below `---`. Otherwise `git am` would apply an attached patch twice. */
function setAside(body, at) {
  if (at === undefined) return body;
  const lines = body.split("\n");
  return [...lines.slice(0, at), "---", ...lines.slice(at).map((line) => `  ${line}`)].join("\n");
}

function textPart(text, boundary) {
  const head = "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: ";
  const hasLongLine = text.split("\n").some((line) => encodeText(line).length > MAX_LINE_BYTES);
  if (text.includes(boundary) || /[\r\0]/.test(text) || hasLongLine) {
    return `${head}base64\n\n${base64Lines(encodeText(`${text}\n`))}`;
  }
  return `${head}8bit\n\n${text.replace(FROM_LINE, ">")}\n`;
}

/**
 * Returns the mail as text. `first` is the `headerId` of the conversation's first message, `parent` is
 * {messageId, headerId} or null, and `files` has the bytes of each attachment.
 */
export function encodeMail({ data: message, occurred_at: time }, first, parent, files) {
  const own = headerId(message);
  const indentedFrom = lineOfShownPatch(message, files);
  const envelope = {
    message: { ...message, body: "" },
    occurred_at: time,
    parent: parent?.messageId,
    indented_from: indentedFrom,
  };
  const references = [...new Set([first, parent?.headerId])].filter((other) => other && other !== own);
  const authorKey = /^[0-9a-f]{32}$/.exec(message.metadata?.["archiver.author"] ?? "")?.[0];
  const fields = {
    From: `${displayName(message.author)} <${authorKey ?? "unknown"}@${DOMAIN}>`,
    Date: new Date(`${time.slice(0, 19)}Z`).toUTCString().replace("GMT", "+0000"),
    Subject: words(message.title ?? ""),
    "Message-ID": `<${own}>`,
    "In-Reply-To": parent && `<${parent.headerId}>`,
    References: references.map((other) => `<${other}>`).join("\n "),
    "X-Archiver-Event": base64Lines(encode(envelope)).trimEnd().replaceAll("\n", "\n "),
    "MIME-Version": "1.0",
  };
  const lines = Object.entries(fields).map(([name, value]) => (value ? `${name}: ${value}\n` : ""));
  const head = SEPARATOR + lines.join("");
  const boundary = `=_${message.message_id}`;
  const text = textPart(setAside(message.body, indentedFrom), boundary);
  if (!files.length) return `${head}${text}\n`;
  const parts = attachmentsOf(message).map(
    ({ name, suffix }, ordinal) =>
      `Content-Type: ${TYPES[suffix]}\nContent-Transfer-Encoding: base64\n` +
      `Content-Disposition: attachment;\n ${fileName(name)}\n\n${base64Lines(files[ordinal])}`,
  );
  const body = [text, ...parts].map((part) => `\n--${boundary}\n${part}`).join("");
  return `${head}Content-Type: multipart/mixed; boundary="${boundary}"\n${body}\n--${boundary}--\n\n`;
}
