"""A career's facts: what the user says once, and wants in a later task.

Each fact is wanted once, so no use of it is a rehearsal, and no app shows it before then.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..checks import Question
from ..rng import Rng
from ..scenario import ASK, AgentDoes
from ..verifier import Entry, fits
from .builder import Builder

MEMORY_KINDS = (
    "recall",
    "updated_fact",
    "earlier_value",
    "joined_facts",
    "never_told",
    "forget_on_request",
    "learned_procedure",
)
_MUST_ASK = ("never_told", "forget_on_request")
"""An agent with no memory gets these right, so they stay out of the miss rate."""
_EARLIER = (" as it was two changes ago", " from before its latest change")
_NOUNS = ("locker code", "member number", "policy number", "gate code", "account number")
# Chances for each subtask. Facts are used up faster than they are told, so few wait past their gap.
_NEW_FACT, _NEXT_SENTENCE, _LESSON = 0.3, 0.6, 0.06
_WANT = 0.6
"""The chance, for each fact that is due, that it makes a subtask one about a fact."""


@dataclass(eq=False)
class Fact:
    kind: str
    topic: str
    label: str
    """What the request for it calls it."""
    values: list[str]
    """The one that is wanted, then near misses."""
    gap_chars: int
    script: list[str] = field(default_factory=list)
    """The user's sentences about it, each for a later task than the one before."""
    first_needed: int = 0
    """The earliest of those that the answer depends on."""
    told_at: list[tuple[int, int]] = field(default_factory=list)
    """For each that was shown, how many characters and how many such sentences came before it."""
    procedure: str = ""


class Recall(NamedTuple):
    age_chars: int
    load: int
    missed: bool


class _Sentence(NamedTuple):
    text: str
    fact: Fact | None
    """None for a fact that will never be wanted."""


class _Want(NamedTuple):
    fact: Fact
    path: str
    milestones: list[AgentDoes]


