"""The arguments and options that `import` and `amend` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from archiver.cli.options import Command, jobs_option, option_group
from archiver.errors import ArchiverError, InternalError, Unavailable, WrongUsage

_TRY_AGAIN = 75
"""EX_TEMPFAIL of sysexits.h. A mail server keeps a mail after this status, and bounces it after others."""

_parameters = option_group(
    click.argument("corpus"),
    click.argument("paths", metavar="PATH...", nargs=-1, required=True),
    click.option("--dry-run", is_flag=True, help="Show what would become public, but write nothing."),
    click.option("--strict", is_flag=True, help="Change nothing if any record is rejected."),
    click.option("--only", metavar="NAME", multiple=True, help="Take only this channel or list. May be repeated."),
    click.option("--channel", metavar="NAME", help="The channel of imported mail.  [default: the name of its list]"),
    click.option(
        "--include-private",
        metavar="NAME",
        multiple=True,
        help="Also take this private channel or direct conversation, by name or id. May be repeated.",
    ),
    click.option("--include-no-archive", is_flag=True, help="Also take mail marked X-No-Archive."),
    click.option("--include-unfinished", is_flag=True, help="Also take an mbox's last mail if it seems to be cut."),
    click.option("--keep-addresses", is_flag=True, help="Do not mask e-mail addresses."),
    click.option(
        "--attachments/--no-attachments",
        default=None,
        help="Archive attached files, or only name them. The corpus remembers this.  [default: on in a new corpus]",
    ),
    click.option(
        "--message-ids/--no-message-ids",
        default=None,
        help="Publish the Message-IDs of mail. The corpus remembers this.  [default: on in a new corpus]",
    ),
    jobs_option,
)


def source_options(command: Command) -> Command:
    """Pass `corpus` and `dry_run` to the command, and the other options as one `Sources` named `sources`."""

    @wraps(command)
    def with_sources(paths: tuple[str, ...], strict: bool, jobs: int, **options: Any) -> None:
        from archiver.importers.drafts import Choices
        from archiver.importers.reading import Sources
        from archiver.importers.settings import REMEMBERED

        options["only"] = frozenset(_bare(name).casefold() for name in options["only"])
        options["include_private"] = frozenset(map(_bare, options["include_private"])) - {""}
        if "" in options["only"]:
            raise click.UsageError("--only needs the name of a channel or list.")
        settings = {name: value for name in REMEMBERED if (value := options.pop(name)) is not None}
        choices = Choices(**{field.name: options.pop(field.name) for field in fields(Choices) if field.name in options})
        command(sources=Sources(paths, choices, strict, jobs, settings), **options)

    return _parameters(with_sources)


@contextmanager
def mail_server_statuses(reads_standard_input: bool) -> Iterator[None]:
    """Make a mail server try again after any failure that the operator can mend, so that no mail is lost to one."""
    from archiver.importers.sources import UnreadableInput

    try:
        yield
    except (UnreadableInput, WrongUsage, click.ClickException, click.Abort):
        raise
    except Exception as error:
        if not reads_standard_input:
            raise
        kind = Unavailable if isinstance(error, OSError) else InternalError
        failure = error if isinstance(error, ArchiverError) else kind(f"{type(error).__name__}: {error}.")
        failure.exit_status = _TRY_AGAIN  # type: ignore[misc]
        raise failure from (None if failure is error else error)


def _bare(name: str) -> str:
    return name.strip().removeprefix("#")
