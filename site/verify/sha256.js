// SHA-256 (FIPS 180-4). Browsers withhold crypto.subtle from plain-HTTP hosts, so the algorithm is here as well.

const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) {
  if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
}

/** Computes the first 32 fractional bits of a prime's root exactly, since engines round Math.cbrt differently. */
function rootBits(prime, degree) {
  const target = BigInt(prime) << (32n * degree);
  let root = 0n;
  for (let bit = 1n << 36n; bit; bit >>= 1n) {
    if ((root | bit) ** degree <= target) root |= bit;
  }
  return Number(BigInt.asIntN(32, root));
}

const INITIAL = Int32Array.from(PRIMES.slice(0, 8), (prime) => rootBits(prime, 2n));
const ROUND = Int32Array.from(PRIMES, (prime) => rootBits(prime, 3n));

const rotate = (word, by) => (word >>> by) | (word << (32 - by));

function absorb(state, view, length) {
  const words = new Int32Array(64);
  for (let offset = 0; offset < length; offset += 64) {
    for (let i = 0; i < 16; i++) words[i] = view.getInt32(offset + 4 * i);
    for (let i = 16; i < 64; i++) {
      const far = words[i - 15];
      const near = words[i - 2];
      const mixedFar = rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3);
      const mixedNear = rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10);
      words[i] = words[i - 16] + mixedFar + words[i - 7] + mixedNear;
    }
    let a = state[0],
      b = state[1],
      c = state[2],
      d = state[3];
    let e = state[4],
      f = state[5],
      g = state[6],
      h = state[7];
    for (let i = 0; i < 64; i++) {
      const first =
        (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUND[i] + words[i]) | 0;
      const second = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
      h = g;
      g = f;
      f = e;
      e = (d + first) | 0;
      d = c;
      c = b;
      b = a;
      a = (first + second) | 0;
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
    state[4] += e;
    state[5] += f;
    state[6] += g;
    state[7] += h;
  }
}

function digestInScript(bytes) {
  const state = INITIAL.slice();
  const rest = bytes.length % 64;
  const whole = bytes.length - rest;
  absorb(state, new DataView(bytes.buffer, bytes.byteOffset, whole), whole);

  const tail = new Uint8Array(rest < 56 ? 64 : 128);
  const view = new DataView(tail.buffer);
  tail.set(bytes.subarray(whole));
  tail[rest] = 0x80;
  view.setBigUint64(tail.length - 8, BigInt(bytes.length) * 8n);
  absorb(state, view, tail.length);

  state.forEach((word, i) => view.setInt32(4 * i, word));
  return tail.subarray(0, 32);
}

export const hexOf = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Returns the digest of a Uint8Array, in lower-case hex. */
export async function sha256Hex(bytes) {
  const subtle = globalThis.crypto?.subtle;
  return hexOf(subtle ? new Uint8Array(await subtle.digest("SHA-256", bytes)) : digestInScript(bytes));
}