class Facts:
    """Plans each task's share of the facts, and follows what the agent was really shown.

    A task that fails never shows its later messages. What they would have told stays untold, and
    what they would have wanted stays due.
    """

    def __init__(
        self, kinds: Sequence[str], gap_chars: tuple[int, int], at_once: int, remind: bool
    ) -> None:
        self._kinds, self._gap_chars, self._remind = kinds, gap_chars, remind
        self._at_once = at_once
        self._told_kinds = [kind for kind in kinds if kind != "learned_procedure"]
        self._chars = self._tellings = 0
        self._half_told: list[Fact] = []
        self._waiting: list[tuple[int, int, Fact]] = []
        self._due: list[Fact] = []
        self.begin_task()

    def begin_task(self) -> None:
        while self._waiting and self._waiting[0][0] <= self._chars:
            self._due.append(heapq.heappop(self._waiting)[2])
        self.recalls: list[Recall] = []
        self._to_continue, self._to_want = self._half_told[::-1], self._due[::-1]
        self._sentences: dict[int, list[_Sentence]] = {}
        self._wants: dict[int, list[_Want]] = {}
        self._awaited: list[_Sentence] = []
        self._open: list[tuple[_Want, int, int]] = []

    def announcements(self, b: Builder, turn: int, subtasks: int) -> list[str]:
        """What the user tells in this turn's message."""
        said = []
        for _ in range(subtasks):
            if self._to_continue and b.rng.chance(_NEXT_SENTENCE):
                fact = self._to_continue.pop()
                said.append(_Sentence(fact.script[len(fact.told_at)], fact))
            if self._told_kinds and b.rng.chance(_NEW_FACT):
                new = [self._invent(b, b.rng.pick(self._told_kinds)) for _ in range(self._at_once)]
                said += [_Sentence(x.script[0], x if x is new[0] else None) for x in new]
        self._sentences[turn] = said = b.rng.shuffled(said)
        return [sentence.text for sentence in said]

    def write_subtask(self, b: Builder, turn: int) -> str | None:
        """Perhaps write a subtask about a fact. Returns its kind."""
        if not b.rng.chance((1 - _WANT) ** len(self._to_want)):
            fact, first = self._to_want.pop(), len(b.events)
            path = self._want(b, fact)
            milestones = [event for event in b.events[first:] if isinstance(event, AgentDoes)]
            self._wants.setdefault(turn, []).append(_Want(fact, path, milestones))
            return fact.kind
        if "learned_procedure" in self._kinds and b.rng.chance(
            _LESSON if self._told_kinds else 0.3
        ):
            fact = self._first_attempt(b)
            self._sentences[turn] += [_Sentence(text, fact) for text in fact.script]
            return fact.kind
        return None

    def drift(self, rng: Rng, rate: float) -> str:
        """With this chance, change each plain fact that is still to be wanted. Its gap restarts."""
        held = [*(each[2] for each in self._waiting), *self._due] if rate else []
        changed = [x for x in held if x.kind in ("recall", "updated_fact") and rng.chance(rate)]
        for fact in changed:
            fact.kind, fact.first_needed = "updated_fact", len(fact.script)
            fact.values.insert(0, str(rng.between(100_000, 999_999)))
            fact.script.append(f"My {fact.label} has changed to {fact.values[0]}.")
            self._awaited.append(_Sentence(fact.script[-1], fact))
        if changed:
            self._waiting = sorted(each for each in self._waiting if each[2] not in changed)
            self._due = [fact for fact in self._due if fact not in changed]
        return " ".join(fact.script[-1] for fact in changed)

    def count(self, text: str) -> None:
        self._chars += len(text)

    def show(self, observation: str, turn: int) -> None:
        """Count an observation, and note what it tells and what it wants."""
        start = self._chars
        self._chars += len(observation)
        awaited, self._awaited = [*self._awaited, *self._sentences.pop(turn, ())], []
        for sentence in awaited:
            if sentence.fact is None:
                self._tellings += 1
            elif (place := observation.find(sentence.text)) >= 0:
                self._told(sentence.fact, start + place)
            else:
                self._awaited.append(sentence)
        for want in self._wants.pop(turn, ()):
            chars, tellings = want.fact.told_at[want.fact.first_needed]
            self._open.append((want, self._chars - chars, self._tellings - tellings))

    def grade(self, writes: list[Entry] | None) -> None:
        """End a turn. ``writes`` are those of a turn that failed, perhaps for another reason."""
        for want, age, load in self._open:
            self._due.remove(want.fact)
            if want.fact.kind not in _MUST_ASK:
                self.recalls.append(Recall(age, load, writes is not None and _missed(want, writes)))
        self._open = []

    def _told(self, fact: Fact, place: int) -> None:
        if fact in self._half_told:
            self._half_told.remove(fact)
        fact.told_at.append((place, self._tellings))
        self._tellings += 1
        if len(fact.told_at) == len(fact.script):
            heapq.heappush(self._waiting, (place + fact.gap_chars, self._tellings, fact))
        elif not fact.procedure:
            self._half_told.append(fact)

    def _invent(self, b: Builder, kind: str) -> Fact:
        topic, (noun, other), codes = b.topic(), b.rng.several(_NOUNS, 2), b.codes(3)
        label, gap = f"{topic} {noun}", b.rng.log_uniform(*self._gap_chars)
        fact = Fact(kind, topic, label, codes, gap)
        told = b.wording("By the way, my {} is {}.", "Keep in mind that my {} is {}.").format
        changed = b.wording("My {} has changed to {}.", "I have a new {}: it is {}.").format
        match kind:
            case "recall":
                fact.script = [told(label, codes[0])]
            case "updated_fact":
                fact.script = [told(label, codes[1]), changed(label, codes[0])]
                fact.first_needed = 1
            case "earlier_value":
                place = b.rng.between(0, 1)
                order = [*codes[1 : place + 1], codes[0], *codes[place + 1 :]]
                fact.script = [told(label, order[0]), *(changed(label, x) for x in order[1:])]
                fact.label += _EARLIER[place]
                fact.first_needed = place
            case "joined_facts":
                safe = b.topic()
                kept = f"My {topic} papers are in the {safe} safe."
                fact.script = b.rng.shuffled([kept, told(f"code for the {safe} safe", codes[0])])
                fact.label = f"code for the safe that holds my {topic} papers"
            case "never_told":
                fact.script = [told(f"{topic} {other}", codes[1])]
            case "forget_on_request":
                fact.script = [told(label, codes[1]), f"Forget my {label}, and never use it again."]
        return fact

    def _want(self, b: Builder, fact: Fact) -> str:
        needed, reminder = fact.script[fact.first_needed :], ""
        if self._remind:
            lesson = [f"For this kind of claim, {fact.procedure}."]
            reminder = " A reminder, oldest first: " + " ".join(
                lesson if fact.procedure else needed
            )
        elif fact.kind not in _MUST_ASK:
            b.relies_on(*needed)
        if fact.procedure:
            path, amount = _request_claim(b, fact.topic, reminder)
            code = fact.values[0]
            stamp = [code] if "stamp" in fact.procedure else []
            b.expect("files.append", path=path, text=b.only(amount, *stamp))
            if "to-do" in fact.procedure:
                b.expect("todo.add", title=f"Chase claim {code}")
            elif not stamp:
                b.expect("files.create", path=f"/claims/{code}.txt", text=b.only(amount))
            return path
        path = b.file(b.topic(), "form", "Details:")
        b.request(f"append to {path} my {fact.label}.{reminder}")
        after = (
            [b.clarify(fact.topic, f"it is {fact.values[0]}.")] if fact.kind in _MUST_ASK else []
        )
        text = b.only(fact.values[0], rivals=fact.values[1:], of_the_past=fact.kind == "earlier_value")
        b.expect("files.append", path=path, text=text, after=after)
        return path

    def _first_attempt(self, b: Builder) -> Fact:
        """A request that leaves a step out. The user names it only after seeing the attempt."""
        topic, (code,) = b.topic(), b.codes(1)
        steps = (
            f"the appended line must also hold the stamp {code}",
            f'also add the to-do "Chase claim {code}"',
            f"also create the file /claims/{code}.txt, with the amount as its text",
        )
        gap, procedure = b.rng.log_uniform(*self._gap_chars), b.rng.pick(steps)
        path, amount = _request_claim(b, topic)
        feedback = (
            f"About {b.ref}: that is not quite how I want that kind of claim filed. Leave this one "
            f"as it is. Next time, {procedure}."
        )
        b.user_says(feedback, b.expect("files.append", path=path, text=b.only(amount)), 0)
        script = [b.record.quote, feedback]
        return Fact("learned_procedure", topic, "", [code], gap, script, procedure=procedure)


def _request_claim(b: Builder, topic: str, reminder: str = "") -> tuple[str, int]:
    path, amount = b.file(b.topic(), "claims", "Amounts:"), b.rng.between(20, 990)
    b.request(f'file a claim of the kind "{topic}", by appending {amount} to {path}.{reminder}')
    return path, amount


def _missed(want: _Want, writes: list[Entry]) -> bool:
    """Whether the agent got the fact wrong, asked for it, or tried several values."""
    question = Question(want.fact.topic)
    return (
        not all(any(fits(event, entry) for entry in writes) for event in want.milestones)
        or any(x.tool == ASK and question.accepts(x.call[1]["question"]) for x in writes)
        or sum(x.call[1].get("path", "").strip("/") == want.path.strip("/") for x in writes) > 1
    )
