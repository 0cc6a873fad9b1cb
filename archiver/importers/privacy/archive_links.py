"""Tells a Message-ID or a list's name within a link to a public archive from a person's address."""

import re

from archiver.importers.privacy.address_forms import Candidate

_LONGEST_LINK = 500
# The link is read from its host up to the part in question, which is a part of the path or the value of a parameter.
_LINK_BEFORE = re.compile(
    r"(?:://|\A|[(<\[\"'])(?P<host>[\w.-]++(?<=[a-z]))(?::\d++)?(?P<path>(?:/[^/?#]*+(?=[/?#]))*+)"
    r"(?:/|[?#](?:[^&;]*+[&;])*+(?P<parameter>[\w-]++)=|(?<=\.html)\?|#!(?:[^/]*+/)++)(?P<part>[^/?#&,;<>()\[\]]*+)\Z"
)
_ARCHIVE_HOST = re.compile(
    r"(?:\A|[.-])(?:lore|lkml|inbox|marc|gmane|mid|msgid|patch(?:work|ew)|mail-archive|yhetil|postgr|lists\.sr)\."
)
_FETCH_BEFORE = re.compile(r"\bb4 (?:am|shazam|mbox|diff|pr)(?: -\S++(?: [\d./~]\S*+)?)* [<'\"]?\Z")
_ARCHIVE_PATH = re.compile(r"/(?:message-?ids?|msg-?id)\b|/(?:lists?|list\.html|mid|patch|cover|thread|message)\Z")
_ARCHIVE_PARAMETER = re.compile(r"(?:message|msg)[-_]?id|mid|list|selm|threadm", re.IGNORECASE)
_SHORT_PARAMETERS = ("i", "id", "l", "m")
_ARCHIVE_PAGE_AFTER = re.compile(r"/(?:thread/|message/|msg\d|T/|t/|t\.mbox|raw\b|latest\b|\d{4}/\d)")
_PERSONAL_AFTER = re.compile(r"/(?:un)?subscri")
_PERSONAL = re.compile(
    r"subscri|/(?:options|confirm|members?|users?|accounts?|profiles?|people|login|leave|signoff)\b", re.IGNORECASE
)


def names_a_mail_or_list(text: str, candidate: Candidate, before: str) -> bool:
    """Whether the candidate is a Message-ID or a list's address, in a link or in a command that fetches a mail."""
    start, name_end, end, _, host = candidate
    if "b4 " in before and _FETCH_BEFORE.search(before):
        return not text[start:name_end].replace(".", "").isalpha()
    if "/" not in before or before[-1].isspace() or before.endswith(("<", "mailto:")):
        return False
    words = text[max(0, name_end - _LONGEST_LINK) : name_end].rsplit(None, 1)
    link = _LINK_BEFORE.search(words[-1]) if words and "/" in words[-1] else None
    if not link or "." not in link["host"] or _PERSONAL.search(link["path"]):
        return False
    if _PERSONAL_AFTER.match(text, end):
        return False
    if parameter := link["parameter"]:
        if parameter.lower() in _SHORT_PARAMETERS:
            return bool(_ARCHIVE_HOST.search(link["host"])) or _is_message_id(link["part"], host)
        return bool(_ARCHIVE_PARAMETER.fullmatch(parameter))
    return bool(
        _ARCHIVE_HOST.search(link["host"])
        or _ARCHIVE_PATH.search(link["path"])
        or _ARCHIVE_PAGE_AFTER.match(text, end)
        or _is_message_id(link["part"], host)
    )


def _is_message_id(name: str, host: str) -> bool:
    """A mailer builds a Message-ID from a time or from random characters, which no person takes as a name."""
    if name.endswith(".fsf") or host == "mail.gmail.com":  # Gnus and Gmail mark theirs.
        return True
    digits = sum(map(str.isdigit, name))
    return digits >= 12 or (len(name) >= 24 and digits >= 2 and not name.islower())
