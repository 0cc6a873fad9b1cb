"""A conversation that is downloaded from its page has the bytes of `export --mbox`."""

from tests.conformance.builder import attached, with_attachments
from tests.proof.conftest import download, flip_a_byte, settled
from tests.support.events import attachment, history, message, naming, relationship, retraction, uuid

PATCH = b"diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
AWKWARD = [
    {"author": 'A "quoted" \\ name', "title": "=?not encoded?=", "body": "From here\n>From there\n\u2028From nowhere"},
    {"author": "Zoë 😀" * 5, "title": "tab\tand\nnewline", "body": "CR\r\nNUL\0"},
    {"author": "control\x01", "title": "x" * 901, "body": "é" * 500, "time": "0102-03-04T05:06:07.000008Z"},
    {"author": "", "body": "", "metadata": {"archiver.author": "a" * 32, "archiver.message-id": "one@example.org"}},
    {"body": "x" * 998, "metadata": {"archiver.author": "A", "archiver.message-id": "with space", "10": "", "9": ""}},
    {"metadata": {"missing_parent": uuid(9999)}},
    {"metadata": with_attachments(attached("", b""), attached("l'été (2)*!~ 😀 is a long name", b"\xff" * 200))},
    {
        "metadata": naming(PATCH, suffix="txt"),
        "body": f"See\n[Attachment: file0, {len(PATCH)} bytes]\n{PATCH.decode()}",
    },
    {
        "metadata": naming(PATCH, suffix="txt", name="a_b"),
        "content_type": "text/markdown",
        "body": f"\\[Attachment: a\\_b, {len(PATCH)} bytes\\]\n{PATCH.decode()}",
    },
]


def exported(cli, site, tmp_path):
    cli.ok("export", site.folder, "--mbox", "--conversation", uuid(10**9 + 1), "--output", tmp_path / "out.mbox")
    return (tmp_path / "out.mbox").read_bytes()


def test_awkward_messages_and_late_replies_give_the_same_bytes(cli, site, page, tmp_path, small_segments):
    lines = [
        message(1, 2, metadata={"archiver.message-id": "elsewhere@example.org"}),
        *map(attachment, (b"", b"\xff" * 200, PATCH)),
        *(message(n, **data) for n, data in enumerate(AWKWARD, 2)),
        message(11, body=f"=_{uuid(11)}"),
        relationship(12, 11, 5),
        relationship(13, 4, 2),
        relationship(14, 3, 3),
        relationship(15, 6, 6),
        *history(12, start=10),
        relationship(50, 3, 1),
        *(message(n, title=f"[dev] [PATCH {part}/10] x") for n, part in enumerate(["10", "02", "10", "1", "2"], 51)),
        *history(12, start=30),
        retraction(90, 13),
    ]
    page.goto(site.publish(lines).url + site.page_of())
    assert download(page, "Download as mbox").read_bytes() == exported(cli, site, tmp_path)
    assert "15 messages" in page.inner_text(".conversation-download")


def test_every_page_is_included_and_nothing_unverified_is_saved(cli, site, page, tmp_path):
    site.publish([message(n) for n in range(1, 451)])
    last = max((site.folder / site.page_of()).parent.glob("*-[2-9].html"))
    last.write_text(last.read_text().replace("Message number 450.", "Doctored."))
    page.goto(site.url + str(last.relative_to(site.folder)))
    assert download(page, "Download as mbox").read_bytes() == exported(cli, site, tmp_path)

    page.on("download", lambda saved: downloads.append(saved))
    downloads = []
    honest = last.read_text()
    last.write_text(honest.replace(uuid(450), uuid(451)))
    page.reload()
    page.get_by_role("button", name="Download as mbox").click()
    assert settled(page, ".conversation-download") == "absent"
    last.write_text(honest)
    flip_a_byte(site.segments()[0])
    page.reload()
    page.get_by_role("button", name="Download as mbox").click()
    assert (settled(page, ".conversation-download"), downloads) == ("mismatch", [])
