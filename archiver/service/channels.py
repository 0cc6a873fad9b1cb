"""Lists a corpus's channels. The first request reads every message, and later ones read only what is new."""

from threading import Lock

from msgspec.structs import asdict

from archiver.corpus.view import View
from archiver.format.canonical import encode
from archiver.protocol import wire
from archiver.protocol.channels import ChannelCounter
from archiver.service.parameters import ReadParameters


class Channels:
    def __init__(self) -> None:
        self._lock = Lock()
        self._counter = ChannelCounter()
        self._counted: tuple[int, str] | None = None
        """The sequence up to which the counter has the messages, and the history's fingerprint there."""

    def page(self, view: View, query: ReadParameters) -> wire.ChannelPage:
        with self._lock:
            counted, self._counted = self._counted, None  # A count that fails halfway must not be continued.
            if not counted or view.running_hash(counted[0]) != counted[1]:
                self._counter, counted = ChannelCounter(), (0, "")
            self._counter.add(record.event for record in view.messages(after=counted[0]))
            self._counted = view.at, view.running_hash(view.at)
            channels = self._counter.channels()
        items, size = [], 0
        for channel in channels[query.skip : query.skip + query.limit]:
            items.append(channel)
            if (size := size + len(encode(channel))) > wire.PAGE_BYTES:
                break
        end = query.skip + len(items)
        link = query.link("channels.json", skip=end, limit=query.limit) if end < len(channels) else None
        return wire.ChannelPage(**asdict(view.identity), items=items, next=link)
