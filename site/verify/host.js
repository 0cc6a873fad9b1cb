// Fetches an archive's objects, never reading more bytes than were declared, and classifies the failures.

import { Malformed } from "./format/canonical.js";
import { digest } from "./format/documents.js";

export const HEAD_KEY = "archive/head.json";
const SUFFIXES = { segments: "v4", provenance: "jsonl", removals: "jsonl" };
const SILENCE_SECONDS = 30;

/** `kind` is "mismatch" (wrong bytes), "missing" (the host says that it has none) or "unfetched" (no usable answer). */
export class BadObject extends Error {
  constructor(key, kind, problem) {
    super(`${key}: ${problem}`);
    this.key = key;
    this.kind = kind;
    this.problem = problem;
  }
}

/** Returns an object's path. It checks the digest, because this is the one place where a digest becomes a path. */
export function keyOf(folder, { sha256 }) {
  digest(sha256, "sha256");
  return `archive/${folder}/${sha256}.${SUFFIXES[folder] ?? "json"}`;
}

/** Runs `check`, and adds the object's name to any fault that it finds. */
export async function blaming(key, check) {
  try {
    return await check();
  } catch (error) {
    throw error instanceof Malformed ? new BadObject(key, "mismatch", error.message) : error;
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
 * The type alone cannot tell, since a host may mislabel an object. Every object begins with `{` or `EVLOG`.
 */
function isWebPage(bytes, contentType) {
  const start = new TextDecoder().decode(bytes.subarray(0, 5));
  return /^text\/html/i.test(contentType ?? "") && !/^(?:\{|EVLOG)/.test(start);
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
      if ([404, 410].includes(response.status))
        throw new BadObject(key, "missing", `is missing (HTTP ${response.status})`);
      if (response.status !== 200) throw new BadObject(key, "unfetched", `the host answered HTTP ${response.status}`);
      const bytes = await readAtMost(response, limit + 1, restartTimer);
      if (isWebPage(bytes, response.headers.get("Content-Type"))) {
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
