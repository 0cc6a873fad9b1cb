"""The keys of archiver.toml, and the checks that a file must pass before any work begins."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from archiver.errors import InvalidInput, NotFound
from archiver.format.notes import PRIVATE_PREFIX
from archiver.publish.destination.settings import GivenSettings, SiteOptions
from archiver.runtime.files import write_whole
from archiver.sync.hosts import HOSTS, OTHER
from archiver.sync.toml_file import MAX_BYTES, KeyPath, TomlFile, spelled
from archiver.takedown.people import USER_ID

DEFAULT_NAME = "archiver.toml"
STANDARD_INPUT = "-"
OPT_OUTS_VARIABLE = "ARCHIVER_OPT_OUTS"

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_URL = re.compile(r"(?i)[a-z][a-z0-9+.-]*://")
_URL_WITH_PASSWORD = re.compile(r"(?i)[a-z][a-z0-9+.-]*://[^/]*:[^/]*@")
_ADDRESS = re.compile(r"[^@]+@[^@.]+\.[^@]+")


class SiteTable(Struct, kw_only=True):
    title: str = ""
    base_url: str = ""
    introduction: str = ""
    contact: str = ""
    theme: str = ""
    channel_descriptions: dict[str, str] = field(default_factory=dict)
    posting_address: str = ""
    posting_addresses: dict[str, str] = field(default_factory=dict)
    author_pages: bool = True
    old_url_pages: bool = False
    old_url_folders: list[str] = field(default_factory=list)
    enabled: bool = True


class ImportTable(Struct, kw_only=True):
    """For the two settings that a corpus remembers, None keeps the remembered value."""

    attachments: bool | None = None
    message_ids: bool | None = None
    apply_edits: bool = False
    strict: bool = False
    keep_addresses: bool = False
    include_no_archive: bool = False


class SourceSettings(Struct, kw_only=True):
    path: str = ""
    url: str = ""
    imap: str = ""
    password_env: str = ""
    channel: str | None = None
    only: list[str] | None = None
    skip: list[str] = field(default_factory=list)
    include_private: list[str] = field(default_factory=list)
    include_unfinished: bool = False
    # For these, None takes the value under [import].
    apply_edits: bool | None = None
    strict: bool | None = None
    keep_addresses: bool | None = None
    include_no_archive: bool | None = None

    @property
    def name(self) -> str:
        return self.path or self.url or self.imap


class Tables(Struct, kw_only=True):
    destination: str = ""
    corpus: str | None = None
    corpus_id: str | None = None
    key_file: str | None = None
    host: str | None = None
    single_writer: bool = False
    opt_outs: list[str] = field(default_factory=list)
    opt_outs_file: str | None = None
    site: SiteTable = field(default_factory=SiteTable)
    importing: ImportTable = field(default_factory=ImportTable, name="import")
    sources: list[SourceSettings] = field(default_factory=list)


@dataclass(frozen=True)
class Config:
    path: Path
    tables: Tables

    def located(self, path: str) -> str:
        """Paths are relative to the file, wherever the command runs."""
        return path and os.path.join(os.path.dirname(self.path), os.path.expanduser(path))

    @property
    def destination(self) -> str:
        given = self.tables.destination
        return given if _URL.match(given) or given.lower().startswith("s3:") else self.located(given)

    @property
    def corpus(self) -> str | None:
        return self.tables.corpus and self.located(self.tables.corpus)

    @property
    def reads_standard_input(self) -> bool:
        return any(source.path == STANDARD_INPUT for source in self.tables.sources)

    def setting(self, source: SourceSettings, name: str) -> bool:
        own = getattr(source, name)
        return bool(getattr(self.tables.importing, name) if own is None else own)

    def site_options(self) -> SiteOptions:
        values = msgspec.structs.asdict(self.tables.site)
        values |= {key: self.located(values[key]) for key in ("introduction", "theme")}
        values["posting_addresses"] = {"": values.pop("posting_address"), **values["posting_addresses"]}
        return SiteOptions(**values)

    def opt_outs(self) -> list[str]:
        """Returns the senders from this file, the file that it names and the environment."""
        lines = re.split(r"[,\n]", os.environ.get(OPT_OUTS_VARIABLE, ""))
        if name := self.tables.opt_outs_file:
            try:
                lines += Path(self.located(name)).read_text("utf-8-sig").splitlines()
            except (OSError, UnicodeDecodeError) as error:
                reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise InvalidInput(
                    f"Cannot read the opt-outs in {self.located(name)}: {reason}. Nothing is published without them."
                ) from None
        senders = (re.sub(r"(?:^|\s)#.*", "", line).strip() for line in lines)
        return sorted({sender for entry in (*senders, *self.tables.opt_outs) for sender in _senders_in(entry)})


def _senders_in(entry: str) -> list[str]:
    """Splits an entry that lists several senders, since as one it would erase nobody. An id may have spaces too."""
    words = re.findall(r"""[^\s,;<>"]+""", entry)
    if all(_ADDRESS.fullmatch(word) or USER_ID.fullmatch(word) for word in words):
        return words
    addresses = list(filter(_ADDRESS.fullmatch, words))
    return addresses if len(addresses) > 1 else [entry.strip()]


