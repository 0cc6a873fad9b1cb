// Runs the button that saves a conversation as an mbox. Nothing is saved unless every message in it is verified.

import { Unreadable } from "../../search/files.js";
import { NotInArchive } from "../chain.js";
import { conversationAsMbox } from "../conversation.js";
import { BadObject, thisHost } from "../host.js";
import { rememberKey, rememberedKeys } from "../memory.js";
import { announce, counted, number, saveFile } from "./elements.js";
import { failureInWords } from "./failures.js";
import { signatureInWords } from "./signature.js";

const NOT_SAVED = "Nothing was saved.";

async function save(conversationId, onProgress) {
  const wanted = { corpusId: document.documentElement.dataset.corpusId, conversationId };
  const { mails, signature } = await conversationAsMbox(thisHost(), wanted, await rememberedKeys(), onProgress);
  const signer = signatureInWords(signature);
  if (signer.tone === "bad") return { ...signer, detail: [signer.detail, ` ${NOT_SAVED}`] };
  if (signature.state === "signed") rememberKey(signature);
  saveFile(`${conversationId}.mbox`, "application/mbox", mails);
  const detail = `${counted(mails.length, "message")}, checked against the archive.`;
  return { state: "ok", tone: "ok", heading: "Saved as mbox", detail };
}

function errorInWords(error) {
  if (error instanceof NotInArchive) {
    const detail = `${error.message} ${NOT_SAVED}`;
    return { state: "absent", tone: "bad", heading: "Not in the archive", detail, technical: error.technical };
  }
  const cause = error instanceof Unreadable ? new BadObject("", "unfetched", error.message) : error;
  return { technical: error.message, ...failureInWords(cause, NOT_SAVED, "A file that holds these messages") };
}

/** Reports in `status`, a live region. */
export async function downloadConversation(conversationId, status) {
  announce(status, { state: "working", heading: "Checking the messages…" });
  const progress = status.appendChild(Object.assign(document.createElement("p"), { ariaHidden: "true" }));
  const onProgress = (done, total) => (progress.textContent = `${number(done)} of ${number(total)}`);
  announce(status, await save(conversationId, onProgress).catch(errorInWords));
}
