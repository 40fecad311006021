"""Writing the episode record from any loop."""

import multiprocessing.util
import os
import signal
import time
import uuid
import weakref
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym

from ..core.contract import Info
from ..core.errors import LongTaskError
from ..core.secrets import blank
from ..core.traits import AnyEnv
from .base import Step, WorldWrapper
from .task_log import TaskLog
from .termination import handle_sigterm

FLUSH_SECONDS = 1.0
PART_ROWS = 20_000
"""A writer rewrites its latest part until it holds this many rows, so parts stay few."""


class PartWriter:
    """Writes one process's rows to Parquet parts that no other process touches."""

    _all: ClassVar[weakref.WeakSet["PartWriter"]] = weakref.WeakSet()
    _writing = False
    _terminated = False
    """Whether a SIGTERM waits for the write in progress."""

    def __init__(self, folder: Path, log: TaskLog, constants: dict[str, Any]) -> None:
        self.process = os.getpid()
        self._folder = folder
        self._log = log
        self._constants = constants
        self._name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self._parts = 0
        self._open_part: list[Any] = []
        self.due = 0.0
        """When, by ``time.monotonic``, rows may next be written."""
        self._all.add(self)
        # ``with Pool()`` ends its workers with SIGTERM, which runs no finalizer.
        if multiprocessing.parent_process() is not None:
            handle_sigterm(PartWriter._terminate)

    def flush(self, last: bool = False) -> None:
        """Write the rows that wait. The ``last`` time, the tasks in play are censored too."""
        if self.process != os.getpid():  # A fork must not write them again.
            return
        PartWriter._writing = True
        try:
            if last:
                self._log.cut()
        finally:
            self._write()
            PartWriter._writing = False
            if PartWriter._terminated:
                PartWriter._terminate()

    def _write(self) -> None:
        """Add the waiting rows to the open part and rewrite it. A full part is then closed."""
        from ..core.records import join_tables, make_table, write_part

        if self._log:
            self._open_part.append(make_table(self._log.take(), **self._constants))
            table = join_tables(self._open_part)
            write_part(self._folder, f"{self._name}-{self._parts:06d}", table)
            if len(table) >= PART_ROWS:
                self._parts += 1
                self._open_part = []
            else:
                self._open_part = [table.combine_chunks()]
            self.due = time.monotonic() + FLUSH_SECONDS

    @staticmethod
    def _terminate() -> None:
        """Finish every record, and then die as SIGTERM asks. A write in progress ends first."""
        if PartWriter._writing:
            PartWriter._terminated = True
            return
        PartWriter._terminated = False
        try:
            for writer in list(PartWriter._all):
                writer.flush(last=True)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)


class RecordMixin(WorldWrapper):
    def __init__(self, env: AnyEnv, path: str | os.PathLike[str], *, agent: str = "agent") -> None:
        self._wrap(env, path=os.fspath(path), agent=blank(str(agent)))
        self._folder = Path(path).expanduser().absolute()
        if self._folder.is_file():
            raise LongTaskError(f"{path} is a file. RecordEpisodes writes a folder of parts")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._constants = {"agent": blank(str(agent)), "env": env.spec.id if env.spec else None}
        self._log = TaskLog(env)
        self._writer: PartWriter | None = None

    def _own_writer(self) -> PartWriter:
        """This process's writer. A copy or a fork writes its own future, not the past."""
        if self._writer is None or self._writer.process != os.getpid():
            self._log.disown()
            self._writer = PartWriter(self._folder, self._log, self._constants)
            # Unlike ``atexit`` and ``weakref.finalize``, this runs at the end of a worker too.
            multiprocessing.util.Finalize(
                self, self._writer.flush, kwargs={"last": True}, exitpriority=0
            )
        return self._writer

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        self._own_writer()
        return self._log.reset(seed, options)

    def step(self, action: Any) -> Step:
        writer = self._own_writer()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._log.step(terminated, truncated, info)
        if self._log and time.monotonic() >= writer.due:
            writer.flush()
        return observation, reward, terminated, truncated, info

    def close(self, **keywords: Any) -> None:
        self._own_writer().flush(last=True)
        self.env.close(**keywords)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_writer": None}


class RecordEpisodes(RecordMixin, gym.Wrapper):
    """Writes a row of the episode record for every task.

    A task that is cut off from outside, as by ``reset`` or ``close``, is recorded as censored. Any
    number of envs and processes may share a folder. Rows are written within a second while the
    env runs, and by ``close`` or at exit. A kill leaves every part whole.

    Args:
        env: Any env that reports ``is_success``, as it does under ``AsTask``.
        path: A folder of Parquet parts, for ``longtask analyze`` or ``pandas.read_parquet``.
        agent: The name in the ``agent`` column.
    """