def is_config(path: str) -> bool:
    """Whether an argument that names either a corpus or a configuration names a configuration."""
    if not os.path.isfile(path):
        return path.lower().endswith(".toml")
    with open(path, "rb") as file:
        head = file.read(4096)
    return not head.startswith(b"SQLite format 3") and (
        path.lower().endswith(".toml") or bool(re.search(rb"(?m)^\s*destination\s*=", head))
    )


def seems_to_read_standard_input(path: Path) -> bool:
    """A mail server must keep its mail while the file has a mistake, so this does not depend on parsing it."""
    with suppress(OSError), _file_at(path).open("rb") as file:
        return bool(re.search(rb"""(?m)^[^#\n]*=[ \t]*["']-["']""", file.read(MAX_BYTES)))
    return False


def _file_at(path: Path) -> Path:
    return path / DEFAULT_NAME if path.is_dir() else path


def load_config(path: Path) -> Config:
    """`path` may also be the folder that holds archiver.toml."""
    path = _file_at(path)
    try:
        file = TomlFile(path)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound(f"There is no configuration at {path}. `archiver init` writes one.") from None
    if PRIVATE_PREFIX in file.text:
        line = file.text.partition(PRIVATE_PREFIX)[0].count("\n") + 1
        raise InvalidInput(f"{path}, line {line}: a signing key belongs in its own file, or in ARCHIVER_KEY.")
    config = Config(path, file.read(Tables))
    _check_top(file, config.tables)
    for number, source in enumerate(config.tables.sources):
        _check_source(file, number, source)
    _check_site(file, config.site_options())
    _check_nothing_private_is_served(file, config)
    return config


def record_corpus_id(path: Path, corpus_id: str) -> None:
    """Adds the line by which later runs tell this archive from any other, and keeps the rest of the file as it is."""
    file = TomlFile(path)
    if "corpus_id" not in file.values:
        mode, newline = path.stat().st_mode, "\r\n" if "\r\n" in file.text else "\n"
        line = f"corpus_id = {spelled(corpus_id)}  # sync refuses any destination that does not hold this corpus."
        write_whole(path, f"{line}{newline}{file.text}".encode())
        path.chmod(mode)


