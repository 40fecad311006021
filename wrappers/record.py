"""Writing the episode record from any loop."""

import os
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym

from ..core.errors import LongTaskError
from .base import WorldWrapper

FLUSH_SECONDS = 1.0
PART_ROWS = 20_000
"""A writer rewrites its latest part until it holds this many rows, so parts stay few."""


class PartWriter:
    """One process's rows on their way to parts that only it writes."""

    def __init__(self, folder: Path, to_table: Callable[[list[Any]], Any]) -> None:
        self.process = os.getpid()
        self._folder = folder
        self._to_table = to_table
        self._name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self._parts = 0
        self._open_part: list[Any] = []
        self._waiting: list[Any] = []
        self._waiting_rows = 0
        self._flush_at = 0.0

    def add(self, chunk: Any, rows: int) -> None:
        self._waiting.append(chunk)
        self._waiting_rows += rows

    def flush_if_due(self) -> None:
        if self._waiting and (
            self._waiting_rows >= 10 * PART_ROWS or time.monotonic() >= self._flush_at
        ):
            self.flush()

    def flush(self) -> None:
        if not self._waiting or self.process != os.getpid():  # A fork must not write them again.
            return
        import pyarrow as pa

        from ..core.records import write_part

        table = pa.concat_tables([*self._open_part, self._to_table(self._waiting)])
        write_part(self._folder, f"{self._name}-{self._parts:06d}", table)
        full = len(table) >= PART_ROWS
        self._parts += full
        self._open_part = [] if full else [table.combine_chunks()]
        self._waiting, self._waiting_rows = [], 0
        self._flush_at = time.monotonic() + FLUSH_SECONDS


class RecordMixin(WorldWrapper):
    def __init__(self, env: Any, path: str | os.PathLike[str], *, agent: str = "agent") -> None:
        self._wrap(env, path=os.fspath(path), agent=agent)
        spec = env.spec
        limits = (getattr(owner, "max_episode_steps", None) for owner in (spec, env.unwrapped))
        if any(limit not in (None, -1) for limit in limits):
            raise LongTaskError(
                "max_episode_steps cuts tasks off without an outcome, which would bias the "
                "record. Limit tasks with Deadline instead"
            )
        self._folder = Path(path).absolute()
        if self._folder.is_file():
            raise LongTaskError(f"{path} is a file. RecordEpisodes writes a folder of parts")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._constants = {"agent": str(agent), "env": spec.id if spec else None}
        self._writer: PartWriter | None = None

    def _converter(self) -> Callable[[list[Any]], Any]:
        """A function from chunks to one table. It must not refer to ``self``."""
        raise NotImplementedError

    def _record(self, chunk: Any, rows: int) -> None:
        if rows:
            if self._writer is None or self._writer.process != os.getpid():
                self._writer = PartWriter(self._folder, self._converter())
                weakref.finalize(self, self._writer.flush)
            self._writer.add(chunk, rows)
        if self._writer is not None:
            self._writer.flush_if_due()

    def close(self, **keywords: Any) -> None:
        if self._writer is not None:
            self._writer.flush()
        self.env.close(**keywords)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_writer": None}  # A copy writes its own future, not our past.


class RecordEpisodes(RecordMixin, gym.Wrapper):
    """Writes a row of the episode record for every finished task.

    Any number of envs and processes may share a folder. Rows are written within a second while
    the env runs, and by ``close``. A kill leaves every part whole.

    Args:
        env: A longtask env.
        path: A folder of Parquet parts, for ``longtask analyze`` or ``pandas.read_parquet``.
        agent: The name in the ``agent`` column.
    """

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        ended = "is_success" in result[4]
        self._record(ended and self.env.unwrapped.finished_tasks(), ended)  # type: ignore[attr-defined]
        return result

    def _converter(self) -> Callable[[list[Any]], Any]:
        import pyarrow as pa

        from ..core.records import make_table

        constants = self._constants
        return lambda chunks: pa.concat_tables(make_table(x, **constants) for x in chunks)
