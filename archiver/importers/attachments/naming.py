"""Sorts a draft's files into those that are archived and those that are left out, and names each in the body."""

import re
from collections import Counter

from archiver.format.attachments import Attachment, attachment_line
from archiver.format.canonical import digest
from archiver.importers.attachments.contents import public_version
from archiver.importers.drafts import Choices, Draft, Excluded, LeftOut, attachment_mark, attachment_note
from archiver.importers.markdown import escaped
from archiver.importers.privacy import redact

TURNED_OFF = "attachments are off in this corpus (--attachments turns them on)"

_MAX_NAME = 200
_MARK = re.compile(attachment_mark(0).replace("0", "[0-9]{1,9}"))
# Direction overrides can make "gpj.exe" read as "exe.jpg".
_UNFIT_FOR_NAME = re.compile("[\x00-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufdd0\ufdd1]")


def take_files(draft: Draft, choices: Choices) -> tuple[dict[str, Attachment], dict[str, bytes]]:
    """Decide on each file, and write the notes of those that are left out. This comes before the body is redacted.

    Return the attachments by the marks that remain in the body for `write_lines`, and their bytes by their hashes.
    """
    files = {attachment_mark(number): file for number, file in enumerate(draft.files)}
    placed = dict.fromkeys(mark for mark in _MARK.findall(draft.body) if mark in files)
    unplaced = [mark for mark in files if mark not in placed]
    attachments, contents, notes, masked = dict[str, Attachment](), dict[str, bytes](), {}, Counter[str]()
    for mark in (*placed, *unplaced):
        file = files[mark]
        name = _public_name(file.name, choices)
        try:
            if draft.withdrawn or not choices.attachments:
                raise Excluded(draft.withdrawn or TURNED_OFF)
            public = public_version(file, choices.keep_addresses)
        except Excluded as reason:
            size = file.size if file.size is not None or file.data is None else len(file.data)
            note = attachment_note(file.name, size)
            notes[mark] = escaped(note) if draft.content_type == "text/markdown" else note
            draft.left_out.append(LeftOut(name, notes[mark], str(reason)))
            continue
        sha256 = digest(public.data)
        attachments[mark] = Attachment(byte_count=len(public.data), name=name, sha256=sha256, suffix=public.suffix)
        contents[sha256] = public.data
        masked.update(public.removed)
        if public.pixels:
            draft.image_sizes[sha256] = public.pixels
    draft.body = _replaced(_with_paragraphs(draft.body, unplaced), notes)
    draft.files, draft.archived, draft.masked_in_files = [], list(attachments.values()), dict(masked)
    return attachments, contents


def write_lines(draft: Draft, attachments: dict[str, Attachment]) -> None:
    """Name the attachments. This comes after the body is redacted, so that each line has exactly the public form."""
    # Redaction takes a mark along if it stands within a link or a quoted header.
    body = _with_paragraphs(draft.body, [mark for mark in attachments if mark not in draft.body])
    draft.archived = [attachments[mark] for mark in dict.fromkeys(_MARK.findall(body)) if mark in attachments]
    draft.body = _replaced(body, {mark: attachment_line(one, draft.content_type) for mark, one in attachments.items()})


def _public_name(name: str, choices: Choices) -> str:
    """Drop folders, which may name the sender's account, and redact the rest. A long name keeps its ending."""
    name = " ".join(_UNFIT_FOR_NAME.sub(" ", re.split(r"[/\\]", name)[-1]).split())
    stem, dot, ending = name.rpartition(".")
    if not (stem and len(ending) <= 8):
        stem, dot, ending = name, "", ""
    # An address is found only if the ending does not lengthen its host, as in ann@example.de.txt.
    stem = redact(stem[: 10 * _MAX_NAME], keep_addresses=choices.keep_addresses).text
    name = stem[: _MAX_NAME - len(dot + ending)].rstrip() + dot + ending
    return redact(name, keep_addresses=choices.keep_addresses).text or "unnamed"


def _with_paragraphs(body: str, paragraphs: list[str]) -> str:
    if not paragraphs:
        return body
    gap = "" if not body.strip() or body.endswith("\n\n") else "\n" if body.endswith("\n") else "\n\n"
    return (body if body.strip() else "") + gap + "\n\n".join(paragraphs)


def _replaced(body: str, texts: dict[str, str]) -> str:
    return _MARK.sub(lambda mark: texts.get(mark[0], mark[0]), body) if texts else body
