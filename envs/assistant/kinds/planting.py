"""Putting data into the apps, before a task begins."""

from ..device import day
from ..tables import Row
from ..universe import Universe

_SMALL_TALK = (
    "Thanks for last week, it was a great help.",
    "Are you around on Friday?",
    "I have put the photos in the shared album.",
    "Running ten minutes late, start without me.",
    "Good luck with the move!",
)


def slug(topic: str) -> str:
    """A topic as it is written in a path."""
    return topic.lower().replace(" ", "-")


class Planter:
    """Draws values, and plants rows in a universe's apps."""

    def __init__(self, universe: Universe) -> None:
        self.universe = universe
        self.rng = universe.rng

    def topic(self) -> str:
        """A new two-word name, for a project, a brand or a place."""
        return self.universe.topic()

    def goods(self) -> str:
        """A new name for a product."""
        return f"{self.topic()} {self.rng.pick(self.universe.words['goods'])}"

    def codes(self, count: int) -> list[str]:
        """Different codes of six digits."""
        return [str(code) for code in self.rng.several(range(100_000, 1_000_000), count)]

    def random_id(self, app: str, table: str) -> str:
        """An id for a row of one of an app's tables, which tells nothing about the row."""
        subject = str(self.rng.between(0, 2**48))
        return getattr(self.universe[app], table).new_id(subject)

    def past_time(self, days_ago: int) -> str:
        """A timestamp in the daytime, this many days before the episode's first."""
        hour, minute = divmod(self.rng.between(8 * 60, 19 * 60), 60)
        return f"{day(-days_ago)} {hour:02}:{minute:02}:00"

    def future_day_and_hour(self) -> tuple[str, int]:
        """A date well ahead, and an hour of the working day."""
        return day(self.rng.between(30, 200)), self.rng.between(9, 15)

    def slot(self) -> str:
        """A start for an event: well ahead, and on the hour or the half hour."""
        date, hour = self.future_day_and_hour()
        minute = self.rng.pick(("00", "30"))
        return f"{date} {hour:02}:{minute}"

    def email(self, sender: Row, subject: str, body: str, days_ago: int) -> str:
        """Plant an email, and return its id."""
        email_id = self.random_id("email", "mail")
        self.universe["email"].receive(sender, subject, body, self.past_time(days_ago), email_id)
        return email_id

    def chat(self, sender: Row, text: str, days_ago: int) -> None:
        """Plant a chat message."""
        self.universe["chats"].receive(sender, text, self.past_time(days_ago))

    def event(self, title: str, organiser: str, start: str = "", **details: object) -> Row:
        """Plant a calendar event, and return it."""
        event_id = self.random_id("calendar", "events")
        start = start or self.slot()
        return self.universe["calendar"].enter(event_id, title, start, organiser, **details)

    def file(self, topic: str, name: str, text: str, owner: str = "me") -> str:
        """Plant a file in the topic's folder, and return its path."""
        path = f"/projects/{slug(topic)}/{name}.txt"
        self.universe["files"].enter(path, text, owner)
        return path

    def todo(self, title: str, assignee: str = "me", status: str = "open") -> str:
        """Plant a to-do item, and return its id."""
        todo_id = self.random_id("todo", "items")
        self.universe["todo"].enter(todo_id, title, assignee, status)
        return todo_id

    def product(
        self, name: str, price: int = 0, stock: int = 20, seller: str = "", courier: str = ""
    ) -> Row:
        """Plant a listing, and return it. With no price, one is drawn."""
        return self.universe["shop"].products.put(
            {
                "id": self.random_id("shop", "products"),
                "name": name,
                "price": price or self.rng.between(8, 90),
                "stock": stock,
                "seller": seller or "Central Stores",
                "_courier": courier or "Parcel Post",
            }
        )

    def order(self, product: Row, recipient: Row, status: str) -> Row:
        """Plant an order for a few of a product, and return it."""
        order_id = self.random_id("shop", "orders")
        quantity = self.rng.between(1, 4)
        return self.universe["shop"].enter(order_id, product, quantity, recipient["name"], status)


def fill_in_background(universe: Universe) -> None:
    """Give a new universe an everyday life that no request is about."""
    planter = Planter(universe)
    rng = universe.rng
    people = [universe.person() for _ in range(6)]
    for person, text in zip(people, rng.shuffled(_SMALL_TALK), strict=False):
        planter.chat(person, text, days_ago=rng.between(1, 20))
    for person in people[:3]:
        topic = planter.topic()
        body = f"My notes on {topic} are in the project folder."
        planter.email(person, f"{topic} notes", body, days_ago=10)
        city = rng.pick(universe.words["cities"])
        planter.file(topic, "notes", f"Next stop: {city}.", owner=person["name"])
        planter.event(f"{topic} catch-up", person["name"], guests=[people[-1]["name"]])
        planter.todo(f"Read the {topic} notes")
        planter.order(planter.product(planter.goods()), person, "delivered")
