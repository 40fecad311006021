"""Simulated agents for ``LongTaskAssistant-v0`` and ``-v1``.

They read the scenario, which no real agent can, and then play through ``step`` like any other.
They calibrate the measurements. What they score says nothing about language models.
"""

import math
from collections import deque
from typing import Any, NamedTuple

from ..core.calls import format_call
from ..core.clock import SECOND, ticks
from ..core.errors import CannotPlay, LongTaskError, number, whole_number
from ..envs.assistant import AgentDoes, AssistantEnv, AssistantEnvV1
from ..envs.assistant.checks import Check, examples
from ..envs.assistant.experts import PLANNING_SHARE, ExpertSession, ScriptedExpert
from ..envs.assistant.rng import Rng
from ..envs.assistant.scenario import REPLY
from ..envs.assistant.system import CHARS_PER_TOKEN, MAX_WAIT_SECONDS
from ..envs.assistant.task import Task

MAX_THINK_TOKENS = 3000


class Idle:
    """Only waits, so it fails every task."""

    reads_key = True  # It has no use for the key, but is listed with the simulated agents.

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        return format_call("wait", {"seconds": MAX_WAIT_SECONDS}), None


class _Step(NamedTuple):
    """One call of a plan. ``event`` is the milestone that it leads to, or is."""

    event: AgentDoes
    tool: str
    args: dict[str, Any]
    is_write: bool = False


class _State(NamedTuple):
    turn: tuple
    plan: tuple[_Step, ...]
    next_step: int = 0
    sent: bool = False
    """Whether the last action was the step at ``next_step``."""
    answered_calls: int = 0


class Fallible:
    """The oracle, except that it gets each subtask wrong with the chance ``error_rate``.

    A slip is a near miss in place of the right value or, where there is none, a write left out.
    Its luck comes from the episode's seed. It repeats calls that noise takes, and it can also be
    the env's ``expert``.

    Args:
        error_rate: The chance of failing a subtask, when it does all the work itself.
        planning_share: The share of that risk, in log survival, that lies in deciding what to do.
            The rest is spread over the subtask's calls to apps, and a delegated call's part passes
            to the expert.
        think_tokens: The length of a thought that it has before each write to an app and each
            answer. The world charges time for it.
        halving_tokens: The length of thought that halves its error rate. This is an assumption.
        seed: Gives two such agents different luck on the same episode.
    """

    literal = True
    reads_key = True

    def __init__(
        self,
        error_rate: float = 0.05,
        planning_share: float = PLANNING_SHARE,
        think_tokens: int = 0,
        halving_tokens: float = 200,
        seed: int = 0,
    ) -> None:
        self.error_rate = number("error_rate", error_rate, 0, 1)
        self.planning_share = number("planning_share", planning_share, 0, 1)
        self.think_tokens = whole_number("think_tokens", think_tokens, 0, MAX_THINK_TOKENS)
        self.halving_tokens = number("halving_tokens", halving_tokens, 0, 1e9, above=True)
        self.seed = whole_number("seed", seed, 0, 2**63 - 1)
        self._env: AssistantEnv | None = None
        self._expert: ScriptedExpert | None = None

    def bind(self, env: Any) -> None:
        """Take the env whose secrets this agent reads. Call it before the first ``predict``."""
        world, self._env, self._expert = env.unwrapped, None, None
        if isinstance(world, ExpertSession):
            self._expert = ScriptedExpert(self.error_rate, self.planning_share)
            self._expert.bind(world)
        elif isinstance(world, AssistantEnv):
            self._env = world
        else:
            raise LongTaskError(
                f"{type(self).__name__} plays only LongTaskAssistant-v0 and -v1. "
                "Choose another agent"
            )

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        if self._expert is not None:
            return self._expert.predict(observation, state)
        if self._env is None:
            raise LongTaskError(f"call {type(self).__name__}.bind(env) before predict")
        task = self._env.task
        if task.verdict is not None:
            return format_call("think", {"text": ""}), None
        turn = (task.seeds, task.turn_index)
        if state is None or state.turn != turn or task.actions == 0:
            plan, index = self._plan(task), 0
        else:
            plan, index = _after_last_action(task, state)
        while (pause := _pause_before(task, plan[index])) is None:
            index += 1
        if len(task.turn.subtasks) > 1 and (pause or any(x.within for x in task.turn.milestones)):
            plan, pause = _most_urgent_first(task, plan, index, pause)
        if pause:
            action = format_call("wait", {"seconds": min(pause / SECOND, MAX_WAIT_SECONDS)})
        else:
            action = _action(task, plan[index])
        return action, _State(turn, plan, index, not pause, task.answered_calls)

    def _plan(self, task: Task) -> tuple[_Step, ...]:
        plan: list[_Step] = []
        for event in task.turn.milestones:
            plan += [_Step(event, tool, args) for tool, args in event.reads]
            if self.think_tokens and (event.args or event.tool != REPLY):
                thought = "hmm ".ljust(CHARS_PER_TOKEN) * self.think_tokens
                plan.append(_Step(event, "think", {"text": thought}))
            plan.append(_Step(event, event.tool, examples(event.args), True))
        if self.error_rate:
            for subtask in task.turn.subtasks:
                rng = Rng(*task.seeds, "fallible", self.seed, subtask)
                if not rng.chance(self._survival(task, plan, subtask)):
                    plan = _with_slip(task, plan, subtask, rng)
        return tuple(plan)

    def _survival(self, task: Task, plan: list[_Step], subtask: int) -> float:
        """The chance that this agent's own part of a subtask goes right."""
        apps = [
            step.tool.partition(".")[0]
            for step in plan
            if task.scenario.subtask_of[step.event.name] == subtask
        ]
        apps = [app for app in apps if app not in ("user", "think")]
        handed_over = sum(app in task.delegated for app in apps) / max(len(apps), 1)
        rate = self.error_rate * 0.5 ** (self.think_tokens / self.halving_tokens)
        return (1 - rate) ** (1 - (1 - self.planning_share) * handed_over)


