"""Reads the mails of a public-inbox (version 2) from its git repositories, which it calls epochs.

Each commit has one file. A file `m` is a mail that arrives, and a file `d` is an earlier mail that is withdrawn.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from archiver.errors import InvalidInput, Unavailable
from archiver.importers.files import File
from archiver.importers.mail.mbox import MAX_MAIL_BYTES

WITHDRAWN = "withdrawn from its public-inbox"
FILES = frozenset({"inbox.lock", "msgmap.sqlite3", "over.sqlite3", "description", "cloneurl"})
"""The files that lie beside the epochs."""

# An inbox has git/0.git, git/1.git and so on. Its mirrors are often named LIST.0 and LIST.1.
_NUMBERED = re.compile(r"(?P<stem>.*?)(?P<number>\d{1,6})(?:\.git)?")


class Commit(NamedTuple):
    id: str
    turn: tuple[int, int]
    """The number of the epoch, and the commit's place in it."""
    withdraws: bool
    blob: str
    """This is empty if the repository lacks the commit's file."""
    size: int


def inbox_name(head: File) -> str | None:
    """Gives NAME for the file NAME/git/0.git/HEAD."""
    found = re.search(r"(?:^|/)([A-Za-z][\w+-]*+)/git/\d++\.git/HEAD$", str(head.path))
    return found[1] if found else None


@contextmanager
def on_disk(head: File) -> Iterator[Path]:
    """Gives the git directory that a file HEAD stands for. One within a zip or tar is copied to a temporary folder."""
    source = head.path.parent
    if not head.tree_label:
        yield Path(source)
        return
    with tempfile.TemporaryDirectory() as temporary:
        # The end of the path tells the number of the epoch.
        target = Path(temporary, "copy", *(name for name in source.parts[-2:] if name not in ("/", "..")))
        for name in ("objects", "refs"):
            (target / name).mkdir(parents=True)
        waiting = [PurePath(name) for name in ("HEAD", "packed-refs", "shallow", "refs", "objects")]
        while waiting:
            path = waiting.pop()
            # The folder objects/info can point git to other places on this machine.
            waiting += (path / name for name in head.tree.names_in(source / path) if name not in ("..", "info"))
            if opener := head.tree.get(source / path):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                with opener() as stream, (target / path).open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
        yield target


class Epoch:
    def __init__(self, git_directory: Path, label: str) -> None:
        self._label = label
        self._git_directory = git_directory
        self.folder = git_directory.parent if git_directory.name == ".git" else git_directory
        numbered = _NUMBERED.fullmatch(self.folder.name)
        self._stem = numbered["stem"] if numbered else None
        self._number = int(numbered["number"]) if numbered else 0
        # public-inbox always writes to master, whatever HEAD names.
        tips = self._ask("cat-file", "--batch-check", lines=["refs/heads/master", "HEAD"])
        self._tip = next((line.split()[0] for line in tips if not line.endswith(" missing")), None)

    def holds_mail(self) -> bool:
        """A repository without commits counts, since an inbox's `all.git` and a new epoch have none."""
        return not self._tip or set(self._ask("ls-tree", "--name-only", self._tip)) <= {"m", "d"}

    def later_epochs(self) -> Iterator["Epoch"]:
        for folder in sorted(self.folder.parent.iterdir()) if self._stem is not None else ():
            numbered = _NUMBERED.fullmatch(folder.name)
            if numbered and numbered["stem"] == self._stem and int(numbered["number"]) > self._number:
                git_directory = folder / ".git" if (folder / ".git").is_dir() else folder
                if (git_directory / "HEAD").is_file() and (epoch := Epoch(git_directory, str(folder))).holds_mail():
                    yield epoch

    def commits(self) -> list[Commit]:
        """Gives the last commit for each mail, since that says whether the mail stands."""
        ids = self._ask("rev-list", "--reverse", self._tip, "--") if self._tip else []
        answers = iter(self._ask("cat-file", "--batch-check", lines=[f"{id}:{name}" for id in ids for name in "md"]))
        last: dict[str, Commit] = {}
        before: dict[str, list[str]] = {}
        for place, id in enumerate(ids, 1):
            files = {name: answer for name in "md" if (answer := next(answers).split())[1] == "blob"}
            if not files:
                last[id] = Commit(id, (self._number, place), False, "", 0)
            for name, (blob, _, size) in files.items():
                # A purge leaves an empty file in the place of a mail.
                if files[name] != before.get(name) and int(size):
                    last[blob] = Commit(id, (self._number, place), name == "d", blob, int(size))
            before = files
        return list(last.values())

    def mails(self, commits: list[Commit]) -> Iterator[tuple[Commit, bytes | None]]:
        """Gives each commit with its mail, or with None if that is absent or too long."""
        wanted = [commit for commit in commits if 0 < commit.size <= MAX_MAIL_BYTES]
        yield from ((commit, None) for commit in commits if not 0 < commit.size <= MAX_MAIL_BYTES)
        with self._git("cat-file", "--batch", lines=[commit.blob for commit in wanted]) as output:
            for commit in wanted:
                output.readline()
                if len(data := output.read(commit.size + 1)) <= commit.size:
                    break
                yield commit, data[:-1]

    def _ask(self, *arguments: str, lines: list[str] | None = None) -> list[str]:
        with self._git(*arguments, lines=lines or []) as output:
            return output.read().decode(errors="replace").splitlines()

    @contextmanager
    def _git(self, *arguments: str, lines: list[str]) -> Iterator[IO[bytes]]:
        """Runs a command that only reads. No protocol is allowed, so a partial clone cannot fetch what it lacks."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= {"GIT_DIR": str(self._git_directory), "GIT_ALLOW_PROTOCOL": ""}
        with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as errors:
            asked.writelines(f"{line}\n".encode() for line in lines)
            asked.seek(0)
            try:
                git = subprocess.Popen(
                    ["git", *arguments], stdin=asked, stdout=subprocess.PIPE, stderr=errors, env=environment
                )
            except FileNotFoundError:
                raise Unavailable(f"{self._label} is a git repository. Install git to import it.") from None
            with git:
                assert git.stdout
                yield git.stdout
            if git.returncode:
                errors.seek(0)
                # Without all of its commits, nobody can tell which mails were withdrawn.
                raise InvalidInput(
                    f"git cannot read {self._label}: {errors.read(500).decode(errors='replace').strip()}\n"
                    "Nothing was changed. Fetch or clone the whole repository again."
                )
