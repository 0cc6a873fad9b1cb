"""Keeps a temporary corpus in the cache between runs, so that the next run need not read the whole archive.

Others may be able to read or write the cache. So the cached file has only what the archive shows too, and it is used
only if a seal made with the signing key proves that nothing has touched or copied it. A run takes the file out of the
cache, and puts it back once it has published it. One that fails or is killed therefore leaves none.
"""

import hmac
import shutil
from contextlib import suppress
from pathlib import Path

from archiver import __version__
from archiver.corpus import schema
from archiver.corpus.database import Corpus
from archiver.errors import Unavailable
from archiver.format.documents import Head
from archiver.format.notes import SigningKey
from archiver.reader.index.cache import open_cache
from archiver.runtime.files import sync

_FILE, _SEAL = "corpus.sqlite", "corpus.seal"
_ATTACHED_BYTES = "SELECT total(length(data)) FROM attachments WHERE typeof(data) = 'blob'"


def take(address: str, head: Head, key: SigningKey, path: str, leave_copy: bool) -> bool:
    """Move the cached corpus of this head to `path`, and return whether there was one. It has no private state."""
    with suppress(OSError, Unavailable), open_cache(head, address, 0, address) as cache:
        file = cache.folder / _FILE
        with suppress(OSError):
            if hmac.compare_digest((cache.folder / _SEAL).read_bytes(), _seal_of(file, head, key)):
                (shutil.copy if leave_copy else shutil.move)(file, path)
                return True
        for unusable in Path(path), file:  # A full disk may have cut the first one short.
            unusable.unlink(missing_ok=True)
    return False


def keep(address: str, head: Head, key: SigningKey, path: str) -> None:
    """Move a corpus that has just been published as this head into the cache, if that has plenty of room."""
    with suppress(OSError, Unavailable), open_cache(head, address, 0, address) as cache:
        size, file = Path(path).stat().st_size, cache.folder / _FILE
        if shutil.disk_usage(cache.folder).free < 2 * size:
            return
        with Corpus(path) as corpus, corpus.write() as write:
            [(attached,)] = write.connection.execute(_ATTACHED_BYTES)
            # A corpus that the next run builds leaves the attachments in the archive, and so is much smaller.
            if 2 * attached > size or (write.identity.history_lineage, write.at) != (head.history_lineage, head.at):
                return
            # The removals go too, since they have their reasons beside them. SQLite overwrites what it deletes.
            with schema.unguarded(write.connection):
                for table in (*schema.PRIVATE_TABLES, "removals"):
                    write.connection.execute(f"DELETE FROM {table}")
        if not Path(f"{path}-wal").exists():  # While something has the corpus open, its file lacks those deletions.
            shutil.move(path, file)
            sync(file)
            (cache.folder / _SEAL).write_bytes(_seal_of(file, head, key))


def _seal_of(file: Path, head: Head, key: SigningKey) -> bytes:
    """No program can choose a file's time of change, so the seal covers the content without reading it."""
    status = file.stat()
    facts = __version__, schema.VERSION, head.snapshot.sha256, status.st_ino, status.st_size, status.st_ctime_ns
    return hmac.digest(key.encode().encode(), f"archiver/cached-corpus {facts}".encode(), "sha256")
