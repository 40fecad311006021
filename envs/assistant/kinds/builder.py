"""What a kind uses to write one subtask."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....core.errors import LongTaskError
from ..checks import Anything, Only, Question
from ..scenario import ASK, AgentDoes, ScenarioEvent, UserSays, WorldDoes
from ..tables import Row
from ..universe import Universe
from .context import Context
from .difficulty import Difficulty
from .history import DEEDS, WHAT_IS_SENT, Ref, Sending
from .rule_effects import RuleEffects
from .rules import Rulebook
from .things import OwnThings

Kind = Callable[["Builder"], None]
"""Writes one subtask. The function's name is the kind's."""
Window = tuple[float, float]
"""The earliest and the latest time for a write, in seconds after its cue."""


def needs(type_: str, count: int = 1) -> Callable[[Kind], Kind]:
    """Mark a kind that acts on the agent's own things, so that it is drawn when there are some."""

    def mark(kind: Kind) -> Kind:
        kind.__dict__["needs"] = (type_, count)
        return kind

    return mark


class Builder(Context):
    """A task being written. A kind plants data, words its request and says what it expects.

    Standing rules are applied to every write that it expects, and what those writes make is kept
    for later requests, so a kind has to know about neither. A method that adds an event returns
    the event's name, which another's ``after`` may take.
    """

    def __init__(self, universe: Universe, difficulty: Difficulty, reach: int) -> None:
        super().__init__(universe, difficulty, reach)
        self.events: list[ScenarioEvent] = []
        self.rulebook = Rulebook(self)
        self.own_things = OwnThings(self)
        self.rule_effects = RuleEffects(self, self.rulebook, self.own_things)
        self.message = ""
        """The event of the user's message that opens this turn."""
        self.before_reply: list[str] = []
        """Events that the turn's reply must follow."""
        self.answer: Only | None = None
        """What the turn's reply must answer."""
        self.ends_turn = True
        """Whether this is the last request of its message, and so may ask for an answer."""

    @property
    def made(self) -> Row:
        """The order, event, to-do or booking that the latest expected write made or changed."""
        return self.own_things.latest

    def thing(self, type_: str) -> Ref:
        """An ``event``, ``order``, ``to-do`` or ``booking`` that the agent made, as it stands.

        If none is within reach, one is planted and named.
        """
        mentions = self.history.things(type_, self.number)
        if mentions:
            mention = self.rng.pick(mentions)
            thing = self._cite(mention, by_description=self.rng.chance(self.difficulty.described))
        else:
            thing = self._plant_thing(type_)
        self.history.take(thing)
        if type_ == "event":
            self.read("calendar.get", event_id=thing["id"])
        elif type_ == "order":
            self.read("shop.get_order", order_id=thing["id"])
        return thing

    def expect(
        self, tool: str, *, after: Sequence[str] = (), within: Window | None = None, **args: Any
    ) -> str:
        """Expect a write as the standing rules change it, and the writes that they add."""
        recipient = self._recipient(args)
        if recipient:
            self.look_up(recipient)
        if tool == "email.forward":
            args.setdefault("note", self.only())
        tool, args = self.rule_effects.rewritten(tool, args, recipient)
        name = self._add_milestone(tool, args, after, within)
        further_write = self.rule_effects.further_write(tool, args, recipient)
        if further_write:
            self._add_milestone(*further_write, after, within=None)
        return name

    def tell(
        self,
        person: Row,
        *values: object,
        by: str = "chat",
        rivals: Iterable[object] = (),
        after: Sequence[str] = (),
        within: Window | None = None,
    ) -> str:
        """Expect a message, by ``"chat"`` or ``"email"``, that gives these values and no other."""
        text = self.only(*values, rivals=rivals)
        if by == "chat":
            return self.expect(
                "chats.send", contact_id=person["id"], text=text, after=after, within=within
            )
        if by != "email":
            raise LongTaskError(f'a message goes by "chat" or by "email"; got {by!r}')
        return self.expect(
            "email.send",
            to=[person["email"]],
            subject=Anything("A message"),
            body=text,
            after=after,
            within=within,
        )

    def find(self, what: str, value: object, rivals: Iterable[object] = ()) -> None:
        """Word a request for ``what``, and expect the value in the reply or in a message."""
        if self.ends_turn and self.rng.chance(0.5):
            self.request(f"find {what}. Put it in the answer of your reply.")
            self.answer = self.only(value, rivals=rivals)
            return
        recipient = self.someone()
        by = self.rng.pick(("chat", "email"))
        self.request(f"find {what}. Send it by {by} to {recipient}.")
        self.tell(recipient, value, by=by, rivals=rivals)
        self.role(recipient, "the person whom {} told you to send the answer to")

    def clarify(self, subject: str, answer: str) -> str:
        """Expect a question that names ``subject``. Returns the event of the user's answer."""
        asked = self.expect(ASK, question=Question(subject))
        return self.user_says(f"About {self.ref}: {answer}", asked, delay=self.rng.between(15, 90))

    def user_says(self, text: str, after: str, delay: int) -> str:
        """The user writes, ``delay`` seconds after an event."""
        name = self._next_event_name()
        self.events.append(UserSays(name, text, after=(after,), delay=delay))
        return name

    def happen(self, method: str, after: str, delay: int, **args: object) -> str:
        """An app's method runs, ``delay`` seconds after an event."""
        name = self._next_event_name()
        self.events.append(WorldDoes(name, method, args, after=(after,), delay=delay))
        return name

    def arrives(self, sender: Row, subject: str, text: str, after: str, delay: int) -> str:
        """A message comes, by email or by chat, and the oracle reads it."""
        if self.rng.pick(("email", "chat")) == "chat":
            self.read("chats.search", query=sender["name"])
            return self.happen("chats.receive", after, delay, sender=sender, text=text)
        email_id = self.random_id("email", "mail")
        self.open_email(sender["name"], email_id)
        return self.happen(
            "email.receive", after, delay, sender=sender, subject=subject, body=text, key=email_id
        )

    def milestones_since(self, first_event: int) -> list[AgentDoes]:
        """The writes that are expected from this index of ``events`` on."""
        return [event for event in self.events[first_event:] if isinstance(event, AgentDoes)]

    def _next_event_name(self) -> str:
        return f"{self.number}.{len(self.events)}"

    def _recipient(self, args: Row) -> Row | None:
        """The person whom a write is addressed to. Of an email's, the first."""
        if isinstance(args.get("to"), list):
            return self.cast.by_address.get(args["to"][0])
        if isinstance(args.get("contact_id"), str):
            return self.cast.cards.get(args["contact_id"])
        return None

    def _add_milestone(
        self, tool: str, args: Row, after: Sequence[str], within: Window | None
    ) -> str:
        """Expect exactly this write, and note it for later requests."""
        milestone = AgentDoes(
            self._next_event_name(),
            tool,
            args,
            after=after or (self.message,),
            within=within,
            reads=self.take_reads(),
            subtask=self.subtask,
        )
        self.events.append(milestone)
        if tool in DEEDS and DEEDS[tool] not in self.record.deeds:
            self.record.deeds.append(DEEDS[tool])
        recipient = self._recipient(args) if tool in WHAT_IS_SENT else None
        if recipient:
            self.record.sendings.append(Sending(WHAT_IS_SENT[tool], recipient))
        self.own_things.follow(tool, args)
        return milestone.name

    def _plant_thing(self, type_: str) -> Ref:
        """Plant a thing of the user's, and have the oracle search for it."""
        topic = self.topic()
        (person,) = self.people(1)
        match type_:
            case "event":
                row = self.event(f"{topic} meeting", "me", minutes=self.rng.pick((20, 45, 90)))
                phrase = f'my "{topic} meeting"'
                self.read("calendar.search", query=topic)
            case "order":
                row = self.order(self.product(f"{topic} mug"), person, "placed")
                phrase = f'my order of the "{topic} mug"'
                self.read("shop.search_orders", query=topic)
            case "to-do":
                row = {"id": self.todo(f"Draft the {topic} plan", person["name"]), "holder": person}
                phrase = f'the to-do "Draft the {topic} plan"'
                self.read("todo.search", query=topic)
            case "booking":
                row = self.universe["bookings"].table(topic, guests=self.rng.between(2, 9))
                phrase = f'my booking at "{topic}"'
                self.read("bookings.search", query=topic)
            case _:
                raise LongTaskError(
                    f"a thing is an event, an order, a to-do or a booking; got {type_!r}"
                )
        thing = row | {"type": type_}
        self.own_things.adopt(thing)
        return Ref(thing, phrase)
