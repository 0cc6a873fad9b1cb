// Fetches an archive's objects, never reading more bytes than were declared, and classifies the failures.

import { Malformed } from "./format/canonical.js";
import { digest } from "./format/documents.js";
import { sha256Hex } from "./sha256.js";

export const HEAD_KEY = "archive/head.json";
const SUFFIXES = { segments: "v4", provenance: "jsonl", removals: "jsonl", signatures: "note", keys: "note" };
const SILENCE_SECONDS = 30;

/** `kind` is "mismatch" (wrong bytes), "missing" (the host says that it has none) or "unfetched" (no usable answer). */
export class BadObject extends Error {
  constructor(key, kind, problem, status = 0) {
    super(`${key}: ${problem}`);
    this.key = key;
    this.kind = kind;
    this.problem = problem;
    this.status = status;
    this.folder = key.split("/")[1];
  }
}

/** Returns an object's path. It checks the digest, because this is the one place where a digest becomes a path. */
export function keyOf(folder, { sha256, suffix = SUFFIXES[folder] ?? "json" }) {
  digest(sha256, "sha256");
  return `archive/${folder}/${sha256}.${suffix}`;
}

/** Runs `check`, and adds the object's name to any fault that it finds. */
export async function blaming(key, check) {
  try {
    return await check();
  } catch (error) {
    throw error instanceof Malformed ? new BadObject(key, "mismatch", error.message) : error;
  }
}

/** Returns what `read` returns. If it throws a `BadObject`, that is added to `problems` instead. */
export async function noting(problems, read) {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof BadObject)) throw error;
    problems.push(error);
    return undefined;
  }
}

/** Reads the start of a response's body. `onData` is called whenever some of it arrives. */
async function readAtMost(response, size, onData) {
  const bytes = new Uint8Array(size);
  const reader = response.body.getReader();
  let length = 0;
  while (length < size) {
    const { done, value } = await reader.read();
    if (done) break;
    onData();
    const part = value.subarray(0, size - length);
    bytes.set(part, length);
    length += part.length;
  }
  return bytes.subarray(0, length);
}

/**
 * Whether an answer is a web page, which some hosts send with status 200 for a missing file.
 * The type alone cannot tell, since a host may mislabel an object. An attachment is known by its digest, and every
 * other object by its first bytes.
 */
async function isWebPage(key, bytes, contentType) {
  if (!/^text\/html/i.test(contentType ?? "")) return false;
  const start = new TextDecoder().decode(bytes.subarray(0, 9));
  return !/^(?:\{|EVLOG|archiver\/)/.test(start) && !key.includes(await sha256Hex(bytes));
}

export class Host {
  /** `root` is the URL of the folder that holds archive/. `signal` stops all requests. */
  constructor(root, signal) {
    this.root = new URL(root);
    this.signal = signal;
  }

  urlOf(key) {
    return new URL(key, this.root).href;
  }

  async get(key, limit) {
    const request = new AbortController();
    const signal = AbortSignal.any([request.signal, this.signal].filter(Boolean));
    let timer;
    const restartTimer = () => {
      clearTimeout(timer);
      timer = setTimeout(() => request.abort(), SILENCE_SECONDS * 1000);
    };
    try {
      restartTimer();
      // The request bypasses the browser's cache, because the question is what the host holds now.
      const response = await fetch(this.urlOf(key), { cache: "no-store", signal });
      const { status } = response;
      if ([404, 410].includes(status)) throw new BadObject(key, "missing", `is missing (HTTP ${status})`);
      if (status !== 200) throw new BadObject(key, "unfetched", `the host answered HTTP ${status}`, status);
      const bytes = await readAtMost(response, limit + 1, restartTimer);
      if (await isWebPage(key, bytes, response.headers.get("Content-Type"))) {
        throw new BadObject(key, "missing", "is missing (the host sent a web page in its place)");
      }
      if (bytes.length > limit) throw new BadObject(key, "mismatch", "is larger than declared or allowed");
      return bytes;
    } catch (error) {
      this.signal?.throwIfAborted();
      if (error instanceof BadObject) throw error;
      const problem = request.signal.aborted ? `the host was silent for ${SILENCE_SECONDS} s` : "the request failed";
      throw new BadObject(key, "unfetched", problem);
    } finally {
      clearTimeout(timer);
      request.abort(); // This ends the download of an answer that was too long.
    }
  }
}

export const thisHost = (signal) => new Host(new URL("../../", import.meta.url), signal);
