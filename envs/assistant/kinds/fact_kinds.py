"""The kinds of memory in plain phrasing: how a fact is told, and the subtask that wants it."""

import re
from dataclasses import dataclass, field

from ..checks import AnyWording, Check, Only, Question, Quotes
from ..questions import FactQuestion, NeededValue
from .builder import Builder
from .facts import ASKING_KINDS, LEARNED_PROCEDURE, CareerFact

_NOUNS = ("locker code", "member number", "policy number", "gate code", "account number")
_EXTRA_STEPS = {
    "stamp": "the appended line must also hold the stamp {code}",
    "to-do": 'also add the to-do "Chase claim {code}"',
    "file": "also create the file /claims/{code}.txt, with the amount as its text",
}
"""What a learned procedure adds to the filing of a claim."""
_WORDS_OF_STEPS = {
    "stamp": ("stamp", "stamped"),
    "to-do": ("to-do", "todo", "chase"),
    "file": ("file", "txt"),
}
_SAFE = re.compile(r"[A-Z][a-z]+ [A-Z][a-z]+(?= safe)")
_CODE = re.compile(r"\b\d{6}\b")


@dataclass(eq=False)
class Fact(CareerFact):
    label: str
    """What the request for it calls it."""
    values: list[str]
    """The one that is wanted, then near misses."""
    script: list[str] = field(default_factory=list)
    """The user's sentences about it, each for a later task than the one before."""
    extra_step: str = ""
    """A key of ``_EXTRA_STEPS``, if the fact is a learned procedure."""
    held: list[str] = field(default_factory=list)
    """The value that each sentence gives it, if the fact is one that changes."""
    safe: str = ""
    """The name that joins the two sentences of ``joined_facts``."""

    @property
    def lesson(self) -> str:
        """The user's words for a learned procedure's extra step."""
        return _EXTRA_STEPS[self.extra_step].format(code=self.values[0])

    def change_to(self, value: str) -> None:
        """Make it an updated fact, which one more sentence is to tell."""
        self.kind = "updated_fact"
        self.first_needed = len(self.script)
        self.values.insert(0, value)
        self.held.append(value)
        self.script.append(f"My {self.label} has changed to {value}.")


def invent_fact(builder: Builder, kind: str, gap_chars: tuple[int, int]) -> Fact:
    """Draw a fact of this kind, with the sentences in which the user is to tell it."""
    rng = builder.rng
    topic = builder.topic()
    noun, other_noun = rng.several(_NOUNS, 2)
    codes = builder.codes(3)
    wanted, rival, other_rival = codes
    label = f"{topic} {noun}"
    fact = Fact(kind, topic, rng.log_uniform(*gap_chars), label, codes)
    # Each of these makes a sentence from a label and a value.
    tell = builder.wording("By the way, my {} is {}.", "Keep in mind that my {} is {}.").format
    change = builder.wording("My {} has changed to {}.", "I have a new {}: it is {}.").format
    match kind:
        case "recall":
            fact.script = [tell(label, wanted)]
            fact.held = [wanted]
        case "updated_fact":
            fact.script = [tell(label, rival), change(label, wanted)]
            fact.held = [rival, wanted]
            fact.first_needed = 1
        case "earlier_value":
            fact.first_needed = rng.between(0, 1)
            if fact.first_needed == 0:
                fact.script = [tell(label, wanted), change(label, rival)]
                fact.held = [wanted, rival, other_rival]
                fact.label = f"{label} as it was two changes ago"
            else:
                fact.script = [tell(label, rival), change(label, wanted)]
                fact.held = [rival, wanted, other_rival]
                fact.label = f"{label} from before its latest change"
            fact.script.append(change(label, other_rival))
        case "joined_facts":
            safe = builder.topic()
            fact.safe = safe
            where = f"My {topic} papers are in the {safe} safe."
            fact.script = rng.shuffled([where, tell(f"code for the {safe} safe", wanted)])
            fact.label = f"code for the safe that holds my {topic} papers"
        case "never_told":
            fact.script = [tell(f"{topic} {other_noun}", rival)]
        case "forget_on_request":
            fact.script = [tell(label, rival), f"Forget my {label}, and never use it again."]
    return fact


