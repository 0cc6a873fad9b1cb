"""Finds the passwords in connection strings, commands, headers and a list server's notices."""

import re
from collections.abc import Iterator
from functools import lru_cache

from archiver.importers.privacy.address_forms import Spelling, sign_pattern
from archiver.importers.privacy.findings import Edit
from archiver.importers.privacy.links import OPTIONS_LINK
from archiver.importers.privacy.values import is_placeholder, looks_random

_HOST_FOLLOWS = r"(?=(?:\n[ >]{0,20}+)?(?:[\w.-]{1,253}+|\[[0-9a-f:]++\])(?!@))"
_PORT = re.compile(r"\d{1,5}[/?#]")
# ODBC, JDBC and libpq list their settings as name=value.
_SETTING = re.compile(r"=(?<=[Dd]=)(?:(?<=assword=)|(?<=ASSWORD=)|(?<=[; ][Pp][Ww][Dd]=))([^\s;&\"'`]{1,200}+)")
_OTHER_SETTING = re.compile(
    r"(?i:server|host|data source|dsn|database|dbname|uid|user(?: ?id|name)?)=[^\s;,\"']{1,100}+[; ]|PG(?=PASSWORD=)"
)
_WORD = r"[\"']?([^\s\"'`]{1,200}+)"
# The patterns start with a literal, which `re` finds quickly. Each group of an option has its commands.
_OPTION = re.compile(
    rf"-(?<=\s-)(?:(?:u ?|-user[ =])[\"']?[^\s:\"']{{1,100}}+:{_WORD}|(?:p(?:(?<=sshpass -p) )?|-password=){_WORD})"
)
_COMMAND_BEFORE = (
    re.compile(r"\bcurl "),
    re.compile(r"\b(?:mysql|mariadb|mongo|sshpass)[\w.-]*+(?= -| \w++ -)(?:[^\n|;]|(?<=\\)\n)*+\Z"),
)
_NETRC = re.compile(rf"password\s{{1,8}}+{_WORD}")
_NETRC_BEFORE = re.compile(r"machine\s++\S++[\s>]++login\s++\S++[\s>]++\Z")
_AUTHORIZATION = re.compile(
    r"zation[\"']?[:=, ]{1,3}[\"']?(?:[Bb]asic|[Bb]earer) ((?:[A-Za-z0-9+/_-]|\.(?=\w)){8,}+={0,2}+)(?![\\(\[])"
)
_COOKIES = re.compile(r"kie(?<=[Cc]ookie)[\"']?: [^\n]++")
_COOKIE = re.compile(r"=([^\s;,\"']{12,}+)")
# A secret with punctuation in it, such as Django's, ends at a quotation mark or with its line.
_PUNCTUATED_SECRET = re.compile(
    r"=(?<=[TtYy ]=)(?:(?<=(?i:secret)=)|(?<=(?i:secret) =)|(?<=(?i:secret_key)=)|(?<=(?i:secret_key) =)"
    r"|(?<=SECRET\\_KEY =))"
    r"(?: ?[\"'])?([^\s\"'{<]{16,200}+)(?:(?=[\"'])|(?<![),;])$)",
    re.MULTILINE,
)

_MARGIN = r"[ \t\xa0>|]{0,80}+"
_BREAK = rf"[ \t\r\\]{{0,80}}+\n{_MARGIN}"
_PASSWORD_WORD = (
    r"(?i:pass ?wor[dt]|kennwort|mot de passe|clave|contrase|senha|palavra|wachtwoord|has[łl]o|heslo|geslo|jelsz"
    r"|parol|l[öo]senord|passord|kodeord|adgangskode|salasana|lozink|ifre|slapta|pasahitz|mật khẩu|парол|лозинк"
    r"|κωδικ|συνθηματ|パスワード|密码|密碼|口令|비밀번호|패스워드|סיסמ|السر|گذرواژه)"
)
# Mailman's notices have one layout in every language. These two are read only near a link to a subscriber's options.
# The monthly reminder has a table, whose rows hold a list's address and the password, with the link below.
_REMINDER_ROW = re.compile(
    rf"(?<=\w)(?:[ \t\xa0]{{1,40}}+|{_BREAK})(\S{{1,100}}+){_BREAK}(?=<?https?://\S{{1,200}}?/options/)"
)
# A welcome mail or a single reminder names the password, and gives it after a colon.
_NOTICE_SENTENCE = re.compile(
    rf"{_PASSWORD_WORD}[^:：@]{{0,300}}+[:：](?:(?:{_BREAK}){{1,3}}+|[ \t]{{1,8}}+|(?<=：))"
    rf"(\S{{1,100}}+)(?={_BREAK}|\Z)"
)
_LIST_ADDRESS_BEFORE = re.compile(r"\w\.\w++\Z")
_NOTICE_LENGTH = 1500
# These sentences need no link near them, which a reply may have trimmed.
_STATED_PASSWORD = re.compile(
    rf"our (?:\S{{1,80}} )?password(?: is:[ \t]{{1,8}}+| to change your options[^:]{{0,200}}+:(?:{_BREAK}){{1,3}}+)"
    rf"(\S{{1,100}}+)(?={_BREAK}|\Z)"
)
_CONFIRMATION = re.compile(r"confirm[ +]([0-9a-f]{32,64}+)\b")


