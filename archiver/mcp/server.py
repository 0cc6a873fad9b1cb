"""Connects the tools, resources and subscriptions to the SDK's server, whichever transport carries it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import anyio
import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from archiver import __version__
from archiver.errors import ArchiverError, CorpusIdentityMismatch, InternalError, InvalidInput, NotFound, Unavailable
from archiver.mcp import reading, results, tools
from archiver.mcp.sources import Served, ServedService
from archiver.mcp.subscriptions import Subscription
from archiver.mcp.uris import Resource, resource_in
from archiver.mcp.writing import Origins

MAX_SESSIONS = 1000
SESSION_HEADER = "Mcp-Session-Id"
_JSON = "application/json"
_ERROR_LENGTH = 2000
_MESSAGE_ARGUMENTS = {"message_id", "reply_to", "source_message_id", "target_message_id"}
_RESOURCE_NOT_FOUND = -32002
"""Revisions of the protocol before 2026 have this code. Later ones use that of invalid parameters."""
_INSTRUCTIONS = (
    "This server gives access to one corpus of conversations, such as mailing lists and chat. Begin with `search`, "
    "then read with `get_conversation` and `fold_quotes`. Cite a message by its `url`, and by its `reference` where "
    f"the citation must outlive a move. {results.NOTICE}"
)

_log = logging.getLogger(__name__)
Context = ServerRequestContext[Any, Any]


class Access(NamedTuple):
    """What one request may use."""

    source: Served
    may_write: bool


class CorpusServer:
    def __init__(self, access_of: Callable[[Context], Access], origins: Origins) -> None:
        self._access_of, self._origins = access_of, origins
        self._subscriptions: dict[str | None, Subscription] = {}
        """The subscriptions under protocols from before 2026, by session. That of standard input has the key None."""
        self.sdk: Server[Any] = Server(
            "archiver",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
            on_subscribe_resource=self._subscribe,
            on_unsubscribe_resource=self._unsubscribe,
            on_subscriptions_listen=self._listen,
        )

    async def serve_standard_streams(self) -> None:
        async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(self.notify_session, None)
            await self.sdk.run(incoming, outgoing, self.sdk.create_initialization_options())
            tasks.cancel_scope.cancel()

    async def notify_session(self, session: str | None) -> None:
        """Send a session its notifications until cancelled. The transport runs this while it can deliver them."""
        while True:
            await anyio.sleep(0.25)
            if subscription := self._subscriptions.get(session):
                with suppress(ArchiverError):  # These revisions cannot report it. The client's next request will.
                    await subscription.run()

    async def _list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        names = [*tools.READING, *(tools.WRITING if self._access_of(context).may_write else ())]
        return types.ListToolsResult(tools=list(map(tools.described, names)))

    async def _call_tool(self, context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in tools.READING | tools.WRITING:
            with _as_protocol_error(context):
                raise InvalidInput(f"There is no tool {call.name[:60]!r}.")
        try:
            run = partial(self._run, self._access_of(context), call.name, call.arguments or {})
            result = msgspec.to_builtins(await anyio.to_thread.run_sync(run))
        except Exception as error:
            # Clients check structured content against the tool's output schema, so a failure has none.
            failure = _described(error)
            return types.CallToolResult(content=[_text(failure)], is_error=True, _meta={"error": failure["error"]})
        text = _text(result)
        return types.CallToolResult(content=[text], structured_content=msgspec.json.decode(text.text))

    def _run(self, access: Access, name: str, given: dict[str, Any]) -> object:
        try:
            msgspec.json.encode(given)  # This refuses half of a surrogate pair, which JSON can spell.
            # Models often send null for an argument that they mean to leave out, and a number as text.
            given = {key: value for key, value in given.items() if value is not None}
            # Results show a reference as an object, so it may come as one.
            for key in given.keys() & _MESSAGE_ARGUMENTS:
                if isinstance(given[key], dict):
                    given[key] = _text(given[key]).text
            arguments = msgspec.convert(given, (tools.READING | tools.WRITING)[name], strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"Cannot use the arguments of {name}: {error}.") from None
        if name in tools.READING:
            return arguments.run(access.source.present())
        if not isinstance(access.source, ServedService):
            raise InvalidInput("An archive can only be read. Writing needs a corpus service and a token.")
        return arguments.run(access.source.client, self._origins)

    async def _corpus_id(self, context: Context) -> str:
        with _as_protocol_error(context):
            present = await anyio.to_thread.run_sync(self._access_of(context).source.present)
        return present.reader.identity.corpus_id

    async def _list_resources(self, context: Context, _: object) -> types.ListResourcesResult:
        corpus_id = await self._corpus_id(context)
        listed = {"changes": "The latest events. Subscribe to hear of new ones.", "channels": "The first channels."}
        return types.ListResourcesResult(
            resources=[
                types.Resource(uri=Resource(kind).uri(corpus_id), name=kind, description=text, mime_type=_JSON)
                for kind, text in listed.items()
            ]
        )

    async def _list_templates(self, context: Context, _: object) -> types.ListResourceTemplatesResult:
        corpus_id = await self._corpus_id(context)
        listed = {"message": "One message, as get_message gives it.", "conversation": "A conversation's first page."}
        return types.ListResourceTemplatesResult(
            resource_templates=[
                types.ResourceTemplate(
                    uri_template=Resource(f"{name}s", f"{{{name}_id}}").uri(corpus_id),
                    name=name,
                    description=text,
                    mime_type=_JSON,
                )
                for name, text in listed.items()
            ]
        )

    async def _read_resource(self, context: Context, read: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        def run() -> object:
            present = self._access_of(context).source.present()
            resource = resource_in(read.uri, present.reader.identity.corpus_id)
            requests: dict[str, Any] = {
                "changes": reading.GetChanges(latest=True),
                "channels": reading.ListChannels(),
                "messages": reading.GetMessage(message_id=resource.id),
                "conversations": reading.GetConversation(conversation_id=resource.id),
            }
            return requests[resource.kind].run(present)

        with _as_protocol_error(context):
            text = _text(await anyio.to_thread.run_sync(run)).text
        return types.ReadResourceResult(contents=[types.TextResourceContents(uri=read.uri, mime_type=_JSON, text=text)])

    async def _subscribe(self, context: Context, wanted: types.SubscribeRequestParams) -> types.EmptyResult:
        session = _session_of(context)
        subscription = self._subscriptions.get(session) or Subscription(
            self._access_of(context).source, context.session.send_notification, {}
        )
        self._subscriptions[session] = subscription
        if len(self._subscriptions) > MAX_SESSIONS:  # The SDK does not say when a session has expired.
            del self._subscriptions[next(iter(self._subscriptions))]
        with _as_protocol_error(context):
            await subscription.add([wanted.uri])
        return types.EmptyResult()

    async def _unsubscribe(self, context: Context, unwanted: types.UnsubscribeRequestParams) -> types.EmptyResult:
        if subscription := self._subscriptions.get(_session_of(context)):
            subscription.remove(unwanted.uri)
        return types.EmptyResult()

    async def _listen(
        self, context: Context, wanted: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """The SDK has a handler for this, but its notifications can carry nothing but a URI."""
        meta: dict[str, Any] = {SUBSCRIPTION_ID_META_KEY: context.request_id}
        send = partial(context.session.send_notification, related_request_id=context.request_id)
        uris = list(wanted.notifications.resource_subscriptions or ())
        subscription = Subscription(self._access_of(context).source, send, meta)
        with _as_protocol_error(context):
            await subscription.add(uris)
            honoured = types.SubscriptionFilter(resource_subscriptions=uris or None)
            params = types.SubscriptionsAcknowledgedNotificationParams(notifications=honoured, _meta=meta)
            await send(types.SubscriptionsAcknowledgedNotification(params=params))
            await subscription.run()
        return types.SubscriptionsListenResult(_meta=meta)


def _session_of(context: Context) -> str | None:
    return context.request.headers.get(SESSION_HEADER) if context.request else None


def _text(value: object) -> types.TextContent:
    return types.TextContent(type="text", text=msgspec.json.encode(value).decode())


def _described(error: Exception) -> dict[str, Any]:
    """Return a failure in the form that the command line and the service give it."""
    if isinstance(error, OSError):
        error = Unavailable(f"{error.strerror or error}. Try again later.")
    elif not isinstance(error, ArchiverError):
        _log.error("A request failed with %.500r. This is a fault in archiver.", error)
        error = InternalError("This is a fault in archiver. The server's standard error has more.")
    assert isinstance(error, ArchiverError)
    token = {name: value for name, value in error.details.items() if name == "operation_token"}
    message = results.clipped(error.message.encode(errors="replace").decode(), _ERROR_LENGTH)
    return {"ok": False, "error": {"code": error.code, "message": message, **token}}


@contextmanager
def _as_protocol_error(context: Context) -> Iterator[None]:
    """Outside a tool, a failure is a JSON-RPC error, whose message and data have our code."""
    try:
        yield
    except Exception as error:
        failure = _described(error)["error"]
        code = types.INTERNAL_ERROR
        if isinstance(error, NotFound):
            code = _RESOURCE_NOT_FOUND if context.protocol_version < "2026" else types.INVALID_PARAMS
        elif isinstance(error, InvalidInput | CorpusIdentityMismatch):
            code = types.INVALID_PARAMS
        raise MCPError(code, f"{failure['code']}: {failure['message']}", failure) from None
