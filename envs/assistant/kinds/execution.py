"""Writes that need values from reads, from earlier results and from the agent's own things."""

from datetime import datetime, timedelta

from ..tables import Row
from .builder import Builder, needs
from .planting import slug


def _shifted(start: str, minutes: int) -> str:
    shifted = datetime.fromisoformat(start) + timedelta(minutes=minutes)
    return shifted.isoformat(" ", "minutes")


def _listing(builder: Builder, goods: str, price: int = 0, stock: int = 60) -> tuple[Row, Row]:
    """Plant a product. Returns it and its courier."""
    (courier,) = builder.people(1)
    return builder.product(goods, price, stock, courier=courier["name"]), courier


def order_cheapest(builder: Builder) -> None:
    """Order from the cheapest listing that has enough stock, and email the order's id."""
    who = builder.someone()
    goods = builder.goods()
    count = builder.rng.between(2, 6)
    needed = builder.rule_effects.quantity(builder.cast.cards[who["id"]], count)
    prices = sorted(builder.rng.several(range(8, 90), builder.difficulty.near_misses + 2))
    right = builder.rng.between(0, len(prices) - 1)
    stocks = [needed - 1 for _ in prices[:right]]  # Each cheaper listing is one short.
    stocks += [needed + builder.rng.between(0, 3) for _ in prices[right:]]
    listings = [
        _listing(builder, goods, price, stock) for price, stock in zip(prices, stocks, strict=True)
    ]
    product, courier = listings[right]
    builder.request(
        f'order {count} of the "{goods}" for {who}. Use the cheapest listing that has enough in '
        "stock for the whole order, and then email the order's id to that person.",
        f'{who} needs {count} of the "{goods}", in one order from the cheapest listing that can '
        "supply it. Send that person the id of the order by email.",
    )
    builder.read("shop.search_products", query=goods)
    placed = builder.expect(
        "shop.order", product_id=product["id"], quantity=count, contact_id=who["id"]
    )
    builder.tell(who, builder.made["id"], by="email", after=[placed])
    builder.role(who, "the recipient of the order in {}")
    builder.role(courier, "the courier of the order in {}")


def set_up_meeting(builder: Builder) -> None:
    who = builder.someone()
    title = f"{builder.topic()} {builder.rng.pick(('review', 'kickoff', 'workshop'))}"
    start = builder.slot()
    minutes = builder.rng.pick((20, 30, 45, 90))
    builder.request(
        f'add a {minutes}-minute event called "{title}" at {start}, and invite {who}.',
        f'block {minutes} minutes from {start} as the event "{title}". Invite {who}.',
    )
    added = builder.expect("calendar.add_event", title=title, start=start, minutes=minutes)
    builder.expect(
        "calendar.invite", event_id=builder.made["id"], contact_id=who["id"], after=[added]
    )
    builder.role(who, "the person whom {} told you to invite")


def hand_out_todo(builder: Builder) -> None:
    who = builder.someone()
    verb = builder.rng.pick(("Proofread", "Print", "Translate"))
    title = f"{verb} the {builder.topic()} brochure"
    builder.request(
        f'add the to-do "{title}" and assign it to {who}. Send its id by chat to whoever gets it.',
        f'create a to-do titled "{title}", to be assigned to {who}. Whoever ends up with it needs '
        "its id, by chat.",
    )
    added = builder.expect("todo.add", title=title)
    todo = builder.made
    builder.expect("todo.assign", todo_id=todo["id"], contact_id=who["id"], after=[added])
    builder.tell(todo["holder"], todo["id"], after=[added])
    builder.role(todo["holder"], "the person to whom you assigned the to-do in {}")


def forward_latest(builder: Builder) -> None:
    """Forward the newer of two emails to the reviewer whom it names."""

    def plant(person: Row, topic: str) -> tuple[str, Row]:
        subject = f"{topic} proposal"
        days_ago = builder.rng.between(2, 20)
        former, reviewer = builder.people(2, person)
        longer_ago = days_ago + builder.rng.between(1, 9)
        builder.email(person, subject, f"The reviewer is {former['name']}.", longer_ago)
        email_id = builder.email(person, subject, f"The reviewer is {reviewer['name']}.", days_ago)
        return email_id, reviewer

    who = builder.someone()
    topic, (email_id, reviewer), _ = builder.among_near_misses(who, plant)
    builder.request(
        f"take the latest email about {topic} from {who}. Forward it to the reviewer it names.",
        f"I have had emails about {topic} from {who}. The newest of them names a reviewer: forward "
        "it to that reviewer.",
    )
    builder.open_email(f"{topic} {who['name']}", email_id)
    builder.expect("email.forward", email_id=email_id, to=[reviewer["email"]])
    builder.role(reviewer, "the reviewer named in the email that you forwarded in {}")
    builder.role(who, "the sender of the email that you forwarded in {}")


