"""``Monitor``: the curve and the report of ``longtask train``, for a loop of the user's own."""

import inspect
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np

from ..agents.learned import scaled
from ..agents.protocol import Agent, check_agent
from ..agents.sb3_agents import WithFeatures
from ..analysis.reports.run_report import write_run_report
from ..core.errors import LongTaskError, whole_number
from ..core.runs import claim
from ..runner.config import EnvConfig
from ..runner.plan import EvaluationPlan
from .curve import TrainingCurve, check_trainable, checkpoint_episodes
from .tracking import track

_CONFIG_FIELDS = ("success", "noise", "deadline", "latency")
_MAX_STEPS = 2**62


class Monitor:
    """Gives your own training loop the run folder, the hazard curve and the report.

    Call ``checkpoint`` now and then, and ``close`` at the end, or use it in a ``with`` block.
    Until then the run counts as unfinished, and so does one whose block ends in an error.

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
        conditions = {key: settings.pop(key) for key in _CONFIG_FIELDS if key in settings}
        config = EnvConfig(env_id, settings, **conditions)
        check_trainable(config)
        if episodes is None:
            episodes = checkpoint_episodes(config)
        plan = EvaluationPlan(episodes, seed=seed)

        stored = {
            "algo": str(name),
            "world": config.to_json(),
            "seed": plan.seed,
            "episodes": plan.episodes,
        }
        seeds = {"evaluation": plan.seeds_in(config)}
        # The folder and W&B's run stay open until ``close``, unless this block fails.
        with ExitStack() as stack:
            run = stack.enter_context(claim(out, "train", stored, seeds))
            run.update(monitor=True, finished=False)
            self._tracker = stack.enter_context(track(run, wandb))
            self._curve = TrainingCurve(run, config)
            self._stack = stack.pop_all()
        self.path = run.path
        self._is_open = True
        self._features = features

    def checkpoint(self, agent: Any, train_steps: int) -> dict[str, Any]:
        """Play an agent on seeds that training never sees. Return its row of ``hazard.csv``.

        ``agent`` has Stable-Baselines3's ``predict``. It may also be a function from a batch of
        observations to their actions, which is given the masks if it has ``action_masks``.
        """
        if not self._is_open:
            raise LongTaskError("this Monitor is closed. Make a new one, with another folder")
        rows = self._curve.rows
        least = rows[-1]["train_steps"] + 1 if rows else 0
        steps = whole_number("train_steps, which has to rise,", train_steps, least, _MAX_STEPS)
        with _untouched_generators():
            agent = self._as_agent(agent)
            row = self._curve.add(agent, steps)
            self._curve.add_control(agent)  # Each time, as any checkpoint may be the last.
        self._tracker.log(row)
        self._curve.write_tables()
        return row

    def close(self) -> None:
        """Write ``report.html``, and let go of the folder."""
        self._close(finished=True)

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._close(finished=error_type is None)

    def _close(self, finished: bool) -> None:
        if not self._is_open:
            return
        self._is_open = False
        with self._stack:
            self._curve.run.update(finished=finished)
            if self._curve.rows:
                self._curve.add_references()
            self._tracker.show(write_run_report(self._curve.run))

    def _as_agent(self, given: Any) -> Agent:
        """The user's model or function as an agent that reads the env's own observations."""
        if callable(given) and not isinstance(given, type) and not hasattr(given, "predict"):
            given = _FunctionAgent(given)
        agent = check_agent(given, f"{given!r:.80}")
        env = self._curve.config.make()
        return WithFeatures(scaled(agent), env) if self._features else scaled(agent, env)


class _FunctionAgent:
    """A function from observations to actions, as an agent without a state."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._takes_masks = "action_masks" in inspect.signature(function).parameters

    def predict(self, observation: Any, *_: Any, action_masks: Any = None) -> tuple[Any, None]:
        masks = {"action_masks": action_masks} if self._takes_masks else {}
        return self._function(observation, **masks), None


@contextmanager
def _untouched_generators() -> Iterator[None]:
    """Put the global random generators of Python, NumPy and torch back after this block.

    Evaluation seeds an agent, and with it the generators that the user's loop draws from.
    """
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    torch = sys.modules.get("torch")
    try:
        with torch.random.fork_rng() if torch else nullcontext():
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
