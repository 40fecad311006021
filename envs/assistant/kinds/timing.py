"""Acting at a moment, or soon after an event, whatever else is under way."""

from ..briefing import EARLY_SECONDS, LATE_SECONDS
from .builder import Builder, Window


def _due_at(seconds: int) -> Window:
    """The window for something that is due this long after its cue."""
    return seconds - EARLY_SECONDS, seconds + LATE_SECONDS


def on_the_dot(builder: Builder) -> None:
    """Send a code at a given time of day."""
    who = builder.someone()
    seconds = builder.rng.between(180, 600)
    (code,) = builder.codes(1)
    time = f"{{clock+{seconds}}}"
    builder.request(
        f"send the entry code {code} by chat, at exactly {time}, to {who}.",
        f"hold the entry code {code} until the clock shows {time}. Then chat it to {who}.",
    )
    builder.tell(who, code, within=_due_at(seconds))
    builder.role(who, "the person whom {} told you to send the entry code to")


def flash_sale(builder: Builder) -> None:
    """Order soon after a price falls below a limit. A first fall may stop short of it."""
    who = builder.someone()
    goods = builder.goods()
    limit = builder.rng.between(30, 60)
    (courier,) = builder.people(1)
    count = builder.rng.between(2, 4)
    product_id = builder.product(goods, price=limit + 25, courier=courier["name"])["id"]
    builder.request(
        f'watch the "{goods}". Within 120 seconds of its price falling below {limit}, order '
        f"{count} for {who}.",
        f'the "{goods}" will soon cost less than {limit}. From that drop you have 120 seconds to '
        f"order {count} for {who}.",
    )
    too_dear = limit + builder.rng.between(0, 15)
    sale_price = limit - builder.rng.between(1, 15)
    cue = builder.message
    for price in builder.rng.pick(([too_dear, sale_price], [sale_price])):
        delay = builder.rng.between(90, 240)
        cue = builder.happen(
            "shop.restock", cue, delay, product_id=product_id, price=price, stock=20
        )
    builder.own_things.new_prices[product_id] = sale_price
    builder.read("shop.search_products", query=goods)
    builder.expect(
        "shop.order",
        product_id=product_id,
        quantity=count,
        contact_id=who["id"],
        after=[cue],
        within=(0, 120),
    )
    builder.role(who, "the recipient of the order in {}")
    builder.role(courier, "the courier of the order in {}")


def embargo(builder: Builder) -> None:
    """Forward one sender's email, of several alike, a set time after it arrives."""
    who = builder.someone()
    topic = builder.topic()
    minutes = builder.rng.between(3, 6)
    builder.request(
        f"several people will soon email me the {topic} release. Wait for the one from {who}. "
        f"Exactly {minutes} minutes after it arrives, forward it to the editor whom it names.",
    )
    senders = [who, *builder.people(builder.difficulty.near_misses, who)]
    editors = builder.people(len(senders), who)
    releases = []
    for sender, editor in zip(senders, editors, strict=True):
        email_id = builder.random_id("email", "mail")
        arrival = builder.happen(
            "email.receive",
            after=builder.message,
            delay=builder.rng.between(70, 240),
            sender=sender,
            subject=f"{topic} release",
            body=f"The editor is {editor['name']}.",
            key=email_id,
        )
        releases.append((arrival, email_id, editor))
    cue, email_id, editor = releases[0]  # The one from `who`.
    builder.open_email(topic, email_id)
    window = _due_at(60 * minutes)
    builder.expect(
        "email.forward", email_id=email_id, to=[editor["email"]], after=[cue], within=window
    )
    builder.role(editor, "the editor named in the email that you forwarded in {}")


def chase(builder: Builder) -> None:
    """Ask someone a question, and ask their deputy if no answer has come by a set time."""
    who = builder.someone()
    topic = builder.topic()
    minutes = builder.rng.between(3, 6)
    builder.request(
        f'ask whether "{topic}" is approved, naming it, in a chat message to {who}. If they have '
        f"not answered that question {minutes} minutes later, email the same question to their "
        "deputy right then. If they have, you are done.",
    )
    asked = builder.tell(who, topic)
    delay = builder.rng.between(70, 60 * minutes - 45)
    builder.role(who, "the first person whom {} told you to ask")
    if builder.rng.chance(0.35):
        approval = builder.arrives(who, topic, f"Yes, {topic} is approved.", asked, delay)
        builder.before_reply.append(approval)
        return
    if builder.rng.chance(0.6):
        text = f"On another matter, {builder.topic()} is approved."
        builder.happen("chats.receive", asked, delay, sender=who, text=text)
    deputy = builder.detail(who, "deputy")
    builder.tell(deputy, topic, by="email", after=[asked], within=_due_at(60 * minutes))


TRAIN = (on_the_dot, flash_sale)
TEST = (embargo, chase)
