"""Decides who may use `/mcp`, and loads the MCP server at its first request, since the SDK is slow to import."""

import asyncio
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.requests import Request

from archiver.client.endpoint import is_loopback
from archiver.errors import NotFound
from archiver.service.answers import ForeignSite
from archiver.service.live import LiveCorpus
from archiver.service.settings import Settings

if TYPE_CHECKING:
    from archiver.service.mcp import McpEndpoint


class McpRoute:
    def __init__(self, live: LiveCorpus, settings: Settings) -> None:
        self._live, self._settings = live, settings
        self._endpoint: McpEndpoint | None = None
        self._running: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()

    def refuse_foreign_sites(self, request: Request, has_token: bool) -> None:
        """Keep web pages from using a visitor's browser to reach the service, even through DNS rebinding.

        Such a page has no token, so a request with one may name any host, as it does behind a proxy.
        """
        named = {"Origin": request.headers.get("Origin")}
        if not has_token and is_loopback(request.scope["server"][0]):
            named["Host"] = f"//{request.headers.get('Host', '')}"
        for header, value in named.items():
            if value is not None and not self._is_own(value):
                raise ForeignSite(
                    f"The request's {header} is not one of this service's names. Its operator can add one with "
                    "--allow-host."
                )

    def _is_own(self, url: str) -> bool:
        try:
            host = urlsplit(url).hostname or ""
        except ValueError:
            return False
        return is_loopback(host) or host in self._settings.allowed_hosts

    async def endpoint(self) -> "McpEndpoint":
        if not self._endpoint:
            if not find_spec("mcp"):
                raise NotFound("This service has no MCP server, because it was installed without the `mcp` extra.")
            module = await asyncio.to_thread(import_module, "archiver.service.mcp")
            if not self._endpoint:  # Another request may have made it meanwhile.
                self._endpoint = endpoint = module.McpEndpoint(self._live, self._settings.import_from)
                self._running = asyncio.create_task(endpoint.run(self._ready))
        await self._ready.wait()
        assert self._endpoint
        return self._endpoint

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
