"""A fact's story: the remarks that settle it, change it or only look as if they did."""

from dataclasses import dataclass, field

from ..kinds.facts import LEARNED_PROCEDURE, CareerFact
from ..rng import Rng
from ..universe import Universe
from .lexicon import Lexicon, RemarkRole, Voice
from .subjects import FactSubject, SubjectDealer, SubjectGroup, SubjectWords
from .values import ValueSupply

_CONSIDERED = 0.55
_WITHDRAWN = 0.25
"""The chances that a story has a decoy of each kind."""
_NAME = 0.1
"""The share of names among facts that could be of any sort. Joined facts bring many more."""
_LONGEST_SCRIPT = 6
"""Only ``drift`` makes one longer, and it would in time use up a choice's options."""
_ASKED_WORD = 0.1
"""The chance that a remark has the very synonym that the request will, for each of its words."""


@dataclass(eq=False)
class Remark:
    """One sentence. It is worded when it is about to be told."""

    role: RemarkRole
    subject: FactSubject
    value: str
    is_needed: bool = False
    """Whether the answer depends on it."""
    follows_a_value: bool = False
    """Whether a withdrawal leaves an earlier value in force."""
    words: SubjectWords | None = None
    text: str = ""
    passed_over: str = ""
    """A value that the text names beside the settled one, as only considered."""
    mark: str = ""
    """The words of the text that set a value aside."""

    @property
    def asserts(self) -> bool:
        return self.role in ("settled", "changed")

    @property
    def needs_the_user(self) -> bool:
        """Whether it is an instruction, which an assistant should take from no document."""
        return self.role == "forget" or bool(self.subject.sort.step)


@dataclass(eq=False)
class Story(CareerFact):
    """A fact and its decoys. Whether it will be wanted has no effect on how it is told."""

    subject: FactSubject
    """For joined facts, the one whose value is the person."""
    asked_words: SubjectWords
    """What the request will call the matter."""
    is_wanted: bool
    script: list[Remark] = field(default_factory=list)
    """Each remark is for a later task than the one before."""
    answer: Remark | None = None
    """The remark that has the wanted value. None if the agent must ask."""
    query: str = ""
    """The words of its request that say what is wanted, once there is a request."""

    @property
    def next_remark(self) -> Remark:
        return self.script[len(self.tellings)]


