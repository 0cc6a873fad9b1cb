"""Decodes the bytes of a mail by their declared charset where that works, and otherwise by a detected one."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache

import webencodings

# Mail programs often name one of these older charsets, but send a larger one that contains it.
_SUPERSETS = {
    "iso8859-1": ("cp1252",), "iso8859-9": ("cp1254",), "iso8859-11": ("cp874",), "tis-620": ("cp874",),
    "gb2312": ("gb18030",), "gbk": ("gb18030",), "euc_kr": ("cp949",), "shift_jis": ("cp932",),
    "big5": ("cp950", "big5hkscs"), "euc_jp": ("euc_jp", "euc_jis_2004"),
    "iso2022_jp": ("iso2022_jp_ext", "iso2022_jp_2004"),
}  # fmt: skip
# These labels, from IANA's registry and from Windows, follow no rule. They are spelled with letters and digits only.
_OTHER_LABELS = {
    "windows31j": "cp932", "iso10646ucs2": "utf-16-be", "iso10646ucs4": "utf-32-be", "ucs4": "utf-32-be",
    "unicode": "utf-16", "unicode11": "utf-16-be", "unicode11utf7": "utf-7", "koi8u": "koi8-u", "hproman8": "hp-roman8",
    "extendedunixcodepackedformatforjapanese": "euc_jp", "eucpkdfmtjapanese": "euc_jp", "latin9": "iso8859-15",
    "iso2022jp2": "iso2022_jp_2", "cp50220": "iso2022_jp", "cp50221": "iso2022_jp", "cp51932": "euc_jp",
    "cp20866": "koi8-r", "cp21866": "koi8-u", "cp54936": "gb18030", "cp20127": "ascii", "cp10000": "mac-roman",
    "macce": "mac-latin2", "maccentraleurroman": "mac-latin2", "pcmultilingual850euro": "cp858",
    "ebcdicus37euro": "cp1140", "iso88591windows30latin1": "cp1252", "iso88591windows31latin1": "cp1252",
    "iso88592windowslatin2": "cp1250", "iso88599windowslatin5": "cp1254", "windows30latin1": "cp1252",
    "windows31latin1": "cp1252", "windows31latin2": "cp1250", "windows31latin5": "cp1254",
}  # fmt: skip
_LABEL_RULES = (
    (re.compile(r"(?:iso8859|cp2859)(\d\d?)[ei]?"), r"iso8859-\1"),
    (re.compile(r"(?:windows|win|ms|dos|ibm|cp|ccsid)(?:cp)?0*(\d+)"), r"cp\1"),
    (re.compile(r"(utf|mac)(\d+|[a-z]+)([bl]e)?"), r"\1-\2-\3"),
)
_NOT_CHARSETS = {
    "idna", "punycode", "unicode-escape", "raw-unicode-escape", "charmap", "undefined", "replacement", "x-user-defined",
}  # fmt: skip
_TAKE_ANY_BYTES = ("cp125", "iso8859", "koi8", "mac-")
_ESCAPE = 0x1B
_SAMPLE_BYTES = 4096
_COMMONEST = "windows-1252"
_SOME_EVIDENCE = 0.125
_GOOD_CHARACTERS_PER_BAD = 4
_OTHER_ALPHABET = re.compile(r"[\u0370-\u0e7f]++")


@lru_cache(256)
def codec_name(label: str) -> str | None:
    """Gives Python's name for a charset label of the WHATWG, IANA or Windows."""
    label = label.strip(" \t\"'").lower()
    bare = re.sub(r"^(?:x-|cs)|[^a-z0-9]", "", label)
    web = webencodings.lookup(label) if label.isascii() else None
    by_rule = (found.expand(name) for pattern, name in _LABEL_RULES if (found := pattern.fullmatch(bare)))
    # Python's meaning comes first, since browsers read ASCII as windows-1252 and refuse ISO-2022-KR.
    for candidate in (label, web and web.codec_info.name, _OTHER_LABELS.get(bare), *by_rule, bare):
        with suppress(LookupError, ValueError):
            if candidate and (name := codecs.lookup(candidate).name) not in _NOT_CHARSETS:
                return name
    return None


def decode(data: bytes, declared: str | None, guesses: list[str]) -> str:
    """Adds to `guesses` where the charset is not the declared one."""
    if not declared and data.isascii() and _ESCAPE not in data:
        return data.decode("ascii")
    named = (declared and codec_name(declared)) or "utf-8"
    charsets = _SUPERSETS.get(named, (named,))
    # Text in a one-byte charset is next to never valid UTF-8 by chance, so such a label is wrong.
    doubtful = charsets[0].startswith(_TAKE_ANY_BYTES) and not data.isascii()
    for candidate in ("utf-8", *charsets) if doubtful else (*charsets, "utf-8"):
        with suppress(LookupError, ValueError):
            if candidate in ("utf-8", "ascii") and _ESCAPE in data and b"\x1b$B" in data:
                continue
            text = data.decode(candidate)
            if candidate not in charsets:
                guesses.append(f"charset: UTF-8, not the declared {charsets[0]}")
            return text.removeprefix("\ufeff")
    # A few damaged bytes, as where a line was cut within a character, do not make the label wrong.
    with suppress(LookupError, ValueError):
        text = data.decode(charsets[0], "replace")
        bad = text.count("\ufffd")
        if bad and len(text) - len(text.encode("ascii", "ignore")) - bad >= _GOOD_CHARACTERS_PER_BAD * bad:
            guesses.append(f"charset: {charsets[0]}, with unreadable characters")
            return text
    return _detected(data, guesses)


def _detected(data: bytes, guesses: list[str]) -> str:
    import chardet

    sample = b"\n".join(line for line in data.split(b"\n") if not line.isascii() or b"\x1b" in line)[:_SAMPLE_BYTES]
    detected = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    charset = detected["encoding"] or _COMMONEST
    # An accent or two are no evidence, and the detector then picks at random among the one-byte charsets.
    if detected["confidence"] < _SOME_EVIDENCE and len(sample) - len(sample.decode("ascii", "ignore")) in (1, 2):
        charset = _COMMONEST
    # Cyrillic, Greek and the like come in whole words. Letters that mostly stand alone are Latin ones with accents.
    runs = _OTHER_ALPHABET.findall(sample.decode(charset, "replace"))
    if sum(map(len, runs)) < 1.5 * len(runs):
        charset = _COMMONEST
    guesses.append(f"charset: {charset.lower()}, detected")
    return data.decode(charset, "replace")
