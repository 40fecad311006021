"""Grading: a pure function of a scenario and a log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.clock import SECOND, ticks
from ...core.records import SUCCESS
from .checks import Answer, Only, accepts, touches
from .scenario import ASK, REPLY, AgentDoes, Call, Forbidden, Scenario, Turn
from .tables import words


class Entry(NamedTuple):
    """A call that took effect. ``forms`` has its arguments by tool, for each that it counts as."""

    place: int
    tick: int
    call: Call
    forms: dict[str, dict[str, Any]]
    is_write: bool

    @property
    def tool(self) -> str:
        return self.call[0]


@dataclass
class Log:
    """What happened in a task. Calls and events share one order, their ``place``."""

    start: int
    calls: list[Entry] = field(default_factory=list)
    events: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The place and tick at which each event happened. A milestone's are those of the call that
    set off its children; within its own turn, the verifier finds the best call afresh."""
    undone: set[int] = field(default_factory=set)
    places_taken: int = 0

    def take_place(self) -> int:
        self.places_taken += 1
        return self.places_taken


class Fault(NamedTuple):
    subtask: int
    cause: str
    reason: str
    answer: str
    """The same for two attempts that went wrong in the same way."""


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


def verify(scenario: Scenario, log: Log) -> Verdict:
    """Grade a whole log. The env reaches the same verdict one turn at a time."""
    turns: list[list[Entry]] = [[]]
    for entry in log.calls:
        turns[-1].append(entry)
        if entry.tool == REPLY:
            turns.append([])
    for index, calls in enumerate(turns[: len(scenario.turns)]):
        if failure := verify_turn(scenario, index, calls, log):
            return failure
    return Verdict(scenario.length, answer=target(scenario))


def target(scenario: Scenario) -> str:
    """The record's ``target``: the answer to the last question, or "done"."""
    wanted = scenario.turns[-1].milestones[-1].args.get("answer")
    return words(wanted.example) if isinstance(wanted, Answer | Only) else "done"


def fits(event: AgentDoes | Forbidden, entry: Entry) -> bool:
    """Whether a call has the event's tool and arguments, whatever its time."""
    args = entry.forms.get(event.tool)
    if args is None:
        return False
    return all([accepts(wanted, args.get(name)) for name, wanted in event.args.items()])


def verify_turn(scenario: Scenario, index: int, calls: Sequence[Entry], log: Log) -> Verdict | None:
    """The failure in one turn's calls, or None. The turns before it must have passed."""
    turn = scenario.turns[index]
    calls = [entry for entry in calls if entry.place not in log.undone]
    matching = _Matching(scenario, turn, [entry for entry in calls if entry.is_write], log)
    faults = [*_broken_rules(scenario, turn, calls, matching), *matching.faults()]
    if not faults:
        return None
    faults.sort(key=lambda fault: fault.subtask)
    reasons = tuple(f"Subtask {fault.subtask + 1}: {fault.reason}" for fault in faults[:10])
    first = faults[0]
    answer = first.answer
    if not (answer.startswith("answered ") and first.subtask == scenario.length - 1):
        answer = f"#{first.subtask + 1} {answer}"
    return Verdict(first.subtask, first.cause, reasons, answer[:120])


