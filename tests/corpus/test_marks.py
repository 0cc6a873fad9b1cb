"""What counts as a correction, and where a short secret is blanked in a later message."""

import pytest

from archiver.corpus.creation import writing
from archiver.corpus.screening.key import ensure_key
from archiver.corpus.screening.texts import remember_text
from archiver.format.documents import Removal
from archiver.format.events import AMENDED_AT, BLANKED
from tests.corpus.making import append, data_in, said
from tests.support.events import uuid


@pytest.mark.parametrize(
    ("secret", "body", "expected"),
    [
        ("4821", "PR 148213, 48210, 14821, 3.4821, 4821.5, a4821f and PIN4821", None),
        ("4821", "4821 is not 148213. PIN: 4821.", "[removed] is not 148213. PIN: [removed]."),
        ("4821", "?pin=4821&a=pin%204821 _4821_ 17,4821", "?pin=[removed]&a=pin%20[removed] _[removed]_ 17,[removed]"),
        ("4821", "密码是4821。4821입니다", "密码是[removed]。[removed]입니다"),
        ("王小明", "请问王小明在吗", "请问[removed]在吗"),
        ("Ann", "Anna, Anné, Ann\u0303 and Ann's", "Anna, Anné, Ann\u0303 and [removed]'s"),
        ("Иван", "Иванов, Иван", "Иванов, [removed]"),
        ("#12!", "a#12!b", "a[removed]b"),
        ("48214821", "1482148213", "1[removed]3"),
    ],
)
def test_a_short_secret_is_blanked_later_only_as_a_word_of_its_own(tmp_path, secret, body, expected):
    with writing(path := tmp_path / "corpus.db") as write:
        remember_text(write.connection, ensure_key(write.connection), secret)
    sequence = append(path, said(1, body=body))
    stored = data_in(path)[sequence]
    assert stored["body"] == (expected or body)
    assert (BLANKED in stored.get("metadata", {})) == bool(expected)


@pytest.mark.parametrize("time", ["2026-03-01T00:00:00Z", "", "yes", "2026-02-30T00:00:00Z", "2026-03-01T00:00:00"])
def test_a_listed_message_is_taken_down_unless_it_has_a_valid_time_of_amendment(tmp_path, time):
    with writing(tmp_path / "corpus.db") as write:
        write.append(said(1, metadata={AMENDED_AT: time}))
        write.add_removal(Removal(message_ids=(uuid(1),), removed_at="2026-03-01T00:00:00Z"))
        assert write.was_removed(uuid(1)) == (time != "2026-03-01T00:00:00Z")
