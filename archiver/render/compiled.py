"""Keeps the compiled built-in templates between runs, since compiling them is a sixth of a small publish.

They are code, so they go where Python keeps this package's own bytecode, and under the same conditions. They never go
into the cache of data, which others may be able to write, or which a runner may restore from elsewhere.
"""

import sys
from contextlib import suppress
from hashlib import sha256
from importlib.util import cache_from_source
from pathlib import Path

from jinja2.bccache import Bucket, BytecodeCache

from archiver.render.version import site_version


class CompiledTemplates(BytecodeCache):
    """`module` is the source file that configures Jinja. A change to it, or to any version, outdates every entry.

    Each entry begins with the SHA-256 of its code, so one that is damaged or half written is compiled again.
    """

    def __init__(self, module: str) -> None:
        self._prefix = cache_from_source(module).removesuffix("pyc")
        self._configuration = site_version() + Path(module).read_text(encoding="utf-8")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._configuration + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            entry = Path(self._prefix + bucket.key).read_bytes()
            if entry[:32] == sha256(entry[32:]).digest():
                bucket.bytecode_from_string(entry[32:])

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            code = bucket.bytecode_to_string()
            with suppress(OSError):
                Path(self._prefix + bucket.key).write_bytes(sha256(code).digest() + code)
