import os
from pathlib import Path

import click

from archiver.cli.output import report, terminal_progress, warn


@click.command("key")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--name", help="The name that readers see for a new key, such as example.org/lists.  [default: archiver]")
def command(file: Path, name: str | None, as_json: bool) -> None:
    """Make a signing key, and print its verifier key.

    If FILE exists, it is left as it is. Keep FILE secret, and announce the verifier key.
    """
    from archiver.errors import InvalidInput
    from archiver.publish.key_file import DEFAULT_NAME, make_key, read_key

    is_new = not os.path.lexists(file)
    with terminal_progress() as progress:
        key = make_key(file, DEFAULT_NAME if name is None else name) if is_new else read_key(file, progress)
    if name is not None and not key.verifier_key.startswith(f"{name}+"):
        raise InvalidInput(f"{file} holds a key of another name, and a key cannot be renamed. Name a new file.")
    if is_new and not as_json:
        warn(f"Wrote a new key to {file}. Keep it secret, and keep a copy. This is its verifier key, which is public:")
    report(as_json, {"verifier_key": key.verifier_key, "created": is_new}, key.verifier_key)
