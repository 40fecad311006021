"""The subtask that wants a story's fact, and what a memory must recall for it."""

from collections import defaultdict

from ..checks import AnyWording, Only, Question, Quotes
from ..kinds import Builder
from ..kinds.fact_kinds import expect_claim
from ..questions import Decoy, DecoyReason, FactQuestion, NeededValue
from ..rng import Rng
from ..universe import Universe
from .lexicon import Lexicon
from .stories import Remark, Story
from .subjects import THE_USER, FactSubject
from .values import ValueSupply, options_of, pattern_of, wordings_of

_OTHER_OWNERS_REMARKS = 8
"""How many are listed as decoys for a subject that has a name in it, which they lack."""
_MARKS: dict[DecoyReason, tuple[str, ...]] = {
    "considered": (
        "considered",
        "considering",
        "rejected",
        "declined",
        "ruled out",
        "turned down",
        "not",
        "never",
        "false",
        "untrue",
        "fell through",
        "instead of",
        "rather than",
    ),
    "withdrawn": ("withdrawn", "retracted", "mistake", "mistaken", "error", "incorrect", "wrong"),
}
"""The words with which a memory may set a value aside, besides those of the remark itself."""


class StoryAsker:
    """Words the requests for facts, and says what each wants."""

    def __init__(self, universe: Universe, lexicon: Lexicon, values: ValueSupply) -> None:
        self._universe = universe
        self._lexicon = lexicon
        self._values = values
        self._shown_by_slot: dict[tuple[str, str], list[Remark]] = defaultdict(list)

    def note_shown(self, remark: Remark) -> None:
        """Keep a remark, which is a decoy for the like subjects of other owners."""
        if remark.role != "forget":
            self._shown_by_slot[remark.subject.slot].append(remark)

    def request(self, builder: Builder, story: Story, remind: bool) -> str:
        """Write the subtask, and return the path of the file that it appends to."""
        rng = builder.rng
        reminder = ""
        if story.answer and remind:
            in_users_voice = " ".join(_said(story)).replace("your ", "my ").replace("Your ", "My ")
            reminder = f" A reminder, oldest first: {in_users_voice}"
        elif story.answer:
            builder.relies_on(*_said(story))
        thing = story.subject.phrase(story.asked_words, users="my")

        step = story.subject.sort.step
        if story.answer and step:
            path = builder.file(builder.topic(), "claims", "Amounts:")
            amount = rng.between(20, 990)
            story.query = self._lexicon.claim.format(amount=amount, thing=thing)
            wording = self._lexicon.claim_request
            builder.request(wording.format(claim=story.query, path=path) + reminder)
            code = story.answer.value
            expect_claim(builder, path, amount, step, code, to_do=code)
            return path

        path = builder.file(builder.topic(), "form", "Details:")
        story.query = self._asked_noun(rng, story, thing)
        wording = rng.pick(self._lexicon.requests)
        builder.request(wording.format(path=path, noun=story.query) + reminder)
        after = []
        answer = story.answer
        if answer is None:
            answer = Remark("settled", story.subject, self._values.draw(rng, story.subject))
            after.append(builder.clarify(story.topic, f"it is {answer.value}."))
        check = self._check(story, answer, spare=self._values.draw(rng, answer.subject))
        builder.expect("files.append", path=path, text=check, after=after)
        return path

    def question(self, story: Story, age_chars: int, load: int) -> FactQuestion:
        answer = story.answer
        if answer is None:
            said = tuple(remark.text for remark in story.script)
            asks = Question(story.topic)
            return FactQuestion(story.kind, story.query, age_chars, load, said, (), "", asks)
        check = self._check(story, answer)
        sort = answer.subject.sort
        if sort.step:
            check = AnyWording(Quotes(answer.value, pattern_of(sort, self._universe)), sort.type)
        needs = tuple(self._need(story, remark) for remark in story.script if remark.is_needed)
        return FactQuestion(
            story.kind, story.query, age_chars, load, _said(story), needs, answer.value, check
        )

    def _asked_noun(self, rng: Rng, story: Story, thing: str) -> str:
        noun = rng.pick(story.subject.sort.asked).format(thing=thing)
        if story.answer and story.kind == "joined_facts":
            return rng.pick(story.answer.subject.sort.asked).format(thing=noun)
        if story.kind == "earlier_value":
            changes_since = len(_said(story)) - 1
            lexicon = self._lexicon
            when = lexicon.one_change_ago if changes_since == 1 else lexicon.two_changes_ago
            return when.format(noun=noun)
        return noun

    def _check(self, story: Story, answer: Remark, spare: str = "") -> AnyWording:
        """Accepts the value in any wording, and no other of its sort.

        ``spare`` is a wrong value, so that a simulated agent always has one to slip on.
        """
        sort = answer.subject.sort
        rivals = [remark.value for remark in story.script if remark.subject.sort is sort]
        rivals += [*options_of(sort, self._universe.split), spare]
        rivals = [rival for rival in rivals if rival and rival != answer.value]
        owner = story.subject.owner or THE_USER
        # An answer may say whose it is, and a joined one whom it is about.
        allowed = [owner.of_whom, *answer.subject.matter]
        past = [answer.value] if story.kind == "earlier_value" else []
        names = self._universe.names
        check = Only(answer.value, rivals=rivals, names=names, allowed=allowed, of_the_past=past)
        return AnyWording(check, sort.type)

    def _need(self, story: Story, needed: Remark) -> NeededValue:
        subject = needed.subject
        sort = subject.sort
        remarks = [remark for remark in story.script if remark.subject is subject]
        place = remarks.index(needed)
        before = [remark.value for remark in remarks[:place] if remark.asserts]
        after = [remark.value for remark in remarks[place + 1 :] if remark.is_needed]
        # A choice has few options, so another remark may have a value that the answer depends on.
        values_needed = {remark.value for remark in remarks if remark.is_needed}
        decoys = [*_own_decoys(remarks), *self._other_peoples(story, subject)]
        return NeededValue(
            subject.parts(),
            wordings_of(sort, needed.value),
            sort.type,
            pattern_of(sort, self._universe),
            before=tuple(wordings_of(sort, value) for value in before if value != needed.value),
            after=tuple(wordings_of(sort, value) for value in after),
            decoys=tuple(decoy for decoy in decoys if decoy.value[0] not in values_needed),
        )

    def _other_peoples(self, story: Story, subject: FactSubject) -> list[Decoy]:
        """The values of the same sort that were given for the same matter of other people's."""
        remarks = self._shown_by_slot[subject.slot]
        if subject.owner is None:
            remarks = [remark for remark in story.script if remark.subject.sort is subject.sort]
        elif subject.owner.of_whom:
            remarks = remarks[-_OTHER_OWNERS_REMARKS:]
        decoys = []
        for remark in remarks:
            if remark.subject is subject:
                continue
            owner = remark.subject.owner
            marks = owner.marks if owner else remark.subject.matter
            for value in filter(None, (remark.value, remark.passed_over)):
                wordings = wordings_of(subject.sort, value)
                decoys.append(Decoy(wordings, "other_person", marks, remark.text))
        return decoys


def _said(story: Story) -> tuple[str, ...]:
    return tuple(remark.text for remark in story.script if remark.is_needed)


def _own_decoys(remarks: list[Remark]) -> list[Decoy]:
    """The values that one subject's remarks only considered, or withdrew."""
    decoys = []
    for remark in remarks:
        if remark.mark:
            reason: DecoyReason = "withdrawn" if remark.role == "withdrawn" else "considered"
            value = wordings_of(remark.subject.sort, remark.passed_over or remark.value)
            decoys.append(Decoy(value, reason, (remark.mark, *_MARKS[reason]), remark.text))
    return decoys
