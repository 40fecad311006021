"""Waiting for what a user's ``async`` method returns, from code that isn't async itself.

Everything is awaited on one event loop that lasts as long as the process and has its own thread.
An async client is bound to the loop that first uses it, so a new loop for each call would break
it. The caller's own loop, such as a notebook's, can't be used while the caller blocks it.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable
from typing import Any

_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""A loop for each depth of nesting, as awaited code that calls ``awaited`` blocks its own loop."""
_loops_lock = threading.Lock()
_this_thread = threading.local()

if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_loops.clear)


def awaited(result: Any) -> Any:
    """The result of a call, once it has been awaited if it needs to be. Any thread may call this.

    The awaited code sees the caller's context variables, and its exceptions are raised here.
    """
    if not inspect.isawaitable(result):
        return result
    loop = _loop_at(getattr(_this_thread, "depth", 0))
    future = asyncio.run_coroutine_threadsafe(_outcome(result), loop)
    try:
        value, request_to_exit = future.result()
    finally:
        future.cancel()  # After Ctrl-C, the work must not go on behind the user's back.
    if request_to_exit is not None:
        raise request_to_exit
    return value


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Await, and return the value and any request to exit.

    Raising that request here would stop the loop for every caller.
    """
    try:
        return await awaitable, None
    except (SystemExit, KeyboardInterrupt) as request_to_exit:
        return None, request_to_exit


def _loop_at(depth: int) -> asyncio.AbstractEventLoop:
    """The loop for this depth of nesting, which is started at its first use."""
    with _loops_lock:
        if depth not in _loops:
            _loops[depth] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(_loops[depth], depth), daemon=True).start()
        return _loops[depth]


def _serve(loop: asyncio.AbstractEventLoop, depth: int) -> None:
    _this_thread.depth = depth + 1
    asyncio.set_event_loop(loop)
    loop.run_forever()
