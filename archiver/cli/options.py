"""Options and argument types that several commands share."""

import re

import click

from archiver.runtime.parallel import all_cores


def _uuid(value: str) -> str:
    text = value.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text):
        raise click.BadParameter(f"{value!r} is not a UUID such as 11111111-1111-4111-8111-111111111111.")
    return text


UUID = click.types.FuncParamType(_uuid)
UUID.name = "uuid"
POSITION = click.IntRange(0, 2**53 - 1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
jobs_option = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", default=all_cores, help="Cores to use.  [default: all]"
)
corpus_id_option = click.option("--corpus-id", type=UUID, help="Refuse any other corpus.")
lineage_option = click.option("--lineage", type=UUID, help="Refuse any other lineage.")
_ATTEST = "attest an export that has no identity line."
attested_corpus_id_option = click.option("--corpus-id", type=UUID, help=f"Refuse any other corpus; {_ATTEST}")
attested_lineage_option = click.option("--lineage", type=UUID, help=f"Refuse any other lineage; {_ATTEST}")
yes_option = click.option("--yes", is_flag=True, help="Do not ask.")
