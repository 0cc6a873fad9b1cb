"""Tells the value of a secret from a placeholder or a piece of code that stands in its place."""

import re

_PLACEHOLDER = re.compile(
    # A variable or a template, such as ${PASS}, {token}, <password>, %s, %PASS% or `cat file`.
    r"\$[{(]|\$[A-Za-z_]++\Z|\$[A-Z_\d]++\Z|[{<\[(`]|#\{|%(?:[sdv]\Z|\(|7[Bb]|3[Cc]|24|\w++%\Z)|&lt;"
    # A value that was left out or blanked, or one from Amazon's manuals.
    r"|[-_.*…?#xX0]*+\Z|.*?(?:xxxxx|XXXXX|EXAMPLE|\*\*\*|\.\.\.|…)"
    # A description of the value, such as YOUR_API_KEY, mypassword or token-here.
    r"|[A-Z]++(?:_[A-Z]++)++\Z|(?i:(?:(?:your|my|the|some|an?|insert|user|db|api|access|auth|secret)[-_]?){0,3}"
    r"(?:pass(?:word|wd)?|pwd?|token|key|secret|value|removed|redacted|hidden|changeme|true|false|null|none)"
    r"(?:[-_]?here)?\Z)"
)
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_HEXADECIMAL = re.compile(r"(?=.*?\d)(?=.*?[a-f])[0-9a-f-]{16,}", re.IGNORECASE)
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")
_LONGEST_SAMPLE = 200


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.match(value[:_LONGEST_SAMPLE].replace("\\", "")))


def looks_random(value: str) -> bool:
    """Whether a machine made the value up. Names consist of words, while random text keeps changing its kind."""
    value = value[:_LONGEST_SAMPLE].replace("\\", "")
    if _HEXADECIMAL.fullmatch(value):
        return True
    changes = len(_CHANGE_OF_KIND.findall(value))
    in_words = sum(map(len, _WORDS.findall(value)))
    return len(value) >= 12 and changes >= 3 and (in_words < 0.7 * len(value) or changes >= len(value) / 4)
