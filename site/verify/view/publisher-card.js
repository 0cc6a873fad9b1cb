// The card "Who published it", which checks this site's signature and remembers the key.

import { Archive, underCurrentHead } from "../archive.js";
import { Malformed } from "../format/canonical.js";
import { CannotCheck, parseVerifierKey } from "../format/note.js";
import { thisHost } from "../host.js";
import { forgetKeys, rememberKey, rememberedKeys } from "../memory.js";
import { checkSignature, roleOf } from "../signature.js";
import { Card } from "./card.js";
import { button, part } from "./elements.js";
import { failureInWords } from "./failures.js";
import { signatureInWords } from "./signature.js";

const UNCONFIRMED = { heading: "Signed, but not confirmed intact" };
const ROLES = {
  publisher: { tone: "ok", heading: "That is the publisher's key", detail: "It signed the archive at " },
  predecessor: {
    tone: "ok",
    heading: "That was the publisher's key",
    detail: "It handed over to the key that signed the archive at ",
  },
  cosigner: {
    tone: "ok",
    heading: "That key cosigned",
    detail: "Its holder states that they checked the whole archive at ",
  },
  stranger: { tone: "bad", heading: "That key did not sign", detail: "It has no signature on the archive at " },
};

const readSignature = (host, pinned) =>
  underCurrentHead(host, async (head) => {
    const archive = await Archive.under(host, head);
    return { archive, signature: await checkSignature(archive, pinned) };
  });

const unknownPublisher = (error) => failureInWords(error, "Who published this copy cannot be confirmed.");

/** Checks a verifier key that the reader got elsewhere against the archive at `host`. */
async function compareKey(text, host) {
  try {
    const key = await parseVerifierKey(text);
    const { archive, signature } = await readSignature(host, null);
    if (signature.state === "unknown") throw signature.error;
    const state = signature.note ? await roleOf(key, archive, signature) : "stranger";
    return { ...ROLES[state], state, detail: `${ROLES[state].detail}${host.root}.` };
  } catch (error) {
    if (error instanceof CannotCheck) {
      const detail = "That takes HTTPS and a recent browser, or the command line.";
      return { state: "unchecked", heading: "The signature was not checked", detail };
    }
    if (!(error instanceof Malformed)) return unknownPublisher(error);
    return {
      state: "malformed",
      tone: "warn",
      heading: "That is not a verifier key",
      detail: `Copy all of it: ${error.message}.`,
    };
  }
}

export class PublisherCard extends Card {
  /** A pasted key is compared with this archive: the one last verified on the page, which may be a mirror. */
  comparedHost = thisHost();

  /** `onShow` is called with each result, and `onAccept` when the reader gives up the remembered key. */
  constructor(onShow, onAccept) {
    super(part("signature"), UNCONFIRMED, onShow);
    this.onAccept = onAccept;
    const keyCard = new Card(part("key-verdict"), null);
    part("key-form").addEventListener("submit", (event) => {
      event.preventDefault();
      const { value } = part("key-form").querySelector("input");
      keyCard.showWhenFound(() => compareKey(value.trim(), this.comparedHost));
    });
  }

  #inWords(signature) {
    if (signature.state === "signed") rememberKey(signature);
    const label = { dropped: "Forget the key", "other-key": "Trust the new key" }[signature.state];
    const startAfresh = async () => {
      if (signature.key) rememberKey({ key: signature.key, pinned: null, changes: [] });
      else forgetKeys();
      part("signature").focus();
      await this.checkOnArrival();
      this.onAccept();
    };
    return { ...signatureInWords(signature), actions: [label && button(label, startAfresh)] };
  }

  checkOnArrival() {
    return this.showWhenFound(async () =>
      readSignature(thisHost(), await rememberedKeys()).then(
        ({ signature }) => this.#inWords(signature),
        (error) => ({ technical: error.message, ...unknownPublisher(error) }),
      ),
    );
  }

  /** Takes the signature that a whole check of this site found. Without one, the card finds out why for itself. */
  update(signature) {
    if (signature) this.show(this.#inWords(signature));
    else this.checkOnArrival();
  }
}
