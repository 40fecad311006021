"""Values that must be pieced together from several apps, or from two earlier results."""

from ..tables import Row
from .builder import Builder, needs
from .history import SubtaskRecord


def current_code(builder: Builder) -> None:
    """Find the later of two door codes, one sent by email and one by chat."""

    def plant(person: Row, topic: str) -> tuple[str, str, str]:
        """Returns the email's id, the latest code and the older one."""
        emailed, chatted = builder.codes(2)
        email_age, chat_age = builder.rng.several(range(1, 20), 2)
        email_id = builder.email(
            person, f"{topic} studio", f"The door code is now {emailed}.", email_age
        )
        builder.chat(person, f"The door code of the {topic} studio is now {chatted}.", chat_age)
        if email_age < chat_age:
            return email_id, emailed, chatted
        return email_id, chatted, emailed

    who = builder.someone()
    topic, (email_id, latest, older), others = builder.among_near_misses(who, plant)
    builder.open_email(f"{topic} {who['name']}", email_id)
    builder.read("chats.search", query=f"{topic} {who['name']}")
    builder.role(who, "the person whose door code you looked up in {}")
    what = f"the latest door code of the {topic} studio that I had, by chat or email, from {who}"
    others_latest = [code for _, code, _ in others]
    builder.find(what, latest, rivals=[older, *others_latest])


def who_signed(builder: Builder) -> None:
    """Find which version of a contract was last called binding, and then who signed it."""

    def plant(person: Row, topic: str) -> int:
        """Returns the index of the binding version."""
        old, new = builder.rng.several(range(5), 2)
        days_ago = builder.rng.between(1, 9)
        longer_ago = days_ago + builder.rng.between(1, 9)
        builder.chat(person, f"The binding {topic} contract is v{old + 1}.", longer_ago)
        builder.chat(person, f"The binding {topic} contract is v{new + 1}.", days_ago)
        return new

    who = builder.someone()
    signers = builder.people(5)
    topic, right, _ = builder.among_near_misses(who, plant)
    paths = [
        builder.file(topic, f"contract-v{version}", f"Terms as agreed. Signed by {signer['name']}.")
        for version, signer in enumerate(signers, 1)
    ]
    builder.read("chats.search", query=f"{topic} {who['name']}")
    builder.read("files.search", query=topic)
    builder.read("files.read", path=paths[right])
    builder.role(signers[right], "the signer whom you found in {}")
    what = f"the name of the signer of the {topic} contract file last called binding, in chat, by"
    builder.find(
        f"{what} {who}", signers[right]["name"], rivals=[signer["name"] for signer in signers]
    )


def amount_owed(builder: Builder) -> None:
    """Add up someone's delivered orders, and take off what they have paid back."""

    def plant(person: Row, topic: str) -> tuple[list[Row], int]:
        """Returns the delivered orders, and the amount owed."""
        product = builder.product(f"{topic} crate", price=builder.rng.between(20, 90))
        repaid = builder.rng.between(5, 19)
        delivered = [builder.order(product, person, "delivered") for _ in range(2)]
        builder.order(product, person, "cancelled")
        days_ago = builder.rng.between(1, 9)
        builder.chat(person, f"I have paid you back {repaid} for the {topic} crates.", days_ago)
        return delivered, sum(order["total"] for order in delivered) - repaid

    who = builder.someone()
    topic, (orders, owed), others = builder.among_near_misses(who, plant)
    builder.read("shop.search_orders", query=f"{topic} {who['name']}")
    for order in orders:
        builder.read("shop.get_order", order_id=order["id"])
    builder.read("chats.search", query=f"{topic} {who['name']}")
    builder.role(who, "the person who owed me money in {}")
    builder.find(
        f"the amount that I am owed for {topic} crates by {who}. That is the sum of the totals "
        f"of that person's delivered {topic} orders, less the repayment for them in our chat",
        owed,
        rivals=[amount for _, amount in others],
    )


@needs("order", 2)
def add_up_orders(builder: Builder) -> None:
    one = builder.thing("order")
    other = builder.thing("order")
    what = f"the sum of two totals: that of {one}, and that of {other}"
    builder.find(what, one["total"] + other["total"], rivals=[one["total"], other["total"]])


