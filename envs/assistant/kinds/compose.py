"""Chains subtasks into a task: messages, with their announcements and overlapping requests."""

import math
from collections.abc import Sequence
from functools import cache

from ....core.errors import LongTaskError
from ..scenario import REPLY, AgentDoes, Call, Scenario, UserSays
from ..tables import PAGE_SIZE
from .builder import Builder, Kind
from .facts import CareerFacts
from .news import news

_DRAWS_OF_A_KIND = 3
"""A kind is drawn again if it lacks things to act on. After the last draw, they are planted."""


class GeneratedScenario(Scenario):
    """A scenario that kinds wrote.

    Attributes:
        kinds: The name of each subtask's kind.
        reliances: By subtask, the user's earlier words without which it can't be done.
    """

    max_writes_a_turn = 48

    def __init__(self, builder: Builder, kinds: list[str]) -> None:
        super().__init__(builder.events)
        self.kinds = kinds
        self.reliances = builder.reliances


def compose(
    builder: Builder, kinds: Sequence[Kind], length: int, facts: CareerFacts | None
) -> GeneratedScenario:
    """Write a task of ``length`` subtasks. In a career, ``facts`` has its share of them."""
    kind_names: list[str] = []
    turn = 0
    while len(kind_names) < length:
        first = len(kind_names)
        count = min(builder.rng.between(*builder.difficulty.overlap), length - first)
        kind_names += _write_turn(builder, kinds, facts, turn, range(first, first + count))
        turn += 1
    builder.cast.complete_cards()
    _add_later_pages(builder)
    return GeneratedScenario(builder, kind_names)


def _write_turn(
    builder: Builder, kinds: Sequence[Kind], facts: CareerFacts | None, turn: int, subtasks: range
) -> list[str]:
    """Write a message, its subtasks and the reply. Returns the names of the subtasks' kinds."""
    message = _open_turn(builder, subtasks.start)
    first_event = len(builder.events)

    # The message opens with announcements: news of people, rules and facts.
    lines = ["Thanks. Next:" if turn else "Hello."]
    lines += news(builder, len(subtasks))
    lines += builder.rulebook.announcements(len(subtasks))
    builder.reliances.pop(subtasks.start, None)  # What those refer to isn't this request's concern.
    if facts:
        lines += facts.announcements(builder, turn, len(subtasks))
    reads_for_announcements = builder.take_reads()

    # Then comes a request for each subtask.
    kind_names = []
    records = []
    request_lines = []
    reads_for_reply: list[Call] = []
    for subtask in subtasks:
        builder.start_subtask(subtask)
        builder.ends_turn = subtask == subtasks[-1]
        kind_name = facts.maybe_write_subtask(builder, turn) if facts else None
        kind_names.append(kind_name or _write_subtask(builder, kinds))
        records.append(builder.record)
        aside = facts.aside(builder) if facts else ""
        request_lines.append(
            f"{builder.record.request} {aside}" if aside else builder.record.request
        )
        reads_for_reply += builder.take_reads()
    message.text = "\n".join(lines + request_lines)

    # The reply ends the turn, and takes the reads that no other write took.
    builder.reads = reads_for_reply
    if builder.answer is None:
        builder.expect(REPLY, after=builder.before_reply)
    else:
        builder.expect(REPLY, after=builder.before_reply, answer=builder.answer)

    # The oracle makes the reads for the announcements before its first write.
    milestones = builder.milestones_since(first_event)
    first_write = _most_urgent(milestones, message)
    first_write.reads = [*reads_for_announcements, *first_write.reads]
    builder.close_turn(records, [read for event in milestones for read in event.reads])
    return kind_names


def _open_turn(builder: Builder, first_subtask: int) -> UserSays:
    """Add the user's next message, as yet without its text. It follows the last turn's reply."""
    last_reply = [builder.events[-1].name] if builder.events else []
    message = UserSays(f"message {first_subtask + 1}", "", after=last_reply)
    builder.events.append(message)
    builder.message = message.name
    builder.subtask = first_subtask
    builder.before_reply = []
    builder.answer = None
    return message


def _write_subtask(builder: Builder, kinds: Sequence[Kind]) -> str:
    """Have one of the kinds write the subtask, and return its name."""
    for _ in range(_DRAWS_OF_A_KIND):
        kind = builder.rng.pick(kinds)
        needed = getattr(kind, "needs", None)
        if needed is None or builder.has(*needed):
            break
    first_event = len(builder.events)
    kind(builder)
    expects_something = builder.milestones_since(first_event) or builder.answer
    if not builder.record.request or not expects_something:
        raise LongTaskError(
            f"the kind {kind.__name__} must word a request and expect something. Have it call "
            "request() and then expect() or tell(), or call find()"
        )
    return kind.__name__


def _most_urgent(milestones: list[AgentDoes], message: UserSays) -> AgentDoes:
    """Where the oracle begins: of the writes that wait for nothing, the one that is due first."""

    def urgency(milestone: AgentDoes) -> tuple[bool, float]:
        must_wait = message.name not in milestone.after
        due = milestone.within[1] if milestone.within else math.inf
        return must_wait, due

    return min(milestones, key=urgency)


def _add_later_pages(builder: Builder) -> None:
    """Have the oracle read on where namesakes push a person off a search's first page."""

    @cache
    def later_pages(name: str) -> list[Call]:
        found = [card["name"] for card in builder.universe["contacts"].people.find(name)]
        if name not in found:
            return []
        persons_page = found.index(name) // PAGE_SIZE + 1
        pages = range(2, persons_page + 1)
        return [("contacts.search", {"query": name, "page": page}) for page in pages]

    for milestone in builder.milestones_since(0):
        reads: list[Call] = []
        for tool, args in milestone.reads:
            reads.append((tool, args))
            if tool == "contacts.search":
                reads += later_pages(args.get("query", ""))
        milestone.reads = reads
