import pytest

from archiver.corpus.creation import writing
from archiver.corpus.write import Refused
from archiver.format.attachments import Attachment, attachments_of, image_sizes
from archiver.format.canonical import digest, encode
from archiver.format.events import author_key_of, mail_id_of
from tests.corpus.making import said

FILE = Attachment(byte_count=4, name="a.txt", sha256=digest(b"data"), suffix="txt")
VALUE = encode([FILE]).decode()


@pytest.mark.parametrize(
    "value",
    ["", "{}", VALUE + " ", VALUE.replace('"txt"', '"html"'), VALUE.replace(":4,", ":26214401,"), VALUE.upper()],
)
def test_reserved_metadata_in_another_form_has_no_effect(value):
    keys = ("archiver.attachments", "archiver.image-sizes", "archiver.author", "archiver.message-id")
    message = said(1, metadata=dict.fromkeys(keys[:3], value) | {keys[3]: value + ">\nBcc: x"})
    assert (attachments_of(message), image_sizes(message), author_key_of(message), mail_id_of(message)) == (
        ((), {}, None, None)
    )


def test_a_message_needs_the_bytes_that_it_names_and_a_refused_one_stores_none(tmp_path):
    first, second = (said(number, metadata={"archiver.attachments": VALUE}) for number in (1, 2))
    with writing(tmp_path / "corpus.db") as write:
        for files in (None, {FILE.sha256: b"date"}):
            with pytest.raises(Refused, match="missing"):
                write.append(first, files=files)
        write.append(said(3))
        with pytest.raises(Refused, match="duplicate"):
            write.append(said(3, metadata=first.metadata), files={FILE.sha256: b"data"})
        assert write.attachment(FILE.sha256) is None
        write.append(first, files={FILE.sha256: b"data", digest(b"other"): b"other"})
        write.append(second)
        assert (write.attachment(FILE.sha256), write.attachment(digest(b"other"))) == (b"data", None)
        assert [record.event.data for record in write.messages_with_attachments()] == [first, second]
        with pytest.raises(Refused, match="missing"):
            write.append(said(4, metadata={"archiver.attachments": VALUE.replace(":4,", ":5,")}))
