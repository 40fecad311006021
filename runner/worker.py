"""A child process that runs jobs, so that an agent which hangs or crashes takes nothing with it."""

import atexit
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..agents.protocol import explained
from ..core.errors import LongTaskError

_POLL_SECONDS = 0.1
_SPAWN = multiprocessing.get_context("spawn")

# In the child: when the oldest limited call began (0 for none), and its limit. The parent reads it.
_watch: Any = [0.0, 0.0]
_open_calls: dict[int, tuple[float, float]] = {}
_calls_lock = threading.Lock()


class Lost(Exception):
    """A job that hung, whose agent failed, or whose process died."""


class Died(Lost):
    """Perhaps it was killed from outside."""


class NotLoaded(LongTaskError):
    """An agent that can't be made on this machine."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Have the parent end this process if the block takes longer. Threads may each have one."""
    thread = threading.get_ident()
    with _calls_lock:
        _open_calls[thread] = time.perf_counter(), seconds
        _watch[:] = min(_open_calls.values())
    try:
        yield
    finally:
        with _calls_lock:
            del _open_calls[thread]
            _watch[:] = min(_open_calls.values(), default=(0.0, 0.0))


class Worker:
    """Runs one job at a time. The process starts with the first, and again after each loss."""

    def __init__(self) -> None:
        self._process: Any = None
        self._closed = False
        self._lock = threading.Lock()

    def run(self, function: Callable[..., Any], *arguments: Any, listener: Any = None) -> Any:
        """Call ``function(*arguments, report)`` there. What it reports goes to ``listener``."""
        self._start()
        try:
            is_last, message = self._next((function, arguments))
            while not is_last:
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

    def _next(self, job: Any = None) -> Any:
        # Polls are counted in place of wall time, so a suspended run isn't taken for a hung one.
        call, polls = 0.0, 0
        try:
            if job:
                self._pipe.send(job)
            while not self._pipe.poll(_POLL_SECONDS):
                began, limit = self._watch
                call, polls = began, polls + 1 if began == call != 0 else 0
                if polls * _POLL_SECONDS > limit > 0:
                    raise Lost(f"it hung: no answer in {limit:g} seconds. --timeout allows longer")
            return self._pipe.recv()
        except (EOFError, OSError):
            raise Died(f"its process died with status {self._stop()}") from None

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise LongTaskError("the run was stopped")
            if self._process is not None:
                return
            self._pipe, theirs = _SPAWN.Pipe()
            self._watch = _SPAWN.RawArray("d", 2)
            self._process = _SPAWN.Process(target=_serve, args=(theirs, self._watch))
            self._process.start()
            theirs.close()
            atexit.register(self.close)  # Ahead of multiprocessing's own, which would wait for it.

    def _stop(self) -> int | None:
        with self._lock:
            process, self._process = self._process, None
            if process is None:
                return None
            atexit.unregister(self.close)
            process.kill()
            process.join()
            return process.exitcode


def _serve(pipe: Any, watch: Any) -> None:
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


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
