"""Canonical JSON (RFC 8785). Keys are ASCII and numbers are integers, so sorted compact output is that form."""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any, TypeVar

import msgspec

from archiver.format.fields import PATTERNS_IN_WORDS, Malformed

Value = TypeVar("Value")

DECODING_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A JSON object with a fixed schema. A field that is None is left out.

    Building one does not check its fields' types and patterns; `decode` and `convert` do.
    """


encode: Callable[[Any], bytes] = msgspec.json.Encoder(order="sorted").encode


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()


def decode(data: bytes, kind: type[Value]) -> Value:
    """Invert `encode`. Input that does not encode to the same bytes again is rejected."""
    try:
        value = msgspec.json.decode(data, type=kind)
    except DECODING_ERRORS as error:
        raise in_words(error) from None
    if encode(value) != data:
        raise Malformed("not canonical JSON")
    return value


def convert(plain: Any, kind: type[Value]) -> Value:
    """Check dicts and lists against a schema."""
    try:
        return msgspec.convert(plain, type=kind)
    except DECODING_ERRORS as error:
        raise in_words(error) from None


def encode_lines(documents: Iterable[Document]) -> bytes:
    return b"".join(encode(document) + b"\n" for document in documents)


def decode_lines(data: bytes, kind: type[Value]) -> list[Value]:
    if not data.endswith(b"\n"):
        raise Malformed("does not end in a newline")
    documents = []
    for number, line in enumerate(data[:-1].split(b"\n"), 1):
        try:
            documents.append(decode(line, kind))
        except Malformed as error:
            raise Malformed(f"line {number}: {error}") from None
    return documents


def in_words(error: Exception) -> Malformed:
    """Reword a decoder's error for users, so that it is short and has no regular expressions."""
    if isinstance(error, UnicodeError):
        return Malformed("not valid UTF-8")
    if isinstance(error, RecursionError):
        return Malformed("JSON nested too deeply")
    text = str(error).replace(" - at ", " at ")
    for pattern, words in PATTERNS_IN_WORDS.items():
        text = text.replace(f"`str` matching regex {pattern!r}", words)
    text = text.replace("Object contains unknown", "unknown").replace("Object missing required", "missing")
    text = text.replace("Invalid enum value", "unknown value").replace("`$.", "`")
    text = text.replace("Input data was truncated", "is truncated")
    if len(text) > 300:
        text = f"{text[:200]}…{text[-80:]}"
    return Malformed(text if text.startswith("JSON") else text[:1].lower() + text[1:])
