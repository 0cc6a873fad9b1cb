"""Builds the pattern that finds a secret, a name or an address, also where mail or chat has wrapped or escaped it."""

import html
import re
import unicodedata
from typing import NamedTuple
from urllib.parse import quote

from archiver.errors import InvalidInput

LOOSE_FROM = 8
"""A text with fewer characters is found only as given, because its other spellings would match too much."""
MAX_TEXT = 16_384
ADDRESS_SIGNS = ("@", " at ", "(a)")
"""Mail, pipermail and HyperKitty write these between the two parts of an address."""

# These patterns are possessive, so that no input makes them backtrack.
_NEXT_LINE = r"\n[ \t>|]*+"
_WRAP = rf"(?:[=\\]?[ \t\r]*+{_NEXT_LINE})?"
_SPACE = rf"(?:[^\S\n]|\\?{_NEXT_LINE}|%20|&nbsp;)++"
# A letter, digit or accent, except in the scripts from Thai to Han, Kana and Hangul, where no space need end a word.
_IN_WORD = r"(?:[^\W_\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uffdc]|[\u0300-\u036f])"
_MASK = rf"(?:{_SPACE})?(?:mailto:)?[\w.+-]{{0,3}}…@…"
_MASKED_ADDRESS = rf"(?:(?:{_SPACE})?(?:\\?<{_MASK}\\?>|\\?\[{_MASK}\\?\]|\({_MASK}\)))?"
"""A mask keeps the first letters of an address, so it goes with the name before it."""
_VERBS = (
    r"wrote|writes|said|schrieb|schreef|skrev|kirjoitti|a écrit|escribió|escreveu|ha scritto|pisze|napisał(?:\(a\)|a)?"
    r"|napsal(?:\(a\)|a)?|пишет|писал(?:\(\u0430\)|\u0430)?|написал(?:\(\u0430\)|\u0430)?|さんは書きました|写道|寫道"
)
_AFTER_NAME = r"[\"'*]{0,2}(?: \\?[<(\[][^\n]{0,80}?[>)\]])?"
_WROTE = rf"{_AFTER_NAME}\s?(?:{_VERBS})\s?[:\uff1a]"
_VERB_FIRST = "|".join(rf"(?<=\b{verb} )" for verb in ("schrieb", "schreef", "skrev", "kirjoitti"))
"""In these languages the verb comes before the name: "Am Montag schrieb Will:"."""


class Sought(NamedTuple):
    text: str
    pattern: re.Pattern[str]
    is_name: bool = False
    clue: str = ""
    """Every match contains this, once it is in lower case. It is much quicker to look for than the pattern."""


def secret(text: str, whole_words: bool = False) -> Sought:
    """With `whole_words`, a short text is not found inside a longer word or number."""
    forms = _forms(text := text.strip())
    shapes = [re.escape(form) for form in forms]
    if len(text) < LOOSE_FROM:
        return Sought(text, re.compile("|".join(map(_as_whole_word, forms) if whole_words else shapes)))
    shapes += [_SPACE.join(_WRAP.join(map(_spellings, word)) for word in form.split()) for form in forms]
    return Sought(text, re.compile("|".join(shapes), re.IGNORECASE))


