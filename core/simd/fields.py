"""Which fields of a struct a stage reads and writes, since only those are copied for a lane.

A use of the struct that this can't follow would give a wrong result in silence, so it is refused.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from numba.core import ir
from numba.core.compiler import run_frontend

from ..jit import is_rule

RuleFunction = Callable[..., Any]
_STATE, _PARAMS = range(2)  # The places of a stage's arguments.
_MERE_NAMES = (ir.Var, ir.Arg, ir.Const, ir.Global, ir.FreeVar)


@dataclass
class FieldUse:
    """The names of the fields of a struct that a rule touches at all, and that it assigns."""

    used: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)
    """An array field that is changed item by item counts only as used, and sets ``sets_items``."""
    sets_items: bool = False

    def include(self, other: "FieldUse") -> None:
        self.used |= other.used
        self.assigned |= other.assigned
        self.sets_items |= other.sets_items


class _RuleBody:
    """A rule's statements, in Numba's intermediate form."""

    def __init__(self, function: RuleFunction) -> None:
        self.statements: list[ir.Stmt] = []
        for block in run_frontend(function).blocks.values():
            self.statements += block.body
        self._assignments: dict[str, list[ir.Inst]] = {}
        for statement in self.statements:
            if isinstance(statement, ir.Assign):
                self._assignments.setdefault(statement.target.name, []).append(statement.value)

    def origins(self, variable: ir.Var, *visited: str) -> Iterator[ir.Inst]:
        """All that the variable may hold, followed through other variables."""
        if variable.name in visited:
            return
        for value in self._assignments.get(variable.name, ()):
            if isinstance(value, ir.Var):
                yield from self.origins(value, variable.name, *visited)
            else:
                yield value

    def is_argument(self, variable: ir.Var, position: int) -> bool:
        """Whether the variable may hold the rule's argument at this position."""
        origins = self.origins(variable)
        return any(isinstance(origin, ir.Arg) and origin.index == position for origin in origins)


_body_of = cache(_RuleBody)


@cache
def fields_of(function: RuleFunction, position: int) -> FieldUse:
    """What a rule, with all that it calls, does to the struct in this argument."""
    body = _body_of(function)
    use = FieldUse()
    for statement in body.statements:
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            use.sets_items = True

        # Skip what only copies a name, or doesn't involve the struct. A closure might hide it.
        value = statement.value if isinstance(statement, ir.Assign) else statement
        if isinstance(value, _MERE_NAMES):
            continue
        operation = value.op if isinstance(value, ir.Expr) else None
        has_struct = any(body.is_argument(variable, position) for variable in value.list_vars())
        if not has_struct and operation != "make_function":
            continue

        # The struct may have a field read or assigned, or be passed to another rule.
        if operation == "getattr":
            use.used.add(value.attr)
        elif isinstance(value, ir.SetAttr) and not body.is_argument(value.value, position):
            use.used.add(value.attr)
            use.assigned.add(value.attr)
        elif operation == "call" and not value.kws and not value.vararg:
            callee = _called_rule(function, value)
            for index, argument in enumerate(value.args):
                if body.is_argument(argument, position):
                    use.include(fields_of(callee, index))
        else:
            raise _refusal(function, value.loc, "uses its struct in a way that can't be followed")
    return use


def _called_rule(function: RuleFunction, call: ir.Expr) -> RuleFunction:
    """The rule that this call in ``function`` runs. Any other callee is refused."""
    callee, *others = _body_of(function).origins(call.func)
    if others or not isinstance(callee, ir.Global) or not is_rule(callee.value):
        raise _refusal(function, call.loc, "passes its struct to what isn't a named rule")
    return callee.value


def check_condition(condition: RuleFunction) -> None:
    """Refuse a condition that changes anything."""
    for position in (_STATE, _PARAMS):
        use = fields_of(condition, position)
        if use.assigned or use.sets_items:
            raise _refusal(condition, None, "changes a struct that it may only read")


def check_effect(effect: RuleFunction) -> None:
    """Refuse an effect that can't be followed, or that changes the parameters."""
    fields_of(effect, _STATE)
    if fields_of(effect, _PARAMS).assigned:
        raise _refusal(effect, None, "changes a struct that it may only read")


def _refusal(function: RuleFunction, place: ir.Loc | None, fault: str) -> TypeError:
    code = function.__code__
    line = place.line if place else code.co_firstlineno
    return TypeError(
        f"{code.co_name} ({code.co_filename}:{line}) {fault}. In a stage, write state.field, and "
        "pass state only by position to a rule that has a plain global name"
    )