class Storyteller:
    """Invents a career's stories, and words their remarks."""

    def __init__(self, universe: Universe, lexicon: Lexicon, gap_chars: tuple[int, int]) -> None:
        self._lexicon = lexicon
        self._gap_chars = gap_chars
        self._dealer = SubjectDealer(universe, lexicon)
        self.values = ValueSupply(universe)

    def invent(self, rng: Rng, kind: str, is_wanted: bool) -> Story:
        subject = self._dealer.deal(rng, _group_for(rng, kind))
        gap_chars = rng.log_uniform(*self._gap_chars)
        words = SubjectWords(*map(rng.pick, subject.synonyms))
        story = Story(kind, words.matter, gap_chars, subject, words, is_wanted)
        self._write_facts(rng, story)
        self._add_decoys(rng, story)
        needed = [index for index, remark in enumerate(story.script) if remark.is_needed]
        story.first_needed = min(needed, default=0)
        return story

    def change(self, rng: Rng, story: Story) -> None:
        """Make a told story an updated fact, which one more remark is to tell."""
        for remark in story.script:
            remark.is_needed = False
        story.kind = "updated_fact"
        value = self._unused_value(rng, story, story.subject)
        story.answer = Remark("changed", story.subject, value, is_needed=True)
        story.first_needed = len(story.script)
        story.script.append(story.answer)

    def word(self, rng: Rng, story: Story, voice: Voice) -> str:
        """Put the story's next remark into words. Facts and decoys share all but the frame."""
        remark = story.next_remark
        sort = remark.subject.sort
        frame = rng.pick(self._lexicon.frames[remark.role])
        # A withdrawal echoes what it withdraws. Else their one value would give synonyms away.
        echoed = story.script[len(story.tellings) - 1].words if remark.role == "withdrawn" else None
        remark.words = echoed or _told_words(rng, remark.subject, story.asked_words)
        thing = remark.subject.phrase(remark.words, users="my" if voice == "user" else "your")
        remark.mark = frame.mark
        remark.passed_over = ""
        if "{other}" in frame.text:
            remark.passed_over = self._unused_value(rng, story, remark.subject)
        text = frame.text.format(
            clause=rng.pick(sort.clauses).format(thing=thing, value=remark.value),
            noun=sort.noun.format(thing=thing),
            value=remark.value,
            other=remark.passed_over,
        )
        if remark.follows_a_value:
            text += self._lexicon.still_stands
        if remark.role != "forget":
            text = rng.pick(self._lexicon.openers[voice]) + text
        remark.text = f"{text[0].upper()}{text[1:]}."
        return remark.text

    def _write_facts(self, rng: Rng, story: Story) -> None:
        """Give the story the remarks that its kind calls for."""
        subject = story.subject
        first = self._remark(rng, "settled", subject)
        needed = []
        match story.kind:
            case "updated_fact":
                story.script = [first, self._remark(rng, "changed", subject)]
                needed = story.script[1:]
            case "earlier_value":
                story.script = [first] + [self._remark(rng, "changed", subject) for _ in range(2)]
                needed = story.script[rng.between(0, 1) :]
            case "joined_facts":
                person = FactSubject(rng.pick(self._lexicon.people), (first.value,))
                needed = [self._remark(rng, "settled", person), first]
                story.script = rng.shuffled(needed)
            case "never_told":
                story.script = [self._remark(rng, "considered", subject)]
            case "forget_on_request":
                story.script = [first, Remark("forget", subject, first.value)]
            case _:
                story.script = [first]
                needed = [first]
        for remark in needed:
            remark.is_needed = True
        story.answer = needed[0] if needed else None

    def _add_decoys(self, rng: Rng, story: Story) -> None:
        """Add decoys anywhere in the script, so that neither the first nor the last is right."""
        script = story.script
        if rng.chance(_CONSIDERED):
            considered = self._remark(rng, "considered", story.subject)
            script.insert(rng.between(0, len(script)), considered)
            if story.kind == "joined_facts" and story.answer:
                # The wrong person has a fact of the wanted sort too.
                person = FactSubject(story.answer.subject.sort, (considered.value,))
                script.insert(rng.between(0, len(script)), self._remark(rng, "settled", person))

        # A withdrawn change would leave it unclear how many changes there were, or what to forget.
        may_withdraw = story.kind not in ("earlier_value", "forget_on_request")
        if may_withdraw and rng.chance(_WITHDRAWN):
            place = rng.between(0, len(script))
            has_value = any(
                remark.asserts and remark.subject is story.subject for remark in script[:place]
            )
            mistake = self._remark(rng, "changed" if has_value else "settled", story.subject)
            withdrawal = Remark(
                "withdrawn", story.subject, mistake.value, follows_a_value=has_value
            )
            script[place:place] = [mistake, withdrawal]

    def _remark(self, rng: Rng, role: RemarkRole, subject: FactSubject) -> Remark:
        return Remark(role, subject, self.values.draw(rng, subject))

    def _unused_value(self, rng: Rng, story: Story, subject: FactSubject) -> str:
        """A value that none of the story's latest remarks has, told or yet to be."""
        taken = {remark.value for remark in story.script[-_LONGEST_SCRIPT:]}
        value = self.values.draw(rng, subject)
        while value in taken:
            value = self.values.draw(rng, subject)
        return value


def _group_for(rng: Rng, kind: str) -> SubjectGroup:
    if kind == LEARNED_PROCEDURE:
        return "procedure"
    return "name" if kind == "joined_facts" or rng.chance(_NAME) else "other"


def _told_words(rng: Rng, subject: FactSubject, asked_words: SubjectWords) -> SubjectWords:
    """What a remark calls its matter: mostly, not what the request will."""
    words = []
    for synonyms, asked in zip(subject.synonyms, asked_words, strict=True):
        others = [word for word in synonyms if word != asked]
        repeats = asked in synonyms and (not others or rng.chance(_ASKED_WORD))
        words.append(asked if repeats else rng.pick(others))
    return SubjectWords(*words)
