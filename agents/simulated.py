"""Simulated agents for the assistant world.

They read the scenario, which no real agent can, and then play through ``step`` like any other.
They calibrate the measurements. What they score says nothing about language models.
"""

import math
from collections import deque
from typing import Any, NamedTuple

from ..core.calls import format_call
from ..core.clock import SECOND, ticks
from ..core.errors import CannotPlay, LongTaskError, number, whole_number
from ..envs.assistant import AgentDoes, AssistantEnv
from ..envs.assistant.checks import Check, examples
from ..envs.assistant.experts import PLANNING_SHARE, ExpertSession, ScriptedExpert
from ..envs.assistant.kinds import GeneratedScenario
from ..envs.assistant.kinds.facts import LEARNED_PROCEDURE
from ..envs.assistant.rng import Rng
from ..envs.assistant.scenario import ASK, REPLY
from ..envs.assistant.system import CHARS_PER_TOKEN, MAX_WAIT_SECONDS
from ..envs.assistant.task import Task

MAX_THINK_TOKENS = 3000


class _PlannedCall(NamedTuple):
    milestone: AgentDoes
    """The one that this call is, or leads up to."""
    tool: str
    args: dict[str, Any]
    is_write: bool = False

    @property
    def app(self) -> str:
        return self.tool.partition(".")[0]


_TurnPlan = list[_PlannedCall]
"""A turn's calls in order. A plan is never changed in place, since a state may hold it."""


class _PlanState(NamedTuple):
    turn: tuple[tuple[int, int], int]
    """The task's seeds and the turn's index."""
    plan: _TurnPlan
    position: int
    was_sent: bool
    """Whether the last action was the call at ``position``. If not, it waited for its time."""
    answered_calls: int
    """The task's count before that action."""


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
        self._as_expert: ScriptedExpert | None = None

    def bind(self, env: Any) -> None:
        """Take the env whose secrets this agent reads. Call it before the first ``predict``."""
        world = env.unwrapped
        if isinstance(world, AssistantEnv):
            self._env = world
            self._as_expert = None
        elif isinstance(world, ExpertSession):
            self._env = None
            self._as_expert = ScriptedExpert(self.error_rate, self.planning_share)
            self._as_expert.bind(world)
        else:
            raise CannotPlay(
                f"{type(self).__name__} plays only the LongTaskAssistant ids. Choose another agent"
            )

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        if self._as_expert is not None:
            return self._as_expert.predict(observation, state)
        if self._env is None:
            raise LongTaskError(f"call {type(self).__name__}.bind(env) before predict")
        task = self._env.task
        if task.verdict is not None:
            return format_call("think", {"text": ""}), None

        # Plan a new turn, or go on with the plan.
        turn = (task.seeds, task.turn_index)
        if state is None or state.turn != turn or task.actions == 0:
            plan = self._plan(task)
            position = 0
        else:
            plan, position = _after_last_action(task, state)

        # Choose the next call, and make it or wait for its time.
        position, pause = _next_possible_call(task, plan, position)
        if _must_juggle(task, pause):
            plan, pause = _most_urgent_first(task, plan, position, pause)
        if pause:
            action = format_call("wait", {"seconds": min(pause / SECOND, MAX_WAIT_SECONDS)})
        else:
            action = _action(task, plan[position])
        return action, _PlanState(
            turn, plan, position, was_sent=not pause, answered_calls=task.answered_calls
        )

    def _plan(self, task: Task) -> _TurnPlan:
        """The turn's calls, with this agent's slips."""
        plan = self._faultless_plan(task)
        if not self.error_rate:
            return plan
        for subtask in task.turn.subtasks:
            rng = Rng(*task.seeds, "fallible", self.seed, subtask)
            if not rng.chance(self._survival(task, plan, subtask)):
                plan = _with_slip(task, plan, subtask, rng)
        return plan

    def _faultless_plan(self, task: Task) -> _TurnPlan:
        """For each milestone in order: its reads, any thought, and its write."""
        plan = []
        for milestone in task.turn.milestones:
            plan += [_PlannedCall(milestone, tool, args) for tool, args in milestone.reads]
            is_bare_reply = milestone.tool == REPLY and not milestone.args
            if self.think_tokens and not is_bare_reply:
                thought = "hmm ".ljust(CHARS_PER_TOKEN) * self.think_tokens
                plan.append(_PlannedCall(milestone, "think", {"text": thought}))
            args = examples(milestone.args)
            plan.append(_PlannedCall(milestone, milestone.tool, args, is_write=True))
        return plan

    def _survival(self, task: Task, plan: _TurnPlan, subtask: int) -> float:
        """The chance that this agent's own part of a subtask goes right.

        It is (1 - error rate) ** (its share of the risk). Thinking lowers the rate, and delegating
        lowers the share.
        """
        app_calls = [
            call
            for call in plan
            if _subtask_of(task, call) == subtask and call.app not in ("user", "think")
        ]
        delegated_calls = [call for call in app_calls if call.app in task.delegated]
        delegated_share = len(delegated_calls) / max(len(app_calls), 1)
        own_share_of_risk = 1 - (1 - self.planning_share) * delegated_share
        error_rate = self.error_rate * 0.5 ** (self.think_tokens / self.halving_tokens)
        return (1 - error_rate) ** own_share_of_risk


