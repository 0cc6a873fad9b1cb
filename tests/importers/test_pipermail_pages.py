"""Each page of a pipermail tree is matched to its own mail, or reported."""

import gzip
import html
import io
import zipfile
from typing import NamedTuple
from urllib.parse import quote

import pytest

from archiver.format.events import MAIL_ID, MAIL_ID_HASH, OLD_PATHS, string_array
from archiver.format.old_links import message_id_hash
from archiver.importers import workers


class Sent(NamedTuple):
    name: str
    body: str
    clock: str = "14:48:09"
    subject: str = "Tides & moorings"
    sender: str = "mira"
    parent: str = ""

    def text(self):
        reply = f"In-Reply-To: <{self.parent}@mail.test>\n" if self.parent else ""
        return (
            f"From {self.sender} at example.org  Wed Apr 21 {self.clock} 2010\n"
            f"From: {self.sender} at example.org (A Writer)\nDate: Wed, 21 Apr 2010 {self.clock} -0500\n"
            f"Subject: [Dev] {self.subject}\n{reply}Message-ID: <{self.name}@mail.test>\n\n{self.body}\n\n"
        ).encode("ascii", "replace")

    def page(self, reply_id="own", date="Wed Apr 21 {} CDT 2010", listinfo="dev"):
        linked = {"own": self.name, "parent": self.parent, "none": ""}[reply_id]
        body = html.escape(self.body).replace(
            "https://a.example/", '<A HREF="https://a.example/">https://a.example/</A>'
        )
        return (
            f"<HTML><BODY><H1>[Dev] {html.escape(self.subject)}</H1>\n<B>A Writer</B>\n"
            f'<A HREF="mailto:dev%40example.org?Subject=x&In-Reply-To={quote(linked and f"<{linked}@mail.test>")}"\n'
            f'TITLE="x">{self.sender} at example.org\n</A><BR>\n<I>{date.format(self.clock)}</I>\n'
            f"<!--beginarticle-->\n<PRE>{body}\n</PRE>\n<!--endarticle-->\n"
            f'<a href="https://example.org/mailman/listinfo/{listinfo}">More</a></BODY></HTML>'
        ).encode("ascii", "xmlcharrefreplace")


def tree(mails, pages, folder="dev"):
    files = {f"{folder}/2010-April/{number:06}.html": page for number, page in enumerate(pages, 1)}
    return files | {f"{folder}/2010-April.txt": b"".join(mail.text() for mail in mails)}


def pages_by_body(importer):
    paths = {message.body: string_array(message.metadata.get(OLD_PATHS)) for message in importer.messages()}
    return {body: [int(path[-11:-5]) for path in found] for body, found in paths.items()}


THREAD = [
    Sent("a", "Is 1 < 2? See https://a.example/"),
    Sent("b", "Yes, caf\xe9", parent="a", clock="15:00:00"),
    Sent("c", "No", parent="a", clock="15:00:00"),
    Sent("d", "Never", parent="b", clock="16:00:00"),
]


@pytest.mark.parametrize("reply_id", ["own", "parent", "none"])
@pytest.mark.parametrize(
    "date", ["Wed Apr 21 {} CDT 2010", "Mer 21 Avr {} CEST 2010", "2010&#24180; 4&#26376; 21&#26085; {} JST"]
)
def test_every_version_of_mailman_gives_each_mail_its_own_page(importer, reply_id, date):
    files = tree(THREAD, [mail.page(reply_id, date) for mail in reversed(THREAD)])
    files["dev/2010-April/thread.html"] = b"<HTML></HTML>"
    result = importer(files)
    assert (result["old_pages"], result["unmatched_pages"], result["skipped_files"]) == (4, [], 0)
    assert [pages_by_body(importer)[body] for body in ("Yes, caf?", "No", "Never")] == [[3], [2], [1]]
    assert importer.messages()[0].metadata[OLD_PATHS] == '["dev/2010-April/000004.html"]'


