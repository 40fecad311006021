"""Grading: a pure function of a scenario and a log."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.records import SUCCESS
from .checks import Answer, Only, accepts
from .log import Entry, PlayLog, is_forbidden_by
from .matching import Matching
from .scenario import ASK, REPLY, AgentDoes, Call, Scenario, ScenarioTurn
from .tables import words

_MAX_REASONS = 10
_MAX_ANSWER_CHARS = 120


@dataclass(frozen=True)
class Verdict:
    """``progress`` counts the subtasks done right before the first that failed."""

    progress: int
    cause: str = SUCCESS
    reasons: tuple[str, ...] = ()
    answer: str = ""

    @property
    def success(self) -> bool:
        return self.cause == SUCCESS


class Standing(NamedTuple):
    """What is known of a task that hasn't ended."""

    progress: int
    failure: Verdict | None = None
    """The verdict, if nothing that the agent could still do would change it."""


class _Fault(NamedTuple):
    subtask: int
    cause: str
    reason: str
    answer: str
    """The same for two attempts that went wrong in the same way."""
    call: Entry | None = None
    """The call that shouldn't have been made so. None if the fault is that something is missing."""


def verify_turn(
    scenario: Scenario, index: int, calls: Sequence[Entry], log: PlayLog
) -> Verdict | None:
    """The failure in one turn's calls, or None. The turns before it must have passed."""
    turn = scenario.turns[index]
    faults = _TurnReview(scenario, turn, turn.milestones, calls, log).faults()
    return _failure(scenario, faults) if faults else None


def standing_at_cut(
    scenario: Scenario, index: int, calls: Sequence[Entry], log: PlayLog, undoable: Collection[int]
) -> Standing:
    """How a task stands if it is cut off in this turn, before the reply.

    A turn counts only once the agent has made as many writes as it needs. Before that, a wrong
    write would show and a missing one wouldn't, and right work would show later than either. So
    counting sooner would bias the hazard.

    Args:
        undoable: The places of the writes that the agent could still take back.
    """
    turn = scenario.turns[index]
    undecided = Standing(turn.subtasks.start)
    # A reply is work only if it must hold an answer.
    work = [event for event in turn.milestones if event.tool != REPLY or event.args]
    review = _TurnReview(scenario, turn, work, calls, log)
    if not work or len(review.writes) < len(work):
        return undecided
    faults = review.faults()
    if not faults:
        is_last = index + 1 == len(scenario.turns)
        return Standing(scenario.length if is_last else scenario.turns[index + 1].subtasks.start)
    wrong_calls = [fault.call for fault in faults if fault.call is not None]
    is_beyond_repair = any(call.place not in undoable for call in wrong_calls)
    if is_beyond_repair:
        failure = _failure(scenario, faults)
        return Standing(failure.progress, failure)
    return undecided


def target(scenario: Scenario) -> str:
    """The record's ``target``: the answer to the last question, or "done"."""
    last_reply = scenario.turns[-1].milestones[-1]
    wanted = last_reply.args.get("answer")
    return words(wanted.example) if isinstance(wanted, Answer | Only) else "done"


def _failure(scenario: Scenario, faults: list[_Fault]) -> Verdict:
    """The verdict on a turn with faults. The earliest subtask's sets its progress and cause."""
    faults = sorted(faults, key=lambda fault: fault.subtask)
    reasons = [f"Subtask {fault.subtask + 1}: {fault.reason}" for fault in faults[:_MAX_REASONS]]
    first = faults[0]
    is_last_answer = first.cause == "wrong_answer" and first.subtask == scenario.length - 1
    answer = first.answer if is_last_answer else f"#{first.subtask + 1} {first.answer}"
    return Verdict(first.subtask, first.cause, tuple(reasons), answer[:_MAX_ANSWER_CHARS])


