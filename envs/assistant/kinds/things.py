"""The events, orders, to-dos and bookings that the agent will have made, if it does as asked."""

from ..tables import Row, words
from .context import Context

_LARGEST_ORDER = 30  # Orders copy each other's quantities, and a rule may add one each time.


class OwnThings:
    """Follows the expected writes, so that later requests can build on their results.

    A thing is the write's arguments with an ``id`` and a ``type``. One that is ``gone`` is never
    referred to again.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_id: dict[str, Row] = {}
        self.latest: Row = {}
        """What the latest expected write made or changed."""
        self.new_prices: dict[str, int] = {}
        """By listing, prices that will have changed by the time of the order."""
        self.invitations: set[tuple[str, str]] = set()
        """Each as an event's id and a contact's."""

    def adopt(self, thing: Row) -> None:
        """Follow a thing that was planted."""
        self._by_id[thing["id"]] = thing

    def follow(self, tool: str, args: Row) -> None:
        """Keep the things as they will stand after this write."""
        universe = self._context.universe
        match tool:
            case "calendar.add_event":
                event_id = universe["calendar"].events.new_id(words(args["title"]))
                self._keep("added", args | {"type": "event", "id": event_id})
            case "shop.order":
                self._keep("placed", self._order(args))
            case "todo.add":
                todo_id = universe["todo"].items.new_id(words(args["title"]))
                self._keep("added", args | {"type": "to-do", "id": todo_id, "holder": None})
            case "bookings.cab" | "bookings.table":
                kind = tool.removeprefix("bookings.")
                booking_id = universe["bookings"].reference(kind, args["place"])
                self._keep("made", args | {"type": "booking", "id": booking_id, "kind": kind})
            case "calendar.move_event" if args["event_id"] in self._by_id:
                event = self._by_id[args["event_id"]]
                event["start"] = args["start"]
                self._keep("moved", event)
            case "todo.assign":
                self.latest = self._by_id.get(args["todo_id"], {})
                self.latest["holder"] = self._context.cast.cards.get(args["contact_id"])
            case "calendar.invite":
                self.invitations.add((args["event_id"], args["contact_id"]))
            case _ if "cancel" in tool or tool in ("todo.complete", "todo.delete"):
                for thing_id in map(str, args.values()):
                    if thing_id in self._by_id:
                        self._by_id[thing_id]["gone"] = True

    def _order(self, args: Row) -> Row:
        """The order that a ``shop.order`` with these arguments will make."""
        shop = self._context.universe["shop"]
        product = shop.products.get(args["product_id"])
        price = self.new_prices.get(product["id"], product["price"])
        return args | {
            "type": "order",
            "id": shop.orders.new_id(product["id"]),
            "total": args["quantity"] * price,
            "gone": args["quantity"] > _LARGEST_ORDER,
        }

    def _keep(self, verb: str, thing: Row) -> None:
        """Make a thing the latest, and record the phrase by which later requests may call it."""
        self._by_id[thing["id"]] = thing
        self.latest = thing
        phrase = f"the {thing['type']} that you {verb} in {{}}"
        by_phrase = self._context.record.things
        is_ambiguous = phrase in by_phrase
        by_phrase[phrase] = None if is_ambiguous else thing