def person(text: str) -> Sought:
    """Find a person's name or address, but not as a part of another's, such as "Joann Lee" or "jo.ann@host".

    A name of one word may be an ordinary word too, so it is found only in "@Will" and in "Will wrote:".
    """
    forms = _forms(text := text.strip())
    clue = max(re.findall("[a-z0-9]*", unicodedata.normalize("NFC", text).lower()), key=len)
    if is_one_word(text):
        word = "|".join(map(_spellings_of_word, forms))
        mention = rf"(?<=@)(?<![\w)\]]@)(?:{word})(?![\w-]|\.\w)"
        attribution = rf"(?<![\w-])(?:{word})(?={_WROTE})|(?:{_VERB_FIRST})(?:{word})(?={_AFTER_NAME}:)"
        return Sought(text, re.compile(rf"{mention}|(?:{attribution}){_MASKED_ADDRESS}"), True, clue)
    shapes = "|".join(_SPACE.join(map(_spellings_of_word, form.split())) for form in forms)
    if ", " in text:  # "Bob Lee, Ann Smith" names two other people.
        shapes = rf"(?<![^\W\d] )(?:{shapes})|(?:{shapes})(?! (?-i:[A-Z][a-z]))"
    is_address = any(sign in text for sign in ADDRESS_SIGNS)
    if not is_address:  # Case counts in file names, links and mail headers, where max_power may as well be code.
        joined = (r"(?:_|=20|\+)".join(map(_encoded_word, form.split())) for form in forms)
        shapes += f"|(?-i:{'|'.join(joined)})" if " " in text and text != text.lower() else ""
    joins_before, joins_after = ("[-._+]", "[-.]") if is_address else ("-", "-")
    before = rf"(?:(?<!{_IN_WORD})(?<!{_IN_WORD}{joins_before})|(?<=%[0-9A-F]{{2}}))"
    pattern = rf"{before}(?:{shapes})(?!{joins_after}?{_IN_WORD}){_MASKED_ADDRESS}"
    return Sought(text, re.compile(pattern, re.IGNORECASE), not is_address, clue)


def is_one_word(name: str) -> bool:
    """A name in a script such as Chinese needs no space to be a full name."""
    is_full_name = len(name) > 1 and is_spaceless(name[0])
    return len(name.split()) == 1 and not any(sign in name for sign in ADDRESS_SIGNS) and not is_full_name


def is_spaceless(character: str) -> bool:
    """Whether this is a letter of a script in which no space need end a word."""
    return character.isalpha() and not re.match(_IN_WORD, character)


def _forms(text: str) -> list[str]:
    if not text or len(text) > MAX_TEXT:
        raise InvalidInput(f"A text to blank has 1 to {MAX_TEXT:,} characters besides spaces. Check the argument.")
    if not text.isascii() and any(unicodedata.category(character) == "Cs" for character in text):
        raise InvalidInput("A text to blank must be valid UTF-8. Check the argument.")
    return list(dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]))


def _as_whole_word(text: str) -> str:
    """A decimal point continues a number. A URL's escape, such as %20, ends a word although it ends in a digit."""
    before = rf"(?:(?<!{_IN_WORD})|(?<=%[0-9A-Fa-f]{{2}}))" if re.match(_IN_WORD, text[0]) else ""
    after = rf"(?!{_IN_WORD})" if re.match(_IN_WORD, text[-1]) else ""
    if text.isdigit():
        before, after = rf"{before}(?<!\d\.)", rf"{after}(?!\.\d)"
    return before + re.escape(text) + after


def _encoded_word(word: str) -> str:
    """Return a pattern for the word as it is, and as URLs and mail headers encode it."""
    encoded = quote(word, safe="")
    return f"(?:{'|'.join(map(re.escape, dict.fromkeys([word, encoded, encoded.replace('%', '=')])))})"


def handle(first: str, last: str) -> Sought:
    """Find a name as it stands in a user name or a link, such as "annlee" or "ann-lee", or with a middle initial."""
    pattern = rf"(?<!{_IN_WORD}){re.escape(first)}(?:[-._]| \w\.? )?{re.escape(last)}(?![^\W\d_])"
    clue = last.lower() if last.isascii() else ""
    return Sought(f"{first} {last}", re.compile(pattern, re.IGNORECASE), True, clue)


def _spellings_of_word(word: str) -> str:
    return "".join(map(_spellings, word))


def _spellings(character: str) -> str:
    """Return a pattern for the character as it is, and as Markdown, URLs and HTML escape it."""
    if character.isascii() and character.isalnum():
        return character
    spellings = dict.fromkeys([html.escape(character), quote(character, safe=""), f"\\{character}", character])
    return f"(?:{'|'.join(map(re.escape, spellings))})"
