import re
from typing import TYPE_CHECKING

import click

from archiver.cli.options import identity_options
from archiver.cli.output import counted, one_line, report

if TYPE_CHECKING:
    from archiver.reader import SearchResult, SearchResults

_LEFT_OUT_SHOWN = 8
_JSON_FIELDS = (
    "message_id", "conversation_id", "author", "occurred_at", "channels", "snippet", "url", "reference", "observation",
    "more", "left_out",
)  # fmt: skip


class _SearchCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep `-word` and `->` from being read as options, by a space in front that the query ignores."""
        options = {name for parameter in self.get_params(ctx) for name in parameter.opts}
        return super().parse_args(
            ctx, [f" {arg}" if re.match("-[^-]", arg) and arg not in options else arg for arg in args]
        )


@click.command("search", cls=_SearchCommand)
@click.argument("location", metavar="ARCHIVE")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=10, metavar="N", help="Conversations to show [10].")
@click.option("--order", type=click.Choice(["best", "newest", "oldest"]), help="The order of the results [best].")
@identity_options
def command(
    location: str,
    words: tuple[str, ...],
    limit: int,
    order: str | None,
    corpus_id: str | None,
    lineage: str | None,
    as_json: bool,
) -> None:
    """Search an archive as its site does, and print the best message of each conversation.

    ARCHIVE is a directory, s3://bucket/prefix or a URL. Only the parts that the query needs are read. QUERY takes
    words, symbols, "phrases", OR, -word, title:, author:, channel:, has:attachment, since: and until:. Put -- before
    a query that has a word like --as-cran.
    """
    from archiver.reader import open_archive

    archive = open_archive(location, corpus_id, lineage)
    text = " ".join(words)
    results = archive.search(text, limit=limit, order=order, grouped=True)
    best = results[:limit]
    document = {
        "corpus_id": archive.identity.corpus_id,
        "history_lineage": archive.identity.history_lineage,
        "total": results.total,
        "is_exact": results.is_exact,
        "is_cut_short": results.is_cut_short,
        "corrections": results.corrections,
        "authors": results.authors,
        "results": [_without_body(result) for result in best],
    }
    blocks = [_summary(results) + _notes_on(text), *(_lines_of(result, results.is_exact) for result in best)]
    report(as_json, document, "\n\n".join("\n".join(map(one_line, lines)) for lines in blocks))


def _without_body(result: "SearchResult") -> dict[str, object]:
    return {"title": result.conversation_title, **{name: getattr(result, name) for name in _JSON_FIELDS}}


def _summary(results: "SearchResults") -> list[str]:
    lines = [f"{'' if results.is_exact else 'At most '}{counted(results.total, 'message')}."]
    if not results.total:
        lines = ["No message has every word. These come closest." if results else "No message matches."]
    if results.is_cut_short:
        lines.append("The search gave up after many messages that nearly match. Add a rarer word or a filter.")
    lines += (f"No message has “{typed}”. Did you mean “{meant}”?" for typed, meant in results.corrections.items())
    return lines + [f"Author: {author.name}, {author.messages:,} messages, {author.url}" for author in results.authors]


def _notes_on(text: str) -> list[str]:
    """`-lblas` or `-Wall` may be a compiler's option rather than a word to leave out."""
    from archiver.search.query import parse_query

    options = [f'"-{term.typed}"' for term in parse_query(text).excluded if term.forms and term.field == "text"]
    return [f"A minus leaves a word out. To find it as it is, put it in quotes: {' '.join(options)}"] if options else []


def _lines_of(result: "SearchResult", is_exact: bool) -> list[str]:
    from archiver.render import labels

    facts = [labels.author(result.author), labels.minute(result.occurred_at), *result.channels]
    if result.more:
        facts.append(f"{'' if is_exact else 'up to '}{result.more:,} more in this conversation")
    lines = [" · ".join(facts), result.snippet]
    if left_out := result.left_out:
        others = f" and {len(left_out) - _LEFT_OUT_SHOWN} more" if len(left_out) > _LEFT_OUT_SHOWN else ""
        lines.append(f"Without: {', '.join(left_out[:_LEFT_OUT_SHOWN])}{others}")
    return [result.conversation_title, *(f"  {line}" for line in (*lines, result.url or ""))]
