import itertools
import os
import shutil
from contextlib import contextmanager
from email.message import EmailMessage
from pathlib import Path

from archiver.backup.working import working_corpus
from archiver.corpus.database import Corpus
from archiver.corpus.private_state import private_state_of
from archiver.corpus.view import message_of
from archiver.format.events import MessageCreated, author_key_of
from archiver.importers.drafts import Choices
from archiver.importers.job import import_sources
from archiver.importers.reading import Sources
from archiver.publish.append.job import PublishOptions
from archiver.publish.destination.settings import SiteOptions
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.key_file import make_key
from archiver.reader import open_archive
from archiver.storage import open_store
from archiver.storage.directory import DirectoryStore
from archiver.takedown.remove import take_down
from archiver.takedown.request import TakedownRequest

REASON = "Asked for by letter"


class WatchedStore(DirectoryStore):
    def __init__(self, root):
        super().__init__(Path(root))
        self.read = []

    def get(self, key, limit):
        self.read.append(key)
        return super().get(key, limit)


def state_of(path):
    with Corpus(path) as corpus, corpus.read() as view:
        return private_state_of(view)


def cached_corpora():
    return list(Path(os.environ["ARCHIVER_CACHE_DIR"]).rglob("corpus.sqlite"))


class Runner:
    """Does what `sync` does without a corpus file. Its one source is a row of numbered mails."""

    def __init__(self, folder, dest, keeps_corpus=True):
        self.folder, self.dest, self._keeps_corpus = folder, dest, keeps_corpus
        self.key_file = folder / "archiver.key"
        self.key = make_key(self.key_file, "example.org/lists")
        self._copies = itertools.count()

    def mail(self, number, sender="ann", body=None, file=None):
        mail = EmailMessage()
        mail["From"] = f"{sender.title()} Example <{sender}@example.org>"
        mail["Subject"], mail["Message-ID"] = f"Topic {number}", f"<{number}@example.org>"
        mail["Date"], mail["List-Id"] = f"Mon, 2 Mar 2026 10:{number:02}:00 +0000", "<dev.example.org>"
        mail.set_content(body or f"Mail {number}")
        if file:
            mail.add_attachment(file, filename="notes.txt")
        (path := self.folder / f"{number}.eml").write_bytes(mail.as_bytes())
        return str(path)

    @contextmanager
    def working(self, store=None, keys=None, site=False, **options):
        keys = keys or PublisherKeys(self.key)
        for file in () if self._keeps_corpus else cached_corpora():
            file.unlink()
        options = PublishOptions(keys=keys, site=SiteOptions(enabled=site), **options)
        with working_corpus(store or open_store(self.dest), options) as working:
            yield working

    def add(self, working, number, **mail):
        """Imports the mail unless the cursor has passed it."""
        if int(working.cursors.get("mails", b"0")) < number:
            import_sources(working.path(), Sources([self.mail(number, **mail)], Choices()))
            self.move_cursor(working, number)

    def move_cursor(self, working, number):
        with Corpus(working.path()) as corpus, corpus.write() as write:
            write.connection.execute("REPLACE INTO source_cursors VALUES ('mails', ?)", (b"%d" % number,))

    def sync(self, number, store=None, keys=None, site=False, **mail):
        with self.working(store, keys, site) as working:
            self.add(working, number, **mail)
            return working.publish()

    def remove(self, store=None, site=False, **request):
        with self.working(store, site=site) as working:
            take_down(working.path(), TakedownRequest(**request), REASON)
            return working.publish()

    def messages(self):
        records = open_archive(self.dest).records()
        return [message_of(record) for record in records if isinstance(record.event, MessageCreated)]

    def bodies(self):
        return [message.body.strip() for message in self.messages()]

    def author_keys(self):
        return {author_key_of(message) for message in self.messages()}

    def copy(self):
        return str(shutil.copytree(self.dest, self.folder / f"copy-{next(self._copies)}"))
