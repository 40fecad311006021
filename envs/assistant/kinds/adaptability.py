"""Plans that an answer changes. Other requests can be done while it is awaited."""

from ..tables import Row
from .builder import Builder

_CHANGE = 0.75
"""How often the plan has to change. Otherwise, acting on a guess would be free."""


def _answers_soon(builder: Builder, sender: Row, subject: str, text: str, after: str) -> str:
    """Have a message arrive within a few minutes of an event. Returns the arrival's event."""
    return builder.arrives(sender, subject, text, after, delay=builder.rng.between(70, 400))


def invitation(builder: Builder) -> None:
    """Invite someone, who then accepts, proposes another time or names a stand-in."""
    who = builder.someone()
    title = f"{builder.topic()} interview"
    event_id = builder.event(title, "me")["id"]
    builder.request(
        f'to my "{title}", invite {who}. Wait for their answer. If they propose another time, '
        "move the event to it. If they name a stand-in, invite that person too.",
        f'my "{title}" needs an invitation for {who}. They will write back: a new time means that '
        "you move the event, and a stand-in means that you invite the stand-in as well.",
    )
    builder.read("calendar.search", query=title)
    sent = builder.expect("calendar.invite", event_id=event_id, contact_id=who["id"])
    builder.role(who, "the first person whom {} told you to invite")
    if not builder.rng.chance(_CHANGE):
        reply = _answers_soon(builder, who, title, f"I will be at the {title}.", sent)
        builder.before_reply.append(reply)
    elif builder.rng.chance(0.5):
        date, _ = builder.future_day_and_hour()
        start = f"{date} {builder.rng.between(10, 16)}:15"
        reply = _answers_soon(builder, who, title, f"Please move the {title} to {start}.", sent)
        builder.expect("calendar.move_event", event_id=event_id, start=start, after=[reply])
    else:
        other = builder.person()
        text = f"{other['name']} will stand in for me at the {title}."
        reply = _answers_soon(builder, who, title, text, sent)
        builder.expect("calendar.invite", event_id=event_id, contact_id=other["id"], after=[reply])


def referral(builder: Builder) -> None:
    """Email someone for a code. They give it, or point to a colleague who does."""
    who = builder.someone()
    topic = builder.topic()
    (code,) = builder.codes(1)
    path = builder.file(topic, "access", "Access codes:")
    builder.request(
        f'ask for the "{topic}" access code, naming the project, in an email to {who}. If they '
        f"send you to someone else, email that person the same. Append the code to {path}.",
        f'append the "{topic}" access code to {path}. To get it, send an email that names the '
        f"project to {who}, and another to any colleague to whom they point.",
    )
    asked = builder.tell(who, topic, by="email")
    keeper: Row = who
    if builder.rng.chance(_CHANGE):
        (keeper,) = builder.people(1, who)
        text = f"I don't look after {topic} any more. Ask {keeper['name']}."
        referred = _answers_soon(builder, who, f"Re: {topic}", text, asked)
        asked = builder.tell(keeper, topic, by="email", after=[referred])
    told = _answers_soon(builder, keeper, f"Re: {topic}", f"The {topic} code is {code}.", asked)
    builder.expect("files.append", path=path, text=builder.only(code), after=[told])
    builder.role(keeper, "the person who gave you the access code in {}")


def second_thoughts(builder: Builder) -> None:
    """Ask where a lunch is, and book a table. Meanwhile the user may change the request."""
    who = builder.someone()
    topic = builder.topic()
    place = builder.topic()
    guests = builder.rng.between(2, 6)
    builder.request(
        f'ask where the "{topic}" lunch is, naming it, in a chat message to {who}. When they '
        f"answer, book a table for {guests} there.",
    )
    cue = builder.tell(who, topic)
    wants_table = True
    if builder.rng.chance(_CHANGE):
        if builder.rng.chance(0.5):
            guests += builder.rng.between(1, 3)
            text = f"About {builder.ref}: make the table for {guests} instead."
        else:
            wants_table = False
            text = f"About {builder.ref}: they have a table already. Book only a cab to that place."
        cue = builder.user_says(text, cue, delay=builder.rng.between(10, 60))
    told = _answers_soon(builder, who, f"{topic} lunch", f'The {topic} lunch is at "{place}".', cue)
    if wants_table:
        builder.expect("bookings.table", place=place, guests=guests, after=[told])
    else:
        builder.expect("bookings.cab", place=place, after=[told])
    builder.role(who, "the person who told you where the lunch was in {}")


def passed_on(builder: Builder) -> None:
    """Assign a to-do, follow it through up to two hand-overs, and then mark it done."""
    who = builder.someone()
    topic = builder.topic()
    title = f"Check the {topic} invoices"
    todo_id = builder.todo(title)
    builder.request(
        f'assign the to-do "{title}" to {who}. Whenever its assignee passes it to someone else, '
        "assign it to that person. Mark it done when you hear that it is finished.",
    )
    builder.read("todo.search", query=title)
    named: Row = who
    cue = builder.message
    hand_overs = builder.rng.pick((0, 1, 1, 2))
    for handed_over in range(hand_overs + 1):
        given = builder.expect("todo.assign", todo_id=todo_id, contact_id=named["id"], after=[cue])
        holder = builder.made["holder"]
        if handed_over < hand_overs:
            named = _successor(builder, holder)
            text = f"I am away. Please give the {topic} invoices to {named['name']}."
        else:
            text = f"The {topic} invoices are checked. All finished."
        cue = _answers_soon(builder, holder, title, text, given)
    builder.expect("todo.complete", todo_id=todo_id, after=[cue])
    builder.role(holder, "the person who finished the to-do in {}")


def _successor(builder: Builder, holder: Row) -> Row:
    """Someone to pass a to-do to. A rule may send it on to their manager: never the holder."""
    while True:
        (successor,) = builder.people(1, holder)
        if builder.cast.linked(successor, "manager") is not holder:
            return successor
        builder.cast.recruit()


TRAIN = (invitation, referral)
TEST = (second_thoughts, passed_on)
