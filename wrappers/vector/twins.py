"""Each wrapper again, on ``VectorWrapper``."""

from collections.abc import Callable
from typing import Any

from gymnasium.vector import VectorWrapper

from .. import conditions, record


class Noise(conditions.NoiseMixin, VectorWrapper):
    """``longtask.wrappers.Noise`` for a batch."""


class Deadline(conditions.DeadlineMixin, VectorWrapper):
    """``longtask.wrappers.Deadline`` for a batch."""


class Latency(conditions.LatencyMixin, VectorWrapper):
    """``longtask.wrappers.Latency`` for a batch. A measured time is charged to every env."""


class SequentialMemory(conditions.SequentialMemoryMixin, VectorWrapper):
    """``longtask.wrappers.SequentialMemory`` for a batch."""


class Notebook(conditions.NotebookMixin, VectorWrapper):
    """``longtask.wrappers.Notebook`` for a batch."""


class RecordEpisodes(record.RecordMixin, VectorWrapper):
    """``longtask.wrappers.RecordEpisodes`` for a batch.

    Stopping a batch leaves its longest tasks unrecorded. To measure, use ``train.evaluate``.
    """

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        ended = self.env.unwrapped._ended  # type: ignore[attr-defined]
        self._record(ended, len(ended))
        return result

    def _converter(self) -> Callable[[list[Any]], Any]:
        from ...core.records import make_table
        from ...envs.chain.batch import join
        from ...envs.chain.world import record_columns

        constants = self._constants
        career = bool(self.env.unwrapped.conditions.tasks)  # type: ignore[attr-defined]
        return lambda chunks: make_table(record_columns(join(chunks), career), **constants)