class Oracle(Fallible):
    """Makes the scenario's own reads and writes, each as early as it may, and never slips."""

    def __init__(self) -> None:
        super().__init__(error_rate=0.0)


class Forgetful(Oracle):
    """The oracle, except that it can use only what its last ``window_chars`` characters show.

    It counts observations and its own actions. When a message comes, it slips on each request that
    depends on words of the user's which have left the window: a fact, a standing rule or an earlier
    request. It never loses the message in hand. It plays only ``LongTaskAssistant-v1``.
    """

    def __init__(self, window_chars: int = 100_000) -> None:
        super().__init__()
        self.window_chars = whole_number("window_chars", window_chars, 0, 10**9)

    def bind(self, env: Any) -> None:
        if not isinstance(env.unwrapped, AssistantEnvV1 | ExpertSession):
            raise CannotPlay("forgetful plays only LongTaskAssistant-v1. Choose that --env")
        super().bind(env)

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        self._window: _Window
        self._window, inner = state or (_Window(self.window_chars), None)
        self._window.add(observation)
        action, inner = super().predict(observation, inner)
        self._window.add(action)
        return action, (self._window, inner)

    def _plan(self, task: Task) -> tuple[_Step, ...]:
        plan = list(super()._plan(task))
        shown = "\n".join([*task.messages(), self._window.text()])
        reliances = getattr(task.scenario, "reliances", {})
        for subtask in task.turn.subtasks:
            if not all(words in shown for words in reliances.get(subtask, ())):
                plan = _with_slip(task, plan, subtask, Rng(*task.seeds, "forgetful", subtask))
        return tuple(plan)


class _Window:
    """The last characters of a stream of texts."""

    def __init__(self, size: int) -> None:
        self._size, self._held = size, 0
        self._texts: deque[str] = deque()

    def add(self, text: str) -> None:
        self._texts.append(text)
        self._held += len(text)
        while self._texts and self._held - len(self._texts[0]) >= self._size:
            self._held -= len(self._texts.popleft())

    def text(self) -> str:
        return "".join(self._texts)[max(self._held - self._size, 0) :]


