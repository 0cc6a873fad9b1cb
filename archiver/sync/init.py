"""Runs `init`: it looks at the sources, and writes a configuration, a key and perhaps a workflow."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from archiver.errors import InvalidInput
from archiver.importers.drafts import Choices
from archiver.importers.job import import_sources
from archiver.importers.reading import Sources
from archiver.importers.report import Report
from archiver.publish.key_file import DEFAULT_NAME as DEFAULT_KEY_NAME
from archiver.publish.key_file import make_key, read_key
from archiver.runtime.progress import Progress
from archiver.storage import is_http, open_store
from archiver.sync import github
from archiver.sync.config import DEFAULT_NAME, STANDARD_INPUT, Config, load_config
from archiver.sync.options import sources_of
from archiver.sync.toml_file import spelled

KEY_FILE = "archiver.key"

_PLAIN_FOLDER = re.compile(r"\w[\w-]*(?:/\w[\w-]*)*")


class CountedChannel(NamedTuple):
    name: str
    messages: int
    is_chat: bool


@dataclass
class SurveyedSource:
    """One source, and what a look at it has shown."""

    key: str
    """This is `path`, `url` or `imap`."""
    place: str
    report: Report = field(default_factory=Report)
    channels: list[CountedChannel] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class InitRequest:
    places: Sequence[str]
    destination: str | None
    corpus: str | None
    title: str | None
    base_url: str | None
    github: bool
    jobs: int


class Initialised(NamedTuple):
    config: Config
    found: list[SurveyedSource]
    files: list[str]
    """These files were written or extended."""
    verifier_key: str | None


def init(request: InitRequest, decline: Callable[[SurveyedSource], list[str]], progress: Progress) -> Initialised:
    """Writes into the working directory, and replaces no file. `decline` returns the channels to leave out."""
    path = Path(DEFAULT_NAME)
    if os.path.lexists(path):
        asks_more = request.places or request.destination or request.corpus or request.title or request.base_url
        if not request.github or asks_more:
            raise InvalidInput(f"{path} exists already. Edit it, or run `archiver init --github` to add a workflow.")
        config = load_config(path)
        return Initialised(config, [], _write_beside(config, _workflow_files(config), True), None)
    found = [_look_at(place, request.jobs, progress) for place in dict.fromkeys(request.places)]
    for source in found:
        source.declined = decline(source)
    try:
        text = "\n".join(_config_lines(request, found)).encode()
    except UnicodeEncodeError:
        raise InvalidInput("A path or option is not UTF-8 text, so a configuration cannot hold it.") from None
    with path.open("xb") as file:
        file.write(text)
    try:
        config = load_config(path)
        open_store(config.destination)
        files = _workflow_files(config) if request.github else {}
        has_key = os.path.lexists(KEY_FILE)
        key = read_key(Path(KEY_FILE), progress) if has_key else make_key(Path(KEY_FILE), _key_name(request.base_url))
    except BaseException as error:
        path.unlink()
        if isinstance(error, InvalidInput):  # The file is gone again, so the message must not point into it.
            error.message = re.sub(rf"\A{re.escape(DEFAULT_NAME)}(?:, line \d+)?: ", "", error.message)
        raise
    written = [DEFAULT_NAME, *[KEY_FILE] * (not has_key), *_write_beside(config, files, request.github)]
    return Initialised(config, found, written, key.verifier_key)


def local_paths(config: Config) -> list[str]:
    paths = (source.path for source in config.tables.sources)
    return list(dict.fromkeys(os.path.normpath(path) for path in paths if path not in ("", STANDARD_INPUT)))


def password_variables(config: Config) -> list[str]:
    return sorted({sources_of(config, source, 1).password_env for source in config.tables.sources if source.imap})


def _look_at(place: str, jobs: int, progress: Progress) -> SurveyedSource:
    """Only files are read. The other sources hold mail, which needs no list of channels."""
    if is_http(place) or place.lower().startswith(("imap://", "imaps://")):
        return SurveyedSource("url" if is_http(place) else "imap", place)
    if place == STANDARD_INPUT or (os.path.isdir(place) and not os.listdir(place)):
        return SurveyedSource("path", place)
    sources = Sources([place], Choices(known_chat=frozenset()), jobs=jobs, settings={"attachments": False})
    with tempfile.TemporaryDirectory() as folder:
        report = import_sources(os.path.join(folder, "corpus.db"), sources, True, progress).report
    lists = [CountedChannel(name, gain.messages, False) for (_, name), gain in report.channels.items() if name]
    chat = [CountedChannel(name, messages, True) for name, messages in report.held_back[0].channels.items()]
    return SurveyedSource("path", place, report, sorted([*lists, *chat]))


def _key_name(base_url: str | None) -> str:
    url = urlsplit(base_url or "")
    return re.sub(r"[^A-Za-z0-9./_-]", "", f"{url.hostname or ''}{url.path}")[:100].rstrip("/") or DEFAULT_KEY_NAME


def _config_lines(request: InitRequest, found: list[SurveyedSource]) -> Iterator[str]:
    def optional(key: str, value: str | None, example: str) -> str:
        return f"{key} = {spelled(value)}" if value else f"# {key} = {example}"

    yield "# `archiver sync` does what this file says. Paths are relative to it, and secrets come from the environment."
    yield f"destination = {spelled(request.destination or 'public')}  # This is a directory or s3://bucket/prefix."
    yield f"key_file = {spelled(KEY_FILE)}  # Where this file is absent, ARCHIVER_KEY gives its contents."
    yield optional("corpus", request.corpus, '"corpus.db"  # Without a corpus file, the archive is the only copy.')
    yield from ['host = "github-pages"'] * (request.github and not _is_bucket(request.destination or ""))
    yield '# opt_outs_file = "opt-outs.txt"  # The people whom it lists are erased and kept out. Keep it out of git.'
    yield from ("", "[site]", optional("title", request.title, '"Our archive"'))
    yield optional("base_url", request.base_url, '"https://example.org/archive/"')
    yield '# introduction = "intro.md"'
    yield '# contact = "Write to us to have a message taken down."'
    yield '# channel_descriptions = { dev = "Where we discuss patches." }'
    yield '# posting_addresses = { dev = "dev@lists.example.org" }'
    yield from ("", "[import]", "# apply_edits = true  # This publishes edits and deletions under a new lineage.", "")
    for source in found:
        yield from ("[[sources]]", f"{source.key} = {spelled(source.place)}")
        if source.declined or any(channel.is_chat for channel in source.channels):
            yield "only = [  # Only these channels are published. sync reports any other chat channel."
            names = dict.fromkeys(channel.name for channel in source.channels if channel.name not in source.declined)
            yield from (*(f"    {spelled(name)}," for name in names), "]")
        if source.declined:
            yield f"skip = [{', '.join(map(spelled, source.declined))}]"
        yield ""
    if not found:
        yield from (
            "# [[sources]]",
            '# path = "mail/"  # Or url = "https://…", or imap = "imaps://user@host/INBOX".',
            "",
        )


def _is_bucket(destination: str) -> bool:
    return destination.lower().startswith("s3://")


def _is_inside(path: str) -> bool:
    return not path.startswith("~") and Path(os.path.abspath(path)).is_relative_to(Path.cwd())


def _workflow_files(config: Config) -> dict[str, str]:
    """Refuses a configuration that needs more than a runner has."""
    tables, paths = config.tables, local_paths(config)
    folder = None if _is_bucket(tables.destination) else os.path.normpath(tables.destination)
    if tables.corpus or tables.opt_outs_file or config.reads_standard_input:
        raise InvalidInput(
            "A runner keeps no corpus file, has no file of opt-outs, and gets no mail on standard input. Leave those "
            "out of the configuration. The secret ARCHIVER_OPT_OUTS can hold the opt-outs."
        )
    if folder and not _PLAIN_FOLDER.fullmatch(folder):
        raise InvalidInput("For GitHub Pages, the destination must be a folder here with a plain name, such as public.")
    for path in paths:
        if os.path.isabs(path) or not _is_inside(path) or not path.isprintable() or "${{" in path:
            raise InvalidInput(f"A runner cannot have {path}. Give a relative path to a source within this folder.")
    files = github.workflow_files(folder, paths, password_variables(config))
    if taken := [name for name in files if os.path.lexists(name)]:
        raise InvalidInput(f"{taken[0]} exists already, and is never overwritten. Delete it to get a new one.")
    return files


def _write_beside(config: Config, files: dict[str, str], is_for_github: bool) -> list[str]:
    """Writes the files, and tells git to ignore all that is private or that holds text which may be taken down."""
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
    tables = config.tables
    private = [tables.key_file, tables.corpus, tables.opt_outs_file or "opt-outs.txt", *local_paths(config)]
    private += [f"{tables.corpus}-{log}" for log in ("wal", "shm") if tables.corpus]
    if is_for_github:
        private += [github.SOURCES_ASSET, None if _is_bucket(tables.destination) else tables.destination]
    names = [os.path.relpath(path) for path in private if path and _is_inside(path) and path.isprintable()]
    ignore = Path(".gitignore")
    before = ignore.read_bytes() if ignore.exists() else b""
    patterns = (b"/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).encode() for name in dict.fromkeys(names))
    if new := [pattern for pattern in patterns if pattern not in before.splitlines()]:
        with ignore.open("ab") as file:
            file.write(b"\n" * (before[-1:] not in b"\n") + b"\n".join(new) + b"\n")
    return [*files, *[ignore.name] * bool(new)]