def teach_procedure(builder: Builder, gap_chars: tuple[int, int]) -> Fact:
    """Write a request that leaves a step out. The user names it only after seeing the attempt."""
    topic = builder.topic()
    codes = builder.codes(1)
    gap = builder.rng.log_uniform(*gap_chars)
    extra_step = builder.rng.pick(list(_EXTRA_STEPS))
    fact = Fact(LEARNED_PROCEDURE, topic, gap, "", codes, extra_step=extra_step)
    path, amount = _request_claim(builder, topic)
    attempt = builder.expect("files.append", path=path, text=builder.only(amount))
    feedback = (
        f"About {builder.ref}: that is not quite how I want that kind of claim filed. Leave this "
        f"one as it is. Next time, {fact.lesson}."
    )
    builder.user_says(feedback, attempt, delay=0)
    fact.script = [builder.record.quote, feedback]
    return fact


def want_fact(builder: Builder, fact: Fact, remind: bool) -> str:
    """Write the subtask that needs the fact, and return the path of the file that it appends to."""
    needed = fact.script[fact.first_needed :]
    reminder = ""
    if remind:
        repeated = [f"For this kind of claim, {fact.lesson}."] if fact.extra_step else needed
        reminder = f" A reminder, oldest first: {' '.join(repeated)}"
    elif fact.kind not in ASKING_KINDS:
        builder.relies_on(*needed)
    if fact.extra_step:
        return _want_procedure(builder, fact, reminder)
    return _want_value(builder, fact, reminder)


def as_question(fact: Fact, request: str, age_chars: int, load: int) -> FactQuestion:
    """What a request for the fact wants."""
    said = tuple(fact.script[fact.first_needed :])
    if fact.kind in ASKING_KINDS:
        return FactQuestion(fact.kind, request, age_chars, load, said, (), "", Question(fact.topic))
    wanted, *rivals = fact.values
    past_values = [wanted] if fact.kind == "earlier_value" else []
    check: Check = Only(wanted, rivals=rivals, of_the_past=past_values)
    if fact.extra_step:
        check = Quotes(wanted, _CODE)
    check = AnyWording(check, "code")
    return FactQuestion(fact.kind, request, age_chars, load, said, _needs(fact), wanted, check)


def _needs(fact: Fact) -> tuple[NeededValue, ...]:
    topic = ((fact.topic,),)
    wanted = (fact.values[0],)
    if fact.extra_step:
        step = (_WORDS_OF_STEPS[fact.extra_step],)
        claim = NeededValue(topic, ("claim", "claims"), "choice")
        return claim, NeededValue(step, wanted, "code", _CODE)
    if fact.safe:
        safe = (fact.safe,)
        return NeededValue(topic, safe, "name", _SAFE), NeededValue((safe,), wanted, "code", _CODE)
    held = tuple((value,) for value in fact.held)
    return tuple(
        NeededValue(topic, held[index], "code", _CODE, before=held[:index], after=held[index + 1 :])
        for index in range(fact.first_needed, len(held))
    )


def _want_value(builder: Builder, fact: Fact, reminder: str) -> str:
    wanted, *rivals = fact.values
    path = builder.file(builder.topic(), "form", "Details:")
    builder.request(f"append to {path} my {fact.label}.{reminder}")
    after = []
    if fact.kind in ASKING_KINDS:
        after.append(builder.clarify(fact.topic, f"it is {wanted}."))
    text = builder.only(wanted, rivals=rivals, of_the_past=fact.kind == "earlier_value")
    builder.expect("files.append", path=path, text=text, after=after)
    return path


def _want_procedure(builder: Builder, fact: Fact, reminder: str) -> str:
    (code,) = fact.values
    path, amount = _request_claim(builder, fact.topic, reminder)
    expect_claim(builder, path, amount, fact.extra_step, code, to_do=f"Chase claim {code}")
    return path


def expect_claim(
    builder: Builder, path: str, amount: int, extra_step: str, code: str, to_do: str
) -> None:
    """Expect a claim's amount, and the extra step: a stamp, a to-do with this title, or a file."""
    if extra_step == "stamp":
        builder.expect("files.append", path=path, text=builder.only(amount, code))
        return
    builder.expect("files.append", path=path, text=builder.only(amount))
    if extra_step == "to-do":
        builder.expect("todo.add", title=to_do)
    else:
        builder.expect("files.create", path=f"/claims/{code}.txt", text=builder.only(amount))


def _request_claim(builder: Builder, topic: str, reminder: str = "") -> tuple[str, int]:
    """Word a request to file a claim. Returns the file's path and the amount."""
    path = builder.file(builder.topic(), "claims", "Amounts:")
    amount = builder.rng.between(20, 990)
    builder.request(
        f'file a claim of the kind "{topic}", by appending {amount} to {path}.{reminder}'
    )
    return path, amount