def slides_venue(builder: Builder) -> None:
    """Find which seminar someone's open to-do is for, and then its place."""
    subjects = ("finance", "safety", "design", "hiring", "legal")

    def plant(person: Row, topic: str) -> str:
        """Returns the subject whose slides are still to be made."""
        due, done = builder.rng.several(subjects, 2)
        builder.todo(f"Make slides for the {topic} {due} seminar", person["name"])
        builder.todo(f"Make slides for the {topic} {done} seminar", person["name"], "done")
        return due

    who = builder.someone()
    topic, subject, _ = builder.among_near_misses(who, plant)
    halls = [
        f"{noun} Hall"
        for noun in builder.rng.several(builder.universe.words["nouns"], len(subjects))
    ]
    chairs = builder.people(len(subjects))
    right = subjects.index(subject)
    events = [
        builder.event(f"{topic} {each} seminar", chair["name"], place=hall)
        for each, chair, hall in zip(subjects, chairs, halls, strict=True)
    ]
    builder.read("todo.search", query=f"{topic} {who['name']}")
    builder.read("calendar.search", query=f"{topic} {subject}")
    builder.read("calendar.get", event_id=events[right]["id"])
    builder.role(chairs[right], "the organiser of the seminar whose place you found in {}")
    what = f"the place of the {topic} seminar whose slides are an open to-do of {who}"
    builder.find(what, halls[right], rivals=halls)


def expense_total(builder: Builder) -> None:
    """Add up a file of expenses, after its owner's corrections in chat."""

    def plant(person: Row, topic: str) -> tuple[str, int]:
        """Returns the file's path, and the corrected total."""
        items = builder.rng.several(
            ("taxi", "lunch", "printing", "postage", "parking", "flowers"), 5
        )
        costs = {item: builder.rng.between(11, 240) for item in items}
        text = "\n".join(f"{item}: {cost}" for item, cost in costs.items())
        name = f"expenses-{builder.random_id('files', 'files')}"
        path = builder.file(topic, name, text, owner=person["name"])
        wrong, private = builder.rng.several(items, 2)
        first_cost, final_cost = builder.rng.several(range(11, 240), 2)
        days_ago = builder.rng.between(1, 9)
        should_be = f"In my {topic} expenses, {wrong} should be"
        builder.chat(person, f"{should_be} {first_cost}, and leave out {private}.", days_ago + 2)
        builder.chat(person, f"{should_be} {final_cost}.", days_ago)
        costs[wrong] = final_cost
        del costs[private]
        return path, sum(costs.values())

    who = builder.someone()
    topic, (path, total), others = builder.among_near_misses(who, plant)
    builder.read("files.search", query=f"{topic} {who['name']}")
    builder.read("files.read", path=path)
    builder.read("chats.search", query=f"{topic} {who['name']}")
    builder.role(who, "the person whose expenses you added up in {}")
    what = f"the total, after all its owner's corrections in chat, of the {topic} expenses file of"
    builder.find(f"{what} {who}", total, rivals=[amount for _, amount in others])


@needs("event", 2)
def add_up_events(builder: Builder) -> None:
    one = builder.thing("event")
    other = builder.thing("event")
    what = f"the number of minutes that two events last in all: {one}, and {other}"
    builder.find(what, one["minutes"] + other["minutes"], rivals=[one["minutes"], other["minutes"]])


def _recent_requests(builder: Builder) -> tuple[list[SubtaskRecord], str]:
    """A run of earlier requests, and the words for it."""
    most = builder.rng.between(2, 4 * builder.difficulty.near_misses)
    records = builder.history.within_reach(builder.number, most)
    builder.relies_on(*(record.quote for record in records))
    if not records:
        return [], f"for requests from {builder.ref} on"
    return records, f"for requests #{records[0].number} to #{records[-1].number}, both included"


@needs("request", 2)
def count_emails(builder: Builder) -> None:
    records, span = _recent_requests(builder)
    count = sum(len(record.recipients("email")) for record in records)
    builder.find(
        f"the number of emails that you have already sent {span}", count, rivals=[count + 1]
    )


@needs("request", 2)
def count_recipients(builder: Builder) -> None:
    records, span = _recent_requests(builder)
    city = builder.rng.pick(builder.cast.choices["city"])
    counted_ids = set()
    for record in records:
        for person in record.recipients("chat", "email"):
            if builder.detail(person, "city") != city:
                counted_ids.add(person["id"])
    builder.find(
        f"the number of different people to whom you have already sent a chat message or an email "
        f"{span}, leaving out those who now live in {city}",
        len(counted_ids),
        rivals=[len(counted_ids) + 1],
    )


TRAIN = (current_code, who_signed, amount_owed, add_up_orders, count_emails)
TEST = (slides_venue, expense_total, add_up_events, count_recipients)
