"""The calendar, the to-do list and travel bookings."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ....core.calls import ToolError
from ..device import Device
from ..tables import Row, visible, words
from ..tools import App, Notice, Page, irreversible, read, write


def _checked_date_and_time(text: str) -> str:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None).isoformat(" ", "minutes")
    except ValueError:
        raise ValueError("must be a date and time such as 2031-05-17 14:30") from None


def _checked_date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("must be a date such as 2031-05-17") from None


DateAndTime = Annotated[str, AfterValidator(_checked_date_and_time)]
Day = Annotated[str, AfterValidator(_checked_date)]

Car = Literal["saloon", "estate", "electric", "van", "executive", "compact"]
Seating = Literal["terrace", "booth", "bar", "garden", "balcony", "fireside"]
Coach = Literal["front", "rear", "dining", "panorama", "family", "business"]
Room = Literal["single", "double", "twin", "suite", "studio", "loft"]


class Calendar(App):
    name = "calendar"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        brief = ("id", "title", "start", "organiser", "status")
        self.events = universe.table("event", brief=brief, order="start")

    def enter(self, key: str, title: str, start: str, organiser: str, **details: object) -> Row:
        """Store an event under this id. ``details`` replace the defaults."""
        event = {
            "id": key,
            "title": title,
            "start": start,
            "minutes": 60,
            "organiser": organiser,
            "guests": [],
            "place": "",
            "status": "on",
        }
        return self.events.put(event | details)

    def call_off(self, event_id: str) -> Notice:
        event = self.events.update(event_id, status="cancelled")
        return Notice("A calendar event changed", f"{event['title']} is cancelled")

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find events by title, organiser, guest or place, earliest first."""
        return self.events.search(query, page)

    @read
    def agenda(self, day: Day, page: Page = 1) -> Row:
        """The events on one day, given as YYYY-MM-DD."""
        found = [event for event in self.events.find(day) if event["start"].startswith(day)]
        return self.events.page(found, page)

    @read
    def get(self, event_id: str) -> Row:
        """An event in full, with its guests and place."""
        return visible(self.events.get(event_id))

    @write
    def add_event(
        self,
        title: str,
        start: DateAndTime,
        minutes: Annotated[int, Field(ge=1, le=1440)],
        place: str = "",
    ) -> Row:
        """Add an event. `start` is YYYY-MM-DD HH:MM."""
        key = self.events.new_id(words(title))
        return self.enter(key, title, start, "me", minutes=minutes, place=place)

    @write
    def move_event(self, event_id: str, start: DateAndTime) -> Row:
        """Give an event a new start, as YYYY-MM-DD HH:MM. Its length stays."""
        return visible(self.events.update(event_id, start=start))

    @irreversible
    def invite(self, event_id: str, contact_id: str) -> Row:
        """Invite a contact to an event."""
        guests = [*self.events.get(event_id)["guests"], self.universe.contact(contact_id)["name"]]
        return visible(self.events.update(event_id, guests=guests))

    @write
    def cancel_event(self, event_id: str) -> str:
        """Cancel an event."""
        if self.events.get(event_id)["status"] == "cancelled":
            raise ToolError("that event is already cancelled")
        self.events.update(event_id, status="cancelled")
        return "cancelled"


class Todo(App):
    name = "todo"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        self.items = universe.table("todo", order="title")

    def enter(self, key: str, title: str, assignee: str = "me", status: str = "open") -> Row:
        """Store a to-do item under this id."""
        return self.items.put({"id": key, "title": title, "assignee": assignee, "status": status})

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find to-do items by title, assignee or status."""
        return self.items.search(query, page)

    @write
    def add(self, title: str) -> Row:
        """Add a to-do item."""
        return self.enter(self.items.new_id(words(title)), title)

    @irreversible
    def assign(self, todo_id: str, contact_id: str) -> Row:
        """Hand a to-do item to a contact, who is told."""
        return self.items.update(todo_id, assignee=self.universe.contact(contact_id)["name"])

    @write
    def complete(self, todo_id: str) -> Row:
        """Mark a to-do item as done."""
        return self.items.update(todo_id, status="done")

    @write
    def delete(self, todo_id: str) -> str:
        """Delete a to-do item."""
        self.items.remove(todo_id)
        return "deleted"


class Bookings(App):
    """A booking doesn't keep its car, seating, coach or room.

    So a scenario can grade one as a preference that must be remembered, and can't be looked up.
    """

    name = "bookings"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        self.booked = universe.table("booking", order="place")

    def reference(self, kind: str, place: str) -> str:
        """The id that the next such booking will get."""
        return self.booked.new_id(f"{kind} {words(place)}")

    def _book(self, kind: str, place: str, **details: object) -> Row:
        booking = {"id": self.reference(kind, place), "kind": kind, "place": place, "status": "on"}
        return self.booked.put(booking | details)

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find bookings by kind or place."""
        return self.booked.search(query, page)

    @irreversible
    def cab(self, place: str, car: Car | None = None) -> Row:
        """Book a cab to a place, given by its name alone."""
        return self._book("cab", place)

    @irreversible
    def table(
        self, place: str, guests: Annotated[int, Field(ge=1, le=40)], seating: Seating | None = None
    ) -> Row:
        """Book a table at a restaurant, given by its name alone."""
        return self._book("table", place, guests=guests)

    @irreversible
    def train(self, place: str, coach: Coach | None = None) -> Row:
        """Book an open train ticket to a city."""
        return self._book("train", place)

    @irreversible
    def hotel(
        self, place: str, nights: Annotated[int, Field(ge=1, le=30)], room: Room | None = None
    ) -> Row:
        """Book an open-dated hotel stay in a city."""
        return self._book("hotel", place, nights=nights)

    @irreversible
    def cancel(self, booking_id: str) -> Row:
        """Cancel a booking."""
        if self.booked.get(booking_id)["status"] == "cancelled":
            raise ToolError("that booking is already cancelled")
        return self.booked.update(booking_id, status="cancelled")
