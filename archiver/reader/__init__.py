"""Reads a published archive and checks all that it reads. `archiver.reader.index` keeps a local cache of one."""

from archiver.protocol.reading import Conversation, Reader, SearchResult, SearchResults
from archiver.protocol.wire import Channel, MessageItem
from archiver.reader.archive import Archive, open_archive
from archiver.reader.objects import BadObject

__all__ = [
    "Archive",
    "BadObject",
    "Channel",
    "Conversation",
    "MessageItem",
    "Reader",
    "SearchResult",
    "SearchResults",
    "open_archive",
]
