// Describes the outcome of `checkSignature`.

import { element, listed } from "./elements.js";

export const NOT_AUTHORSHIP = "A signature names the archive's publisher, not the author of a message.";

/** Shows a key's name and fingerprint, which together are the start of its verifier key. */
const keyName = ({ name, id }) => ["“", element("bdi", name), "” (fingerprint ", element("code", id), ")"];

function cosignersInWords({ cosigners }) {
  if (!cosigners.length) return "";
  const names = listed(cosigners.map((cosigner) => cosigner.replace(/\+(.+)/, " ($1)")));
  return [
    " This copy also carries cosignatures by ",
    element("bdi", names),
    ". They were not checked, as that takes their keys.",
  ];
}

function signed(signature) {
  const { key, trusted, changes } = signature;
  const history = changes.length
    ? [" The earlier key, ", keyName(trusted), ", signed the change to this one."]
    : trusted && " It is the key that this browser remembers for this site.";
  return {
    tone: "ok",
    heading: "Signed",
    detail: [
      "The archive is signed with the key ",
      keyName(key),
      ".",
      history,
      cosignersInWords(signature),
      ` ${NOT_AUTHORSHIP}`,
    ],
  };
}

function unchecked(signature) {
  const why = isSecureContext ? "This browser cannot check" : "On plain HTTP a browser cannot check";
  return {
    tone: "plain",
    heading: "The signature was not checked",
    detail: [
      "The archive claims to be signed with the key ",
      keyName(signature.key),
      `. ${why} such signatures, but the command line can.`,
      cosignersInWords(signature),
      ` ${NOT_AUTHORSHIP}`,
    ],
  };
}

const WORDS = {
  signed,
  unchecked,
  unsigned: () => ({ tone: "plain", heading: "Not signed", detail: "Nothing shows who published this archive." }),
  dropped: ({ trusted }, isMirror) => ({
    tone: isMirror ? "warn" : "bad",
    heading: "The signature is missing",
    detail: [
      "This site's archive was signed with the key ",
      keyName(trusted),
      isMirror
        ? ", but the mirror has no signature. It may be an old copy, or not come from the publisher."
        : ", and now has no signature. It may not come from the same publisher. Ask them before you rely on it.",
    ],
  }),
  "other-key": ({ key, trusted }) => ({
    tone: "bad",
    heading: "Signed with a different key",
    detail: [
      "This browser remembers the key ",
      keyName(trusted),
      ", which has not handed over to the one used here, ",
      keyName(key),
      ". The copy may be out of date, the publisher may have lost a key, or someone else may have made it. ",
      "Ask the publisher, by some other way than this site, before you trust the new key.",
    ],
  }),
  // Some hosts refuse to say that a file is absent, so this is what their unsigned archives look like too.
  unknown: ({ trusted }) => ({
    tone: trusted ? "warn" : "plain",
    heading: "The signature was not checked",
    detail: trusted
      ? [
          "A file that would tie the archive to the key ",
          keyName(trusted),
          " could not be downloaded. Try again later.",
        ]
      : "The host did not say whether the archive has one.",
  }),
};

export function signatureInWords(signature, isMirror = false) {
  const { state, key, error } = signature;
  const technical = error?.message ?? (key && `Verifier key: ${key.text}`);
  return { state, technical, ...WORDS[state](signature, isMirror) };
}
