"""A child process that runs jobs, so that an agent which hangs or crashes takes nothing with it."""

import atexit
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from ..agents.protocol import explained
from ..core.errors import LongTaskError
from ..core.secrets import redact

_POLL_SECONDS = 0.1
_SPAWN = multiprocessing.get_context("spawn")
_NO_EPISODE = -1
_KILLED_FROM_OUTSIDE = (-1, -2, -9, -15)
"""The statuses after SIGHUP, SIGINT, SIGKILL and SIGTERM."""
_UNGUARDED = 86
"""The status of a child that, in importing the user's script, was told to start workers itself."""
Listener = Callable[[str, Any], None]


class _Call(NamedTuple):
    """A call with a time limit."""

    began: float = 0.0
    limit: float = 0.0
    episode: float = _NO_EPISODE


_open_calls: dict[int, _Call] = {}
"""In the child, by thread."""
_watch: MutableSequence[float] = [*_Call(), 0]
"""The oldest open call, and how many are open. The child writes it, and the parent reads it."""
_calls_lock = threading.Lock()


class Lost(Exception):
    """A job whose agent failed. ``episode`` is the one in which it did, if that is known."""

    episode: int | None = None


class Hung(Lost):
    """A call passed its time limit."""


class Died(Lost):
    """Its process was killed from outside, which says nothing about the agent."""


class NotLoaded(LongTaskError):
    """An agent that can't be made on this machine."""


@contextmanager
def time_limit(seconds: float, episode: int | None = None) -> Iterator[None]:
    """Have the parent end this process if the block takes longer. Threads may each have one."""
    thread = threading.get_ident()
    with _calls_lock:
        label = _NO_EPISODE if episode is None else episode
        _open_calls[thread] = _Call(time.perf_counter(), seconds, label)
        _show_calls()
    try:
        yield
    finally:
        with _calls_lock:
            del _open_calls[thread]
            _show_calls()


def _show_calls() -> None:
    """Write the open calls to ``_watch``, for the parent to read."""
    oldest = min(_open_calls.values(), default=_Call())
    _watch[:] = [*oldest, len(_open_calls)]


class Worker:
    """Runs one job at a time. The process starts with the first, and again after each loss."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None
        self._closed = False
        self._watched = _Call()
        self._watched_seconds = 0.0
        self._lock = threading.Lock()

    def run(
        self, function: Callable[..., Any], *arguments: Any, listener: Listener | None = None
    ) -> Any:
        """Call ``function(*arguments, report)`` there. What it reports goes to ``listener``."""
        self._start()
        try:
            is_last, message = self._next(job=(function, arguments))
            while not is_last:
                if listener is not None:
                    listener(*message)
                is_last, message = self._next()
        except BaseException:
            self._stop()
            raise
        if isinstance(message, Exception):
            raise message
        return message

    def close(self) -> None:
        """End the process for good. Any thread may call this."""
        self._closed = True
        self._stop()

    def _next(self, job: tuple[Callable[..., Any], tuple] | None = None) -> tuple[bool, Any]:
        """Send the job, if there is one. Return the next message, and whether it is the result."""
        try:
            if job:
                self._pipe.send(job)
            self._wait_for_message()
            return self._pipe.recv()
        except (EOFError, OSError):
            raise self._death() from None

    def _wait_for_message(self) -> None:
        """Wait until the child sends something. Raise ``Hung`` if a call passes its limit first."""
        # Only time in polls counts, so a suspended run isn't taken for a hung one.
        while True:
            waiting_since = time.perf_counter()
            has_message = self._pipe.poll(_POLL_SECONDS)
            *oldest, _ = self._watch[:]
            call = _Call(*oldest)
            if call != self._watched:
                self._watched = call
                self._watched_seconds = 0.0
            else:  # Other episodes' messages must not hide a call that hangs.
                self._watched_seconds += min(time.perf_counter() - waiting_since, _POLL_SECONDS)
            if has_message:
                return
            if self._watched_seconds > call.limit > 0:
                reason = f"it hung: no answer in {call.limit:g} seconds. --timeout allows longer"
                raise _in_episode(Hung(reason), call)

    def _death(self) -> Lost:
        """The error for a child that has died. It names the episode if just one was deciding."""
        if self._process is not None:
            self._process.join(1)  # Or our own kill could pass for its cause.
        *oldest, open_calls = self._watch[:]
        status = self._stop()
        if status == _UNGUARDED:
            raise LongTaskError(
                "each worker imports your script, which then starts the command again. Put the "
                'call under if __name__ == "__main__":'
            )
        reason = f"its process died with status {status}"
        if status is None or status in _KILLED_FROM_OUTSIDE:
            return Died(reason)
        return _in_episode(Lost(reason), _Call(*oldest)) if open_calls == 1 else Lost(reason)

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise LongTaskError("the run was stopped")
            if self._process is not None:
                return
            self._pipe, theirs = _SPAWN.Pipe()
            self._watch = _SPAWN.RawArray("d", len(_watch))
            process = _SPAWN.Process(target=_serve, args=(theirs, self._watch))
            try:
                process.start()
            except RuntimeError as error:
                if "bootstrapping phase" in str(error):
                    os._exit(_UNGUARDED)  # An exception would let the rest of the script run twice.
                raise
            self._process = process
            theirs.close()
            atexit.register(self.close)  # Ahead of multiprocessing's own, which would wait for it.

    def _stop(self) -> int | None:
        with self._lock:
            process = self._process
            self._process = None
            if process is None:
                return None
            atexit.unregister(self.close)
            process.kill()
            process.join()
            return process.exitcode


def _in_episode(loss: Lost, call: _Call) -> Lost:
    if call.episode != _NO_EPISODE:
        loss.episode = int(call.episode)
    return loss


def _serve(pipe: Connection, watch: MutableSequence[float]) -> None:
    """The child's main loop: run each job that arrives, and send its reports and its result."""
    global _watch
    _watch = watch
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    os.dup2(2, 1)  # An agent's prints must not spoil the JSON.
    os.environ["OMP_NUM_THREADS"] = "1"  # With more, torch's sums would depend on the machine.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    lock = threading.Lock()  # Text episodes report from threads of their own.

    def send(is_last: bool, message: Any) -> None:
        with lock:
            pipe.send((is_last, message))

    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            with explained():
                send(True, function(*arguments, lambda *message: send(False, message)))
        except (Lost, LongTaskError) as error:
            send(True, error)
        except Exception as error:
            print(redact(traceback.format_exc()), file=sys.stderr)
            send(True, Lost(redact(f"{type(error).__name__}: {error}")))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
