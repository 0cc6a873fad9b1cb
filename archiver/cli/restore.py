from pathlib import Path
from shlex import quote

import click

from archiver.cli.key_options import KEY_FILE
from archiver.cli.options import attested_identity_options
from archiver.cli.output import counted, report_at, terminal_progress


@click.command("restore")
@click.argument("origin", metavar="FROM")
@click.argument("corpus")
@click.option("--removals-from", metavar="ARCHIVE", help="Carry out this archive's takedowns that FROM lacks.")
@click.option(
    "--key", type=KEY_FILE, help="Decrypt the archive's private state. ARCHIVER_KEY may hold the key instead."
)
@attested_identity_options
def command(
    origin: str,
    corpus: str,
    removals_from: str | None,
    key: Path | None,
    corpus_id: str | None,
    lineage: str | None,
    as_json: bool,
) -> None:
    """Make a corpus again, with the same id and a fresh lineage.

    FROM is a backup, a corpus, an archive or an event export (- for standard input). CORPUS must not exist.
    """
    from archiver.backup.copies import restore
    from archiver.history.sources.locate import kind_of
    from archiver.publish.key_file import key_for
    from archiver.storage import open_read_store

    with terminal_progress() as progress:
        archive = removals_from or (origin if kind_of(origin) == "archive" else None)
        signing_key = key_for(open_read_store(archive), key, "ARCHIVER_KEY", progress) if archive else None
        done = restore(origin, corpus, corpus_id, lineage, removals_from, progress, signing_key)
    lines = []
    if done.has_sealed_state:
        lines.append("It has the archive's private state: the author secret, the opt-outs and the takedowns' digests.")
    if done.needs_key:
        lines.append(
            "The archive keeps an encrypted private state, and takes no corpus that lacks it. To get it, restore "
            "again with --key FILE."
        )
    if removals_from:
        lines.append(f"Took over {counted(done.removals_taken_over, 'takedown')} from {removals_from}.")
    if done.lacks_digests:
        lines.append(
            "It cannot recognise the secrets that earlier takedowns blanked, or the people whom they erased. "
            "To keep one out of later messages, run:\n"
            f"  archiver remove {quote(corpus)} --bar --text-file FILE --reason TEXT\n"
            f"  archiver remove {quote(corpus)} --bar --from ADDRESS --reason TEXT"
        )
    if done.lacks_secret:
        lines.append(
            "It lacks the secret behind its author keys, so no address finds these messages, and their senders' new "
            f"ones count as other people's. To renew the keys, run:\n  archiver amend {quote(corpus)} PATH..."
        )
    if done.active_tokens:
        lines.append(f"It accepts {counted(done.active_tokens, 'bearer token')}; revoke again any revoked since.")
    lines += [
        "Stop whatever still writes to the old corpus. To replace its history where it is published:",
        f"  archiver publish {quote(corpus)} {quote(removals_from or 'DEST')} "
        f"--supersede {done.published_lineage or done.source_lineage}",
        "A signed archive also needs --key FILE.",
    ]
    result = {
        "previous_lineage": done.source_lineage,
        "removals_taken_over": done.removals_taken_over,
        "active_tokens": done.active_tokens,
        "lacks_secret": done.lacks_secret,
        "private_state": done.has_sealed_state,
    }
    report_at(as_json, done.position, result, f"Restored {corpus} from {origin}, under a fresh lineage.", *lines)