class Oracle(Fallible):
    """Makes the scenario's own reads and writes, each as early as it may, and never slips."""

    def __init__(self) -> None:
        super().__init__(error_rate=0.0)


class Forgetful(Oracle):
    """The oracle, except that it can use only what its last ``window_chars`` characters show.

    It counts observations and its own actions. When a message comes, it slips on each request that
    depends on words which have left the window: a fact, a standing rule or an earlier
    request. It never loses the message in hand. It plays only generated tasks.
    """

    def __init__(self, window_chars: int = 100_000) -> None:
        super().__init__()
        self.window_chars = whole_number("window_chars", window_chars, 0, 10**9)
        self._window = _TextWindow(self.window_chars)
        """The window of the episode whose action is being chosen."""

    def bind(self, env: Any) -> None:
        super().bind(env)
        if self._env is not None and self._env.settings.scenario is not None:
            raise CannotPlay(
                "forgetful can't tell which earlier words a scenario of your own relies on. Leave "
                "scenario out, or choose another agent"
            )

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        if state is None:
            state = (_TextWindow(self.window_chars), None)
        self._window, plan_state = state
        self._window.add(observation)
        action, plan_state = super().predict(observation, plan_state)
        self._window.add(action)
        return action, (self._window, plan_state)

    def _plan(self, task: Task) -> _TurnPlan:
        scenario = task.scenario
        assert isinstance(scenario, GeneratedScenario), "bind refuses any other"
        plan = super()._plan(task)
        in_view = "\n".join([*task.messages(), self._window.text()])
        for subtask in task.turn.subtasks:
            if all(words in in_view for words in scenario.reliances.get(subtask, ())):
                continue
            if scenario.kinds[subtask] == LEARNED_PROCEDURE:
                plan = _without_lesson(task, plan, subtask)
            else:
                plan = _with_slip(task, plan, subtask, Rng(*task.seeds, "forgetful", subtask))
        return plan


class _TextWindow:
    """The last characters of a stream of texts."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._texts: deque[str] = deque()
        self._chars_held = 0

    def add(self, text: str) -> None:
        self._texts.append(text)
        self._chars_held += len(text)
        while self._texts and self._chars_held - len(self._texts[0]) >= self._size:
            self._chars_held -= len(self._texts.popleft())

    def text(self) -> str:
        excess = max(self._chars_held - self._size, 0)
        return "".join(self._texts)[excess:]


def _subtask_of(task: Task, call: _PlannedCall) -> int:
    return task.scenario.subtask_of[call.milestone.name]


def _action(task: Task, call: _PlannedCall) -> str:
    """The call under its tool's present name, or its hand-over to the app's expert."""
    if task.delegated and call.app in task.delegated:
        request = format_call(call.tool, call.args)
        return format_call(task.menu.current_name(f"{call.app}.delegate"), {"request": request})
    return format_call(task.menu.current_name(call.tool), call.args)


def _after_last_action(task: Task, state: _PlanState) -> tuple[_TurnPlan, int]:
    """The plan, and the position in it from which to go on."""
    plan = state.plan
    following = state.position + 1
    call_is_still_due = not state.was_sent or task.call_was_lost
    if call_is_still_due or following == len(plan):
        return plan, state.position
    call = plan[state.position]
    went_unanswered = task.answered_calls == state.answered_calls
    if went_unanswered and not call.is_write and call.app in task.delegated:
        # The expert never looked. Without the facts, this agent can't get the subtask right.
        subtask = _subtask_of(task, call)
        rng = Rng(*task.seeds, "misled", subtask)
        plan = plan[:following] + _with_slip(task, plan[following:], subtask, rng)
    return plan, following


def _next_possible_call(task: Task, plan: _TurnPlan, position: int) -> tuple[int, int]:
    """The first position from here whose call can be made, and the ticks to wait before it."""
    while True:
        pause = _pause_before(task, plan[position])
        if pause is not None:
            return position, pause
        position += 1


def _pause_before(task: Task, call: _PlannedCall) -> int | None:
    """Ticks to wait before a call, or None if its cue will never come."""
    timeline = task.timeline
    happened = timeline.log.events
    milestone = call.milestone
    for parent in milestone.after:
        if parent in happened:
            continue
        if timeline.due:  # The next scheduled event may be the parent, or lead to it.
            return max(min(timeline.due.values()) - task.universe.now, 1)
        return 0 if call.tool == REPLY else None  # A turn must end somehow.
    if milestone.within and (call.is_write or call.tool == "think"):
        window_opens = _cue_tick(task, milestone) + ticks(milestone.within[0])
        return max(window_opens - task.universe.now, 0)
    return 0


def _cue_tick(task: Task, milestone: AgentDoes) -> int:
    """When the latest of the milestone's parents happened, of those that have."""
    log = task.timeline.log
    cues = [log.events[parent].tick for parent in milestone.after if parent in log.events]
    return max(cues, default=log.start)


