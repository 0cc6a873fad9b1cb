"""Keeps compiled templates between runs, since compiling them would take a seventh of a small publish."""

import os
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from jinja2.bccache import Bucket, BytecodeCache

from archiver.render.version import site_version

_DIGEST_BYTES = 32


class CompiledTemplates(BytecodeCache):
    """Each file is a digest followed by Jinja's bytecode. A file that cannot be used is compiled and written again.

    Jinja notices a changed template. The digest reveals damage, other versions, and other `options` of the environment.
    """

    def __init__(self, folder: Path, options: str) -> None:
        self._folder = folder
        self._compiler = f"{site_version()} {sys.version} {options}".encode()

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError), open(self._folder / bucket.key, "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_uid != os.geteuid() or status.st_mode & 0o022:  # Code that others could change is never run.
                return
            digest, bytecode = file.read(_DIGEST_BYTES), file.read()
            if digest == self._digest(bucket, bytecode):
                bucket.bytecode_from_string(bytecode)

    def dump_bytecode(self, bucket: Bucket) -> None:
        path, bytecode = self._folder / bucket.key, bucket.bytecode_to_string()
        with suppress(OSError):
            self._folder.mkdir(0o700, exist_ok=True)
            path.unlink(missing_ok=True)
            path.touch(0o600, exist_ok=False)
            path.write_bytes(self._digest(bucket, bytecode) + bytecode)

    def _digest(self, bucket: Bucket, bytecode: bytes) -> bytes:
        return sha256(self._compiler + bucket.key.encode() + bytecode).digest()
