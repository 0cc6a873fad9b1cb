import os

import click

from archiver.cli.output import counted, position_fields, printable, report, warn
from archiver.errors import InvalidInput, NotFound

_LONGEST_NAME = 200


@click.command("token")
@click.argument("corpus")
@click.argument("name", required=False)
@click.option("--read-only", is_flag=True, help="The token reads, but cannot write.")
@click.option("--revoke", is_flag=True, help="Revoke all of NAME's tokens. A running service obeys at once.")
@click.option("--list", "listing", is_flag=True, help="Show who has tokens.")
def command(corpus: str, name: str | None, read_only: bool, revoke: bool, listing: bool, as_json: bool) -> None:
    """Make a bearer token for the corpus service.

    NAME is the author of whatever is written with it. The token is printed once, and only its hash is kept.
    If CORPUS does not exist, this begins an empty one.
    """
    if read_only + revoke + listing > 1 or listing == (name is not None):
        raise click.UsageError("Give NAME, with at most one of --read-only and --revoke; or give --list alone.")
    from archiver.corpus import tokens
    from archiver.corpus.creation import writing
    from archiver.corpus.database import Corpus
    from archiver.corpus.view import position_of

    result: dict[str, object]
    if name is None:
        with Corpus(corpus) as opened, opened.read() as view:
            found = tokens.listed(view)
        states = ["revoked" if token.revoked_at else "reads" if token.read_only else "writes" for token in found]
        lines = [f"{token.created_at}  {state:7}  {token.name}" for token, state in zip(found, states, strict=True)]
        listed = [{key: value for key, value in token._asdict().items() if value is not None} for token in found]
        result, text = {"tokens": listed}, "\n".join(lines) or f"{corpus} has no tokens."
    elif revoke:
        name = name.strip()
        with Corpus(corpus) as opened, opened.write() as view:
            if printable(name) != name or all(token.name != name for token in tokens.listed(view)):
                raise NotFound(f"{corpus} has no token for {name!r}. `archiver token {corpus} --list` shows the names.")
            count = tokens.revoke(view, name)
        result, text = {"name": name, "revoked": count}, f"Revoked {counted(count, 'token')} of {name}."
    else:
        name, created = name.strip(), not os.path.lexists(corpus)
        if not 0 < len(name) <= _LONGEST_NAME or printable(name) != name or "\n" in name or "\t" in name:
            raise InvalidInput(f"NAME becomes an author. Give 1 to {_LONGEST_NAME} characters of text, on one line.")
        with writing(corpus) as view:
            text = tokens.issue(view, name, read_only)
        if not as_json:  # Standard output holds only the token, so that a shell can capture it.
            begun = f"Began the empty corpus {corpus}. " if created else ""
            warn(f"{begun}This token {'only reads' if read_only else 'writes'} as {name}. It will not be shown again:")
        result = {"token": text, "name": name, "read_only": read_only, "created": created}
    report(as_json, {**position_fields(position_of(view)), **result}, text)