class _TurnReview:
    """Finds what is wrong in a turn's calls, and whose subtask each fault is."""

    def __init__(
        self,
        scenario: Scenario,
        turn: ScenarioTurn,
        milestones: Sequence[AgentDoes],
        calls: Sequence[Entry],
        log: PlayLog,
    ) -> None:
        self._scenario = scenario
        self._turn = turn
        self._milestones = milestones
        self._log = log
        self._calls = [call for call in calls if call.place not in log.undone]
        self.writes = [call for call in self._calls if call.is_write]
        self._matching = Matching(scenario, milestones, self.writes, log)

    def faults(self) -> list[_Fault]:
        """Every fault. An unmet milestone explains at most one stray write. The rest are extra."""
        faults = [*self._forbidden_calls(), *self._unmet_conditions()]
        pairs = self._matching.pairs
        used = {write.place for write in pairs.values()}
        strays = [write for write in self.writes if write.place not in used]
        for milestone in self._milestones:
            if milestone.name in pairs:
                continue
            fault = (
                self._mistimed_attempt(milestone, strays)
                or self._wrong_attempt(milestone, strays)
                or self._no_attempt(milestone)
            )
            if fault.call is not None:
                strays.remove(fault.call)  # It is explained, and so isn't an extra write too.
            faults.append(fault)
        return faults + [self._extra_write(write) for write in strays]

    def _forbidden_calls(self) -> Iterator[_Fault]:
        matching = self._matching
        for ban in self._scenario.bans:
            cues = [matching.moment(parent, matching.pairs) for parent in ban.after]
            for call in self._calls:
                is_in_force = all(cue is not None and cue.place <= call.place for cue in cues)
                if is_in_force and is_forbidden_by(ban, call):
                    reason = f"{shown_call(call.call)} is forbidden ({ban.name})"
                    yield _Fault(self._subtask_at(call), "forbidden", reason, ban.name, call)

    def _unmet_conditions(self) -> Iterator[_Fault]:
        """A fault for each required condition that hadn't held by the turn's last call."""
        for condition in self._turn.required:
            moment = self._log.events.get(condition.name)
            if moment is None or not self._calls or moment.place > self._calls[-1].place:
                reason = f"the condition {condition.name!r} was never met"
                yield _Fault(self._turn.subtasks[-1], "unmet_condition", reason, condition.name)

    def _mistimed_attempt(self, milestone: AgentDoes, strays: list[Entry]) -> _Fault | None:
        """A stray write that is right for the milestone in all but its time."""
        for write in self._matching.candidates[milestone.name]:
            mistiming = self._matching.mistiming(milestone, write, self._matching.pairs)
            if mistiming and write in strays:
                reason = f"{_expected(milestone)} {mistiming.reason}"
                answer = f"{mistiming.cause} {milestone.tool}"
                return _Fault(self._subtask_of(milestone), mistiming.cause, reason, answer, write)
        return None

    def _wrong_attempt(self, milestone: AgentDoes, strays: list[Entry]) -> _Fault | None:
        """A stray write that has the milestone's tool, and arguments that no milestone wants."""
        for write in strays:
            args = write.args_by_tool.get(milestone.tool)
            if args is None or self._milestones_fitted_by(write):
                continue
            wrong_values = [
                args.get(name)
                for name, wanted in milestone.args.items()
                if not accepts(wanted, args.get(name))
            ]
            subtask = self._subtask_of(milestone)
            reason = f"expected {_expected(milestone)}, got {shown_call(write.call)}"
            if milestone.tool == REPLY:
                answer = f"answered {words(wrong_values)}"
                return _Fault(subtask, "wrong_answer", reason, answer, write)
            answer = f"{milestone.tool} {words(wrong_values)}"
            return _Fault(subtask, "wrong_write", reason, answer, write)
        return None

    def _no_attempt(self, milestone: AgentDoes) -> _Fault:
        cause = "missing_question" if milestone.tool == ASK else "missing_write"
        reason = f"{_expected(milestone)} was never made"
        return _Fault(self._subtask_of(milestone), cause, reason, f"missing {milestone.tool}")

    def _extra_write(self, write: Entry) -> _Fault:
        fitted = self._milestones_fitted_by(write)
        if fitted:
            subtask = self._scenario.subtask_of[fitted[0]]
            reason = f"{shown_call(write.call)} was made twice"
        else:
            subtask = self._subtask_at(write)
            reason = f"{shown_call(write.call)} was not asked for"
        cause = "needless_question" if write.tool == ASK else "extra_write"
        return _Fault(subtask, cause, reason, f"extra {write.tool}", write)

    def _milestones_fitted_by(self, write: Entry) -> list[str]:
        return [name for name, writes in self._matching.candidates.items() if write in writes]

    def _subtask_of(self, milestone: AgentDoes) -> int:
        return self._scenario.subtask_of[milestone.name]

    def _subtask_at(self, call: Entry) -> int:
        """The subtask that the agent was on: the first that was unfinished before this call."""
        pairs = self._matching.pairs
        unfinished = [
            self._subtask_of(milestone)
            for milestone in self._milestones
            if milestone.name not in pairs or pairs[milestone.name].place > call.place
        ]
        return min(unfinished, default=self._turn.subtasks[-1])


def _expected(milestone: AgentDoes) -> str:
    return shown_call((milestone.tool, milestone.args))


def shown_call(call: Call) -> str:
    """A call as reasons and reports show it, with long values cut."""
    tool, args = call
    shown_args = ", ".join(f"{name}={value!r:.200}" for name, value in args.items())
    return f"{tool}({shown_args})"
