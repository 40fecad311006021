"""Standing rules: what each demands of a write, and how the user gives, changes and ends them."""

from dataclasses import dataclass, field
from typing import Any

from ..checks import Anything, Only
from ..scenario import Call
from ..tables import Row
from .context import Context
from .groups import draw_group
from .people import LINKS, PLACES
from .rule_wordings import CHANGED, TEMPLATES

_ON_MESSAGES = ("channel", "reference", "copy", "thread", "area", "tally")
"""Most subtasks send a message, so these fill half the places. Else few rules would ever bind."""
_FINE_PRINT = ("thread", "area", "tally")
_TEXTS = {"chats.send": "text", "email.send": "body", "email.forward": "note"}
_CANCELS = ("shop.cancel_order", "calendar.cancel_event", "bookings.cancel")


@dataclass
class Rule:
    terms: dict[str, Any]
    said: list[str] = field(default_factory=list)
    """Every announcement about it."""
    first: int = 0
    last: int | None = None
    """It binds the requests with these numbers and those between."""
    exempt: set[str] = field(default_factory=set)
    before: dict[str, Any] | None = None
    """The terms before the latest announcement, if that changed one."""


class Rulebook:
    """The rules in force at the subtask being written, by template."""

    def __init__(self, context: Context) -> None:
        self._c, self._rng = context, context.rng
        self.rules: dict[str, Rule] = {}
        self.invited: set[tuple[str, str]] = set()
        """Each event's guests, as pairs of ids."""
        self._withdrawn: dict[str, Rule] = {}

    def announcements(self, subtasks: int) -> list[str]:
        """What the user says about rules, in the message that starts with the present subtask."""
        level, number, rules = self._c.difficulty, self._c.number, self.rules
        for name in [name for name, x in rules.items() if x.last is not None and x.last < number]:
            del rules[name]
        count = sum(self._rng.chance(level.rule_changes) for _ in range(subtasks))
        changed = self._rng.several(list(rules), min(count, len(rules)))
        lines = [self._revise(name) for name in changed]
        barred = [*changed, *(() if level.fine_print else _FINE_PRINT)]
        while len(rules) < level.rules and (
            free := [name for name in TEMPLATES if name not in rules and name not in barred]
        ):
            if 2 * sum(name in rules for name in _ON_MESSAGES) < level.rules:
                free = [name for name in free if name in _ON_MESSAGES] or free
            lines.append(self._give(self._rng.pick(free)))
        return lines

    def _give(self, name: str) -> str:
        template, rng, fine_print = TEMPLATES[name], self._rng, self._c.difficulty.fine_print
        if (rule := self._withdrawn.pop(name, None)) and fine_print and rng.chance(0.6):
            text = f"My rule on {template.about} is back, just as it stood when I dropped it."
        else:
            rule = Rule({term: self._draw(term) for term in template.terms})
            wording = self._c.wording(*template.wordings).format(**rule.terms)
            text = f"New rule, on {template.about}: {wording}"
            if "group" in rule.terms:
                text += f" It covers {rule.terms['group']}."
            if fine_print and rng.chance(0.3):
                rule.last = self._c.number + rng.between(4, 16)
                text += f" This rule ends after #{rule.last}."
        self.rules[name] = rule
        rule.said.append(text)
        return text

    def _revise(self, name: str) -> str:
        rule, rng, about = self.rules[name], self._rng, f"my rule on {TEMPLATES[name].about}"
        before, rule.before, number = rule.before, None, self._c.number
        ways = ["change", "change", "drop"]
        if self._c.difficulty.fine_print:
            ways += ["change"] + ["pause"] * (rule.first < number and rule.last is None)
            ways += ["exempt"] * 2 * ("group" in rule.terms) + ["revert"] * 2 * bool(before)
        way = rng.pick(ways)
        if way == "drop":
            del self.rules[name]
            if rule.last is None:
                self._withdrawn[name] = rule
            text = f"Drop {about}."
        elif way == "pause":
            rule.first = number + rng.between(2, 8)
            text = f"Pause {about}: it binds no request from #{number} to #{rule.first - 1}."
        elif way == "exempt":
            person = self._c.someone(hops=0)
            rule.exempt.add(person["id"])
            text = f"From now on, {about} never covers {person}."
        elif way == "revert" and before:
            rule.terms = before
            text = f"Take back my latest change to {about}."
        else:
            term = rng.pick(list(rule.terms))
            while str(value := self._draw(term)) == str(rule.terms[term]):
                pass
            rule.before, rule.terms = rule.terms, rule.terms | {term: value}
            text = f"A change to {about}: {CHANGED[term].format(value)}. The rest of it stands"
            text += ", and so do its exceptions." if rule.exempt else "."
        rule.said.append(text)
        return text

    def _draw(self, term: str) -> Any:
        c, rng = self._c, self._rng
        match term:
            case "group":
                return draw_group(c)
            case "person":
                return c.named(c.person())
            case "path":
                return c.file(c.topic(), "log", "Ids:")
            case "code":
                return f"K{rng.between(1000, 9999)}"
            case "limit":
                return 10 * rng.between(6, 20)
            case "hour":
                return rng.between(11, 15)
            case "place":
                return c.topic()
            case "link" | "relation":
                return rng.pick(LINKS)
            case "field":
                return rng.pick(PLACES)
            case "span":
                return rng.between(8, 20)
        return rng.pick(("cab", "table"))

    def _binding(self, name: str, person: Row | None = None) -> dict[str, Any] | None:
        """A rule's terms, if it binds the subtask being written and covers the person."""
        rule, number = self.rules.get(name), self._c.number
        if rule is None or number < rule.first or (rule.last is not None and number > rule.last):
            return None
        if (group := rule.terms.get("group")) and (
            person is None or person["id"] in rule.exempt or not group.holds(self._c, person)
        ):
            return None
        self._c.relies_on(*rule.said)
        return rule.terms

    def quantity(self, person: Row | None, asked: int) -> int:
        return asked + bool(self._binding("spare", person))

    def rewritten(self, tool: str, args: Row, person: Row | None) -> Call:
        """The write that the rules make of a requested one, whose recipient is ``person``."""
        c, args = self._c, dict(args)
        if tool in _TEXTS and person:
            return self._message(tool, args, person)
        if tool == "shop.order":
            args["quantity"] = self.quantity(person, args["quantity"])
        elif tool == "calendar.add_event":
            terms = self._binding("venue")
            early = terms and _hour(args) < terms["hour"]
            args["place"] = terms["place"] if terms and early else args.get("place", "")
        elif tool == "todo.assign" and person and self._binding("escalate", person):
            c.look_up(manager := c.detail(person, "manager"))
            args["contact_id"] = manager["id"]
        return tool, args

    def _message(self, tool: str, args: Row, person: Row) -> Call:
        c, text = self._c, args[_TEXTS[tool]]
        text = text if isinstance(text, Only) else c.only(*getattr(text, "facts", [text]))
        values, recipients = [], [person]
        if tool == "chats.send" and self._binding("channel", person):
            tool, args = "email.send", {"to": [person["email"]], "subject": Anything("A message")}
        if terms := self._binding("reference", person):
            values.append(terms["code"])
        if self._binding("thread", person):
            if last := c.history.last_contact(person, "chat", "email"):
                c.relies_on(last.quote)
            values.append(f"T{last.number if last else 0}")
        if terms := self._binding("area", person):
            values.append(c.detail(c.detail(person, terms["link"]), "phone")[:3])
        if terms := self._binding("tally"):
            values.append(f"N{self._tally(person, **terms)}")
        if "to" in args and (terms := self._binding("copy", person)):
            c.look_up(terms["person"])
            recipients.append(terms["person"])
            args["to"] = [*args["to"], terms["person"]["email"]]
        text = text.with_tags(values, [each["name"] for each in recipients])
        return tool, args | {_TEXTS[tool]: text}

    def _tally(self, person: Row, span: int, relation: str, field: str) -> int:
        c = self._c
        records, own = c.history.latest(span), c.detail(person, field)
        c.relies_on(*(record.quote for record in records[:1]))
        sent = [x for record in records for what, x in record.contacts if what != "invitation"]
        related = [c.detail(each, relation, reread=False) for each in sent]
        return sum(c.detail(each, field, reread=False) == own for each in related)

    def further(self, tool: str, args: Row, person: Row | None, made: Row) -> Call | None:
        """The write that a rule adds to a requested one, which ``made`` something."""
        c = self._c
        if tool == "shop.order":
            if (terms := self._binding("ledger")) and made["total"] > terms["limit"]:
                return "files.append", {"path": terms["path"], "text": c.only(made["id"])}
        elif tool in _CANCELS and (terms := self._binding("cancellations")):
            return "files.append", {"path": terms["path"], "text": c.only(*args.values(), of_the_past=True)}
        elif tool == "calendar.invite" and person and self._binding("deputy", person):
            deputy = c.detail(person, "deputy")
            if (args["event_id"], deputy["id"]) not in self.invited:
                c.look_up(deputy)
                return tool, args | {"contact_id": deputy["id"]}
        elif tool == "files.share" and (terms := self._binding("reader", person)):
            c.look_up(terms["person"])
            return tool, args | {"contact_id": terms["person"]["id"]}
        elif tool == "calendar.move_event":
            if (terms := self._binding("moves")) and _hour(args) < terms["hour"]:
                return self._report(terms["person"], args["event_id"])
        elif (
            tool.startswith("bookings.")
            and (terms := self._binding("bookings"))
            and tool == f"bookings.{terms['booking']}"
        ):
            return self._report(terms["person"], made["id"])
        return None

    def _report(self, person: Row, key: str) -> Call:
        self._c.look_up(person)
        return self._message("chats.send", {"contact_id": person["id"], "text": key}, person)


def _hour(args: Row) -> int:
    return int(args["start"][11:13])