def _must_juggle(task: Task, pause: int) -> bool:
    """Whether another of the turn's subtasks may be the better one to work on."""
    if len(task.turn.subtasks) == 1:
        return False
    return pause > 0 or any(milestone.within for milestone in task.turn.milestones)


def _most_urgent_first(
    task: Task, plan: _TurnPlan, position: int, pause: int
) -> tuple[_TurnPlan, int]:
    """Bring forward the call to make now, or give the ticks until some subtask can go on."""
    # Find each subtask's next call, and how long each of those must wait.
    next_of_subtask: dict[int, int] = {}
    for index in range(position, len(plan)):
        if plan[index].milestone.tool != REPLY:
            next_of_subtask.setdefault(_subtask_of(task, plan[index]), index)
    pauses = {position: pause}
    for index in next_of_subtask.values():
        other_pause = _pause_before(task, plan[index]) if index != position else None
        if other_pause is not None:
            pauses[index] = other_pause

    def urgency(index: int) -> tuple[int, float]:
        """The shortest wait comes first, and then the earliest deadline."""
        milestone = plan[index].milestone
        if not milestone.within:
            return pauses[index], math.inf
        return pauses[index], _cue_tick(task, milestone) + ticks(milestone.within[1])

    best = min(pauses, key=urgency)
    if best != position and pauses[best] == 0:
        plan = list(plan)
        plan.insert(position, plan.pop(best))
    return plan, pauses[best]


def _with_slip(task: Task, plan: _TurnPlan, subtask: int, rng: Rng) -> _TurnPlan:
    """The plan with one of the subtask's graded writes spoilt."""
    plan = list(plan)

    # Choose a write that the verifier can fault.
    writes = [
        index
        for index, call in enumerate(plan)
        if call.is_write and _subtask_of(task, call) == subtask
    ]
    graded = [index for index in writes if plan[index].args or plan[index].tool != REPLY]
    if not graded:
        if writes:  # Only a bare reply is left, so the one way to go wrong is to do too much.
            plan.insert(-1, _PlannedCall(plan[-1].milestone, ASK, {"question": "Is that all?"}))
        return plan
    index = rng.pick(graded)
    write = plan[index]

    # Give it a near miss or, failing that, leave out the answer or the whole write.
    near_misses = {
        name: rng.pick(wanted.rivals)
        for name, wanted in write.milestone.args.items()
        if isinstance(wanted, Check) and wanted.rivals
    }
    if near_misses:
        plan[index] = write._replace(args=write.args | near_misses)
    elif write.tool == REPLY:
        plan[index] = write._replace(args={})
    else:
        del plan[index]
    return plan


def _without_lesson(task: Task, plan: _TurnPlan, subtask: int) -> _TurnPlan:
    """The plan of an agent that forgot a learned procedure: it only appends the claim's amount."""
    kept = []
    for call in plan:
        if _subtask_of(task, call) != subtask or not call.is_write or call.tool == REPLY:
            kept.append(call)
        elif call.tool == "files.append":
            amount = call.milestone.args["text"].facts[0]
            kept.append(call._replace(args=call.args | {"text": amount}))
    return kept
