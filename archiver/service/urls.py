"""Gives messages the addresses that their pages have, or will have once they are published."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from archiver.corpus.view import View
from archiver.format.segment import FRAME_OVERHEAD
from archiver.protocol import wire
from archiver.protocol.pages import PageCounter, message_path

Item = TypeVar("Item", bound=wire.MessageItem | wire.MessageWritten)

_SIZES = """
SELECT sequence, length(event) FROM messages CROSS JOIN changes USING (sequence)
WHERE conversation = (SELECT sequence FROM conversations WHERE conversation_id = ?) AND sequence <= ? ORDER BY sequence
"""


def with_urls(view: View, base_url: str | None, items: Sequence[Item]) -> list[Item]:
    if not base_url:
        return list(items)
    pages = dict.fromkeys((item.sequence for item in items), 1)
    for conversation_id in {item.conversation_id for item in items}:
        counter = PageCounter()
        for sequence, length in view.connection.execute(_SIZES, (conversation_id, max(pages))):
            page = counter.place(length + FRAME_OVERHEAD)
            if sequence in pages:
                pages[sequence] = page
    return [
        replace(item, url=base_url + message_path(item.conversation_id, pages[item.sequence], item.message_id))
        for item in items
    ]
