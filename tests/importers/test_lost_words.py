"""An edit of a blanked message only ever blanks more, in a way that mirrors accept."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from archiver.history.difference.blanking import _is_blanked_from
from archiver.importers.lost_words import with_lost_words_blanked

WORDS = ["one", "two", "three", "東京", "🙂"]
texts = st.lists(st.sampled_from([*WORDS, "[removed]", ",", "\n", ">", "\\_"]), max_size=12).map(" ".join)


@given(texts, texts)
def test_exactly_the_words_that_both_texts_have_stay(old, new):
    result = with_lost_words_blanked(old, new)
    left, before, after = (Counter(word for word in text.split() if word in WORDS) for text in (result, old, new))
    assert left == before & after
    assert with_lost_words_blanked(result, new) == result
    assert result == old or _is_blanked_from(result, old)


def test_the_rest_of_a_word_that_a_takedown_has_cut_stays_while_that_word_does():
    old = "un[removed]ted and [removed]s, it's [removed]s"
    assert with_lost_words_blanked(old, "Uncommitted and commits, it's commits") == old
    assert with_lost_words_blanked(old, "and commits") == "[removed] and [removed]s, [removed]s"
