"""Takes out of links whatever lets their holder act as someone: tokens, signatures and a subscriber's own codes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from archiver.importers.privacy.findings import Edit
from archiver.importers.privacy.values import is_placeholder, looks_random

_URL = re.compile(r"://[^\s<>\"`]++")
# This is the query of a URL that was typed without its scheme, or wrapped before the question mark.
_QUERY = re.compile(r"\?[\w.\\\[\]-]{1,40}+=[^\s<>\"`]++")
# The name of a parameter may belong to a URL that is encoded within another. Markdown escapes punctuation.
_PARAMETER = re.compile(r"(?:[?&;#]|%3[Ff]|%26|\[)((?:[\w.-]|\\[_.-]){1,40}+)(?:\\?\])?(?:=|%3[Dd])")
_VALUE = re.compile(r"(?:(?!%26)[^&#;|'()\[\]\\]|\\[_*~.+=-])*+")
_SECRET_NAME = re.compile(
    r".*(?:token|secret|passw(?:or)?d|signature|credentials?|(?:api|access|auth|private)[_-]?key(?:[_-]?id)?)"
    r"|(?:.*[_-])?(?:sig\d?|hmac|jwt|auth|authorization|pwd|pass|otp|rlkey|resourcekey)|hm|sdata|j?session[_-]?id|phpsessid",
    re.IGNORECASE,
)
# These also name harmless things, so they go only when the value is long and has a digit.
_DOUBTFUL_NAME = re.compile(r"(?:.*[_-])?(?:key|code|session|sid|ticket|cookie)|t|tk|tok", re.IGNORECASE)
_LONG_VALUE = re.compile(r"xox[a-z]-|(?=\D{0,100}+\d)[\w%+/=.~\\-]{16}")

_SECRET_PATH = re.compile(
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/"
    r"|webhook\.office\.com/webhookb2/|api\.telegram\.org/bot|slack-files\.com/|/shared\\?_invite/"
    r"|/ticket/(?=\d{12})|/token\.cgi\?(?:\w{1,9}=\w{1,20}&){0,3}t="
    r"|/mailman/confirm/[\w.-]{1,80}/|github\.com/notifications/(?:unsubscribe[\w-]{0,20}|beacon)/)"
    r"((?:[\w/:~@-]|\\[_~-])++)"
)


# A link is personal when it holds a code, and its path or the words that lead to it name an action on an account.
_LEAVING = (
    r"unsub(?:scribe|scription)?|opt\\?[-_ ]?out|abmeld(?:en|ung)|abbestellen|austragen|afmelden|uitschrijven"
    r"|d[eé]s(?:abonne|inscri)[a-z]{1,6}|darse[-_ ]de[-_ ]baja|disiscri[a-z]{2,6}|descadastr[a-z]{1,2}"
)
_WORDS_BEFORE = re.compile(
    rf"\b(?:(?P<leaving>{_LEAVING}|(?:manage|update|modify) (?:your )?(?:\w++ )?(?:preferences|subscription))"
    r"|(?:reset|change|set|choose|confirm|verify|activate) (?:(?:your|my|a new|the) )?"
    r"(?:password|e-?mail|account|subscription)|password reset"
    r"|(?:magic|login|sign-in) link|accept (?:the |this )?invit\w++|passwort zurücksetzen)\b",
    re.IGNORECASE,
)
_ACTION = re.compile(
    rf"[/.?&=](?:[a-z]{{1,12}}\\?[-_])?(?:(?P<leaving>{_LEAVING}|signoff|editsub|list-manage"
    r"|(?<=/)(?:leave|mt)(?=/\d++/\d)|(?:email|subscription)\\?[-_]?preferences)"
    r"|(?:reset|forgot|set|change|new)\\?[-_]?password|password\\?[-_]?reset|reset|recover|confirm(?:ation)?|verify"
    r"|verification|activate|activation|magic|log-?in|sign\\?[-_]?in|invit(?:e|ation)s?)"
    r"(?:\\?[-_][a-z]{1,12})?(?=[/.?&=)]|\Z)",
    re.IGNORECASE,
)
_SOURCE_CODE = re.compile(r"/(?:commits?|blob|tree|raw|compare|issues|pull|questions|actions/runs)/")
_PART = re.compile(r"(?<=[/=?])(?:[\w%+~:.-]|\\[_~+-])++(?:={1,2}(?![\w%]))?")
_PATH = re.compile(r"(?:[\w%+~:.=/-]|\\[_~+-])*+")
_WRAPPED_REST = re.compile(r"[ \r\\]{0,3}\n[ \t>]{0,40}+((?:[\w%+=&/-]|\\[_+-]){12,}+)(?=[\s>)]|\Z)")
# The key of a Google document is its name, as in the path of a newer link.
_DOCUMENT_KEY = re.compile(r"(?:docs|spreadsheets\d?)\.google\.com/\S*[?&;]key=\Z")
_CODE = re.compile(r"(?=[^\d]*+\d)(?!.*(?:%40|--at--|\.html?\Z)).{6,}")

# Mailman's page for one subscriber's options.
OPTIONS_LINK = re.compile(r"/options/[\w.\\-]{1,80}+/")
_UNUSUAL = re.compile(r"[=@%:]|[^\w-](?:[\w-]{20}|[\w-]{0,3}[^\W_]{16})")
_LONGEST_REMEMBERED = 200

_SAFE_LINK = re.compile(
    r"https://\w{1,20}\.safelinks\.protection\.outlook\.com/?\?url=([^\s&<>]{1,4000}+)&[\w%&;=.+-]++"
)
_MAX_WRAPPERS = 10


def unusual_links(text: str) -> list[re.Match[str]]:
    """Return the links that may hold something private, each from its "://" on. Most texts have none."""
    return [url for url in _URL.finditer(text) if len(url[0]) > _LONGEST_REMEMBERED or _is_unusual(url[0])]


@lru_cache(maxsize=1024)
def _is_unusual(url: str) -> bool:
    return bool(_UNUSUAL.search(url, 2) or OPTIONS_LINK.search(url) or _SECRET_PATH.search(url) or _ACTION.search(url))


def safe_links(text: str) -> Iterator[Edit]:
    """Outlook wraps each link in one that names and signs for the recipient. Only the target is kept."""
    for match in _SAFE_LINK.finditer(text):
        target = match[0]
        for _ in range(_MAX_WRAPPERS):
            if not (wrapper := _SAFE_LINK.match(target)):
                break
            target = re.sub(r"\s", "%20", unquote(wrapper[1]))
        yield Edit(*match.span(), "tracking link", target)


def link_secrets(text: str, links: list[re.Match[str]], in_diff: bool) -> Iterator[Edit]:
    """`links` are the text's `unusual_links`."""
    for url in links:
        yield from _secret_parameters(text, *url.span(), in_diff)
        for path in _SECRET_PATH.finditer(text, *url.span()):
            if not is_placeholder(path[1]) and (not in_diff or looks_random(path[1])):
                yield Edit(*path.span(1), "personal link")
        yield from _personal_codes(text, *url.span(), in_diff)
    for query in _QUERY.finditer(text) if "=" in text and "?" in text else ():
        yield from _secret_parameters(text, *query.span(), in_diff)


