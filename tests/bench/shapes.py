"""What the awkward shapes cost: a huge conversation, a deep chain, and bodies of one character."""

from tests.bench.measure import archiver, cost, fresh, row, table
from tests.support.events import message, relationship, write_export

BODY = 8 * 2**20 - 5000
"""Room is left for the rest of the event."""


def _chain(depth):
    yield message(1)
    for number in range(1, depth):
        yield message(2 * number + 1)
        yield relationship(2 * number + 2, 2 * number + 1, 2 * number - 1)


def _bodies(character):
    """Markdown above a limit is shown as its source, so one body lies just within that."""
    body = character * BODY
    markdown = [message(n, body=text, content_type="text/markdown") for n, text in ((2, body), (3, body[: 2**18]))]
    return [message(1, body=body), *markdown]


def shapes(work):
    table("shape", "publish", "one more message", "import as mail")
    mail = (
        "From a@example.org Mon Jan  3 00:00:00 2005\nFrom: a@example.org\nSubject: One\nMessage-ID: <{}@x>\n{}\n{}\n\n"
    )
    cases = {
        "one conversation of 100,000": (
            lambda: [message(number) for number in range(1, 100_001)],
            lambda: (mail.format(n, "In-Reply-To: <0@x>\n" if n else "", n) for n in range(100_000)),
        ),
        "a reply chain 10,000 deep": (
            lambda: _chain(10_000),
            lambda: (mail.format(n, f"In-Reply-To: <{n - 1}@x>\n", n) for n in range(10_000)),
        ),
    }
    for mark in ">@[":
        cases[f"8 MiB of `{mark}`, plain and Markdown"] = (
            lambda mark=mark: _bodies(mark),
            lambda mark=mark: [mail.format(1, "", mark * BODY)],
        )
    for name, (events, mails) in cases.items():
        first = archiver("publish", write_export(work / "shape.jsonl", events()), out := fresh(work / "shape"))
        at = first.result["at"]
        more = archiver("publish", write_export(work / "shape.jsonl", [message(at + 1)], after=at), out)
        (work / "shape.mbox").write_text("".join(mails()))
        row(
            name,
            cost(first),
            cost(more),
            cost(archiver("import", fresh(work / "shape.db"), work / "shape.mbox", "--strict")),
        )
