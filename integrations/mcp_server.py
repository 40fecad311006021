"""The Model Context Protocol for a pool of episodes, over stdio or HTTP. It needs ``mcp``."""

import asyncio
import functools
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import Any

import uvicorn
from mcp import MCPError, types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from .. import __version__
from ..core.errors import LongTaskError
from .serving import EpisodePool, UnknownTool

HOST = "127.0.0.1"
INSTRUCTIONS = (
    "These tools are a simulated world with a task for you. Call start to read it. Where its "
    "rules ask for a JSON tool call, call the tool of that name here, where . in a name is __. "
    "Go on, one call at a time, until a result says that the episode is over."
)
_SESSION = "mcp-session-id"
_POLL_SECONDS, _QUIET_SECONDS = 0.1, 2.0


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

    def leave() -> None:
        at_signal()
        os._exit(0)  # The thread that reads standard input can't be cancelled.

    async def main() -> None:
        loop = asyncio.get_running_loop()

        def on_signal(*_: Any) -> None:
            if not loop.is_closed():  # Once it has closed, we are finishing anyway.
                loop.call_soon_threadsafe(leave)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        server = _server(pool)
        transport = _over_http(server, pool, listener) if listener else _over_stdio(server)
        serving = asyncio.create_task(transport)
        while not (await asyncio.wait([serving], timeout=_POLL_SECONDS))[0]:
            pool.expire()
        serving.result()

    asyncio.run(main())


def _client(context: Any) -> str:
    """Who sent a request: the name in its URL, or else its session. Stdio has one client."""
    if (request := context.request) is None:
        return ""
    name = request.path_params["name"].strip("/")
    return f"/{name}" if name else request.headers.get(_SESSION, "")


async def _need_identity(context: Any, call_next: Any) -> Any:
    """The newest protocol has no sessions. Refusing it makes a client fall back to one that has.

    An episode's handle among each tool's arguments would do too, but it would change the task.
    """
    version = context.protocol_version
    has_session = version in HANDSHAKE_PROTOCOL_VERSIONS
    if context.request is not None and not (has_session or _client(context).startswith("/")):
        raise MCPError(
            types.UNSUPPORTED_PROTOCOL_VERSION,
            f"Protocol {version} has no sessions, so give each client its own URL: /mcp/ANY-NAME",
            {"supported": list(HANDSHAKE_PROTOCOL_VERSIONS), "requested": version},
        )
    return await call_next(context)


def _server(pool: EpisodePool) -> Any:
    bus = InMemorySubscriptionBus()
    listed: dict[str, Any] = {}

    async def list_tools(context: Any, params: Any) -> Any:
        listed[_client(context)] = tools = pool.tools(_client(context))
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=x["name"], description=x["description"], input_schema=x["parameters"]
                )
                for x in tools
            ]
        )

    async def call_tool(context: Any, params: Any) -> Any:
        client = _client(context)
        before = listed.pop(client, None) or pool.tools(client)
        try:
            text, is_error, outcome = pool.call(client, params.name, params.arguments or {})
        except UnknownTool as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        if pool.tools(client) != before:  # Each era of the protocol has its way to say so.
            await bus.publish(ToolsListChanged())
            await context.session.send_tool_list_changed()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            structured_content={"observation": text, **outcome},  # Some clients show only this.
            is_error=is_error,
        )

    server: Any = Server(
        "longtask",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(bus),
    )
    server.middleware.append(_need_identity)
    server.create_initialization_options = functools.partial(
        server.create_initialization_options, NotificationOptions(tools_changed=True)
    )
    return server


async def _over_stdio(server: Any) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _over_http(server: Any, pool: EpisodePool, listener: socket.socket) -> None:
    # For this host, the SDK refuses any Origin or Host header that isn't this machine.
    app = server.streamable_http_app(
        streamable_http_path="/mcp{name:path}", host=HOST, session_idle_timeout=None
    )
    open_requests, heard_at = 0, time.monotonic()

    async def watched(scope: Any, receive: Any, send: Any) -> None:
        nonlocal open_requests, heard_at

        async def answer(message: Any) -> None:
            if scope.get("method") == "DELETE" and message.get("status") == 200:
                pool.leave(dict(scope["headers"])[_SESSION.encode()].decode())
            await send(message)

        open_requests += scope["type"] == "http"
        try:
            await app(scope, receive, answer)
        finally:
            open_requests, heard_at = open_requests - 1, time.monotonic()

    async def stop_when_done() -> None:
        while not pool.done:
            await asyncio.sleep(_POLL_SECONDS)
        pool.report()
        while open_requests or time.monotonic() - heard_at < _QUIET_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)

    config = uvicorn.Config(watched, log_level="warning", timeout_graceful_shutdown=1)
    web = uvicorn.Server(config)
    stopper = asyncio.create_task(stop_when_done())
    stopper.add_done_callback(lambda _: setattr(web, "should_exit", True))
    await web.serve([listener])
    if stopper.done():
        stopper.result()