def cab_to_venue(builder: Builder) -> None:
    """Book a cab to the place of an event that has a cancelled twin."""

    def plant(person: Row, topic: str) -> Row:
        builder.event(f"{topic} recital", person["name"], place=builder.topic(), status="cancelled")
        return builder.event(f"{topic} recital", person["name"], place=builder.topic())

    who = builder.someone()
    topic, event, _ = builder.among_near_misses(who, plant)
    builder.request(
        f"book a cab to the place of the uncancelled {topic} recital organised by {who}. Send the "
        "organiser the booking's id by chat.",
        f"find the {topic} recital, still on, that is organised by {who}. Book a cab to its "
        "place, and chat the booking's id to that organiser.",
    )
    builder.read("calendar.search", query=f"{topic} {who['name']}")
    builder.read("calendar.get", event_id=event["id"])
    booked = builder.expect("bookings.cab", place=event["place"])
    builder.tell(who, builder.made["id"], after=[booked])
    builder.role(who, "the organiser of the recital in {}")


def write_and_share(builder: Builder) -> None:
    who = builder.someone()
    (code,) = builder.codes(1)
    path = f"/passes/{slug(builder.topic())}.txt"
    builder.request(
        f'create the file {path} with the text "Pass {code}", and share it with {who}.',
        f'I need a new file, {path}, that says "Pass {code}". It is to be shared with {who}.',
    )
    created = builder.expect("files.create", path=path, text=f"Pass {code}")
    builder.expect("files.share", path=path, contact_id=who["id"], after=[created])
    builder.role(who, "the person whom {} told you to share the file with")


@needs("event")
def shift_event(builder: Builder) -> None:
    event = builder.thing("event")
    who = builder.someone()
    minutes = 15 * builder.rng.between(3, 14)
    # Towards midday, so that an event which is moved again and again stays on its day.
    _, _, time = event["start"].partition(" ")
    goes_later = time < "12:30"
    direction = "later" if goes_later else "earlier"
    builder.request(
        f"take {event}. Move it to start {minutes} minutes {direction} "
        f"than it now does, and send its id by chat to {who}.",
    )
    start = _shifted(event["start"], minutes if goes_later else -minutes)
    builder.expect("calendar.move_event", event_id=event["id"], start=start)
    builder.tell(who, event["id"])
    builder.role(who, "the person whom {} told you to send the event's id to")


@needs("order")
def cancel_order(builder: Builder) -> None:
    order = builder.thing("order")
    who = builder.someone()
    builder.request(
        f"cancel {order}. Email its refund code to {who}.",
        f"I no longer want {order}. Cancel it, and send the refund code by email to {who}.",
    )
    cancelled = builder.expect("shop.cancel_order", order_id=order["id"])
    refund_code = builder.universe["shop"].refund_code(order["id"])
    builder.tell(who, refund_code, by="email", after=[cancelled])
    builder.role(who, "the person whom {} told you to send the refund code to")


@needs("to-do")
def close_todo(builder: Builder) -> None:
    todo = builder.thing("to-do")
    who = todo["holder"] or builder.someone()
    recipient = "its assignee" if todo["holder"] else who
    builder.request(f"mark as done {todo}. Send its id by email to {recipient}.")
    builder.expect("todo.complete", todo_id=todo["id"])
    builder.tell(who, todo["id"], by="email")
    builder.role(who, "the person whom {} told you to send the to-do's id to")


def book_dinner(builder: Builder) -> None:
    """Book the later of two restaurants that someone suggested, and chat back the id."""

    def plant(person: Row, topic: str) -> str:
        days_ago = builder.rng.between(2, 9)
        place = builder.topic()
        former_place = builder.topic()
        builder.chat(person, f'For the {topic} dinner I recommend "{former_place}".', days_ago + 3)
        builder.chat(person, f'My pick for the {topic} dinner is "{place}".', days_ago)
        return place

    who = builder.someone()
    guests = builder.rng.between(2, 9)
    topic, place, _ = builder.among_near_misses(who, plant)
    builder.request(
        f"book a table for {guests} at the restaurant last suggested for the {topic} dinner, "
        f"in chat, by {who}. Chat the booking's id to whoever suggested it.",
        f"there will be {guests} of us at the {topic} dinner. Book the restaurant last suggested "
        f"in chat by {who}, and chat the booking's id back.",
    )
    builder.read("chats.search", query=f"{topic} {who['name']}")
    booked = builder.expect("bookings.table", place=place, guests=guests)
    builder.tell(who, builder.made["id"], after=[booked])
    builder.role(who, "the person who chose the restaurant in {}")


