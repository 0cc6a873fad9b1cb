// Canonical JSON (RFC 8785), and the parts that schemas are made of. A schema is a function that throws `Malformed`.

/** Bytes or values that break the format. The caller knows where they came from, and adds that. */
export class Malformed extends Error {}

export function expect(holds, problem) {
  if (!holds) throw new Malformed(problem);
}

/** Runs `check`, and adds the location to any error that it throws. */
export function within(place, check) {
  try {
    return check();
  } catch (error) {
    throw error instanceof Malformed ? new Malformed(`${place}: ${error.message}`) : error;
  }
}

/** Returns canonical JSON. It joins the members itself, because JavaScript objects put keys such as "9" before "10". */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const keys = Object.keys(value)
    .filter((key) => value[key] !== undefined)
    .sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join(",")}}`;
}

export const encodeText = (text) => new TextEncoder().encode(text);
export const encode = (value) => encodeText(canonical(value));

const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function decodeText(bytes) {
  try {
    return UTF8.decode(bytes);
  } catch {
    throw new Malformed("not valid UTF-8");
  }
}

/** Reads JSON in any spelling. */
export function parse(text, schema) {
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Malformed("not valid JSON");
  }
  schema(value, "");
  return value;
}

/** The inverse of `encode`: rejects whatever does not encode to the same bytes again. */
export function decode(bytes, schema) {
  const text = decodeText(bytes);
  const value = parse(text, schema); // The schema comes first, so that `canonical` never meets deep nesting.
  expect(canonical(value) === text, "not canonical JSON");
  return value;
}

export function decodeLines(bytes, schema) {
  expect(bytes.at(-1) === 0x0a, "does not end in a newline");
  const values = [];
  for (let start = 0; start < bytes.length;) {
    const end = bytes.indexOf(0x0a, start);
    values.push(within(`line ${values.length + 1}`, () => decode(bytes.subarray(start, end), schema)));
    start = end + 1;
  }
  return values;
}

/** Makes a schema from a predicate. `words` says what was expected, for the error message. */
export const satisfying = (words, holds) => (value, name) => {
  if (!holds(value)) throw new Malformed(`expected ${words}${name && ` at ${name}`}`);
};

export const matching = (words, pattern) =>
  satisfying(words, (value) => typeof value === "string" && pattern.test(value));
export const oneOf = (...values) => satisfying(values.join(" or "), (value) => values.includes(value));
export const integer = (least, most) =>
  satisfying(
    `an integer from ${least} to ${most}`,
    (value) => Number.isInteger(value) && value >= least && value <= most,
  );
export const text = satisfying("Unicode text", (value) => typeof value === "string" && !/\p{Surrogate}/u.test(value));
export const anyObject = satisfying(
  "an object",
  (value) => typeof value === "object" && value && !Array.isArray(value),
);
export const optional = (schema) => (value, name) => value === undefined || schema(value, name);

export function list(schema, least = 0, most = Infinity) {
  const sized = satisfying(
    "a list of an allowed length",
    (value) => Array.isArray(value) && value.length >= least && value.length <= most,
  );
  return (value, name) => {
    sized(value, name);
    for (const item of value) schema(item, name);
  };
}

/** Makes the schema of an object with exactly these fields. `rules` checks what holds between them. */
export function object(fields, rules) {
  const entries = Object.entries(fields);
  return (value, name) => {
    anyObject(value, name);
    for (const key of Object.keys(value)) {
      if (!Object.hasOwn(fields, key)) throw new Malformed(`unknown field ${JSON.stringify(key.slice(0, 80))}`);
    }
    for (const [key, schema] of entries) schema(value[key], name ? `${name}.${key}` : key);
    rules?.(value);
  };
}
