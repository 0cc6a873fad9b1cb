"""Reads a published archive and checks all that it reads. `archiver.reader.index` keeps a local cache of one."""

from archiver.reader.archive import Archive, BadObject, open_archive

__all__ = ["Archive", "BadObject", "open_archive"]
