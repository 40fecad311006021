"""Spreads stories over a career: a few remarks after each request, and more in documents."""

from collections.abc import Sequence
from typing import NamedTuple

from ..kinds import Builder, CareerFacts
from ..kinds.facts import ASKING_KINDS, LEARNED_PROCEDURE
from ..questions import FactQuestion
from ..rng import Rng
from ..universe import Universe
from .asking import StoryAsker
from .errands import ERRAND, DocumentPart, write_errand
from .lexicon import Voice, lexicon_of
from .stories import Story, Storyteller

_ERRAND = 0.25
"""The share of subtasks that read a document."""
_REMARKS: dict[Voice, float] = {"user": 0.62, "document": 4.2}
"""The mean number after a request and in a document, if every fact is wanted.

So documents hold over half of the remarks, and facts are used up faster than they are told.
"""
_MOST_REMARKS = 8
_HALF_TOLD = 12
"""With this many stories half told for each of ``facts``, half of the remarks go on with one."""
_WEIGHT = 2
_WEIGHT_OF_ASKING = 1
_WEIGHT_OF_PROCEDURE = 5
"""Only the user tells procedures, so they are drawn more often where they can be."""


class _Passage(NamedTuple):
    """A text that is shown whole or not at all, and the stories whose next remarks it has."""

    text: str
    stories: list[Story]


class NaturalFacts(CareerFacts[Story]):
    """Facts of many sorts, mentioned in passing among decoys.

    Args:
        kinds: The kinds of memory to draw from.
        per_wanted: How many facts are told for each one that will be wanted.
    """

    def __init__(
        self,
        universe: Universe,
        kinds: Sequence[str],
        *,
        gap_chars: tuple[int, int],
        per_wanted: int,
        remind: bool,
    ) -> None:
        super().__init__(remind=remind)
        self._lexicon = lexicon_of(universe.split)
        self._teller = Storyteller(universe, self._lexicon, gap_chars)
        self._asker = StoryAsker(universe, self._lexicon, self._teller.values)
        self._per_wanted = per_wanted
        weighted = [kind for kind in kinds for _ in range(_weight(kind))]
        self._kinds: dict[Voice, list[str]] = {
            "user": weighted,
            "document": [kind for kind in weighted if kind != LEARNED_PROCEDURE],
        }
        self._half_told: list[Story] = []
        """The stories that may go on in this task."""
        self._resting: list[Story] = []
        """Those that may go on from the next."""
        self._not_yet_shown: list[_Passage] = []
        self._documents: list[DocumentPart] = []

    def begin_task(self) -> None:
        super().begin_task()
        for passage in self._not_yet_shown:
            self._resting += [story for story in passage.stories if story.tellings]
        self._half_told += self._resting
        self._resting = []
        self._not_yet_shown = []
        # Else a search of the apps would take the place of memory.
        for part in self._documents:
            if part.key in part.table.rows:
                part.table.remove(part.key)
        self._documents = []

    def aside(self, builder: Builder) -> str:
        stories = self._draw_stories(builder.rng, "user")
        return self._tell_as_user(stories, builder.rng)

    def maybe_write_subtask(self, builder: Builder, turn: int) -> str | None:
        if self._kinds["document"] and builder.rng.chance(_ERRAND):
            stories = self._draw_stories(builder.rng, "document")
            if stories:
                return self._write_errand(builder, stories)
        if self._draws_a_want(builder.rng) and not self._next_want_clashes(turn):
            return self._write_want(builder, turn)
        return None

    def _next_want_clashes(self, turn: int) -> bool:
        """Whether the turn already wants a fact of the same matter, so a question would fit two."""
        matter = self._to_want[-1].subject.matter
        return any(want.fact.subject.matter == matter for want in self._wants_by_turn.get(turn, ()))

    def _write_errand(self, builder: Builder, stories: list[Story]) -> str:
        sentences = [self._teller.word(builder.rng, story, "document") for story in stories]
        parts = write_errand(builder, self._lexicon.errand, sentences)
        self._documents += parts
        self._not_yet_shown += [_Passage(part.text, stories[part.sentences]) for part in parts]
        return ERRAND

    def _tell_as_user(self, stories: list[Story], rng: Rng) -> str:
        text = " ".join(self._teller.word(rng, story, "user") for story in stories)
        if stories:
            self._not_yet_shown.append(_Passage(text, stories))
        return text

    def _draw_stories(self, rng: Rng, voice: Voice) -> list[Story]:
        """The stories whose next remarks are to be told together: some new, and some half told."""
        count = rng.successes(_MOST_REMARKS * self._per_wanted, _REMARKS[voice] / _MOST_REMARKS)
        stories = []
        for _ in range(count):
            story = self._draw_half_told(rng, voice)
            if story is None:
                is_wanted = rng.chance(1 / self._per_wanted)
                story = self._teller.invent(rng, rng.pick(self._kinds[voice]), is_wanted)
            stories.append(story)
        return stories

    def _draw_half_told(self, rng: Rng, voice: Voice) -> Story | None:
        """Perhaps take a story to go on with. The more there are, the likelier, so few pile up."""
        pool = self._half_told
        index = rng.between(0, len(pool) + _HALF_TOLD * self._per_wanted - 1)
        if index >= len(pool) or (voice != "user" and pool[index].next_remark.needs_the_user):
            return None
        story = pool[index]
        pool[index] = pool[-1]
        pool.pop()
        return story

    def _is_wanted(self, fact: Story) -> bool:
        return fact.is_wanted

    def _request(self, builder: Builder, fact: Story) -> str:
        return self._asker.request(builder, fact, self._remind)

    def _question(self, fact: Story, request: str, age_chars: int, load: int) -> FactQuestion:
        return self._asker.question(fact, age_chars, load)

    def _change(self, facts: list[Story], rng: Rng) -> str:
        for story in facts:
            self._teller.change(rng, story)
        return self._tell_as_user(facts, rng)

    def _note_sentences(self, observation: str, turn: int, chars_before: int) -> None:
        found = []
        still_unshown = []
        for passage in self._not_yet_shown:
            start = observation.find(passage.text)
            if start < 0:
                still_unshown.append(passage)
            else:
                found.append((start, passage))
        self._not_yet_shown = still_unshown
        for start, passage in sorted(found, key=lambda each: each[0]):
            for story in passage.stories:
                start = observation.index(story.next_remark.text, start)
                self._note_remark(story, chars_before + start)

    def _note_remark(self, story: Story, chars_before: int) -> None:
        self._asker.note_shown(story.next_remark)
        is_last = len(story.tellings) + 1 == len(story.script)
        self._note_telling(story, chars_before, is_last)
        if not is_last:
            self._resting.append(story)


def _weight(kind: str) -> int:
    if kind == LEARNED_PROCEDURE:
        return _WEIGHT_OF_PROCEDURE
    return _WEIGHT_OF_ASKING if kind in ASKING_KINDS else _WEIGHT
