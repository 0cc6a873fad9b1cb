"""The options that give signing keys and verifier keys."""

from pathlib import Path

import click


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
