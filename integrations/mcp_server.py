"""The Model Context Protocol for a pool of episodes, over stdio or HTTP. It needs ``mcp``."""

import asyncio
import functools
import os
import signal
import socket
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

import uvicorn
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import __version__
from ..core.errors import LongTaskError
from .serving import EpisodePool, UnknownTool

HOST = "127.0.0.1"
INSTRUCTIONS = (
    "These tools are a simulated world with a task for you. Call {start} to read it. Where its "
    "rules ask for a JSON tool call, call the tool of that name here, where . in a name is __. "
    "Go on, one call at a time, until a result says that the episode is over."
)
_STDIO_CLIENT = ""
_SESSION_HEADER = "mcp-session-id"
_POLL_SECONDS = 0.1
_QUIET_SECONDS = 2.0
"""How long the server outlasts its last request, so that clients can close in good order."""


def bind(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise LongTaskError(
            f"can't listen on port {port} ({os.strerror(error.errno or 0)}). "
            "Choose another --port, or 0 for any that is free"
        ) from error


def serve(pool: EpisodePool, listener: socket.socket | None, at_signal: Callable[[], None]) -> None:
    """Over stdio until the client leaves, or over HTTP until all episodes have ended.

    Ctrl-C and SIGTERM end the process, once ``at_signal`` has been called between two calls.
    """

    def end_process(signal_number: int) -> None:
        if listener is None and signal_number == signal.SIGTERM:  # It is how such a client leaves.
            pool.leave(_STDIO_CLIENT)
        at_signal()
        os._exit(0)  # The thread that reads standard input can't be cancelled.

    async def main() -> None:
        loop = asyncio.get_running_loop()

        def on_signal(signal_number: int, _: FrameType | None) -> None:
            if not loop.is_closed():  # Once it has closed, we are finishing anyway.
                loop.call_soon_threadsafe(end_process, signal_number)

        signal.signal(signal.SIGINT, on_signal)
        signal.signal(signal.SIGTERM, on_signal)
        server = _server(pool)
        if listener is None:
            serving = asyncio.create_task(_over_stdio(server, pool))
        else:
            serving = asyncio.create_task(_over_http(server, pool, listener))
        while not serving.done():
            await asyncio.wait([serving], timeout=_POLL_SECONDS)
            pool.expire()
        serving.result()

    asyncio.run(main())


def _connection(context: ServerRequestContext) -> str:
    return "" if context.request is None else context.request.headers.get(_SESSION_HEADER, "")


def _client(context: ServerRequestContext) -> str:
    """Who sent a request: the name in its URL, after a slash, or else its session."""
    if context.request is None:
        return _STDIO_CLIENT
    name = context.request.path_params["name"].strip("/")
    return f"/{name}" if name else _connection(context)


async def _need_identity(context: ServerRequestContext, call_next: CallNext) -> HandlerResult:
    """Refuse an HTTP client that has neither a session nor a URL of its own.

    The newest protocol has no sessions, and refusing it makes a client fall back to one that has.
    An episode's handle among each tool's arguments would do too, but it would change the task.
    """
    version = context.protocol_version
    has_session = version in HANDSHAKE_PROTOCOL_VERSIONS
    has_own_url = _client(context).startswith("/")
    if context.request is not None and not (has_session or has_own_url):
        raise MCPError(
            types.UNSUPPORTED_PROTOCOL_VERSION,
            f"Protocol {version} has no sessions, so give each client its own URL: /mcp/ANY-NAME",
            {"supported": list(HANDSHAKE_PROTOCOL_VERSIONS), "requested": version},
        )
    return await call_next(context)


def _server(pool: EpisodePool) -> Server:
    bus = InMemorySubscriptionBus()
    listed: dict[str, list[dict[str, Any]]] = {}
    """The tools that each client was shown, until its next call."""

    async def list_tools(context: ServerRequestContext, _: object) -> types.ListToolsResult:
        client = _client(context)
        listed[client] = pool.tools(client)
        return types.ListToolsResult(tools=[_as_mcp_tool(tool) for tool in listed[client]])

    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client = _client(context)
        known_tools = listed.pop(client, None) or pool.tools(client)
        try:
            result = pool.call(client, params.name, params.arguments or {}, _connection(context))
        except UnknownTool as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        if pool.tools(client) != known_tools:  # Each era of the protocol has its way to say so.
            await bus.publish(ToolsListChanged())
            await context.session.send_tool_list_changed()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=result.text)],
            # Some clients show only the structured content.
            structured_content={"observation": result.text, **result.outcome},
            is_error=result.is_error,
        )

    server: Any = Server(
        "longtask",
        version=__version__,
        instructions=INSTRUCTIONS.format(start=pool.start_tool),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(bus),
    )
    server.middleware.append(_need_identity)
    server.create_initialization_options = functools.partial(
        server.create_initialization_options, NotificationOptions(tools_changed=True)
    )
    return server


def _as_mcp_tool(tool: dict[str, Any]) -> types.Tool:
    return types.Tool(
        name=tool["name"], description=tool["description"], input_schema=tool["parameters"]
    )


async def _over_stdio(server: Server, pool: EpisodePool) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
    pool.leave(_STDIO_CLIENT)


class _WatchedApp:
    """The SDK's web app, with word of clients that close their sessions and of a quiet spell."""

    def __init__(self, app: ASGIApp, pool: EpisodePool) -> None:
        self._app = app
        self._pool = pool
        self._open_requests = 0
        self._answered_at = time.monotonic()

    @property
    def is_quiet(self) -> bool:
        return not self._open_requests and time.monotonic() - self._answered_at >= _QUIET_SECONDS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def answer(message: Message) -> None:
            if scope["method"] == "DELETE" and message.get("status") == 200:
                headers = dict(scope["headers"])
                self._pool.leave(headers[_SESSION_HEADER.encode()].decode())
            await send(message)

        self._open_requests += 1
        try:
            await self._app(scope, receive, answer)
        finally:
            self._open_requests -= 1
            self._answered_at = time.monotonic()


async def _over_http(server: Server, pool: EpisodePool, listener: socket.socket) -> None:
    # For this host, the SDK refuses any Origin or Host header that isn't this machine.
    sdk_app = server.streamable_http_app(
        streamable_http_path="/mcp{name:path}", host=HOST, session_idle_timeout=None
    )
    app = _WatchedApp(sdk_app, pool)
    web = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))

    async def stop_when_done() -> None:
        try:
            while not pool.done:
                await asyncio.sleep(_POLL_SECONDS)
            pool.report()
            while not app.is_quiet:
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            web.should_exit = True

    stopper = asyncio.create_task(stop_when_done())
    await web.serve([listener])
    if stopper.done():
        stopper.result()
