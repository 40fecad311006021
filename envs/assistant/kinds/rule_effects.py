"""What the standing rules demand of a write. ``rule_wordings`` has each in the user's words."""

from ..checks import Anything, Only
from ..scenario import Call
from ..tables import Row
from .context import Context
from .rules import Rulebook
from .things import OwnThings

_TEXT_ARGUMENT = {"chats.send": "text", "email.send": "body", "email.forward": "note"}
_CANCELS = ("shop.cancel_order", "calendar.cancel_event", "bookings.cancel")


class RuleEffects:
    """Applies the rules in force to the writes of the subtask being written."""

    def __init__(self, context: Context, rulebook: Rulebook, own_things: OwnThings) -> None:
        self._context = context
        self._rulebook = rulebook
        self._own_things = own_things

    def quantity(self, recipient: Row | None, asked: int) -> int:
        """How many to order, when so many are asked for."""
        return asked + 1 if self._rulebook.binding("spare", recipient) else asked

    def rewritten(self, tool: str, args: Row, recipient: Row | None) -> Call:
        """The write that the rules make of a requested one."""
        if tool in _TEXT_ARGUMENT and recipient:
            return self._message(tool, args, recipient)
        if tool == "shop.order":
            return tool, args | {"quantity": self.quantity(recipient, args["quantity"])}
        if tool == "calendar.add_event":
            return tool, args | {"place": self._place_of_event(args)}
        if tool == "todo.assign" and recipient and self._rulebook.binding("escalate", recipient):
            manager = self._context.detail(recipient, "manager")
            self._context.look_up(manager)
            return tool, args | {"contact_id": manager["id"]}
        return tool, args

    def further_write(self, tool: str, args: Row, recipient: Row | None) -> Call | None:
        """The write that a rule adds to a requested one, which has just been expected."""
        if tool == "shop.order":
            return self._log_large_order(self._own_things.latest)
        cancellation_log = self._rulebook.binding("cancellations") if tool in _CANCELS else None
        if cancellation_log:
            cancelled_id = self._context.only(*args.values(), of_the_past=True)
            return "files.append", {"path": cancellation_log["path"], "text": cancelled_id}
        if tool == "calendar.invite" and recipient:
            return self._invite_deputy(args, recipient)
        if tool == "files.share":
            return self._share_with_reader(args, recipient)
        if tool == "calendar.move_event":
            return self._report_move(args)
        if tool.startswith("bookings."):
            return self._report_booking(tool.removeprefix("bookings."))
        return None

    def _place_of_event(self, args: Row) -> str:
        """A new event's place: the venue rule's if it starts early, or else the one asked for."""
        terms = self._rulebook.binding("venue")
        if terms and _starting_hour(args) < terms["hour"]:
            return terms["place"]
        return args.get("place", "")

    def _message(self, tool: str, args: Row, recipient: Row) -> Call:
        """A chat message or an email, with its channel, tags and copies."""
        text = args[_TEXT_ARGUMENT[tool]]
        if not isinstance(text, Only):  # A user's kind may give a plain value, or Mentions.
            text = self._context.only(*getattr(text, "facts", [text]))

        # A chat message may have to go by email.
        if tool == "chats.send" and self._rulebook.binding("channel", recipient):
            tool = "email.send"
            args = {"to": [recipient["email"]], "subject": Anything("A message")}

        # The text gains tags, and an email may gain a second recipient.
        tags = self._tags(recipient)
        names = [recipient["name"]]
        copying = self._rulebook.binding("copy", recipient) if "to" in args else None
        if copying:
            copied = copying["person"]
            self._context.look_up(copied)
            names.append(copied["name"])
            args = args | {"to": [*args["to"], copied["email"]]}
        return tool, args | {_TEXT_ARGUMENT[tool]: text.with_tags(tags, names)}

    def _tags(self, recipient: Row) -> list[str]:
        """The values that rules add to a message."""
        context = self._context
        tags = []
        reference = self._rulebook.binding("reference", recipient)
        if reference:
            tags.append(reference["code"])
        if self._rulebook.binding("thread", recipient):
            tags.append(f"T{self._last_request_written_to(recipient)}")
        area = self._rulebook.binding("area", recipient)
        if area:
            linked = context.detail(recipient, area["link"])
            area_code = context.detail(linked, "phone")[:3]
            tags.append(area_code)
        tally = self._rulebook.binding("tally")
        if tally:
            tags.append(f"N{self._tally(recipient, **tally)}")
        return tags

    def _last_request_written_to(self, person: Row) -> int:
        """The number of the last request that sent the person a chat or an email. 0 for none."""
        record = self._context.history.last_sending(person, "chat", "email")
        if record is None:
            return 0
        self._context.relies_on(record.quote)
        return record.number

    def _tally(self, recipient: Row, span: int, relation: str, field: str) -> int:
        """The number in a tally tag.

        It counts the messages of the last ``span`` requests that went to someone whose ``relation``
        (manager or deputy) has the same ``field`` (city or company) as ``recipient``.
        """
        context = self._context
        records = context.history.latest(span)
        recipients_own = context.detail(recipient, field)
        if records:
            context.relies_on(records[0].quote)
        written_to = [person for record in records for person in record.recipients("chat", "email")]
        relations = [context.detail(person, relation, reread=False) for person in written_to]
        details = [context.detail(person, field, reread=False) for person in relations]
        return details.count(recipients_own)

    def _log_large_order(self, order: Row) -> Call | None:
        terms = self._rulebook.binding("ledger")
        if not terms or order["total"] <= terms["limit"]:
            return None
        return "files.append", {"path": terms["path"], "text": self._context.only(order["id"])}

    def _invite_deputy(self, args: Row, guest: Row) -> Call | None:
        if not self._rulebook.binding("deputy", guest):
            return None
        deputy = self._context.detail(guest, "deputy")
        if (args["event_id"], deputy["id"]) in self._own_things.invitations:
            return None
        self._context.look_up(deputy)
        return "calendar.invite", args | {"contact_id": deputy["id"]}

    def _share_with_reader(self, args: Row, recipient: Row | None) -> Call | None:
        terms = self._rulebook.binding("reader", recipient)
        if not terms:
            return None
        self._context.look_up(terms["person"])
        return "files.share", args | {"contact_id": terms["person"]["id"]}

    def _report_move(self, args: Row) -> Call | None:
        terms = self._rulebook.binding("moves")
        if not terms or _starting_hour(args) >= terms["hour"]:
            return None
        return self._report(terms["person"], args["event_id"])

    def _report_booking(self, kind: str) -> Call | None:
        terms = self._rulebook.binding("bookings")
        if not terms or kind != terms["booking"]:
            return None
        return self._report(terms["person"], self._own_things.latest["id"])

    def _report(self, person: Row, thing_id: str) -> Call:
        """A chat message with the id, which the rules on messages bind in their turn."""
        self._context.look_up(person)
        return self._message("chats.send", {"contact_id": person["id"], "text": thing_id}, person)


def _starting_hour(args: Row) -> int:
    """The hour in an event's ``start``, which is written YYYY-MM-DD HH:MM."""
    return int(args["start"][11:13])