def _most_urgent_first(
    task: Task, plan: tuple[_Step, ...], index: int, pause: int
) -> tuple[tuple[_Step, ...], int]:
    """Bring forward the subtask to work on now, or give the ticks until one can go on."""
    heads: dict[int, int] = {}
    for place in range(index, len(plan)):
        if (event := plan[place].event).tool != REPLY:
            heads.setdefault(task.scenario.subtask_of[event.name], place)
    pauses = {index: pause}
    for place in heads.values():
        if place != index and (ticks_left := _pause_before(task, plan[place])) is not None:
            pauses[place] = ticks_left
    best = min(pauses, key=lambda place: (pauses[place], _closing_tick(task, plan[place].event)))
    if best != index and not pauses[best]:
        plan = (*plan[:index], plan[best], *plan[index:best], *plan[best + 1 :])
    return plan, pauses[best]


def _closing_tick(task: Task, event: AgentDoes) -> float:
    log = task.timeline.log
    if not event.within:
        return math.inf
    cues = [log.events[name][1] for name in event.after if name in log.events]
    return max(cues, default=log.start) + ticks(event.within[1])


def _after_last_action(task: Task, state: _State) -> tuple[tuple[_Step, ...], int]:
    plan, index = state.plan, state.next_step
    if not state.sent or task.call_was_lost or index + 1 == len(plan):
        return plan, index
    step = plan[index]
    delegated = step.tool.partition(".")[0] in task.delegated
    if delegated and not step.is_write and task.answered_calls == state.answered_calls:
        # The expert never looked. Without the facts, this agent can't get the subtask right.
        subtask = task.scenario.subtask_of[step.event.name]
        rng = Rng(*task.seeds, "misled", subtask)
        plan = (*plan[: index + 1], *_with_slip(task, list(plan[index + 1 :]), subtask, rng))
    return plan, index + 1


def _with_slip(task: Task, plan: list[_Step], subtask: int, rng: Rng) -> list[_Step]:
    """The plan with one of the subtask's graded writes spoilt."""
    own = [
        index
        for index, step in enumerate(plan)
        if task.scenario.subtask_of[step.event.name] == subtask and step.is_write
    ]
    graded = [index for index in own if plan[index].args or plan[index].tool != REPLY]
    if not graded:
        # Only a bare reply is left, so the one way to go wrong is to do too much.
        extra = _Step(plan[-1].event, "user.ask", {"question": "Is that all?"})
        return [*plan[:-1], extra, plan[-1]] if own else plan
    index = rng.pick(graded)
    step = plan[index]
    near_misses = {
        name: rng.pick(wanted.rivals)
        for name, wanted in step.event.args.items()
        if isinstance(wanted, Check) and wanted.rivals
    }
    if near_misses or step.tool == REPLY:
        args = step.args | near_misses if near_misses else {}
        return [*plan[:index], step._replace(args=args), *plan[index + 1 :]]
    return plan[:index] + plan[index + 1 :]


def _pause_before(task: Task, step: _Step) -> int | None:
    """Ticks to wait before a step, or None to skip it because its cue will never come."""
    timeline, event, now = task.timeline, step.event, task.universe.now
    happened = timeline.log.events
    cue = timeline.log.start
    for parent in event.after:
        if parent not in happened:
            if timeline.due:
                return max(min(timeline.due.values()) - now, 1)
            return 0 if step.tool == REPLY else None
        cue = max(cue, happened[parent][1])
    if event.within and (step.is_write or step.tool == "think"):
        return max(cue + ticks(event.within[0]) - now, 0)
    return 0


def _action(task: Task, step: _Step) -> str:
    app = step.tool.partition(".")[0]
    if app in task.delegated:
        request = {"request": format_call(step.tool, step.args)}
        return format_call(task.menu.current_name(f"{app}.delegate"), request)
    return format_call(task.menu.current_name(step.tool), step.args)
