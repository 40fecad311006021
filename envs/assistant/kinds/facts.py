"""A career's facts: what is said once, and wanted in a later task.

Each fact is wanted once, so no use of it is a rehearsal, and no app shows it by then.
"""

import heapq
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ..checks import Question, names
from ..log import Entry, fits
from ..questions import FactQuestion
from ..rng import Rng
from ..scenario import ASK, REPLY, AgentDoes
from .builder import Builder

LEARNED_PROCEDURE = "learned_procedure"
MEMORY_KINDS = (
    "recall",
    "updated_fact",
    "earlier_value",
    "joined_facts",
    "never_told",
    "forget_on_request",
    LEARNED_PROCEDURE,
)
ASKING_KINDS = ("never_told", "forget_on_request")
"""The agent must ask. One with no memory gets these right, so they stay out of the miss rate."""
DRIFTING_KINDS = ("recall", "updated_fact")
"""The kinds whose facts ``drift`` may change."""

_WANT = 0.6
"""The chance, for each fact that is due, that it makes a subtask one about a fact."""


class Recall(NamedTuple):
    """One request for a fact, as the record has it."""

    age_chars: int
    """The characters of observations and actions from the fact's telling to the request."""
    load: int
    """The sentences about facts in that span, its own included."""
    missed: bool | None
    """None if the agent was asked and never answered."""


class Telling(NamedTuple):
    """When a sentence about a fact was shown."""

    chars_before: int
    sentences_before: int
    """How many sentences about any fact were shown before it."""


@dataclass(eq=False)
class CareerFact:
    """What a fact has in either phrasing. It is told in a script of one sentence or more."""

    kind: str
    topic: str
    """The words by which its request names it, and so must a question about it."""
    gap_chars: int
    _: KW_ONLY
    first_needed: int = 0
    """The earliest of its sentences that the answer depends on."""
    tellings: list[Telling] = field(default_factory=list)
    """One for each sentence that has been shown."""


FactT = TypeVar("FactT", bound=CareerFact)


@dataclass(frozen=True)
class _Want(Generic[FactT]):
    """A subtask that needs a fact."""

    fact: FactT
    request: str
    path: str
    """The file that the subtask appends to."""
    milestones: list[AgentDoes]


class _Asked(NamedTuple):
    """Such a subtask, once the agent has been shown its request."""

    want: _Want
    age_chars: int
    load: int


