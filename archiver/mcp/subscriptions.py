"""Tells a client when a resource has changed. Each notification names the corpus, lineage and sequence."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import anyio
from mcp.types import ResourceUpdatedNotification, ResourceUpdatedNotificationParams

from archiver.errors import InvalidInput, LineageUnavailable, NotFound, Unavailable
from archiver.format.documents import Identity
from archiver.format.events import MessageCreated
from archiver.mcp.sources import Served
from archiver.mcp.uris import Resource, resource_in
from archiver.protocol import wire

MAX_RESOURCES = 100
_MOST_EVENTS_READ = 5000
"""After more new events than this, every conversation counts as changed, since reading them all would cost more."""


class _Position(NamedTuple):
    identity: Identity
    at: int


class Subscription:
    """The resources that one client watches, and the position that it was last told about."""

    def __init__(
        self, source: Served, send: Callable[[ResourceUpdatedNotification], Awaitable[None]], meta: dict[str, Any]
    ) -> None:
        self._source, self._send, self._meta = source, send, meta
        self._resources: dict[str, Resource] = {}
        self._told: _Position | None = None

    async def add(self, uris: list[str]) -> None:
        if len(self._resources.keys() | uris) > MAX_RESOURCES:
            raise InvalidInput(f"A client may watch {MAX_RESOURCES} resources. Watch the corpus's changes instead.")
        present = await anyio.to_thread.run_sync(self._source.present)
        position = _Position(present.reader.identity, present.at)
        added = {uri: resource_in(uri, position.identity.corpus_id) for uri in uris}
        if not self._resources:
            self._told = position
        self._resources |= added

    def remove(self, uri: str) -> None:
        self._resources.pop(uri, None)

    async def run(self) -> None:
        """Send notifications until cancelled. An outage is waited out, and a refusal is raised."""
        while True:
            await anyio.sleep(self._source.poll_seconds)
            if not self._resources:
                continue
            try:
                position, uris = await anyio.to_thread.run_sync(self._poll, abandon_on_cancel=True)
            except (Unavailable, LineageUnavailable, NotFound) as error:
                if isinstance(error, wire.Unauthorized):
                    raise
                continue
            identity = position.identity
            meta = {
                "corpus_id": identity.corpus_id,
                "history_lineage": identity.history_lineage,
                "sequence": position.at,
            }
            for uri in uris:
                params = ResourceUpdatedNotificationParams(uri=uri, _meta=self._meta | meta)
                await self._send(ResourceUpdatedNotification(params=params))
            self._told = position

    def _poll(self) -> tuple[_Position, list[str]]:
        present, told, resources = self._source.present(), self._told, dict(self._resources)
        position = _Position(present.reader.identity, present.at)
        if position == told:
            return position, []
        if not told or position.identity != told.identity or position.at < told.at:
            return position, list(resources)  # A takedown or a correction may have changed anything.
        changed = {Resource("changes")}
        if any(resource.kind in ("conversations", "channels") for resource in resources.values()):
            if position.at - told.at > _MOST_EVENTS_READ:
                changed |= {resource for resource in resources.values() if resource.kind != "messages"}
            else:
                for event, _ in present.changes(told.at, wire.MAX_LIMIT):
                    if isinstance(event, MessageCreated):
                        changed |= {Resource("channels"), Resource("conversations", event.data.conversation_id)}
        return position, [uri for uri, resource in resources.items() if resource in changed]
