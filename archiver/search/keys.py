"""Computes one 40-bit key of the index, as site/search/keys.js does. hashing.py computes many of the same at once."""

from functools import lru_cache
from hashlib import sha256

from archiver.search.language import stem

K1, K2, K3 = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xC2B2AE3D27D4EB4F
AUTHOR_SALT = 256
"""This is added to the hash of each word and symbol of an author's name."""
JOINERS = {" ": 0, ".": 1, "_": 2, "": 3}
FORM_BITS = 22
"""The low bits of a word's key come from the word, and the others from its stem. So its forms share a slot."""


def _mixed(value: int) -> int:
    product = value * K1 % 2**64
    return product ^ product >> 32


def _hash(token: str) -> int:
    data = token.encode()
    first, last = _mixed(int.from_bytes(data[:8], "little")), len(data) - 8
    if last <= 0:
        return first
    middle = int.from_bytes(data[min(8, last) :][:8], "little")
    return _mixed(_mixed(first ^ middle) ^ int.from_bytes(data[last:], "little")) + len(data) * K3


def series_key(tokens: list[str], joiner: str = "", salt: int = 0) -> int:
    """Return the key of up to three words and symbols, with the joiner between each two."""
    value = _hash(tokens[0]) + salt
    for token in tokens[1:]:
        value = value * K3 + _hash(token) + salt + JOINERS[joiner]
    return value * K2 % 2**64 >> 24


@lru_cache(4096)
def word_key(word: str) -> int:
    low_bits = (1 << FORM_BITS) - 1
    return series_key([stem(word)]) & ~low_bits | series_key([word]) & low_bits


def plain_label(value: str) -> str:
    """Trim ASCII white space from a channel's name or another filter's value, and lower its ASCII capitals."""
    return value.encode(errors="replace").strip().lower().decode()


def label_key(field: str, value: str) -> int:
    return int.from_bytes(sha256(f"{field}:{plain_label(value)}".encode()).digest()[:5])
