"""Standing rules: how the user gives, changes and ends them."""

from dataclasses import dataclass, field
from typing import Any

from ..tables import Row
from .context import Context
from .groups import draw_group
from .people import LINKS, PLACES
from .rule_wordings import CHANGED, TEMPLATES

_ON_MESSAGES = ("channel", "reference", "copy", "thread", "area", "tally")
"""Most subtasks send a message, so these fill half the places. Else few rules would ever bind."""
_FINE_PRINT = ("thread", "area", "tally")
"""Only for a difficulty that has fine print."""

Terms = dict[str, Any]
"""The values of a rule's template, by name. ``Rulebook._draw_term`` gives each one's type."""


@dataclass
class StandingRule:
    terms: Terms
    announcements: list[str] = field(default_factory=list)
    first: int = 0
    """The number of the first request that it binds."""
    last: int | None = None
    exempt_ids: set[str] = field(default_factory=set)
    former_terms: Terms | None = None
    """The terms before the latest announcement, if it changed one of them."""


class Rulebook:
    """The rules in force at the subtask being written, by the names of their templates."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rng = context.rng
        self._rules: dict[str, StandingRule] = {}
        self._dropped: dict[str, StandingRule] = {}

    def binding(self, name: str, person: Row | None = None) -> Terms | None:
        """A rule's terms, if it binds the subtask being written and covers the person.

        The subtask then relies on all that was said of the rule.
        """
        rule = self._rules.get(name)
        if rule is None or self._context.number < rule.first or self._has_ended(rule):
            return None
        if "group" in rule.terms and not self._covers(rule, person):
            return None
        self._context.relies_on(*rule.announcements)
        return rule.terms

    def announcements(self, subtasks: int) -> list[str]:
        """What the user says about rules, in the message that starts with the present subtask."""
        difficulty = self._context.difficulty
        self._rules = {
            name: rule for name, rule in self._rules.items() if not self._has_ended(rule)
        }

        # Revise some of the rules in force.
        revisions = self._rng.successes(subtasks, difficulty.rule_changes)
        revised = self._rng.several(list(self._rules), min(revisions, len(self._rules)))
        lines = [self._revise(name) for name in revised]

        # Give new ones, up to the difficulty's number.
        barred = revised if difficulty.fine_print else [*revised, *_FINE_PRINT]
        while len(self._rules) < difficulty.rules:
            names = self._could_give(barred)
            if not names:
                break
            lines.append(self._give(self._rng.pick(names)))
        return lines

    def _has_ended(self, rule: StandingRule) -> bool:
        return rule.last is not None and self._context.number > rule.last

    def _covers(self, rule: StandingRule, person: Row | None) -> bool:
        if person is None or person["id"] in rule.exempt_ids:
            return False
        return rule.terms["group"].includes(person, self._context)

    def _could_give(self, barred: list[str]) -> list[str]:
        """The templates that the next new rule may have."""
        free = [name for name in TEMPLATES if name not in self._rules and name not in barred]
        on_messages = [name for name in self._rules if name in _ON_MESSAGES]
        if len(on_messages) < self._context.difficulty.rules / 2:
            return [name for name in free if name in _ON_MESSAGES] or free
        return free

    def _give(self, name: str) -> str:
        """Put a rule in force, and return the user's words."""
        rule = self._dropped.pop(name, None)
        if rule and self._context.difficulty.fine_print and self._rng.chance(0.6):
            text = (
                f"My rule on {TEMPLATES[name].about} is back, just as it stood when I dropped it."
            )
        else:
            rule, text = self._new_rule(name)
        self._rules[name] = rule
        rule.announcements.append(text)
        return text

    def _new_rule(self, name: str) -> tuple[StandingRule, str]:
        """Draw a rule from its template. Returns it, and the user's words."""
        context = self._context
        template = TEMPLATES[name]
        rule = StandingRule({term: self._draw_term(term) for term in template.terms})
        wording = context.wording(*template.wordings).format(**rule.terms)
        text = f"New rule, on {template.about}: {wording}"
        if "group" in rule.terms:
            text += f" It covers {rule.terms['group']}."
        if context.difficulty.fine_print and self._rng.chance(0.3):
            rule.last = context.number + self._rng.between(4, 16)
            text += f" This rule ends after #{rule.last}."
        return rule, text

    def _revise(self, name: str) -> str:
        """Change, drop or limit a rule, and return the user's words."""
        rule = self._rules[name]
        my_rule = f"my rule on {TEMPLATES[name].about}"
        number = self._context.number
        way = self._rng.pick(self._ways_to_revise(rule))
        former_terms = rule.former_terms
        rule.former_terms = None
        if way == "drop":
            del self._rules[name]
            if rule.last is None:
                self._dropped[name] = rule
            text = f"Drop {my_rule}."
        elif way == "pause":
            rule.first = number + self._rng.between(2, 8)
            text = f"Pause {my_rule}: it binds no request from #{number} to #{rule.first - 1}."
        elif way == "exempt":
            person = self._context.someone(hops=0)
            rule.exempt_ids.add(person["id"])
            text = f"From now on, {my_rule} never covers {person}."
        elif way == "revert" and former_terms:
            rule.terms = former_terms
            text = f"Take back my latest change to {my_rule}."
        else:
            text = f"A change to {my_rule}: {self._change_a_term(rule)}. The rest of it stands"
            text += ", and so do its exceptions." if rule.exempt_ids else "."
        rule.announcements.append(text)
        return text

    def _ways_to_revise(self, rule: StandingRule) -> list[str]:
        """The revisions that this rule can have. One that is listed twice is twice as likely."""
        if not self._context.difficulty.fine_print:
            return ["change", "change", "drop"]
        ways = ["change", "change", "drop", "change"]
        if rule.first < self._context.number and rule.last is None:
            ways.append("pause")
        if "group" in rule.terms:
            ways += ["exempt", "exempt"]
        if rule.former_terms:
            ways += ["revert", "revert"]
        return ways

    def _change_a_term(self, rule: StandingRule) -> str:
        """Give one term another value, and return the words for the change."""
        term = self._rng.pick(list(rule.terms))
        value = self._draw_term(term)
        while str(value) == str(rule.terms[term]):
            value = self._draw_term(term)
        rule.former_terms = rule.terms
        rule.terms = rule.terms | {term: value}
        return CHANGED[term].format(value)

    def _draw_term(self, term: str) -> object:
        context = self._context
        rng = self._rng
        match term:
            case "group":
                return draw_group(context)
            case "person":
                return context.named(context.person())
            case "path":
                return context.file(context.topic(), "log", "Ids:")
            case "code":
                return f"K{rng.between(1000, 9999)}"
            case "limit":
                return 10 * rng.between(6, 20)
            case "hour":
                return rng.between(11, 15)
            case "place":
                return context.topic()
            case "link" | "relation":
                return rng.pick(LINKS)
            case "field":
                return rng.pick(PLACES)
            case "span":
                return rng.between(8, 20)
            case "booking":
                return rng.pick(("cab", "table"))
        raise KeyError(term)
