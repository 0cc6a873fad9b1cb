"""The checked way into a published archive. `archiver.reader.index` keeps a local cache of one."""

from archiver.reader.archive import Archive, BadObject, open_archive

__all__ = ["Archive", "BadObject", "open_archive"]
