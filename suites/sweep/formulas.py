"""Arithmetic on measures, such as ``hazard(lead=12) / hazard(lead=3)``. Nothing is executed."""

import ast
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...analysis.estimators.measures import Point
from ...core.errors import LongTaskError, number, unknown
from ...core.keywords import parse_value

Draws = Any
"""An array of a value and its bootstrap draws, or one number that stands for them all."""
Measure = Callable[[str, tuple[float, ...], Point], Draws]
"""From a measure's name, its numbers and the values that choose its tasks, to its draws."""

MAX_CHARACTERS = 500
MAX_DEPTH = 20
ALL = "all"


class _Signature(NamedTuple):
    """How many numbers a measure may be given, and the range of each."""

    counts: tuple[int, ...] = (0,)
    lowest: float = 0
    highest: float = 0
    needs_repeats: bool = False


MEASURES = {
    "success": _Signature(),
    "hazard": _Signature(counts=(0, 2), lowest=1, highest=1e6),
    "horizon": _Signature(counts=(1,), lowest=0.001, highest=0.999),
    "solved": _Signature(counts=(1,), lowest=0, highest=1e12),
    "bias": _Signature(needs_repeats=True),
    "variance": _Signature(needs_repeats=True),
    "incoherence": _Signature(needs_repeats=True),
    "kl_bias": _Signature(needs_repeats=True),
    "kl_variance": _Signature(needs_repeats=True),
    "kl_incoherence": _Signature(needs_repeats=True),
}
_OPERATORS: dict[type, Callable[[Draws, Draws], Draws]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Formula:
    """A parsed formula, such as ``hazard(1, 8, length=64) / hazard(9, 64, length=64)``.

    Each call but ``log`` is a measure. Its numbers are its own arguments, here a span of steps, and
    its keywords choose the tasks. ``variables`` holds the values that they may choose from.

    Attributes:
        always_set: The variables that every measure in it gives a value.
    """

    def __init__(self, text: str, variables: dict[str, list], repeats: int) -> None:
        self.text = text
        self._variables = variables
        self._repeats = repeats
        if len(text) > MAX_CHARACTERS:
            raise LongTaskError(f"a formula may have up to {MAX_CHARACTERS} characters")
        try:
            self._tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise LongTaskError(
                f"can't read the formula {text} ({error}). An example: success(length=8) - 0.5"
            ) from None
        keywords_by_measure = [
            {keyword.arg for keyword in node.keywords}
            for node in ast.walk(self._tree)
            if isinstance(node, ast.Call) and ast.unparse(node.func) != "log"
        ]
        if not keywords_by_measure:
            raise LongTaskError(f"{text} measures nothing. Use one of: {', '.join(MEASURES)}")
        self.always_set = set.intersection(*keywords_by_measure)

    def check(self, points: Iterable[Point]) -> None:
        """Raise whatever error the formula has at these points, with 1 for every measure."""
        for point in points:
            self.evaluate(point, lambda *_: np.float64(1))

    @np.errstate(all="ignore")  # A ratio with nothing below it has no value, and is shown so.
    def evaluate(self, point: Point, measure: Measure) -> Draws:
        """The formula's value and draws at this point. ``measure`` gives those of each measure."""
        return self._evaluate(self._tree, point, measure, 0)

    def _evaluate(self, node: ast.expr, point: Point, measure: Measure | None, depth: int) -> Draws:
        """A node's value. Measures can't nest, so ``measure`` is None inside one's arguments."""
        if depth > MAX_DEPTH:
            raise LongTaskError(f"a formula nests at most {MAX_DEPTH} deep")

        def inner(child: ast.expr) -> Draws:
            return self._evaluate(child, point, measure, depth + 1)

        match node:
            case ast.Constant(value):
                return np.float64(number("a formula's number", value, 0, 1e12))
            case ast.Name(name) if name in point:
                return np.float64(number(name, point[name], -1e12, 1e12))
            case ast.UnaryOp(ast.USub(), operand):
                return -inner(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](inner(left), inner(right))
            case ast.Call(ast.Name("log"), [argument], []):
                return np.log(inner(argument))
            case ast.Call(ast.Name(name), arguments, keywords) if measure:
                if name not in MEASURES:
                    raise unknown("measure", name, [*MEASURES, "log"])
                numbers = [
                    float(self._evaluate(argument, point, None, depth + 1))
                    for argument in arguments
                ]
                return measure(
                    name, self._checked_numbers(name, numbers), self._chosen_tasks(keywords, point)
                )
        raise LongTaskError(
            f"a formula can't hold {ast.unparse(node)} there. Use numbers, + - * /, log or measures"
        )

    def _checked_numbers(self, name: str, numbers: list[float]) -> tuple[float, ...]:
        signature = MEASURES[name]
        if len(numbers) not in signature.counts:
            wanted = " or ".join(map(str, signature.counts))
            raise LongTaskError(f"{name} takes {wanted} numbers; choose tasks with KEY=VALUE")
        if signature.needs_repeats and self._repeats < 2:
            raise LongTaskError(f"{name} compares plays of one task. Set repeats to 2 or more")
        if numbers != sorted(numbers):
            raise LongTaskError(f"{name} takes its first step, then its last")
        return tuple(
            number(f"the number in {name}", given, signature.lowest, signature.highest)
            for given in numbers
        )

    def _chosen_tasks(self, keywords: list[ast.keyword], point: Point) -> Point:
        """The variables' values that choose a measure's tasks: its keywords, or else the point's.

        A variable that is set to ``all`` is pooled, and left out. Only ``position`` is pooled
        without being asked for.
        """
        chosen = {"position": ALL} | point
        for keyword in keywords:
            if keyword.arg not in self._variables:
                raise unknown("variable", keyword.arg, self._variables)
            value = _keyword_value(keyword.value)
            known = self._variables[keyword.arg]
            if value != ALL and value not in known:
                raise unknown(f"value of {keyword.arg}", value, map(str, known), f", or {ALL}")
            chosen[keyword.arg] = value
        for key in self._variables:
            if key not in chosen:
                raise LongTaskError(
                    f"{self.text} doesn't say which {key}. Add {key}=VALUE to each measure, "
                    f"{key}={ALL} to pool them, or `each: {key}` to the claim"
                )
        return {key: chosen[key] for key in self._variables if chosen[key] != ALL}


def _keyword_value(node: ast.expr) -> object:
    """A keyword's value, read as it would be in ``vary``. Quotes make no difference."""
    text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
    value = parse_value(text)
    return tuple(value) if isinstance(value, list) else value
