"""What evaluation asks of an agent."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..core.awaiting import awaited
from ..core.errors import LongTaskError, number, whole_number
from .generators import reseed_generators
from .react.billing import Bill, ModelError
from .react.estimate import CostModel
from .react.faults import service_fault
from .react.usage import why_unbilled

RAISED_BY_AGENT = "This was raised by the agent's predict."
"""The note that tells an agent's own exception from one of ours."""
CRASH = "crash"
HANG = "hang"
"""The causes of a task in which the agent raised or died, and in which it gave no answer."""


class AgentCrashed(Exception):
    """An agent's own exception, where it fails the task in play and doesn't end the run."""


class Agent(Protocol):
    """Any object with this ``predict``, which is Stable-Baselines3's. It may be ``async``.

    An agent may also have:

    - an ``action_masks`` parameter in ``predict``, to be given the masks;
    - ``set_random_seed(seed)``, called before each shard of episodes. Without it, the generators
      that the agent holds are reseeded;
    - ``select_state(state, rows)``, to let the batch shrink as its last episodes end;
    - ``decision_seconds``, world time that is charged for each ``predict``;
    - ``reads_text = True``, to play every world as text;
    - ``concurrency``, how many text episodes are played at once;
    - ``uses_notebook = True``, to have ``Notebook`` applied;
    - ``bind(env)``, called before each text episode with a view of its tools and time;
    - ``simulated = True``, if it is a free program whose results say nothing of real agents;
    - ``reads_key = True``, to be bound to the env itself, and marked as simulated;
    - ``reports_usage = True``, if it calls ``report_usage`` for every paid call;
    - ``train_seed``, the seed of the run that trained it, for its records.
    """

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """Return the action and the next state.

        Numeric observations come as a batch, one row for each env. Text comes one string at a
        time. ``state`` is what the last call returned, at first None; where ``episode_start`` is
        true, a new episode has begun and the agent must forget the old one.
        """


@dataclass(frozen=True)
class Abilities:
    """The optional parts of an agent, as ``Agent`` lists them."""

    masks: bool = False
    reads_text: bool = False
    simulated: bool = False
    uses_notebook: bool = False
    reports_usage: bool = False
    decision_seconds: float = 0.0
    concurrency: int = 1
    bill: Bill | None = None
    """That of a ``React``, which holds its own budget."""
    cost_model: CostModel | None = None
    unbilled: str | None = None
    """Why no budget can be held for it."""
    train_seed: int | None = None


def abilities(agent: Agent) -> Abilities:
    seconds = getattr(agent, "decision_seconds", 0) or 0
    concurrency = _own_or_inner(agent, "concurrency")
    if concurrency is None:
        concurrency = 1
    bill = _own_or_inner(agent, "_bill")
    return Abilities(
        masks=takes_masks(agent),
        reads_text=bool(getattr(agent, "reads_text", False)),
        simulated=bool(_own_or_inner(agent, "reads_key") or _own_or_inner(agent, "simulated")),
        uses_notebook=bool(getattr(agent, "uses_notebook", False)),
        reports_usage=bool(_own_or_inner(agent, "reports_usage")),
        decision_seconds=number("decision_seconds", seconds, 0, 86_400),
        concurrency=whole_number("an agent's concurrency", concurrency, 1, 256),
        bill=bill if isinstance(bill, Bill) else None,
        cost_model=_own_or_inner(agent, "_cost_model"),
        unbilled=why_unbilled(agent),
        train_seed=_own_or_inner(agent, "train_seed"),
    )


def _own_or_inner(agent: Agent | None, name: str) -> Any:
    """An attribute of the agent or of the one inside it, as in an ensemble."""
    while agent is not None and getattr(agent, name, None) is None:
        agent = getattr(agent, "agent", None)
    return getattr(agent, name, None)


def check_agent(agent: Any, name: str) -> Agent:
    if isinstance(agent, type) or not callable(getattr(agent, "predict", None)):
        raise LongTaskError(
            f"{name} is no agent. An agent is an object with "
            "predict(observation, state, episode_start, deterministic) -> (action, state)"
        )
    return agent


def decide(
    agent: Agent, observation: Any, state: Any, episode_start: np.ndarray, **masks: Any
) -> tuple[Any, Any]:
    """One decision in evaluation: the action and the next state."""
    try:
        answer = agent.predict(observation, state, episode_start, True, **masks)
        if not isinstance(answer, tuple):
            answer = awaited(answer)
    except SystemExit as error:  # Its status may be 0, which would pass for a finished run.
        raise LongTaskError(f"the agent called sys.exit({error.code!r}). Have it return") from error
    except Exception as error:
        error.add_note(RAISED_BY_AGENT)
        raise
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise LongTaskError("an agent's predict must return a pair: (action, state)")
    return answer


def raised_by_agent(error: BaseException) -> bool:
    return RAISED_BY_AGENT in getattr(error, "__notes__", ())


def is_outage(error: BaseException) -> bool:
    """Whether an agent's exception is the fault of a service that it calls, and not its own."""
    return isinstance(error, ModelError) or service_fault(error) is not None


@contextmanager
def explained() -> Iterator[None]:
    """For commands: an agent's own exception becomes one line that says where it was raised."""
    try:
        yield
    except Exception as error:
        if isinstance(error, LongTaskError) or not raised_by_agent(error):
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise LongTaskError(
            f"the agent's predict raised {error!r} in {place.filename}, line {place.lineno}. "
            "For the traceback, give the agent to longtask.train.evaluate"
        ) from error


def takes_masks(agent: Agent) -> bool:
    return "action_masks" in inspect.signature(agent.predict).parameters


def seed_agent(agent: Agent, seed: int) -> None:
    set_random_seed = getattr(agent, "set_random_seed", None)
    if set_random_seed is None:
        reseed_generators(agent, seed)
    else:
        in_32_bits = int(np.random.SeedSequence(seed).generate_state(1)[0])
        awaited(set_random_seed(in_32_bits))