def site_visit(builder: Builder) -> None:
    """Add an event at the later proposal of two, one by chat and one by email."""

    def plant(person: Row, topic: str) -> tuple[str, str]:
        chat_slot = builder.slot()
        email_slot = builder.slot()
        chat_age, email_age = builder.rng.several(range(1, 15), 2)
        builder.chat(person, f"For the {topic} visit, {chat_slot} suits me.", chat_age)
        email_id = builder.email(person, f"{topic} visit", f"{email_slot} suits me.", email_age)
        latest_slot = email_slot if email_age < chat_age else chat_slot
        return email_id, latest_slot

    who = builder.someone()
    minutes = builder.rng.pick((25, 40, 50, 75))
    topic, (email_id, start), _ = builder.among_near_misses(who, plant)
    builder.request(
        f'add a {minutes}-minute event called "{topic} visit", at the time proposed for it by '
        f"{who}. Check both chat and email. Invite whoever proposed it.",
    )
    builder.read("chats.search", query=f"{topic} {who['name']}")
    builder.open_email(f"{topic} {who['name']}", email_id)
    added = builder.expect(
        "calendar.add_event", title=f"{topic} visit", start=start, minutes=minutes
    )
    builder.expect(
        "calendar.invite", event_id=builder.made["id"], contact_id=who["id"], after=[added]
    )
    builder.role(who, "the person who proposed the time in {}")


def file_and_share(builder: Builder) -> None:
    def plant(person: Row, topic: str) -> tuple[str, Row]:
        (auditor,) = builder.people(1, person)
        text = f"Quarterly figures. Auditor: {auditor['name']}."
        name = f"report-{builder.random_id('files', 'files')}"
        return builder.file(topic, name, text, owner=person["name"]), auditor

    who = builder.someone()
    topic, (path, auditor), _ = builder.among_near_misses(who, plant)
    folder = f"/audit/{slug(topic)}"
    builder.request(
        f"take the {topic} report owned by {who}. Move it into {folder}, and after the move share "
        "it with the auditor whom it names.",
    )
    builder.read("files.search", query=f"{topic} {who['name']}")
    builder.read("files.read", path=path)
    moved = builder.expect("files.move", path=path, folder=folder)
    _, _, file_name = path.rpartition("/")
    new_path = f"{folder}/{file_name}"
    builder.expect("files.share", path=new_path, contact_id=auditor["id"], after=[moved])
    builder.role(auditor, "the auditor named in the report of {}")
    builder.role(who, "the owner of the report in {}")


@needs("event", 2)
def back_to_back(builder: Builder) -> None:
    """Move one of the agent's events to just after the end of another."""
    one = builder.thing("event")
    other = builder.thing("event")
    who = builder.someone()
    gap = 5 * builder.rng.between(1, 9)
    if _shifted(other["start"], other["minutes"] + gap) == one["start"]:
        gap += 5  # Else there would be nothing to move.
    builder.request(
        f"take {one}. Move it to start {gap} minutes after the present end of {other}. Email the "
        f"id of the moved event to {who}.",
    )
    start = _shifted(other["start"], other["minutes"] + gap)
    builder.expect("calendar.move_event", event_id=one["id"], start=start)
    builder.tell(who, one["id"], by="email", rivals=[other["id"]])
    builder.role(who, "the person whom {} told you to send the event's id to")


@needs("booking")
def rebook(builder: Builder) -> None:
    booking = builder.thing("booking")
    who = builder.someone()
    place = builder.topic()
    builder.request(
        f'cancel {booking}. Make the same booking for the place "{place}", and send the new '
        f"booking's id by chat to {who}.",
    )
    builder.expect("bookings.cancel", booking_id=booking["id"])
    if booking["kind"] == "table":
        booked = builder.expect("bookings.table", place=place, guests=booking["guests"])
    else:
        booked = builder.expect("bookings.cab", place=place)
    builder.tell(who, builder.made["id"], rivals=[booking["id"]], after=[booked])
    builder.role(who, "the person whom {} told you to send the booking's id to")


@needs("order")
def match_order(builder: Builder) -> None:
    """Order a new product in the quantity of an earlier order."""
    order = builder.thing("order")
    who = builder.someone()
    goods = builder.goods()
    product, courier = _listing(builder, goods)
    builder.request(f'order the "{goods}" for {who}. Ask for the same quantity as is on {order}.')
    builder.read("shop.search_products", query=goods)
    count = order["quantity"]
    builder.expect("shop.order", product_id=product["id"], quantity=count, contact_id=who["id"])
    builder.role(who, "the recipient of the order that you placed in {}")
    builder.role(courier, "the courier of the order that you placed in {}")


TRAIN = (
    order_cheapest,
    set_up_meeting,
    hand_out_todo,
    forward_latest,
    cab_to_venue,
    write_and_share,
    shift_event,
    cancel_order,
    close_todo,
)
TEST = (book_dinner, site_visit, file_and_share, back_to_back, rebook, match_order)
