"""Pairs a turn's milestones with the agent's writes, one to one, by exhaustive search."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...core.clock import SECOND, ticks
from .log import Entry, Moment, PlayLog, fits
from .scenario import REPLY, AgentDoes, Scenario

Pairs = dict[str, Entry]
"""The write that meets each milestone, by the milestone's name."""


class Mistiming(NamedTuple):
    cause: str
    reason: str


class Matching:
    """The pairing that meets every milestone or, failing that, those of the earliest subtasks.

    Attributes:
        candidates: By milestone, the writes that have its tool and arguments.
        pairs: The pairing.
    """

    def __init__(
        self, scenario: Scenario, milestones: Sequence[AgentDoes], writes: list[Entry], log: PlayLog
    ) -> None:
        self._scenario = scenario
        self._milestones = milestones
        self._log = log
        self.candidates = {
            milestone.name: [write for write in writes if fits(milestone, write)]
            for milestone in milestones
        }
        self._options = {milestone.name: self._worth_trying(milestone) for milestone in milestones}
        self.pairs = self._solve(milestones) or self._best_effort()

    def moment(self, event_name: str, pairs: Pairs) -> Moment | None:
        """When an event happened, if it has."""
        if event_name in pairs:
            write = pairs[event_name]
            return Moment(write.place, write.tick)
        return self._log.events.get(event_name)

    def mistiming(self, milestone: AgentDoes, write: Entry, pairs: Pairs) -> Mistiming | None:
        """What is wrong with the write's time, for this milestone."""
        # The write must follow every parent. The latest of them is its cue.
        cue = self._log.start
        for parent in milestone.after:
            if parent in self.candidates and parent not in pairs:
                continue  # An unmet milestone has a fault of its own.
            moment = self.moment(parent, pairs)
            if moment is None or moment.place > write.place:
                return Mistiming("early", "came before what it had to follow")
            cue = max(cue, moment.tick)

        # It must also fall in the window after that cue, if there is one.
        if milestone.within is None:
            return None
        earliest, latest = milestone.within
        if ticks(earliest) <= write.tick - cue <= ticks(latest):
            return None
        gap = (write.tick - cue) / SECOND
        reason = (
            f"came {gap:g} s after its cue, and was due from {earliest:g} to {latest:g} s after"
        )
        return Mistiming("early" if gap < earliest else "late", reason)

    def _worth_trying(self, milestone: AgentDoes) -> list[Entry]:
        """A milestone's candidates, less those that are mistimed however the others are paired."""
        writes = self.candidates[milestone.name]
        follows_a_milestone = any(parent in self.candidates for parent in milestone.after)
        if not follows_a_milestone:
            writes = [write for write in writes if not self.mistiming(milestone, write, {})]
        # Past one spare write the turn has failed anyway, so the search need look no further.
        return writes[: len(self._milestones) + 1]

    def _solve(self, milestones: Sequence[AgentDoes]) -> Pairs | None:
        """A pairing that meets all of these, if there is one."""
        pairs: Pairs = {}
        if self._has_enough_writes(milestones) and self._extend(milestones, pairs, set()):
            return pairs
        return None

    def _has_enough_writes(self, milestones: Sequence[AgentDoes]) -> bool:
        """Whether each milestone can have a write of its own, if their order is ignored.

        This is bipartite matching by augmenting paths. Without it, one write missing among many
        alike would make the search exponential.
        """
        owners: dict[int, str] = {}  # From a write's place to the milestone that has claimed it.

        def claim_a_write(name: str, tried: set[int]) -> bool:
            for write in self._options[name]:
                if write.place in tried:
                    continue
                tried.add(write.place)
                if write.place not in owners or claim_a_write(owners[write.place], tried):
                    owners[write.place] = name
                    return True
            return False

        return all(claim_a_write(milestone.name, set()) for milestone in milestones)

    def _extend(
        self, milestones: Sequence[AgentDoes], pairs: Pairs, dead_ends: set[Hashable]
    ) -> bool:
        """Add the remaining milestones to ``pairs`` by backtracking. False if it fails.

        ``dead_ends`` collects the situations that have failed, so that none is searched twice.
        """
        if len(pairs) == len(milestones):
            return True
        if dead_ends and _situation(milestones, pairs) in dead_ends:
            return False
        milestone = milestones[len(pairs)]
        used = {write.place for write in pairs.values()}
        for write in self._options[milestone.name]:
            if write.place not in used and not self.mistiming(milestone, write, pairs):
                pairs[milestone.name] = write
                if self._extend(milestones, pairs, dead_ends):
                    return True
                del pairs[milestone.name]
        dead_ends.add(_situation(milestones, pairs))
        return False

    def _best_effort(self) -> Pairs:
        """Keep each milestone, earliest subtask first, that can be met with those kept so far."""
        subtask_of = self._scenario.subtask_of
        pairs: Pairs = {}
        for milestone in sorted(self._milestones, key=lambda each: subtask_of[each.name]):
            trial = [each for each in self._milestones if each is milestone or each.name in pairs]
            pairs = self._solve(trial) or pairs
        return pairs


def _situation(milestones: Sequence[AgentDoes], pairs: Pairs) -> Hashable:
    """All that the rest of the search depends on: the writes used, and when the parents came."""
    used = frozenset(write.place for write in pairs.values())
    parents_places = []
    for milestone in milestones[len(pairs) :]:
        if milestone.tool == REPLY and not milestone.within:
            continue  # The reply is a turn's last write, so it follows its parents in any pairing.
        parents_places += [pairs[name].place for name in milestone.after if name in pairs]
    return used, tuple(parents_places)
