"""Finds API keys and access tokens: by the prefix that their issuer gives them, or by the name they are assigned to.

The prefixes and lengths are those that secret scanners such as gitleaks know.
"""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

from archiver.importers.privacy.findings import Edit
from archiver.importers.privacy.values import is_placeholder, looks_random

_WORD = "[A-Za-z0-9]"
_URL_SAFE = "(?:[A-Za-z0-9]|[_-](?=[A-Za-z0-9_\\\\-]))"
_DOTTED = "(?:[A-Za-z0-9_~-]|[.](?=[A-Za-z0-9_\\\\-]))"
_BASE64 = "[A-Za-z0-9_+/=-]"

# Each shape is a kind, a prefix, the characters that follow the prefix, and the least number of them.
_SHAPES = (
    ("cloud key", "AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9]", "[A-Z0-9]", 16),
    ("cloud key", "AIza|GOCSPX-|ya29[.]|LTAI|do[opr]_v1_|HRKU-|hv[sbr][.]|[A-Za-z0-9_~.]{3}[0-9]Q~", _DOTTED, 20),
    ("cloud key", "ABSK|IQoJb3JpZ2lu|FwoGZXIvYXdz|fm[12][ar]?_", _BASE64, 100),
    ("access token", "eyJ[A-Za-z0-9_\\\\-]{10,2000}+[.]ey", _DOTTED, 10),
    ("access token", "xox[a-z](?:[.]xox[a-z])?-|xapp-[0-9]-", _URL_SAFE, 15),
    ("access token", "gh[pousr]_|npm_|hf_|api_org_|rubygems_|dapi|pul-|pnu_|ntn_|lin_api_|CLOJARS_|AKCp", _WORD, 30),
    ("access token", "github_pat_|gl(?:pat|dt|rt|ft|ptt|cbt|imt|oas|soat|agent|ffct)-|GR1348941", _DOTTED, 20),
    ("access token", "pypi-AgE|dckr_pat_|sha256~|dp[.]pt[.]|dt0c01[.]|pscale_(?:tkn|pw|oauth)_|tskey-", _DOTTED, 24),
    ("access token", "ATATT3|sntry[su]_|gl(?:c|sa)_|eyJrIjoi|ops_eyJ|EAA[ACM](?=[A-Za-z0-9]{90})", _BASE64, 32),
    ("access token", "[0-9]{8,10}:AA|[MNO][A-Za-z0-9]{23,27}[.][A-Za-z0-9_-]{6}[.]", _URL_SAFE, 27),
    ("API key", "[sr]k_(?:live|test|prod)_|whsec_|shp(?:at|ca|pa|ss)_|shippo_(?:live|test)_", _WORD, 16),
    ("API key", "sk-(?:ant|proj|svcacct|admin|or)-|sq0(?:atp|csp)-|xkeysib-|PMAK-|SG[.]", _DOTTED, 22),
    ("API key", "sk-|pplx-|gsk_|xai-|key-(?=[0-9a-f]{32})|SK(?=[0-9a-f]{32})", _WORD, 32),
    ("private key", "AGE-SECRET-KEY-1", _WORD, 50),
)


def _escapable(prefix: str) -> str:
    """Lets Markdown's backslash stand before each hyphen, underscore and tilde outside a character class."""
    return re.sub(r"\[[^\]]*\]|([_~-])", lambda match: rf"\\?{match[1]}" if match[1] else match[0], prefix)