def _check_top(file: TomlFile, tables: Tables) -> None:
    if not tables.destination:
        raise file.error(["destination"], '`destination` is needed at the top, as in destination = "public".')
    if _URL.match(tables.destination) and not tables.destination.lower().startswith("s3://"):
        problem = "`destination` takes a directory or s3://bucket/prefix. The site's address goes in `base_url`."
        raise file.error(["destination"], problem)
    for key in ("corpus", "key_file", "opt_outs_file"):
        if getattr(tables, key) == "":
            raise file.error([key], f"`{key}` is empty. Give a file, or leave the key out.")
    if tables.corpus_id is not None and not _UUID.fullmatch(tables.corpus_id):
        raise file.error(["corpus_id"], "`corpus_id` must be the UUID that `archiver status` shows.")
    if tables.host not in (None, OTHER, *HOSTS):
        raise file.error(["host"], f"`host` must be one of {', '.join(HOSTS)} and {OTHER}.")
    if not all(map(str.strip, tables.opt_outs)):
        raise file.error(["opt_outs"], "An opt-out cannot be empty.")
    if sum(source.path == STANDARD_INPUT for source in tables.sources) > 1:
        raise file.error(["sources"], "Only one source can read standard input.")


def _check_source(file: TomlFile, number: int, source: SourceSettings) -> None:
    def error(key: str, problem: str) -> InvalidInput:
        return file.error(["sources", number, key], problem)

    given: dict[str, Any] = file.values["sources"][number]
    kinds = [key for key in ("path", "url", "imap") if key in given]
    if len(kinds) != 1 or not source.name:
        key = kinds[-1] if kinds else next(iter(given), "")
        raise error(key, f"Source {number + 1} needs exactly one of `path`, `url` and `imap`.")
    if _URL_WITH_PASSWORD.match(source.name):
        raise error(kinds[0], "The address holds a password. Secrets come from the environment: see `password_env`.")
    if _URL.match(source.path):
        raise error("path", "`path` takes a file or folder. For an address, use `url` or `imap`.")
    if source.url and not source.url.lower().startswith(("http://", "https://")):
        raise error("url", "`url` takes the address of a pipermail or HyperKitty archive, which begins with https://.")
    if source.imap and not source.imap.lower().startswith(("imaps://", "imap://")):
        raise error("imap", "`imap` takes an address such as imaps://user@host/INBOX.")
    if "password_env" in given and not source.imap:
        raise error("password_env", "`password_env` is only for a source with `imap`.")
    if source.skip and (source.only is None or set(source.skip) & set(source.only)):
        raise error("skip", "`skip` needs `only`, and lists channels that `only` leaves out on purpose.")
    if "password_env" in given and not re.fullmatch(r"[A-Za-z_]\w*", source.password_env):
        raise error("password_env", "`password_env` takes the name of an environment variable.")
    if source.only is not None and not all(name.strip().removeprefix("#") for name in source.only):
        raise error("only", "`only` needs the names of channels or lists.")


def _check_site(file: TomlFile, options: SiteOptions) -> None:
    """The publisher checks these too, but cannot name the line. It names the theme's faults by their files."""
    for key in file.values.get("site", {}).keys() - {"theme"}:
        name = "posting_addresses" if key == "posting_address" else key
        try:
            GivenSettings(SiteOptions(**{name: getattr(options, name)}))
        except InvalidInput as error:
            raise file.error(["site", key], re.sub(r"\A--[a-z-]+", f"`{key}`", error.message)) from None


def _check_nothing_private_is_served(file: TomlFile, config: Config) -> None:
    """Everything in a destination becomes public, whoever put it there."""
    if _URL.match(config.destination):
        return
    public, tables = Path(config.destination).resolve(), msgspec.structs.asdict(config.tables)
    private: list[tuple[KeyPath, str]] = [
        (["destination"], str(config.path)),
        *(([key], config.located(tables[key])) for key in ("corpus", "key_file", "opt_outs_file") if tables[key]),
        *(
            (("sources", number, "path"), config.located(source.path))
            for number, source in enumerate(config.tables.sources)
            if source.path not in ("", STANDARD_INPUT)
        ),
    ]
    for where, path in private:
        if Path(path).resolve().is_relative_to(public):
            raise file.error(where, f"{path} lies inside the destination, where anyone could fetch it.")
        if where[0] == "sources" and public.is_relative_to(Path(path).resolve()):
            raise file.error(
                where,
                f"The destination lies inside the source {path}, which would then import it. "
                "Name the source's files or subfolders instead, or a destination elsewhere.",
            )
