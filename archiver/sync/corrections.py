"""Runs `amend` for a configuration: it reads the configured sources in full, and publishes the corrections."""

import os
from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from archiver.errors import InvalidInput
from archiver.importers.drafts import Choices
from archiver.importers.reading import Sources
from archiver.publish.destination.transaction import RunResult
from archiver.runtime.progress import Progress
from archiver.sync.config import STANDARD_INPUT, Config, SourceSettings
from archiver.sync.homes import change_and_publish
from archiver.sync.options import RunChoices, sources_of
from archiver.takedown.amend import AmendPlan


def amend_and_publish(
    config: Config, given: Sources, dry_run: bool, progress: Progress, amend: Callable[[str, Sources], AmendPlan]
) -> tuple[AmendPlan, RunResult | None]:
    """Calls `amend` with the corpus file and all the sources."""
    if not (sources := list(_sources(config, given))):
        raise InvalidInput(f"{config.path} has no source that can be read again. Give the sources after it.")
    run = RunChoices(dry_run=dry_run, jobs=given.jobs)
    return change_and_publish(config, run, progress, lambda corpus: amend(corpus, Sources.together(sources)))


def _sources(config: Config, given: Sources) -> Iterator[Sources]:
    """A source keeps its configured options, since others could withhold its mail. The command line adds to them."""
    chosen = [] if given.paths else [source for source in config.tables.sources if source.path != STANDARD_INPUT]
    for path in given.paths:
        place = os.path.realpath(path)
        same = [one for one in config.tables.sources if path == one.name or place == _real_path(config, one)]
        chosen += same or [
            SourceSettings(path=os.path.abspath(path)) if os.path.lexists(path) else SourceSettings(url=path)
        ]
    asked = {one.name: value for one in fields(Choices) if (value := getattr(given.choices, one.name)) != one.default}
    for source in chosen:
        sources = sources_of(config, source, given.jobs)
        settings, strict = {**sources.settings, **given.settings}, sources.strict or given.strict
        yield replace(sources, choices=replace(sources.choices, **asked), settings=settings, strict=strict)


def _real_path(config: Config, source: SourceSettings) -> str:
    return source.path and os.path.realpath(config.located(source.path))
