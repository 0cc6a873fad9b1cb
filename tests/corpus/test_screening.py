"""What a later message loses of a removed one, and what a second takedown leaves of the first one's marks."""

import pytest

from tests.corpus.making import append, corpus_of, data_in, said
from tests.support.events import message, uuid

YES = ("--reason", "private", "--yes")
FIRST = "My neighbour Zebulon has a rare illness and lives at the old mill."
SECOND = "Please do not tell anybody about his debts to the bank."
THANKS = "Thanks for your help."


@pytest.mark.parametrize(
    ("fields", "body", "expected"),
    [
        ({}, f"> {FIRST}\nSad.", "> [removed]\nSad."),
        ({}, f"> {SECOND}\nSad.", None),
        (
            {"metadata": {"missing_parent": uuid(1)}},
            f"On Monday Bob wrote: > {FIRST}",
            "On Monday Bob wrote: > [removed]",
        ),
        ({}, f"Again:\n{FIRST}\n{SECOND}\nBye.", "Again:\n[removed]\nBye."),
        ({}, f"{FIRST} {SECOND}", "[removed]"),
        ({}, FIRST, None),
        ({}, THANKS, None),
        ({"title": "Re: Question", "metadata": {"missing_parent": uuid(77)}}, f"> {THANKS}\nnp", None),
        ({"conversation": 2, "metadata": {"missing_parent": uuid(77)}}, f"> {THANKS}\nnp", None),
        ({"title": "Re: Question", "metadata": {"missing_parent": uuid(2)}}, f"> {THANKS}\nnp", "> [removed]\nnp"),
    ],
)
def test_what_a_later_message_loses(cli, tmp_path, fields, body, expected):
    lines = [message(1, 1, body=f"{FIRST}\n{SECOND}", title="Health"), message(2, 2, body=THANKS, title="Question")]
    cli.ok("remove", corpus := corpus_of(tmp_path / "corpus.db", lines), uuid(1), uuid(2), *YES)
    sequence = append(corpus, said(50, body=body, **{"conversation": 9, **fields}))
    assert data_in(corpus)[sequence]["body"] == (expected or body)


def test_a_secret_is_never_found_inside_a_mark(cli, tmp_path):
    corpus = corpus_of(tmp_path / "corpus.db", [message(1, body="Code 4821, then move on."), message(2, body="4821")])
    for text in ("4821", "move"):
        cli.ok("remove", corpus, "--text", text, *YES)
    assert [data["body"] for data in data_in(corpus).values()] == ["Code [removed], then █████ on.", "[removed]"]
