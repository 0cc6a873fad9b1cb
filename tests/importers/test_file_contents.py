"""What may be published of one attached file."""

import base64
import binascii
import bz2
import gzip
import lzma
import struct
import subprocess
import tarfile
import zipfile
from io import BytesIO
from random import Random

import pytest

from archiver.format.attachments import MAX_ATTACHMENT_BYTES
from archiver.importers.attachments.containers import MAX_EXPANSION, unpacked
from archiver.importers.attachments.contents import public_version
from archiver.importers.drafts import AttachedFile, Excluded
from tests.importers.pictures import ORIENTATION, PRIVATE, exif_of, frames, picture

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
IMAGES = [
    ("PNG", "png", {}),
    ("PNG", "png", {"save_all": True}),
    ("JPEG", "jpg", {}),
    ("JPEG", "jpg", {"progressive": True, "restart_marker_blocks": 1}),
    ("GIF", "gif", {"save_all": True, "loop": 0}),
    ("WEBP", "webp", {}),
    ("WEBP", "webp", {"lossless": True, "save_all": True}),
    ("TIFF", "bin", {}),
    ("TIFF", "bin", {"save_all": True}),
]


def public(data, name="file", declared_type="", keep_addresses=False):
    result = public_version(AttachedFile(name, data, None, declared_type), keep_addresses)
    assert public_version(AttachedFile(name, result.data), keep_addresses).data == result.data
    return result


@pytest.mark.parametrize(("kind", "suffix", "options"), IMAGES)
def test_an_image_loses_its_metadata_and_keeps_every_pixel(kind, suffix, options):
    original = picture(kind, **options)
    result = public(original, "named.html", "text/html")
    assert [text for text in PRIVATE if text in original][:-1]
    assert [text for text in PRIVATE if text in result.data] == []
    assert 0x8825 not in exif_of(result.data)
    assert (result.suffix, result.pixels) == (suffix, None if kind == "TIFF" else (6, 4))
    assert frames(result.data) == frames(original)


@pytest.mark.parametrize(("kind", "pixels"), [("JPEG", (4, 6)), ("PNG", (4, 6)), ("WEBP", (6, 4))])
def test_the_orientation_is_the_only_tag_that_stays(kind, pixels):
    result = public(picture(kind, orientation=6))
    assert (exif_of(result.data), result.pixels) == ({ORIENTATION: 6}, pixels)


@pytest.mark.parametrize("lossless", [False, True])
def test_a_webp_image_without_metadata_has_its_size_and_stays_as_it_is(lossless):
    plain = picture("WEBP", exif=b"", xmp=b"", lossless=lossless).removesuffix(PRIVATE[-1])
    assert public(plain) == (plain, "webp", [], (6, 4))


@pytest.mark.parametrize(("kind", "suffix", "options"), IMAGES)
def test_an_image_with_changed_or_missing_bytes_is_cleaned_or_left_out(kind, suffix, options):
    original, random, suffixes = picture(kind, **options), Random(1), set()
    for _ in range(150):
        data = bytearray(original[: random.choice([len(original), random.randrange(16, len(original))])])
        data[random.randrange(12, len(data))] = random.randrange(256)
        try:
            cleaned = public_version(AttachedFile("x", bytes(data)), False)
        except Excluded:
            continue
        suffixes.add(cleaned.suffix)
        assert kind == "TIFF" or public(cleaned.data).data == cleaned.data
    assert suffixes == {suffix}


def test_tiff_directories_in_a_circle_end():
    with pytest.raises(Excluded, match="damaged"):
        public(b"II*\0" + struct.pack("<IHI", 8, 0, 8))