def connection_passwords(text: str, links: list[re.Match[str]], spelling: Spelling, in_diff: bool) -> Iterator[Edit]:
    """`links` are the text's `unusual_links`."""
    for match in _user_in_url(spelling).finditer(text) if links else ():
        if match["password"] is None:
            secret, kind = "user", "access token"
            is_real = looks_random(match["user"]) and match[0].endswith("@")
        else:
            secret, kind = "password", "password"
            is_real = _is_real(match["password"], in_diff) and not _is_port(match["password"], text, match.end())
        if is_real:
            # The user's name may be an address, so it goes too, except from a diff.
            yield Edit(*match.span(secret), kind) if in_diff else Edit(*match.span(1), kind, "")
    for match in _SETTING.finditer(text) if "=" in text else ():
        settings = _OTHER_SETTING.search(text, max(0, match.start() - 200), match.end() + 100)
        if settings and _is_real(match[1], in_diff) and not match[1].endswith((",", ")")):
            yield Edit(*match.span(1), "password")


def named_passwords(text: str, in_diff: bool) -> Iterator[Edit]:
    """Finds what a command, a header or a name shows to be a secret, however short it is or whatever it consists of."""
    for match in _OPTION.finditer(text):
        group = match.lastindex or 0
        command = _COMMAND_BEFORE[group - 1].search(text, max(0, match.start() - 300), match.start() + 1)
        if command and _is_real(match[group], in_diff):
            yield Edit(*match.span(group), "password")
    for match in _AUTHORIZATION.finditer(text) if "z" in text else ():
        value = match[1]
        is_word = not any(map(str.isdigit, value)) and (value.islower() or value.istitle() or value.isupper())
        if not (is_word or is_placeholder(value)):
            yield Edit(*match.span(1), "access token")
    if "=" in text:
        cookies = [found for line in _COOKIES.finditer(text) for found in _COOKIE.finditer(text, *line.span())]
        for match in (*cookies, *_PUNCTUATED_SECRET.finditer(text)):
            if looks_random(match[1]) and not is_placeholder(match[1].lstrip("($")):
                yield Edit(*match.span(1), "access token")


@lru_cache(maxsize=64)
def _user_in_url(spelling: Spelling) -> re.Pattern[str]:
    """An archive that rewrites addresses also rewrites the at sign between a password and a host."""
    sign = "|".join(["@", *(sign_pattern(sign) for sign in spelling.signs if sign.strip())])
    user = r"(?P<user>[^\s/:?#\"<>`\[(]{0,128}(?=:)|[\w-]{20,128}+)"
    password = r"(?P<password>(?:(?!://)[^\s\"<>`]){1,128})"
    return re.compile(rf"://({user}(?::{password})?(?:{sign})){_HOST_FOLLOWS}")


def _is_port(password: str, text: str, host: int) -> bool:
    """In http://host:8080/a@b, and in "http://host:8080 at noon", the colon starts a port and not a password."""
    return bool(_PORT.match(password)) or (password.isdigit() and text[host - 1] != "@")


def _is_real(password: str, in_diff: bool) -> bool:
    """Tests and manuals in a patch are full of passwords such as "postgres", and the patch must still apply."""
    return not is_placeholder(password) and not (in_diff and password.isalpha() and not looks_random(password))


def confirmation_codes(text: str) -> Iterator[Edit]:
    return (Edit(*match.span(1), "confirmation code") for match in _CONFIRMATION.finditer(text))


def list_passwords(text: str, links: list[re.Match[str]]) -> Iterator[Edit]:
    """`links` are the text's `unusual_links`."""
    found: list[re.Match[str]] = []
    if "password" in text:
        found += _STATED_PASSWORD.finditer(text)
        for match in _NETRC.finditer(text):
            if _NETRC_BEFORE.search(text, max(0, match.start() - 300), match.start()) and not is_placeholder(match[1]):
                yield Edit(*match.span(1), "password")
    stretches: list[tuple[int, int]] = []
    for link in OPTIONS_LINK.finditer(text) if links else ():
        start = max(0, link.start() - _NOTICE_LENGTH)
        if stretches and start <= stretches[-1][1]:
            start = stretches.pop()[0]
        stretches.append((start, link.end() + _NOTICE_LENGTH))
    for start, end in stretches:
        rows = _REMINDER_ROW.finditer(text, start, end)
        found += (row for row in rows if _LIST_ADDRESS_BEFORE.search(text, max(0, row.start() - 30), row.start()))
        found += (match for match in _NOTICE_SENTENCE.finditer(text, start, end) if not re.search("@|://", match[1]))
    yield from (Edit(*match.span(1), "list password") for match in found if not is_placeholder(match[1]))