class _Matching:
    """Pairs a turn's milestones with its writes, one to one, by exhaustive search."""

    def __init__(self, scenario: Scenario, turn: Turn, writes: list[Entry], log: Log) -> None:
        self.scenario, self.turn, self.writes, self.log = scenario, turn, writes, log
        self.candidates = {
            event.name: [entry for entry in writes if fits(event, entry)]
            for event in turn.milestones
        }
        # Past one spare write the turn has failed anyway, so the search need look no further.
        self._options = {
            event.name: [
                entry for entry in self.candidates[event.name] if self._may_fit(event, entry)
            ][: len(turn.milestones) + 1]
            for event in turn.milestones
        }
        self.pairs = self._solve(turn.milestones) or self._best_effort()

    def _may_fit(self, event: AgentDoes, entry: Entry) -> bool:
        """False if the time is wrong however the other milestones are paired."""
        depends = any(name in self.candidates for name in event.after)
        return depends or not self._mistimed(event, entry, {})

    def _solve(self, events: Sequence[AgentDoes]) -> dict[str, Entry] | None:
        pairs: dict[str, Entry] = {}
        return pairs if self._enough_writes(events) and self._extend(events, pairs, set()) else None

    def _enough_writes(self, events: Sequence[AgentDoes]) -> bool:
        """Whether each milestone can have a write of its own, if their order is ignored.

        Without this, one write missing among many alike would make the search exponential.
        """
        owners: dict[int, str] = {}

        def claim(name: str, tried: set[int]) -> bool:
            for entry in self._options[name]:
                if entry.place not in tried:
                    tried.add(entry.place)
                    if entry.place not in owners or claim(owners[entry.place], tried):
                        owners[entry.place] = name
                        return True
            return False

        return all(claim(event.name, set()) for event in events)

    def _extend(self, events: Sequence[AgentDoes], pairs: dict[str, Entry], dead: set) -> bool:
        if len(pairs) == len(events):
            return True
        event = events[len(pairs)]
        used = {entry.place for entry in pairs.values()}
        if dead and self._situation(events, pairs) in dead:
            return False
        for entry in self._options[event.name]:
            if entry.place not in used and not self._mistimed(event, entry, pairs):
                pairs[event.name] = entry
                if self._extend(events, pairs, dead):
                    return True
                del pairs[event.name]
        dead.add(self._situation(events, pairs))
        return False

    @staticmethod
    def _situation(events: Sequence[AgentDoes], pairs: dict[str, Entry]) -> tuple:
        """All that the rest of the search depends on, so that no dead end is walked twice."""
        rest = [event for event in events[len(pairs) :] if event.tool != REPLY or event.within]
        parents = [pairs[name].place for event in rest for name in event.after if name in pairs]
        return frozenset(entry.place for entry in pairs.values()), *parents

    def _best_effort(self) -> dict[str, Entry]:
        """Keep each milestone, earliest subtask first, that can be met with those kept so far."""
        kept: set[str] = set()
        pairs: dict[str, Entry] = {}
        for event in sorted(self.turn.milestones, key=lambda e: self.scenario.subtask_of[e.name]):
            trial = [each for each in self.turn.milestones if each is event or each.name in kept]
            if found := self._solve(trial):
                kept.add(event.name)
                pairs = found
        return pairs

    def moment(self, name: str, pairs: dict[str, Entry]) -> tuple[int, int] | None:
        """The place and tick at which an event happened."""
        return pairs[name][:2] if name in pairs else self.log.events.get(name)

    def _mistimed(self, event: AgentDoes, entry: Entry, pairs: dict[str, Entry]) -> tuple[str, ...]:
        """The cause and the reason, if the entry's time is wrong for the event."""
        latest = self.log.start
        for name in event.after:
            if name in self.candidates and name not in pairs:
                continue  # An unmet milestone has a fault of its own.
            moment = self.moment(name, pairs)
            if moment is None or moment[0] > entry.place:
                return "early", "came before what it had to follow"
            latest = max(latest, moment[1])
        if event.within is None:
            return ()
        low, high = event.within
        if ticks(low) <= entry.tick - latest <= ticks(high):
            return ()
        gap = (entry.tick - latest) / SECOND
        reason = f"came {gap:g} s after its cue, and was due from {low:g} to {high:g} s after"
        return "early" if gap < low else "late", reason

    def subtask_at(self, entry: Entry) -> int:
        """The subtask that the agent was on: the first that was unfinished before this call."""
        unfinished = [
            self.scenario.subtask_of[event.name]
            for event in self.turn.milestones
            if event.name not in self.pairs or self.pairs[event.name].place > entry.place
        ]
        return min(unfinished, default=self.turn.subtasks[-1])

    def faults(self) -> Iterator[Fault]:
        used = {entry.place for entry in self.pairs.values()}
        strays = [entry for entry in self.writes if entry.place not in used]
        for event in self.turn.milestones:
            if event.name not in self.pairs:
                yield self._unmet(event, strays)
        for entry in strays:
            twins = [name for name, found in self.candidates.items() if entry in found]
            subtask = self.scenario.subtask_of[twins[0]] if twins else self.subtask_at(entry)
            cause = "needless_question" if entry.tool == ASK else "extra_write"
            what = "was made twice" if twins else "was not asked for"
            yield Fault(subtask, cause, f"{_shown(entry.call)} {what}", f"extra {entry.tool}")

    def _unmet(self, event: AgentDoes, strays: list[Entry]) -> Fault:
        """Explain an unmet milestone. The stray write that was meant for it is taken out."""
        subtask, wanted = self.scenario.subtask_of[event.name], _shown((event.tool, event.args))
        for entry in self.candidates[event.name]:
            if entry in strays and (problem := self._mistimed(event, entry, self.pairs)):
                strays.remove(entry)
                cause, reason = problem
                return Fault(subtask, cause, f"{wanted} {reason}", f"{cause} {event.tool}")
        for entry in strays:
            args = entry.forms.get(event.tool)
            if args is not None and not any(entry in each for each in self.candidates.values()):
                strays.remove(entry)
                wrong = [args.get(k) for k, v in event.args.items() if not accepts(v, args.get(k))]
                reason = f"expected {wanted}, got {_shown(entry.call)}"
                if event.tool == REPLY:
                    return Fault(subtask, "wrong_answer", reason, f"answered {words(wrong)}")
                return Fault(subtask, "wrong_write", reason, f"{event.tool} {words(wrong)}")
        cause = "missing_question" if event.tool == ASK else "missing_write"
        return Fault(subtask, cause, f"{wanted} was never made", f"missing {event.tool}")


def _broken_rules(
    scenario: Scenario, turn: Turn, calls: Sequence[Entry], matching: _Matching
) -> Iterator[Fault]:
    for mine in scenario.minefields:
        cues = [matching.moment(name, matching.pairs) for name in mine.after]
        for entry in calls:
            if _sets_off(mine, entry) and all(cue and cue[0] <= entry.place for cue in cues):
                reason = f"{_shown(entry.call)} is forbidden ({mine.name})"
                yield Fault(matching.subtask_at(entry), "forbidden", reason, mine.name)
    for condition in turn.required:
        moment = matching.log.events.get(condition.name)
        if moment is None or not calls or moment[0] > calls[-1].place:
            reason = f"the condition {condition.name!r} was never met"
            yield Fault(turn.subtasks[-1], "unmet_condition", reason, condition.name)


def _sets_off(mine: Forbidden, entry: Entry) -> bool:
    args = entry.forms.get(mine.tool)
    if args is None:
        return False
    return all(touches(forbidden, args.get(name)) for name, forbidden in mine.args.items())


def _shown(call: Call) -> str:
    tool, args = call
    return f"{tool}({', '.join(f'{name}={value!r:.200}' for name, value in args.items())})"
