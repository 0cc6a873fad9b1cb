"""Keeps the compiled built-in templates between runs, since compiling them is a sixth of a small publish.

They are code, so they go where Python keeps this package's own bytecode, and under the same conditions. They never go
into the cache of data, which others may be able to write, or which a runner may restore from elsewhere.
"""

import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from pickle import UnpicklingError

import jinja2
from jinja2.bccache import Bucket

from archiver.render.version import site_version


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """`module` is the source file that configures Jinja. A change to it, or to any version, outdates every entry."""

    def __init__(self, module: str) -> None:
        bytecode = Path(cache_from_source(module))
        super().__init__(str(bytecode.parent), f"{bytecode.stem}.%s")
        self._configuration = site_version() + Path(module).read_text(encoding="utf-8")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._configuration + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)
