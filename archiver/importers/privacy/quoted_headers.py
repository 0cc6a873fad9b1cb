"""Takes recipient lists, routing headers and contact cards out of the mail that a body quotes or forwards.

> From: Planner <…>                 > From: Planner <…>
> To: Builder <…>; Tester <…>;  →   > To: [removed]
>   Reviewer <…>
> Subject: Plans                    > Subject: Plans
"""

import re

from archiver.importers.privacy.findings import REMOVED_BLOCK, Edit

_MARGIN = r"[ \t>|*]{0,80}+"
_COLON = r" ?\*{0,2}[:：]\*{0,2}"
_RECIPIENTS = "To|TO|[Cc]c|CC|Bcc|BCC|Resent-To|Resent-Cc|Kopie|Aan|Kopia|Кому|Копия|收件人|抄送|宛先"
# These mean "To" in some language, and something else in another, as in "Q: Why? A: Because."
_AMBIGUOUS_RECIPIENTS = "An|Para|À|A|Pour|Till?|Do"
_ROUTING = (
    r"Received(?=:\s{1,20}(?:from |by |\(|\[removed))|Return-[Pp]ath|Delivered-To|Envelope-[Tt]o|X-Original-To"
    "|X-Originating-I[Pp]|X-Forwarded-For|Received-SPF|Authentication-Results|DKIM-Signature"
)
_SENDER = "From|Von|De|Da|Van|Från|Fra|Od|От|发件人|差出人"
_SUBJECT = "Subject|Betreff|Objet|Asunto|Assunto|Oggetto|Onderwerp|Ämne|Emne|Temat|Тема|主题|件名"
_OTHER = (
    f"{_SUBJECT}|Sent|Date|Message-I[Dd]|Received|Gesendet|Datum|Envoyé|Enviad[oa](?: el| em)?|Fecha|Data|Inviato"
    "|Verzonden|Skickat|Sendt|Отправлено|发送时间"
)
# The look-ahead holds the first letters of these names. It turns most lines away quickly.
_PRIVATE_FIELD = re.compile(
    rf"\n{_MARGIN}(?=[A-EKPRTXcÀК收抄宛][^\s:：]{{0,25}}+ ?\*{{0,2}}[:：])"
    rf"(?:{_RECIPIENTS}|(?P<ambiguous>{_AMBIGUOUS_RECIPIENTS})|(?P<routing>{_ROUTING})){_COLON}(?=[^\n]*?[^\s])"
)
# A line that ends in a comma or a semicolon is a field of a structure in code.
_CONTEXT_FIELD = re.compile(rf"\n{_MARGIN}(?:({_SENDER})|{_OTHER}){_COLON}(?![^\n]{{0,200}}+(?<=[,;{{])\n)")
_LINE = re.compile(rf"\n{_MARGIN}(?P<field>[^\W\d][\w-]{{0,40}}+(?: e[lm])?{_COLON}(?=[\s?]))?(?P<rest>[^\n]*+)")
_ADDRESS = re.compile(r"@| at [\w-]++\.\w|\(a\)")
# A journey also has a "From:", a "To:" and a "Date:". A mail has an address, a subject or a time of day as well.
_SIGN_OF_MAIL = re.compile(rf"{_ADDRESS.pattern}|(?:{_SUBJECT}){_COLON}|\d:\d\d")
_TRAILER = re.compile(rf"\n{_MARGIN}(?:[A-Z][a-z-]{{1,20}}-by|Fixes): ")
_BLANK_LINE = re.compile(r"\n[ \t>|]{0,80}+(?=\n)")
_NEARBY = 600
_MAX_WRAPPED_LINES = 200

_CARD_HINT = re.compile(":[Vv](?:CARD|[Cc]ard)")
_CARD = re.compile(r"BEGIN:VCARD(?:(?!BEGIN:VCARD).){0,50000}?END:VCARD", re.IGNORECASE | re.DOTALL)


def private_fields(text: str) -> tuple[list[Edit], bool]:
    """Also says whether a line that starts like a private field was left, because too few headers stand near it."""
    if ":" not in text and "：" not in text:
        return [], False
    edits: list[Edit] = []
    if _CARD_HINT.search(text):
        edits += (Edit(*card.span(), "contact card", "[contact card removed]") for card in _CARD.finditer(text))
    text = "\n" + text
    done, any_spared = -1, False
    for field in _PRIVATE_FIELD.finditer(text):
        if field.start() < done:
            continue
        end = _end_of_field(text, field.end())
        if field.start() == done or _is_in_header_block(text, field, end):
            kind = "quoted routing header" if field["routing"] else "quoted recipient list"
            # Two spaces at the end of a line are Markdown's line break.
            edits.append(Edit(field.end() - 1, end - 1, kind, f" {REMOVED_BLOCK}" + "  " * text.endswith("  ", 0, end)))
            done = end
        else:
            any_spared = True
    return edits, any_spared


def _is_in_header_block(text: str, field: re.Match[str], end: int) -> bool:
    """A line such as "To: do" or "A: yes" is a header only among others."""
    start = max(0, field.start() - _NEARBY)
    if _TRAILER.search(text, start, end + _NEARBY):
        # The "Cc:" lines among a commit's trailers are part of its message.
        above = _BLANK_LINE.split(text[start : field.start()])[-1]
        below = _BLANK_LINE.split(text[end : end + _NEARBY])[0]
        if _TRAILER.search(above + below) and not _CONTEXT_FIELD.search(above + below):
            return False
    others = _CONTEXT_FIELD.findall(text, start, field.start()) + _CONTEXT_FIELD.findall(text, end, end + _NEARBY)
    if field["ambiguous"] and not any(others):
        return False
    if field["routing"] or _ADDRESS.search(text, field.end(), end):
        return bool(others)
    return len(others) >= 2 and bool(_SIGN_OF_MAIL.search(text, start, end + _NEARBY))


def _end_of_field(text: str, start: int) -> int:
    """The lines up to the next field continue this one. Where none follows, only those after a comma do."""
    end = text.find("\n", start)
    if end < 0:
        return len(text)
    certain = end
    for _ in range(_MAX_WRAPPED_LINES):
        line = _LINE.match(text, end)
        if not line or not (line["field"] or line["rest"].strip()):
            break
        if line["field"]:
            return end
        if certain == end and text[max(start, end - 8) : end].rstrip().endswith((",", ";")):
            certain = line.end()
        end = line.end()
    return certain
