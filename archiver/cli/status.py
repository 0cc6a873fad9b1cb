import re
from contextlib import closing

import click

from archiver.cli.options import identity_options
from archiver.cli.output import counted, position_text, report, size
from archiver.errors import Unavailable

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def _duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if match := re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*([a-z]*)\s*", text):
        for name, seconds in _UNITS.items():
            if f"{name}s".startswith(match[2] or "s"):
                return float(match[1]) * seconds
    raise click.BadParameter("Give a number of seconds, or a duration such as 90m, 36h, 2d or 1w.")


def _in_words(seconds: float) -> str:
    name, unit = next((pair for pair in _UNITS.items() if seconds >= 2 * pair[1]), ("second", 1))
    return counted(int(seconds // unit), name)


@click.command("status")
@click.argument("location", metavar="FROM")
@click.option(
    "--max-age", metavar="DURATION", callback=_duration,
    help="Exit 5 if the last change is older, such as 36h. Leaves out an archive's size, to stay quick.",
)  # fmt: skip
@identity_options
def command(location: str, max_age: float | None, corpus_id: str | None, lineage: str | None, as_json: bool) -> None:
    """Show identity, position, age, size and signer.

    FROM is an archive (a directory, s3://bucket/prefix or a URL) or a corpus file.
    """
    from archiver.history.sources.locate import open_whole_source
    from archiver.verify.status import status_of

    with closing(open_whole_source(location, corpus_id, lineage)) as source:
        status = status_of(source, measure=max_age is None)
    age = f"{status.changed_at}, {_in_words(status.age_seconds)} ago"
    if max_age is not None and status.age_seconds > max_age:
        raise Unavailable(
            f"{source.name} last changed at {age}, which is past --max-age of {_in_words(max_age)}. "
            "Check the job that feeds it.",
            age_seconds=status.age_seconds,
        )
    lines = [f"{status.kind.capitalize()} {source.name}", position_text(status), f"  changed  {age}"]
    if status.snapshot:
        lines += [f"  snapshot {status.snapshot}", f"  signer   {status.signer or 'none: the snapshot is unsigned'}"]
    if status.claimed_cosigners:
        lines.append(f"  cosigned {', '.join(status.claimed_cosigners)} (unchecked; see `verify --cosigner`)")
    if status.byte_count is not None:
        lines.append(f"  size     {size(status.byte_count)}" + (" of segments" if status.kind == "archive" else ""))
    if earlier := status.supersedes:
        lines.append(f"  replaced lineage {earlier.history_lineage}, which was at {earlier.at}")
    if fork := status.fork_ancestry:
        lines.append(f"  forked   from corpus {fork.source_corpus_id} at sequence {fork.through_sequence}")
    if status.takedowns:
        lines.append(f"  removals {counted(status.takedowns, 'takedown')}")
    report(as_json, vars(status), "\n".join(lines))
