"""Options and argument types that several commands share."""

import re
from collections.abc import Callable

import click

from archiver.runtime.parallel import all_cores

Command = Callable[..., None]


def option_group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Make one decorator that adds all of these options and arguments, in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _uuid(value: str) -> str:
    text = value.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text):
        raise click.BadParameter(f"{value!r} is not a UUID such as 11111111-1111-4111-8111-111111111111.")
    return text


UUID = click.types.FuncParamType(_uuid)
UUID.name = "uuid"
POSITION = click.IntRange(0, 2**53 - 1)

jobs_option = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", default=all_cores, help="Cores to use.  [default: all]"
)
identity_options = option_group(
    click.option("--corpus-id", type=UUID, help="Refuse any other corpus."),
    click.option("--lineage", type=UUID, help="Refuse any other lineage."),
)
attested_identity_options = option_group(
    click.option("--corpus-id", type=UUID, help="Refuse any other corpus; attest an export that has no identity line."),
    click.option("--lineage", type=UUID, help="Refuse any other lineage; attest an export that has no identity line."),
)
yes_option = click.option("--yes", is_flag=True, help="Do not ask.")