def _secret_parameters(text: str, start: int, end: int, in_diff: bool) -> Iterator[Edit]:
    while parameter := _PARAMETER.search(text, start, end):
        name, start = parameter[1].replace("\\", ""), parameter.end()
        if _SECRET_NAME.fullmatch(name) or (_DOUBTFUL_NAME.fullmatch(name) and _LONG_VALUE.match(text, start, end)):
            value = match[0].rstrip(".,") if (match := _VALUE.match(text, start, end)) else ""
            is_public = is_placeholder(value) or (
                name == "key" and _DOCUMENT_KEY.search(text, max(0, start - 200), start)
            )
            if not is_public and (not in_diff or looks_random(value)):
                yield Edit(start, start + len(value), "token in a link")
            start += len(value)


def _personal_codes(text: str, start: int, end: int, in_diff: bool) -> Iterator[Edit]:
    named = _ACTION.search(text, start + 2, end)
    # The action may also stand in the sentence that leads to the link, or in the link's label.
    before = text[max(0, start - 120) : start]
    action = named or _WORDS_BEFORE.search(before, max(map(before.rfind, ".!?/@")) + 1)
    path_start = text.find("/", start + 3, end)
    if not action or path_start < 0 or _SOURCE_CODE.search(text, start, end):
        return
    kind = "unsubscribe link" if action["leaving"] else "personal link"
    # Unsubscribe links often hold short numbers. The other actions' words are too common to go by anything so weak.
    takes_short_codes = bool(named and named["leaving"]) and not in_diff
    # All that follows the action in the path identifies the subscriber, so it goes as one piece.
    follows = named.end() if named else start
    path = _PATH.match(text, follows + 1, end) if path_start < follows < end and text[follows] == "/" else None
    path_end = path.start() + len(path[0].rstrip(".:")) if path else 0
    is_cut = text[end - 1] in "/="
    for part in _PART.finditer(text, path_start, end):
        value = part[0].rstrip(".:")
        is_code = looks_random(value) and len(value) >= 16 and "%2F" not in value[:16].upper()
        is_code = is_code or (takes_short_codes and part.start() > action.start() and bool(_CODE.fullmatch(value)))
        if not is_code or is_placeholder(value) or text.startswith(("@", "…"), part.end()):
            continue
        is_cut = is_cut or part.end() == end
        if path and path.start() <= part.start() < path.end():
            yield Edit(path.start(), path_end, kind)
        else:
            yield Edit(part.start(), part.start() + len(value), kind)
    while is_cut and (rest := _WRAPPED_REST.match(text, end)) and looks_random(rest[1]):
        yield Edit(*rest.span(1), kind)
        end = rest.end()
