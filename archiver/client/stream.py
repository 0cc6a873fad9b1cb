"""Reads the service's server-sent events over one connection. They have this form:

event: ready      first, and with no id: where the stream starts, and in which history
id: 42
event: change     a change, as in the feed
event: end        why the service ends the stream
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress

from msgspec import to_builtins
from msgspec.structs import replace
from urllib3 import BaseHTTPResponse

from archiver.client.checkpoint import Checkpoint
from archiver.client.client import Client, Page
from archiver.client.endpoint import Endpoint
from archiver.protocol import wire
from archiver.storage.deadline import Deadline, received


class ChangeStream:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._response: BaseHTTPResponse | None = None

    def pages(self, checkpoint: Checkpoint, stopped: Callable[[], bool]) -> Generator[Page[wire.Change], None, None]:
        """Yield an empty page once the start is checked, and then the changes until the connection ends."""
        client, endpoint = self._client, self._client.endpoint
        query = to_builtins(checkpoint.context.filters)
        headers = {wire.LAST_EVENT_ID: str(checkpoint.sequence), "Accept-Encoding": "identity"}
        with closing(Deadline()) as deadline, ExitStack() as stack:
            with deadline.running():
                opening = endpoint.open("stream", client.expect(checkpoint), query, headers=headers)
                _, response = stack.enter_context(opening)
            self._response = response
            if stopped():
                return
            ready = False
            events = _events(response, endpoint)
            while True:
                # Each wait for an event or a keep-alive has the deadline. The caller's own work on a page has none.
                with deadline.running():
                    arrived = next(events, None)
                if arrived is None:
                    return
                changes, ending = [], None
                for event in arrived:
                    name, data = event.get(b"event"), event.get(b"data", b"")
                    if name == b"ready":
                        start = endpoint.decode(data, wire.Start)
                        client.check_start(checkpoint, start)
                        checkpoint, ready = replace(checkpoint, fingerprint=start.after_fingerprint), True
                    elif name == b"end":
                        ending = endpoint.refusal(endpoint.decode(data, wire.Failure))
                        break
                    elif name == b"change":
                        change = endpoint.decode(data, wire.Change)
                        if not ready or event.get(b"id") != b"%d" % change.event.sequence:
                            raise endpoint.fault("a change came before `ready`, or with an id that is not its sequence")
                        checkpoint = client.advance(checkpoint, change)
                        changes.append(change)
                if ready and any(event.get(b"event") for event in arrived):
                    yield Page(changes, checkpoint, True)
                if ending:
                    raise ending

    def interrupt(self) -> None:
        """Wake a reader that waits, from any thread."""
        if response := self._response:
            with suppress(ValueError, RuntimeError, OSError):  # The response may have ended already.
                response.shutdown()


def _events(response: BaseHTTPResponse, endpoint: Endpoint) -> Iterator[list[dict[bytes, bytes]]]:
    """Yield the whole events of each read, so that a replica commits them together. A truncated event is dropped.

    A keep-alive comment counts as an event with no name, so that it restarts the deadline. The SSE libraries either
    hide comments or take quadratic time on an event of many lines.
    """
    unfinished = bytearray()
    fields: dict[bytes, bytes] = {}
    while piece := response.read1(2**20):
        received(len(piece))
        lines, newline, rest = piece.rpartition(b"\n")
        arrived = []
        if newline:
            for line in (bytes(unfinished) + lines).split(b"\n"):
                name, _, value = line.removesuffix(b"\r").partition(b":")
                if name in (b"id", b"event", b"data"):
                    fields[name] = value.removeprefix(b" ")
                elif line in (b"", b"\r"):
                    arrived.append(fields)
                    fields = {}
            unfinished.clear()
        unfinished += rest
        if len(unfinished) > wire.MAX_ANSWER_BYTES:
            raise endpoint.fault(f"an event has more than {wire.MAX_ANSWER_BYTES:,} bytes")
        if arrived:
            yield arrived
