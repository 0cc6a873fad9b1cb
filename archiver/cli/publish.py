import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.cluster_option import connect
from archiver.cli.destination_options import destination_options, tally_text
from archiver.cli.key_options import KEY_FILE, VERIFIER_KEY
from archiver.cli.options import UUID, attested_identity_options
from archiver.cli.output import counted, report_at, terminal_progress, warn
from archiver.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from archiver.history.sources.source import Source
    from archiver.publish.destination.settings import SiteOptions


@click.command("publish")
@click.argument("source")
@click.argument("dest")
@click.option("--dry-run", is_flag=True, help="Check the source and say what is new, but write nothing.")
@click.option("--repair", is_flag=True, help="Check every object and page at DEST, and mend them from the source.")
@click.option("--supersede", type=UUID, metavar="LINEAGE", help="Replace this lineage at DEST with the source's.")
@click.option("--key", type=KEY_FILE, help="Sign with this key. ARCHIVER_KEY may hold its contents instead.")
@click.option("--old-key", type=KEY_FILE, help="Change from this key to --key. ARCHIVER_OLD_KEY may hold it instead.")
@click.option("--abandon-key", type=VERIFIER_KEY, help="Replace this lost key by --key. Readers must trust that anew.")
@attested_identity_options
@destination_options
def command(
    source: str, dest: str, dry_run: bool, repair: bool, supersede: str | None, key: Path | None,
    old_key: Path | None, abandon_key: str | None, corpus_id: str | None,
    lineage: str | None, site: "SiteOptions", single_writer: bool, wait: float, jobs: int, cluster: str | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Publish new events as an archive and a site.

    SOURCE is an event export (- for standard input), a corpus file or a corpus service's URL.
    DEST is a directory or s3://bucket/prefix.
    """
    from archiver.history.sources.locate import kind_of, open_source
    from archiver.publish.append.job import PublishOptions, publish
    from archiver.publish.destination.marker import read_marker
    from archiver.publish.destination.signing import PublisherKeys
    from archiver.publish.key_file import key_for
    from archiver.storage import open_store
    from archiver.sync.hosts import limit_warnings_of_publish

    def opened() -> "Source":
        try:
            return open_source(source, corpus_id, lineage, url="service")
        except (InvalidInput, NotFound) as error:
            from archiver.sync.config import is_config

            if os.path.exists(source) and is_config(source):
                error.message = f"{source} is a configuration. Run `archiver sync {shlex.quote(source)}` to publish it."
            elif os.path.exists(source) and kind_of(source) != "corpus":
                error.message += (
                    f" If it holds mail or a chat export, run `archiver import corpus.db {shlex.quote(source)}` "
                    "and then publish corpus.db."
                )
            raise

    if repair and dry_run:
        raise click.UsageError("--repair and --dry-run contradict each other. `archiver verify` only names the damage.")
    store = open_store(dest, single_writer)
    with terminal_progress() as progress:
        new, old = key_for(store, key, "ARCHIVER_KEY", progress), key_for(store, old_key, "ARCHIVER_OLD_KEY", progress)
        if (old or abandon_key) and not new:
            raise click.UsageError("To change keys, give the new one too, with --key or in ARCHIVER_KEY.")
        options = PublishOptions(
            dry_run=dry_run, repair=repair, supersede=supersede, keys=PublisherKeys(new, old, abandon_key), site=site,
            jobs=jobs, wait=wait, cluster=connect(cluster, [dest], single_writer),
        )  # fmt: skip
        done = publish(opened, store, options, progress)
    if os.path.isdir(dest):
        base_url, tally = read_marker(store).settings.base_url, done.tally
        for warning in limit_warnings_of_publish(dest, base_url, tally.files_written, tally.bytes_written):
            warn(warning)
    events = counted(done.tally.new_events, "new event")
    if dry_run:
        summary = f"Would publish {events} to {store.location}. Nothing was written."
    elif done.tally.new_events or not done.snapshot.record_count:
        summary = f"Published {events} to {store.location}. {tally_text(done.tally)}"
    else:
        summary = f"Nothing new for {store.location}. {tally_text(done.tally)}"
    difference = done.difference.as_json() if done.difference else {}
    signer = None if dry_run else done.signer
    result = {"dry_run": dry_run, "signer": signer, **difference, **asdict(done.tally)}
    report_at(as_json, done.snapshot, result, summary, *([f"  signer   {signer}"] if signer else []))