@pytest.mark.parametrize(
    ("data", "name", "declared_type", "reason"),
    [
        (b"\r\nbegin:vcard\r\nFN:Mira\r\nend:vcard\r\n", "notes.txt", "text/plain", "contact card"),
        ("BEGIN:VCARD\nFN:Mira\n".encode("utf-16"), "x", "", "contact card"),
        (b"<vcards/>", "x", "application/vcard+xml", "contact card"),
        (b"\xef\xbb\xbfBEGIN:VCALENDAR\nVERSION:2.0\n", "x.bin", "application/octet-stream", "calendar"),
        (b"anything", "x", "TEXT/Calendar; method=REQUEST", "calendar"),
        (b"From: a@b.org\nTo: c@d.org\nMessage-Id: <x@y>\n\nprivate", "x", "", "a mail"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "x.png", "image/png", "cannot be removed"),
        (b"\0\0\0\x14ftypqt  \0\0\0\0qt  \0\0\0\x20\xa9xyz+52.5+013.4/", "x.mov", "", "cannot be removed"),
        (b"8BPS\0\1", "x.psd", "", "cannot be removed"),
        (picture("TIFF", compression="jpeg", exif=b""), "x.tif", "", "cannot be removed"),
        (picture("PNG")[:60], "x.png", "", "damaged"),
        (b"\x30\x82\1\2\3", "me.P12", "", "keys"),
        (b"\0\1" * 50 + f"token={TOKEN}".encode() + b"\0", "x.tar", "", "password, key or token"),
        (b'<?xml version="1.0"?>\n<vcards xmlns="urn:ietf:params:xml:ns:vcard-4.0"/>', "x", "", "contact card"),
        (b'<c:contact c:Version="1" xmlns:c="http://schemas.microsoft.com/Contact"/>', "x", "", "contact card"),
        (b'[["vcard", [["fn", {}, "text", "Mira"]]]]', "x", "", "contact card"),
        (b'["vcalendar", [], []]', "x", "", "calendar"),
        (b"\0\5\x16\7\0\2\0\0", "x.jpg", "", "Mac"),
        (f"こんにちは、これは設定です。\n{TOKEN}".encode("utf-16-be"), "x", "", "password, key or token"),
        (b"line\n" * 20000 + TOKEN.encode("utf-16-le") + b"line\n" * 20000, "x", "", "password, key or token"),
        (b"", "x", "", "empty"),
        (None, "x", "", "lacks the file"),
    ],
    ids=range(22),
)
def test_private_and_uncleanable_files_are_left_out(data, name, declared_type, reason):
    with pytest.raises(Excluded, match=reason):
        public(data, name, declared_type)


def zipped(data):
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("empty", "")
        archive.writestr("file", data)
    return stream.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(stream := BytesIO()), mode="w") as archive:
        entry = tarfile.TarInfo("file")
        entry.size = len(data)
        archive.addfile(entry, BytesIO(data))
    return stream.getvalue()


WRAPPERS = {
    "zip": zipped,
    "zip in zip": lambda data: zipped(zipped(data)),
    "tar": tarred,
    "tar.gz": lambda data: gzip.compress(tarred(data)),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "pdf": lambda data: b"%PDF-1.4\nstream\n" + data + b"\nendstream\n",
    "svg": lambda data: b'<svg><image href="data:image/jpeg;base64,%b"/></svg>' % base64.encodebytes(data),
    "uuencode": lambda data: (
        b"begin 644 x\n%b`\nend\n" % b"".join(binascii.b2a_uu(data[at : at + 45]) for at in range(0, len(data), 45))
    ),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_a_file_is_left_out_for_what_it_holds_and_otherwise_stays_as_it_is(kind):
    wrapped = WRAPPERS[kind]
    for data, reason in (
        (f"token={TOKEN}\n".encode(), "password, key or token"),
        (f"token={TOKEN}\n".encode("utf-16"), "password, key or token"),
        (b"Your membership password is: k7Qp2xVm\n", "password, key or token"),
        (picture("JPEG"), "location"),
        (picture("PNG"), "location"),
        (b"BEGIN:VCARD\r\nFN:Mira\r\n", "contact card"),
    ):
        with pytest.raises(Excluded, match=reason):
            public(wrapped(data))
    for harmless in (b"Dig.\n", public(picture("JPEG", orientation=6)).data, Random(1).randbytes(20_000)):
        data = wrapped(harmless)
        assert public(data).data == data


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "bz2", "xz"])
def test_unpacking_has_a_limit_and_survives_damage(kind):
    large, small, random = WRAPPERS[kind](bytes(2**20)), WRAPPERS[kind](b"Dig."), Random(1)
    assert sum(map(len, unpacked(large))) == MAX_EXPANSION * len(large)
    for _ in range(200):
        data = bytearray(small)
        data[random.randrange(len(data))] = random.randrange(256)
        assert sum(map(len, unpacked(bytes(data)))) <= MAX_EXPANSION * len(data)


