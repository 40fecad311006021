"""``Monitor``: the curve and the report of ``longtask train``, for a loop of the user's own."""

import inspect
import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np

from ..agents.learned import WithFeatures, scaled
from ..agents.protocol import check_agent
from ..analysis.reports.run_report import write_run_report
from ..core.errors import LongTaskError, whole_number
from ..core.runs import claim
from ..runner.config import EnvConfig
from ..runner.plan import Plan
from .curve import Curve, check_trainable, checkpoint_episodes
from .tracking import track

_FIELDS = ("success", "noise", "deadline", "latency")


class Monitor:
    """Gives your own training loop the run folder, the hazard curve and the report.

    Call ``checkpoint`` now and then, and ``close`` at the end, or use it in a ``with`` block.

    Args:
        env_id: The env that checkpoints are played on.
        out: A new run folder.
        name: The agent's name in the records.
        seed: Your run's seed. It picks the evaluation tasks, and tells runs apart in ``analyze``.
        episodes: Played at each checkpoint. By default, about 128,000 task steps of a chain id,
            or 100 episodes of another env.
        features: Whether the agent reads ``Features``. A Stable-Baselines3 model tells by itself.
        wandb: "disabled", "offline" or "online".
        **settings: The env's, and ``success``, ``noise``, ``deadline`` and ``latency``, as for
            ``evaluate``.
    """

    def __init__(
        self,
        env_id: str,
        out: str | os.PathLike[str],
        *,
        name: str = "agent",
        seed: int = 0,
        episodes: int | None = None,
        features: bool = False,
        wandb: str = "disabled",
        **settings: Any,
    ) -> None:
        given = {key: settings.pop(key) for key in _FIELDS if key in settings}
        config = EnvConfig(env_id, settings, **given)
        check_trainable(config)
        plan = Plan(checkpoint_episodes(config) if episodes is None else episodes, seed=seed)
        stored: dict[str, Any] = {"algo": str(name), "world": config.to_json()}
        stored |= {"seed": int(plan.seed), "episodes": int(plan.episodes)}
        with ExitStack() as stack:
            run = stack.enter_context(claim(out, "train", stored, {"evaluation": plan.seed_range}))
            run.update(monitor=True)
            self._tracker = stack.enter_context(track(run, wandb))
            self._curve, self._stack = Curve(run), stack.pop_all()
        self._curve.config = config  # A setting may be more than JSON can hold.
        self.path, self._open, self._features = run.path, True, features

    def checkpoint(self, agent: Any, train_steps: int) -> dict[str, Any]:
        """Play an agent on seeds that training never sees. Return its row of ``hazard.csv``.

        ``agent`` has Stable-Baselines3's ``predict``. It may also be a function from a batch of
        observations to their actions, which is given the masks if it has ``action_masks``.
        """
        if not self._open:
            raise LongTaskError("this Monitor is closed. Make a new one, with another folder")
        rows = self._curve.rows
        first = rows[-1]["train_steps"] + 1 if rows else 0
        steps = whole_number("train_steps, which has to rise,", train_steps, first, 2**62)
        if callable(agent) and not isinstance(agent, type) and not hasattr(agent, "predict"):
            agent = _Function(agent)
        env = self._curve.config.make()
        agent = scaled(check_agent(agent, f"{agent!r:.80}"), None if self._features else env)
        agent = WithFeatures(agent, env) if self._features else agent
        with _untouched_generators():
            row = self._curve.add(agent, steps)
            self._curve.add_control(agent)  # Each time, as any checkpoint may be the last.
        self._tracker.log(row)
        self._curve.write_tables()
        return row

    def close(self) -> None:
        """Write ``report.html``, and let go of the folder."""
        if self._open:
            self._open = False
            with self._stack:
                if self._curve.rows:
                    self._curve.add_references()
                self._tracker.show(write_run_report(self._curve.run))

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()


class _Function:
    def __init__(self, function: Any) -> None:
        self._function = function
        self._takes_masks = "action_masks" in inspect.signature(function).parameters

    def predict(self, observation: Any, *_: Any, action_masks: Any = None) -> tuple[Any, None]:
        masks = {"action_masks": action_masks} if self._takes_masks else {}
        return self._function(observation, **masks), None


@contextmanager
def _untouched_generators() -> Iterator[None]:
    """Evaluation seeds an agent, and with it the generators that the user's loop draws from."""
    python, numpy, torch = random.getstate(), np.random.get_state(), sys.modules.get("torch")
    try:
        with torch.random.fork_rng() if torch else nullcontext():
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
