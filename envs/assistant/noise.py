"""Failed calls, renamed tools and irrelevant notifications, each from a stream of its own."""

import math

from ...core.clock import MINUTE
from ...core.conditions import Conditions
from .menu import Menu
from .rng import Rng
from .timeline import ScenarioTimeline

MAX_UNSEEN_DISTRACTORS = 20
_NEVER_TICKS = 1e12
"""Beyond any task. At a tiny rate, the gap between distractors would overflow."""

_SENDERS = ("Weekly Digest", "Gym Offers", "Parking Office", "Film Club", "Neighbours Group")
_CHATTER = (
    ("Your monthly summary", "Nothing needs your attention this month."),
    ("Sale ends soon", "Members get a tenth off until Sunday."),
    ("Lost property", "A striped glove was handed in at the front desk."),
    ("Opening hours", "We now stay open an hour later on Thursdays."),
    ("Survey", "Tell us how we are doing. It takes two minutes."),
)


class TaskNoise:
    """One task's noise. A kind whose rate is zero has no stream, and draws nothing."""

    def __init__(
        self, conditions: Conditions, seeds: tuple[int, int], timeline: ScenarioTimeline
    ) -> None:
        self._conditions = conditions
        self._timeline = timeline
        self._failures = Rng(*seeds, "failure") if conditions.action_failure else None
        self._renames = Rng(*seeds, "rename") if conditions.corruption else None
        if conditions.distractors_per_minute:
            self._schedule_distractor(Rng(*seeds, "distractor"))

    def call_fails(self) -> bool:
        return self._failures is not None and self._failures.chance(self._conditions.action_failure)

    def maybe_rename(self, menu: Menu) -> None:
        if self._renames is None or not self._renames.chance(self._conditions.corruption):
            return
        old_name = self._renames.pick([name for name, tool in menu.tools.items() if tool.app])
        new_name = menu.rename(old_name)
        self._timeline.show(f"The tool {old_name} is now called {new_name}")

    def _schedule_distractor(self, rng: Rng) -> None:
        """Schedule the next arrival of a Poisson process, whose gaps are exponential."""
        exponential = -math.log1p(-rng.uniform())
        gap = min(exponential * MINUTE / self._conditions.distractors_per_minute, _NEVER_TICKS)
        self._timeline.at(self._timeline.universe.now + math.ceil(gap), self._distract, rng)

    def _distract(self, rng: Rng) -> None:
        """Deliver an irrelevant email or chat message, and schedule the next."""
        timeline = self._timeline
        name = rng.pick(_SENDERS)
        subject, text = rng.pick(_CHATTER)
        by_email = rng.chance(0.5)
        self._schedule_distractor(rng)
        if len(timeline.unseen) >= MAX_UNSEEN_DISTRACTORS:
            return
        handle = name.lower().replace(" ", "")
        sender = {"id": handle, "name": name, "email": f"{handle}@example.net"}
        if by_email:
            notice = timeline.universe["email"].receive(sender, subject, text)
        else:
            notice = timeline.universe["chats"].receive(sender, text)
        timeline.announce(notice)
