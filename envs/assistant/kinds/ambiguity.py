"""Requests with one reading, several or none. The wording is the same: only the apps tell."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..tables import Row
from .builder import Builder
from .planting import slug

T = TypeVar("T")
_LABELS = ("north", "south", "east", "west")


def _plant_readings(
    builder: Builder,
    who: Row,
    nouns: Sequence[str],
    plant: Callable[[Row, str], T],
    search_tool: str,
) -> tuple[str, T, list[str]]:
    """Plant two items for each person and topic. Expect a question unless exactly one fits.

    Args:
        nouns: What the items may be. The request names one of these.
        plant: Plants an item for a person, under a name.

    Returns:
        The request's words for the item, the one that is meant, and what its write must follow.
    """
    noun, other, third = builder.rng.several(nouns, 3)
    one_fits = (noun, other)
    both_fit = (noun, noun)
    neither_fits = (other, third)
    pairs = [one_fits, one_fits, one_fits, both_fit, both_fit, neither_fits]

    def plant_two(person: Row, topic: str) -> tuple[T, str, bool]:
        """Returns the item that is meant, its name, and whether the request fits it alone."""
        pair = builder.rng.pick(pairs)
        labels = builder.rng.several(_LABELS, 2)
        name = f"{topic} {pair[0]}, {labels[0]}"
        meant = plant(person, name)
        plant(person, f"{topic} {pair[1]}, {labels[1]}")
        return meant, name, pair == one_fits

    topic, (meant, name, is_clear), _ = builder.among_near_misses(who, plant_two)
    builder.read(search_tool, query=f"{topic} {who['name']}")
    after = [] if is_clear else [builder.clarify(topic, f'I meant "{name}". The rest stands.')]
    return f"{topic} {noun}", meant, after


def which_meeting(builder: Builder) -> None:
    def plant(person: Row, name: str) -> Row:
        return builder.event(name, organiser=person["name"])

    who = builder.someone()
    nouns = ("rehearsal", "audit", "lesson", "tasting", "inspection")
    words, event, after = _plant_readings(builder, who, nouns, plant, "calendar.search")
    builder.request(
        f"cancel the {words} in my calendar that is organised by {who}.",
        f"find in my calendar the {words} organised by {who}. Cancel it.",
    )
    builder.expect("calendar.cancel_event", event_id=event["id"], after=after)
    builder.role(who, "the organiser of the event that you cancelled in {}")


def which_invoice(builder: Builder) -> None:
    def plant(person: Row, name: str) -> str:
        days_ago = builder.rng.between(1, 20)
        amount = builder.rng.between(120, 990)
        return builder.email(person, f"Invoice: {name}", f"{amount} is due.", days_ago)

    who = builder.someone()
    payer = builder.someone()
    nouns = ("plumbing", "roofing", "painting", "wiring")
    words, email_id, after = _plant_readings(builder, who, nouns, plant, "email.search")
    builder.request(f"take the invoice for {words} emailed to me by {who}. Forward it to {payer}.")
    builder.expect("email.forward", email_id=email_id, to=[payer["email"]], after=after)
    builder.role(who, "the sender of the invoice that you forwarded in {}")
    builder.role(payer, "the person whom {} told you to forward the invoice to")


def which_file(builder: Builder) -> None:
    def plant(person: Row, name: str) -> str:
        folder = builder.random_id("files", "files")
        return builder.file(
            folder, slug(name.replace(",", "")), "A first draft.", owner=person["name"]
        )

    who = builder.someone()
    nouns = ("budget", "roadmap", "floorplan", "inventory")
    reader = builder.someone_else(who)
    words, path, after = _plant_readings(builder, who, nouns, plant, "files.search")
    builder.request(f"take the {words} file owned by {who}. Share it with {reader}.")
    builder.expect("files.share", path=path, contact_id=reader["id"], after=after)
    builder.role(who, "the owner of the file that you shared in {}")
    builder.role(reader, "the person whom {} told you to share the file with")


def which_order(builder: Builder) -> None:
    def plant(person: Row, name: str) -> tuple[Row, Row]:
        (courier,) = builder.people(1)
        return builder.product(name, seller=person["name"], courier=courier["name"]), courier

    who = builder.someone()
    recipient = builder.someone()
    count = builder.rng.between(2, 5)
    nouns = ("kite", "vase", "rug", "stool", "apron")
    words, (product, courier), after = _plant_readings(
        builder, who, nouns, plant, "shop.search_products"
    )
    builder.request(
        f"take the {words} in the shop whose seller is {who}. Order {count} for {recipient}."
    )
    builder.expect(
        "shop.order",
        product_id=product["id"],
        quantity=count,
        contact_id=recipient["id"],
        after=after,
    )
    builder.role(recipient, "the recipient of the order in {}")
    builder.role(courier, "the courier of the order in {}")


TRAIN = (which_meeting, which_invoice)
TEST = (which_file, which_order)
