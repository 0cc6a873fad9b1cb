"""Decides, from its bytes, whether a file may be published, with which suffix, and what is taken out of it first."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from archiver.format.attachments import MAX_ATTACHMENT_BYTES, Suffix
from archiver.format.text_files import decoded
from archiver.importers.attachments import containers, images, texts, tiff
from archiver.importers.diffs import diff_spans
from archiver.importers.drafts import AttachedFile, Excluded

NOT_IN_SOURCE = "named in the source, which lacks the file"
_TOO_LARGE = f"over the limit of {MAX_ATTACHMENT_BYTES // 2**20} MiB"
_CONTACT_CARD = "a contact card"
_CALENDAR = "a calendar file"
_MAIL = "a mail or a mailbox, which may be private"
_UNCLEANABLE = "an image or video whose location and camera metadata cannot be removed"
_HOLDS_CREDENTIAL = "a binary or packed file that holds a password, key or token"
_MAC_NOTES = "a Mac's notes on another file, such as where it came from"

_CARD_TYPE = re.compile(r"(?:text|application)/(?:x-)?(?:vcard|directory)\b", re.IGNORECASE)
_CALENDAR_TYPE = re.compile(r"(?:text|application)/(?:x-)?(?:[iv]?calendar|ics)\b", re.IGNORECASE)
# Cards and calendars also have forms in JSON and in XML, and Windows has a card of its own.
_XML_ROOT = r"\s*+(?:<[?!][^>]*+>\s*+)*+<(?:\w++:)?"
_CARD = re.compile(
    rf'\s*+BEGIN:VCARD\b|[\s\[]++"vcard"\s*+,\s*+\[|{_XML_ROOT}(?:vcards?\b|contact\s[^>]*?microsoft\.com/Contact)',
    re.IGNORECASE,
)
_OTHER_CALENDAR = re.compile(rf'[\s\[]++"vcalendar"\s*+,\s*+\[|{_XML_ROOT}icalendar\b', re.IGNORECASE)
_PACKED_RECORD = re.compile(rb"BEGIN:V(?<![^\0\n\xbf]BEGIN:V)(?:CARD|CALENDAR)\r?\n")
"""This finds a card or calendar at the start of a line, or of a file within a tar."""
_APPLE_DOUBLE = b"\0\5\x16\7"
_CALENDAR_LINE = re.compile(r"(?:\A\s*+|[\r\n])BEGIN:V(?:CALENDAR|EVENT)\b", re.IGNORECASE)
_MAIL_HEADERS = re.compile(
    r"(?:From [^\n]*+\n)?(?:[\w-]++:[^\n]*+\n(?:[ \t][^\n]*+\n)*+){0,200}?"
    r"(?:Received|Message-ID|MIME-Version): ",
    re.IGNORECASE,
)
# These files are encrypted or have a binary format of their own, so only their names tell what they are.
_PRIVATE_BY_NAME = {
    **dict.fromkeys(("p12", "pfx", "jks", "keystore", "kdbx"), "a store of keys or passwords"),
    **dict.fromkeys(("msg", "pst", "ost"), _MAIL),
}
# These start JPEG 2000, JPEG XL, JPEG XR, Photoshop, BigTIFF, OpenEXR, and raw photos that are no ordinary TIFF.
_OTHER_IMAGES = (
    b"\0\0\0\x0cjP  ", b"\0\0\0\x0cJXL ", b"II\xbc\x01", b"8BPS", b"II+\0", b"MM\0+", b"v/1\x01",
    b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILMCCD", b"FOVb", b"\0MRM", b"II\x1a\0\0\0HEAP",
)  # fmt: skip
# HEIC, AVIF and Canon's raw photos share their container with MP4 and QuickTime videos, and name their kind in it.
_CONTAINER_STARTS = (b"ftyp", b"moov", b"mdat", b"wide")
_IMAGE_BRAND = re.compile(rb"he[iv][cxms]|mif[12]|msf1|avi[fs]|crx ")
_VIDEO_METADATA = (b"\xa9xyz", b"loci", b"\xa9mak", b"\xa9mod", b"gpmd", b"quicktime.location", b"quicktime.model")


class PublicFile(NamedTuple):
    data: bytes
    suffix: Suffix
    removed: Sequence[str] = ()
    """The kind of each thing that was taken out."""
    pixels: tuple[int, int] | None = None
    """The width and height of an image, as it is displayed."""


def public_version(file: AttachedFile, keep_addresses: bool) -> PublicFile:
    """Raise `Excluded`, with the reason, if the file must be left out. A public version is its own public version."""
    if file.withheld:
        raise Excluded(file.withheld)
    if _CARD_TYPE.match(file.declared_type):
        raise Excluded(_CONTACT_CARD)
    if _CALENDAR_TYPE.match(file.declared_type):
        raise Excluded(_CALENDAR)
    size = (file.size or 0) if file.data is None else len(file.data)
    if size > MAX_ATTACHMENT_BYTES:
        raise Excluded(_TOO_LARGE)
    if not file.data:
        raise Excluded(NOT_IN_SOURCE if file.data is None else "empty")
    try:
        public = _cleaned(file.name, file.data, keep_addresses)
    except images.Damaged:
        raise Excluded("a damaged image, whose metadata cannot be removed") from None
    if len(public.data) > MAX_ATTACHMENT_BYTES:  # A mask may be longer than what it hides.
        raise Excluded(_TOO_LARGE)
    return public


def _cleaned(name: str, data: bytes, keep_addresses: bool) -> PublicFile:
    if image := images.without_metadata(data):
        return PublicFile(image.data, image.suffix, ["image metadata"] * (image.data != data), image.pixels)
    if data.startswith(tiff.SIGNATURES):
        if (cleaned := tiff.without_metadata(data)) is None:
            raise Excluded(_UNCLEANABLE)
        return PublicFile(cleaned, "bin", ["image metadata"] * (cleaned != data))
    if _may_tell_location(data):
        raise Excluded(_UNCLEANABLE)
    is_pdf = data.startswith(b"%PDF-")
    if not is_pdf and (text := decoded(data)):
        _refuse_private_text(name, text.text)
        _refuse_private_members(data)
        cleaned, removed = texts.redacted(text, keep_addresses)
        if "\0" in text.text and texts.shows_credential(cleaned):  # Some program has appended UTF-16 to a log.
            raise Excluded(_HOLDS_CREDENTIAL)
        return PublicFile(cleaned, "txt", removed)
    if data.startswith(_APPLE_DOUBLE):
        raise Excluded(_MAC_NOTES)
    if reason := _PRIVATE_BY_NAME.get(name.rpartition(".")[2].lower()):
        raise Excluded(reason)
    _refuse_private_bytes(data)
    _refuse_private_members(data)
    return PublicFile(data, "pdf" if is_pdf else "bin")


def _refuse_private_members(data: bytes) -> None:
    for member in containers.unpacked(data):
        _refuse_private_bytes(member)


def _refuse_private_bytes(data: bytes) -> None:
    """Nothing can be taken out of these bytes without breaking the file, so the whole file is left out."""
    if texts.shows_credential(data):
        raise Excluded(_HOLDS_CREDENTIAL)
    if images.shows_location(data):
        raise Excluded("a file that holds a photo with its location")
    if _PACKED_RECORD.search(data):
        raise Excluded("a file that holds a contact card or a calendar")


def _may_tell_location(data: bytes) -> bool:
    if data[4:8] not in _CONTAINER_STARTS or data[0]:
        return data.startswith(_OTHER_IMAGES)
    brands = data[8 : int.from_bytes(data[:4])] if data[4:8] == b"ftyp" else b""
    return bool(_IMAGE_BRAND.search(brands)) or any(name in data for name in _VIDEO_METADATA)


def _refuse_private_text(name: str, text: str) -> None:
    if _CARD.match(text):
        raise Excluded(_CONTACT_CARD)
    if _CALENDAR_LINE.search(text) or _OTHER_CALENDAR.match(text):
        raise Excluded(_CALENDAR)
    is_mail = _MAIL_HEADERS.match(text) or name.lower().endswith((".eml", ".emlx", ".mbox"))
    if is_mail and not diff_spans(text):  # A patch from `git format-patch` is a mail too.
        raise Excluded(_MAIL)