@pytest.mark.parametrize("reply_id", ["own", "parent", "none"])
def test_a_page_whose_mail_is_missing_is_given_to_no_other(importer, reply_id):
    reused_id = THREAD[0]._replace(body="Another mail with that id and time")
    pages = [mail.page(reply_id) for mail in (*THREAD, reused_id)]
    result = importer(tree([THREAD[0], THREAD[2]], pages))
    assert list(pages_by_body(importer).values()) == [[1], [3]]
    assert [entry["file"][-11:] for entry in result["unmatched_pages"]] == ["000002.html", "000004.html", "000005.html"]


def test_twins_are_told_apart_by_their_senders_or_else_reported(importer):
    mails = [Sent("a", "+1"), Sent("b", "+1", sender="teo"), Sent("c", "Twice"), Sent("d", "Twice")]
    result = importer(tree(mails, [mail.page("none") for mail in mails]))
    paths = {
        message.metadata[MAIL_ID][0]: message.metadata.get(OLD_PATHS, "")[-8:-7] for message in importer.messages()
    }
    assert paths == {"a": "1", "b": "2", "c": "", "d": ""}
    assert [entry["reason"] for entry in result["unmatched_pages"]] == ["2 mails fit it equally well"] * 2


def test_a_mail_keeps_the_pages_of_all_its_copies_and_a_stale_copy_of_the_volume_costs_none(importer):
    first, second = THREAD[0], THREAD[3]
    files = tree([first, first, second], [first.page(), first.page(), second.page()])
    files["dev/2010-April.txt.gz"] = gzip.compress(first.text())
    files |= tree([second], [second.page(listinfo="users")], "users")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    result = importer({"lists.zip": packed.getvalue()})
    assert (result["old_pages"], result["unmatched_pages"]) == (4, [])
    assert [string_array(message.metadata[OLD_PATHS]) for message in importer.messages()] == [
        ("dev/2010-April/000001.html", "dev/2010-April/000002.html"),
        ("dev/2010-April/000003.html", "users/2010-April/000001.html"),
    ]


def test_pages_and_volumes_may_fall_to_different_tasks(importer, monkeypatch):
    monkeypatch.setattr(workers, "_TASK_FILES", 1)
    files = tree(THREAD[:3], [mail.page() for mail in THREAD])
    files["dev/2010-April.txt.gz"] = gzip.compress(THREAD[0].text())
    result = importer(files, "--jobs", 1)
    assert (result["old_pages"], len(result["unmatched_pages"])) == (3, 1)
    assert "was not read" not in str(result["unmatched_pages"])


def test_a_renamed_tree_still_gives_the_paths_on_the_server(importer):
    message = importer.one(tree(THREAD[:1], [THREAD[0].page()], "dev-backup"))
    assert "dev/2010-April/000001.html" in string_array(message.metadata[OLD_PATHS])


def test_damaged_pages_and_those_without_a_text_file_are_reported(importer, cli):
    files = tree(THREAD[:1], [THREAD[0].page()[:300]]) | {"dev/2010-May/000002.html": THREAD[1].page()}
    printed = cli("import", importer.corpus, importer.write(files)).out
    assert "000001.html: it is damaged" in printed
    assert "000002.html: the text file of its volume was not read" in printed
    assert OLD_PATHS not in importer.messages()[0].metadata


def test_amend_adds_the_pages_of_mails_that_were_imported_without_them(importer, cli):
    importer(tree(THREAD, []))
    cli.ok("amend", importer.corpus, importer.write(tree(THREAD, [mail.page() for mail in THREAD])), "--yes")
    assert sorted(pages_by_body(importer).values()) == [[1], [2], [3], [4]]


def test_a_withheld_message_id_still_gives_its_address_in_hyperkitty(importer):
    metadata = importer.one(tree([Sent("20100421.mira", "Hello")], [])).metadata
    assert (metadata.get(MAIL_ID), metadata[MAIL_ID_HASH]) == (None, message_id_hash("20100421.mira@mail.test"))


def test_pipermails_own_indexes_are_not_reported_as_unread(importer):
    own = ["dev/index.html", "dev/pipermail.pck", "dev/database/2010-April-article", "dev/database/2010q2-thread"]
    files = tree(THREAD, []) | dict.fromkeys([*own, "dev/database/notes", "blog/index.html"], b"other")
    assert importer.cli.ok("import", importer.corpus, importer.write(files))["skipped_files"] == 2
