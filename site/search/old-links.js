// Works out what a link to a message's earlier home points at, by the rules of archiver/format/old_links.py.

const MONTHS = "January February March April May June July August September October November December".split(" ");
const LIST_NAME = "[a-z0-9][a-z0-9_+.-]{0,63}";
const VOLUME = "(?:[0-9]{4}(?:-[a-z]{3,12}|q[1-4])?|(?:Week-of-Mon-)?[0-9]{8})";
const PIPERMAIL = new RegExp(
  String.raw`(?:^|/)(${LIST_NAME})/(${VOLUME})(?:/([0-9]{1,9})\.html|` +
    String.raw`(?:/(?:(?:index|thread|date|subject|author)\.html)?|\.txt(?:\.gz)?)?` +
    String.raw`(?:\?[^#]*)?(?:#(?:([0-9]{1,9})|.*))?$)`,
  "i",
);
const PIPERMAIL_FILE = new RegExp(`(?:^|/)(${LIST_NAME})/attachments/([0-9]{8})/`, "i");
const PIPERMAIL_LIST = new RegExp(
  String.raw`(?:^|/)(?:pipermail|private)/(${LIST_NAME})(?:/(?:index\.html)?)?(?:[?#]|$)`,
  "i",
);
const HYPERKITTY = new RegExp(
  String.raw`(?:^|/)list/([\w+-]{1,64})[@.][^/]+(?:/(?:message|thread)/([a-z2-7]{32})\b[^#]*(?:#([a-z2-7]{32}))?` +
    String.raw`|(?:/([0-9]{4})/([0-9]{1,2})(?:/[0-9]{1,2})?|/latest)?/?(?:[?#]|$))`,
  "i",
);
const ZULIP =
  /narrow\/(?:stream|channel)\/([0-9]+)[^/]*(?:\/(?:topic|subject)\/([^/]+))?(?:\/(?:near|with)\/([0-9]+))?/i;
const SLACK = /\/archives\/([^/]+)\/p([0-9]{10})([0-9]{6})|\/thread\/(\w+)-([0-9]{10})\.([0-9]{6})/i;
const DISCORD = /\/channels\/[0-9]+\/([0-9]+)\/([0-9]+)/;
const INBOX_INDEX = new RegExp(String.raw`/(${LIST_NAME})/\?t=([0-9]{4})([0-9]{2})`, "i");
// A redirect leads from an old index page to a month's page, and the browser carries a mail's anchor over to it.
const ANCHOR_IN_MONTH = /\/channels\/([^/]+)\/([0-9]{4}-[0-9]{2})(?:\.html)?#([0-9]{1,9})$/;
const MOST_FOLDERS = 6;

/** Undoes percent-encoding, and leaves a percent sign that begins no valid escape as it is. */
export function decoded(text) {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (run) =>
    new TextDecoder().decode(Uint8Array.from(run.slice(1).split("%"), (byte) => parseInt(byte, 16))),
  );
}

const key = (text) => ({ keys: [text.toLowerCase()] });
const list = (name, volume = "") => ({ list: name.toLowerCase(), volume });
const monthVolume = (year, month) => (MONTHS[month - 1] ? `${year}-${MONTHS[month - 1]}` : year);

function volumesOf(month) {
  const [year, number] = month.split("-");
  return [monthVolume(year, number), `${year}q${Math.ceil(number / 3)}`, year].map((name) => name.toLowerCase());
}

function base32(hex) {
  const bits = BigInt(`0x${hex}`).toString(2).padStart(160, "0");
  return bits.replace(/.{5}/g, (five) => "abcdefghijklmnopqrstuvwxyz234567"[parseInt(five, 2)]);
}

function zulip(stream, topic, number) {
  if (number) return key(`narrow/stream/${stream}/near/${number}`);
  if (!topic) return null;
  return key(`narrow/stream/${stream}/topic/${decoded(topic.replace(/\.(?=[0-9A-F]{2})/g, "%")).replace(/^✔ /, "")}`);
}

function slack(match) {
  const [channel, seconds, fraction] = match.slice(1).filter(Boolean);
  if (/^[A-Z][A-Z0-9]+$/.test(channel)) return { identity: `slack:${channel}:${seconds}.${fraction}` };
  return key(`archives/${channel}/p${seconds}${fraction}`);
}

function hyperKitty([, name, digest, within, year, month]) {
  return digest ? key(`message/${within ?? digest}`) : list(name, year && monthVolume(year, month));
}

function publicInbox(url) {
  const anchor = /#[mer]([0-9a-f]{40})$/i.exec(url);
  if (anchor) return key(`message/${base32(anchor[1])}`);
  const path = url.split(/[?#]/)[0].replace(/^\w*:\/\/[^/]*/, "");
  const folder = path
    .split("/")
    .slice(1)
    .map(decoded)
    .findLast((name) => name.slice(1, -1).includes("@"));
  if (folder) return { mailId: folder.replace(/[\s<>]/g, "") };
  const index = INBOX_INDEX.exec(url);
  return index && list(index[1], monthVolume(index[2], index[3]));
}

function pipermail([, name, volume, page, anchor]) {
  return page || anchor ? key(`${name}/${volume}/${page ?? anchor.padStart(6, "0")}.html`) : list(name, volume);
}

/** Returns {keys}, {mailId}, {identity} or {list, volume} for an address of a known form, and otherwise null. */
export function parseOldLink(url) {
  const text = decoded(url);
  const inZulip = ZULIP.exec(url);
  if (inZulip) return zulip(inZulip[1], inZulip[2], inZulip[3]);
  const read = (pattern, meaning) => pattern.test(text) && meaning(pattern.exec(text));
  return (
    read(ANCHOR_IN_MONTH, ([, name, month, anchor]) => ({
      keys: volumesOf(month).map((volume) => `${name}/${volume}/${anchor.padStart(6, "0")}.html`),
    })) ||
    read(SLACK, slack) ||
    read(DISCORD, ([, channel, id]) => ({ identity: `discord:${channel}:${id}` })) ||
    read(HYPERKITTY, hyperKitty) ||
    publicInbox(url) ||
    read(PIPERMAIL_FILE, ([, name, day]) => list(name, day)) ||
    read(PIPERMAIL, pipermail) ||
    read(PIPERMAIL_LIST, ([, name]) => list(name)) ||
    null
  );
}

/** Returns a key for each way in which the path of an address of an unknown form ends. */
export function endsOfPath(url) {
  const folders = decoded(url.split(/[?#]/)[0]).toLowerCase().split("/").filter(Boolean).slice(-MOST_FOLDERS);
  return { keys: folders.map((_, first) => folders.slice(first).join("/")) };
}

/** Returns the first of a list's months, such as `2010-04`, that lies in the volume. */
export function monthOf(volume, months) {
  const day = /([0-9]{4})([0-9]{2})[0-9]{2}$/.exec(volume);
  const wanted = (day ? monthVolume(day[1], Number(day[2])) : volume).toLowerCase();
  return months.find((month) => volumesOf(month).includes(wanted));
}