def test_the_limit_is_exact():
    assert public_version(AttachedFile("x", bytes(MAX_ATTACHMENT_BYTES)), False).suffix == "bin"
    for file in (AttachedFile("x", bytes(MAX_ATTACHMENT_BYTES + 1)), AttachedFile("x", None, 10**9)):
        with pytest.raises(Excluded, match="25 MiB"):
            public_version(file, False)


@pytest.mark.parametrize(
    ("data", "suffix"),
    [
        (b"<script>alert(1)</script>", "txt"),
        (b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>', "txt"),
        (b"##fileformat=VCFv4.2\n", "txt"),
        (b"caf\xe9\r\nmixed\nline\rends", "txt"),
        (b"%PDF-1.4\n(planner@example.org)\n", "pdf"),
        (Random(1).randbytes(5000), "bin"),
        (b"\0\0\0\x14ftypisom\0\0\0\0mp42", "bin"),
    ],
    ids=range(7),
)
def test_the_suffix_follows_the_bytes(data, suffix):
    assert public(data, "picture.png", "image/png")[:2] == (data, suffix)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_text_file_is_redacted_in_its_own_encoding(encoding, line_end):
    def encoded(address, token, secret):
        return f"café {address}\nkey {token}\nSECRET_KEY={secret}\n".replace("\n", line_end).encode(encoding)

    mask = "pla...@..." if encoding == "cp1252" else "pla…@…"
    result = public(encoded("planner@example.org", TOKEN, "k3!Zp9#qW7$xT2&mV8*b"))
    assert (result.data, result.suffix) == (encoded(mask, "removed", "removed"), "txt")
    assert result.removed == ["address", "access token", "access token"]


def test_a_log_with_a_stray_zero_byte_is_still_redacted():
    log = "line\n" * 100 + "\0\x1b[31m{}\n"
    assert public(log.format(TOKEN).encode()).data == log.format("removed").encode()


def test_damaged_and_seven_bit_texts_are_redacted():
    text, masked = "連絡 planner@example.org\n", "連絡 pla…@…\n"
    assert public(bytes(4096) + text.encode()).data == bytes(4096) + masked.encode()
    assert public(text.encode("utf-16") + b"\n").data == masked.encode("utf-16")
    assert public(text.encode("iso2022_jp")).data.decode("iso2022_jp") == "連絡 pla...@...\n"


def test_keep_addresses_keeps_no_secret():
    assert public(f"a@example.org {TOKEN}".encode(), keep_addresses=True).data == b"a@example.org removed"


@pytest.mark.parametrize("content", [b"a@example.org \t\n", b"caf\xe9 a@example.org\r\n", b"no newline", b"\0\1\2"])
def test_a_patch_stays_exact_and_applies(tmp_path, content):
    def git(*arguments, **options):
        identity = ["-c", "user.name=Mira", "-c", "user.email=mira.voss@example.org"]
        return subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True, **options)

    git("init")
    git("commit", "--allow-empty", "-m", "Begin")
    (tmp_path / "file").write_bytes(content)
    git("add", "file")
    diff = git("diff", "--cached", "--binary").stdout
    assert public(diff)[:2] == (diff, "txt")
    git("commit", "-m", "Add")
    patch = public(git("format-patch", "-1", "--stdout").stdout).data
    assert diff in patch and b"mira.voss" not in patch
    git("reset", "--hard", "HEAD~")
    git("apply", input=patch)
    assert (tmp_path / "file").read_bytes() == content
