"""The options that give signing keys and verifier keys."""

import re
from pathlib import Path

import click

from archiver.errors import InvalidInput

_SIGNING_KEY = re.compile(r"PRIVATE\+KEY\+[^\s+]{1,256}\+[0-9a-f]{8}\+")


def refuse_key_among(arguments: list[str]) -> None:
    """An error or a log would repeat a misplaced key. Only `remove --text` needs one, to take a leaked key down."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if _SIGNING_KEY.search(argument) and before != "--text" and not argument.startswith("--text="):
            raise InvalidInput(
                "One of the arguments holds a signing key. Give its file with --key, or put the key in ARCHIVER_KEY. "
                "Other options take the verifier key, which `archiver key FILE` prints."
            )


def _verifier_key(value: str) -> str:
    from archiver.format.notes import check_verifier_key

    try:
        return check_verifier_key(value.strip())
    except ValueError:
        # The value is not repeated, because it may be the private key.
        raise click.BadParameter("Give a verifier key, NAME+KEYID+BASE64, as `archiver key` prints it.") from None


VERIFIER_KEY = click.types.FuncParamType(_verifier_key)
VERIFIER_KEY.name = "verifier_key"
KEY_FILE = click.types.FuncParamType(Path)
KEY_FILE.name = "file"

trust_option = click.option("--trust", type=VERIFIER_KEY, help="Demand this publisher's signature, or its successor's.")
evidence_option = click.option(
    "--evidence", type=click.Path(file_okay=False, path_type=Path), default=".", metavar="DIR",
    help="Save the proof here if the publisher has signed two histories.  [default: .]",
)  # fmt: skip