# The pattern skips a word at a time, which is much faster than trying every shape at every character.
# The escape that colours a log ends in a letter, so it counts as a word of its own.
_KNOWN = re.compile(
    r"(?>%3[DdAa]|\\n|\x1b\[[\d;]{0,20}m|[A-Za-z0-9]++|[^A-Za-z0-9])*?"
    r"(?=[A-Za-z0-9_~.][\w.~\\:+/=-]{19})(?P<start>)(?:"
    + "|".join(
        rf"(?:{_escapable(prefix)})((?:(?:\\(?=[_~+=-]))?{rest}){{{least},}}+)" for _, prefix, rest, least in _SHAPES
    )
    + ")"
)
# A name in code, such as SG.default_options_table, may start like a key.
_NAME_IN_CODE = re.compile(r"[a-z]++(?:\\?[_.-][a-z]++)++")
# The name may be that of a variable, an option, an XML element or a prompt. A common word needs an assignment.
_SECRET_NAME = re.compile(
    r"(?:(?:token|secret|passw(?:or)?d|bearer|(?:api|access|auth|account|private|secret|signing|license)\\?[ _.-]?key)"
    r"(?: \\?\[[^\]\n]{0,24}\]| is|[\"'],)?|(?:auth|authorization|sess(?:ion)?\\?[_-]?id)\\?[\"'*]{0,3} ?[:=]"
    r"|authorization[\"']?[:=, ]{1,3}[\"']?(?:bot|apikey))(?:[ \t\\\"'`*\]:=>]|<-){0,40}+(?:\n[ \t>]{0,20}+[\"']?)?\Z"
)
_NAME_HINT = re.compile("token|secret|passw|key|bearer|auth|sess")
_VALUE = re.compile(r"(?:[A-Za-z0-9+/_~-]|\\[_~+=-]|\.(?=[\w-])){16,}+(?:\\?=){0,2}+(?![(\[@])")
_PATH = re.compile(r"/[a-z]{3,}/")
# The secret half of an AWS key has no prefix, so it is known by standing near the half that has one.
_SECRET_HALF = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/])")
_NEARBY = 200

# Every token holds a long run of these characters. Finding the runs first spares most text all the patterns above.
_TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "+/_-\\").encode()
_RUNS = bytes(ord("x") if byte in _TOKEN_CHARACTERS else ord(" ") for byte in range(256))
_LONG_RUN = b"x" * 20
_RANDOM_ENOUGH = re.compile(r"[0-9][A-Za-z]|[a-z][A-Z]{2}|[A-Z]{2}[a-z0-9]|[0-9]{6}|[A-Za-z0-9]{20}")
_REST_OF_WORD = re.compile(r"[^\s\"'<>),;&]++")
# No token starts within an encoded file, so only its first line is read.
_BASE64_LINES = re.compile(r"(?:\n[> ]*+[A-Za-z0-9+/]{60,76}+(?=\n)){3,}+")
_LONGEST_PREFIX = 12
_LONGEST_SAMPLE = 100


def random_words(text: str) -> list[tuple[int, int]]:
    """Return the stretches that may hold a key or a token. Most texts have none."""
    runs = text.encode("ascii", "replace").translate(_RUNS) + b" "
    words = []
    end = 0
    while (start := runs.find(_LONG_RUN, end)) >= 0:
        previous_end, end = end, runs.find(b" ", start)
        if end - start > _LONGEST_SAMPLE or _may_be_random(text[start:end]):
            end = rest.end() if (rest := _REST_OF_WORD.match(text, end)) else end
            words.append((max(previous_end, start - _LONGEST_PREFIX), end))
            if end - start >= 60 and (block := _BASE64_LINES.match(text, end)):
                end = block.end()
    return words


@lru_cache(maxsize=1024)
def _may_be_random(run: str) -> bool:
    return bool(_RANDOM_ENOUGH.search(run))


def keys_and_tokens(text: str, words: list[tuple[int, int]]) -> Iterator[Edit]:
    """`words` are the text's `random_words`."""
    for start, end in words:
        yield from _known(text, start, end)
        if _NAME_HINT.search(text[max(0, start - 50) : end].lower()):
            yield from _named(text, start, end)


def _known(text: str, start: int, end: int) -> Iterator[Edit]:
    while match := _KNOWN.match(text, start, end):
        first, start = match.start("start"), match.end()
        group = match.lastindex or 0
        shape, rest = _SHAPES[group - 2], match[group]
        is_aws_id = shape is _SHAPES[0]
        if is_placeholder(rest) or _NAME_IN_CODE.fullmatch(rest) or (is_aws_id and len(rest) != 16):
            continue
        yield Edit(first, match.end(), shape[0])
        if is_aws_id:
            for half in _SECRET_HALF.finditer(text, max(0, first - _NEARBY), match.end() + _NEARBY):
                if looks_random(half[0]) and not is_placeholder(half[0]):
                    yield Edit(*half.span(), "cloud key")


def _named(text: str, start: int, end: int) -> Iterator[Edit]:
    for value in _VALUE.finditer(text, start, end):
        before = text[max(0, value.start() - 80) : value.start()].lower()
        if _PATH.match(value[0]) or ("#define" in before and value[0].startswith("0x")):
            continue
        if _SECRET_NAME.search(before) and looks_random(value[0]) and not is_placeholder(value[0]):
            yield Edit(*value.span(), "access token")
