"""Turns a configuration into the options of the jobs that `sync` runs."""

import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from archiver.errors import NotFound
from archiver.importers.drafts import Choices
from archiver.importers.reading import Sources
from archiver.importers.report import Report
from archiver.importers.settings import REMEMBERED
from archiver.publish.append.job import PublishOptions
from archiver.publish.destination.marker import read_marker
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.key_file import key_for
from archiver.runtime.progress import Progress
from archiver.runtime.workers import Cluster
from archiver.storage.store import Store
from archiver.sync.config import STANDARD_INPUT, Config, SourceSettings

NO_CHANNEL = "#"
"""This stands for `only = []`, since an empty `Choices.only` selects everything. No channel has this name."""


@dataclass(frozen=True, kw_only=True)
class RunChoices:
    """What the command line says about one run."""

    dry_run: bool = False
    repair: bool = False
    reread: bool = False
    supersede: str | None = None
    old_key: Path | None = None
    jobs: int = 1
    cluster: Cluster | None = None
    wait: float = 90.0


def bare(name: str) -> str:
    return name.strip().removeprefix("#")


def in_terms_of_the_file(text: str) -> str:
    """Respells the options of `import` in one of its reports as the keys that a source has for them."""
    options = "only|channel|strict|keep-addresses|include-(?:private|unfinished|no-archive)"
    return re.sub(rf"(?<![\w-])--({options})\b", lambda option: f"`{option[1].replace('-', '_')}`", text)


def with_keys_for_options(report: Report) -> Report:
    """Returns a copy whose reasons for leaving messages out are `in_terms_of_the_file`."""
    exclusions = Counter({in_terms_of_the_file(reason): count for reason, count in report.exclusions.items()})
    return replace(report, exclusions=exclusions)


def sources_of(config: Config, source: SourceSettings, jobs: int) -> Sources:
    only = [] if source.only is None else [bare(name).casefold() for name in source.only] or [NO_CHANNEL]
    choices = Choices(
        keep_addresses=config.setting(source, "keep_addresses"),
        include_no_archive=config.setting(source, "include_no_archive"),
        include_private=frozenset(map(bare, source.include_private)) - {""},
        include_unfinished=source.include_unfinished,
        channel=source.channel,
        only=frozenset(only),
    )
    settings = {name: value for name in REMEMBERED if (value := getattr(config.tables.importing, name)) is not None}
    place = config.located(source.path) if source.path not in ("", STANDARD_INPUT) else source.name
    sources = Sources([place], choices, config.setting(source, "strict"), jobs, settings, base=str(config.path.parent))
    return replace(sources, password_env=source.password_env) if source.password_env else sources


def publish_options(config: Config, store: Store, run: RunChoices, progress: Progress) -> PublishOptions:
    """The file is the whole truth about the site, so a setting that it no longer has is dropped."""
    site, remembered = config.site_options(), read_marker(store).settings
    site = replace(
        site,
        channel_descriptions={**dict.fromkeys(remembered.channel_descriptions, ""), **site.channel_descriptions},
        posting_addresses={**dict.fromkeys(remembered.posting_addresses, ""), **site.posting_addresses},
    )
    return PublishOptions(
        site=site, keys=_keys(config, store, run, progress), keeps_private_state=True, dry_run=run.dry_run,
        repair=run.repair, supersede=run.supersede, jobs=run.jobs, cluster=run.cluster, wait=run.wait,
    )  # fmt: skip


def _keys(config: Config, store: Store, run: RunChoices, progress: Progress) -> PublisherKeys:
    """One configuration serves the operator's machine, which has the key file, and a runner, which has the variable."""
    named = config.located(config.tables.key_file or "")
    key = key_for(store, Path(named) if os.path.lexists(named) else None, "ARCHIVER_KEY", progress)
    if named and not key:
        raise NotFound(
            f"There is no key file at {named}, and ARCHIVER_KEY is empty. Give the archive's key in either. For a new "
            f"archive, `archiver key {shlex.quote(named)}` makes one."
        )
    return PublisherKeys(key, key_for(store, run.old_key, "ARCHIVER_OLD_KEY", progress))