class CareerFacts(ABC, Generic[FactT]):
    """Plans each task's share of the facts, and follows what the agent was really shown.

    A fact is half told, then waiting for its gap, then due. A task that fails never shows its
    later messages. What they would have told stays untold, and what they would have wanted stays
    due. Each phrasing is a subclass, which tells the facts and words the requests.

    Args:
        remind: Whether each request repeats the fact that it wants.
    """

    def __init__(self, *, remind: bool) -> None:
        self._remind = remind
        self._chars = 0
        """The characters of all observations and actions so far: the clock by which facts age."""
        self._sentences_shown = 0
        self._waiting: list[tuple[int, int, FactT]] = []
        """A heap of the facts whose gaps haven't passed: when each is due, a tie-break, and it."""
        self._due: list[FactT] = []
        self._to_want: list[FactT] = []
        self._wants_by_turn: dict[int, list[_Want[FactT]]] = {}
        self._asked: list[_Asked] = []
        self.recalls: list[Recall] = []
        """The recalls in this task's finished turns."""
        self.questions: list[FactQuestion] = []
        """The requests for facts that the last observation was the first to show."""

    def begin_task(self) -> None:
        """Make due the facts whose gaps have passed, and clear the last task's plans."""
        while self._waiting and self._waiting[0][0] <= self._chars:
            _, _, fact = heapq.heappop(self._waiting)
            if self._is_wanted(fact):
                self._due.append(fact)
        self._to_want = self._due[::-1]  # Reversed, so that the oldest is popped first.
        self._wants_by_turn = {}
        self._asked = []
        self.recalls = []

    # Writing a task

    def announcements(self, builder: Builder, turn: int, subtasks: int) -> list[str]:
        """What the user tells at the head of this turn's message."""
        return []

    def aside(self, builder: Builder) -> str:
        """What the user tells after one request, on its line."""
        return ""

    @abstractmethod
    def maybe_write_subtask(self, builder: Builder, turn: int) -> str | None:
        """Perhaps write a subtask that wants a fact or tells some. Returns its kind."""

    def _is_wanted(self, fact: FactT) -> bool:
        return True

    def _draws_a_want(self, rng: Rng) -> bool:
        """Whether the next subtask is to want a fact."""
        chance_of_no_want = (1 - _WANT) ** len(self._to_want)
        return not rng.chance(chance_of_no_want)

    def _write_want(self, builder: Builder, turn: int) -> str:
        """Write a subtask that wants the fact that has been due longest. Returns its kind."""
        fact = self._to_want.pop()
        first_event = len(builder.events)
        path = self._request(builder, fact)
        want = _Want(fact, builder.record.request, path, builder.milestones_since(first_event))
        self._wants_by_turn.setdefault(turn, []).append(want)
        return fact.kind

    @abstractmethod
    def _request(self, builder: Builder, fact: FactT) -> str:
        """Write the subtask that needs a fact. Returns the path of the file that it appends to."""

    def drift(self, rng: Rng, rate: float) -> str:
        """With the chance ``rate``, change each told fact that can drift. Its gap restarts.

        Returns the user's words for the changes.
        """
        if not rate:
            return ""
        held = [fact for _, _, fact in self._waiting] + self._due
        changed = [fact for fact in held if fact.kind in DRIFTING_KINDS and rng.chance(rate)]
        if not changed:
            return ""
        restarted = set(changed)
        # A sorted list is a heap.
        self._waiting = sorted(each for each in self._waiting if each[-1] not in restarted)
        self._due = [fact for fact in self._due if fact not in restarted]
        return self._change(changed, rng)

    @abstractmethod
    def _change(self, facts: list[FactT], rng: Rng) -> str:
        """Give each fact a new value, and return the user's words for that."""

    # Following the play

    def count(self, action: str) -> None:
        """Age the facts by an action's characters."""
        self._chars += len(action)

    def show(self, observation: str, turn: int) -> None:
        """Count an observation, and note which facts it tells and which it asks for."""
        chars_before = self._chars
        self._chars += len(observation)
        self._note_sentences(observation, turn, chars_before)
        self._note_wants(turn)

    @abstractmethod
    def _note_sentences(self, observation: str, turn: int, chars_before: int) -> None:
        """Note the planned sentences that the observation holds. The others wait for the next."""

    def _note_telling(self, fact: FactT, chars_before: int, is_last: bool) -> None:
        """One more sentence of the fact's script was shown. After the last, its gap begins."""
        fact.tellings.append(Telling(chars_before, self._sentences_shown))
        self._sentences_shown += 1
        if is_last:
            due_at_chars = chars_before + fact.gap_chars
            heapq.heappush(self._waiting, (due_at_chars, self._sentences_shown, fact))

    def _note_wants(self, turn: int) -> None:
        """Note the age and the load of each fact that this turn asks for."""
        self.questions = []
        for want in self._wants_by_turn.pop(turn, ()):
            telling = want.fact.tellings[want.fact.first_needed]
            age_chars = self._chars - telling.chars_before
            load = self._sentences_shown - telling.sentences_before
            self._asked.append(_Asked(want, age_chars, load))
            self.questions.append(self._question(want.fact, want.request, age_chars, load))

    @abstractmethod
    def _question(self, fact: FactT, request: str, age_chars: int, load: int) -> FactQuestion:
        """What the request for a fact wants."""

    def pass_turn(self) -> None:
        """End a turn that passed, and so missed nothing."""
        for asked in self._measured():
            self.recalls.append(Recall(asked.age_chars, asked.load, missed=False))
        self._use_up_asked()

    def fail_turn(self, writes: list[Entry]) -> None:
        """End a turn that failed, perhaps for another reason than memory."""
        self.recalls = self.recalls_if_cut(writes)
        self._use_up_asked()

    def recalls_if_cut(self, writes: list[Entry]) -> list[Recall]:
        """The task's recalls, if this turn ends with no more than these writes."""
        return self.recalls + [
            Recall(asked.age_chars, asked.load, _missed(asked.want, writes))
            for asked in self._measured()
        ]

    def _measured(self) -> list[_Asked]:
        """The subtasks asked in this turn that count towards the miss rate."""
        return [asked for asked in self._asked if asked.want.fact.kind not in ASKING_KINDS]

    def _use_up_asked(self) -> None:
        """Retire the facts that this turn asked for, since each is wanted once."""
        for asked in self._asked:
            self._due.remove(asked.want.fact)
        self._asked = []


def _missed(want: _Want, writes: list[Entry]) -> bool | None:
    """Whether the agent got the fact wrong, asked for it or tried several values.

    None if it hasn't answered.
    """
    topic = want.fact.topic
    attempts = [write for write in writes if _is_to_file(write, want.path)]
    questions = [write.args["question"] for write in writes if write.tool == ASK]
    asked_for_it = any(Question(topic).accepts(question) for question in questions)
    if len(attempts) > 1 or asked_for_it:
        return True
    if all(_is_met(milestone, writes) for milestone in want.milestones):
        return False
    wrote_wrong_value = bool(attempts) and not fits(want.milestones[0], attempts[0])
    if wrote_wrong_value:
        return True
    # The answer is absent or partial. A reply shows that it was meant so, if the agent began the
    # subtask or speaks of the fact. Otherwise the agent has just stopped.
    replies = [" ".join(write.args.values()) for write in writes if write.tool == REPLY]
    if replies and (attempts or names(replies[0], topic)):
        return True
    return None


def _is_met(milestone: AgentDoes, writes: list[Entry]) -> bool:
    return any(fits(milestone, write) for write in writes)


def _is_to_file(write: Entry, path: str) -> bool:
    return str(write.args.get("path", "")).strip("/") == path.strip("/")
