"""Arithmetic on measures, such as ``hazard(lead=12) / hazard(lead=3)``. Nothing is executed."""

import ast
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...analysis.estimators.measures import Point
from ...core.errors import LongTaskError, number, unknown
from ...core.keywords import parse_value

Measure = Callable[[str, tuple[float, ...], Point], Any]
"""From a measure's name, its numbers and the values that choose its tasks, to its draws."""

MAX_CHARACTERS = 500
MAX_DEPTH = 20
ALL = "all"
# The ranges of each measure's numbers, and how many of them it may be given.
MEASURES: dict[str, tuple[tuple[float, float], tuple[int, ...]]] = {
    "success": ((0, 0), (0,)),
    "hazard": ((1, 1e6), (0, 2)),
    "horizon": ((0.001, 0.999), (1,)),
    "solved": ((0, 1e12), (1,)),
    "bias": ((0, 0), (0,)),
    "variance": ((0, 0), (0,)),
    "incoherence": ((0, 0), (0,)),
}
_NEED_REPEATS = ("bias", "variance", "incoherence")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Formula:
    """``variables`` holds the values that a measure's keywords may choose from."""

    def __init__(self, text: str, variables: dict[str, list], repeats: int) -> None:
        self.text, self._variables, self._repeats = text, variables, repeats
        if len(text) > MAX_CHARACTERS:
            raise LongTaskError(f"a formula may have up to {MAX_CHARACTERS} characters")
        try:
            self._tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise LongTaskError(
                f"can't read the formula {text} ({error}). An example: success(length=8) - 0.5"
            ) from None
        calls = [
            {keyword.arg for keyword in node.keywords}
            for node in ast.walk(self._tree)
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") != "log"
        ]
        if not calls:
            raise LongTaskError(f"{text} measures nothing. Use one of: {', '.join(MEASURES)}")
        self.always_set = set.intersection(*calls)

    def check(self, points: Iterable[Point]) -> None:
        for point in points:
            self.evaluate(point, lambda *_: np.float64(1))

    @np.errstate(all="ignore")  # A ratio with nothing below it has no value, and is shown so.
    def evaluate(self, point: Point, measure: Measure) -> Any:
        return self._evaluate(self._tree, point, measure, 0)

    def _evaluate(self, node: ast.expr, point: Point, measure: Measure | None, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise LongTaskError(f"a formula nests at most {MAX_DEPTH} deep")

        def inner(child: ast.expr) -> Any:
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
                numbers = [float(self._evaluate(x, point, None, depth + 1)) for x in arguments]
                return measure(name, self._numbers(name, numbers), self._choice(keywords, point))
        raise LongTaskError(
            f"a formula can't hold {ast.unparse(node)} there. Use numbers, + - * /, log or measures"
        )

    def _numbers(self, name: str, numbers: list[float]) -> tuple[float, ...]:
        limits, counts = MEASURES[name]
        if len(numbers) not in counts:
            wanted = " or ".join(map(str, counts))
            raise LongTaskError(f"{name} takes {wanted} numbers; choose tasks with KEY=VALUE")
        if name in _NEED_REPEATS and self._repeats < 2:
            raise LongTaskError(f"{name} compares plays of one task. Set repeats to 2 or more")
        if numbers != sorted(numbers):
            raise LongTaskError(f"{name} takes its first step, then its last")
        return tuple(number(f"the number in {name}", x, *limits) for x in numbers)

    def _choice(self, keywords: list[ast.keyword], point: Point) -> Point:
        """A value for every variable. Pooling is never silent: it has to be asked for with all."""
        chosen = {"position": ALL} | point
        for keyword in keywords:
            if keyword.arg not in self._variables:
                raise unknown("variable", keyword.arg, self._variables)
            written = ast.unparse(keyword.value)
            value = parse_value(str(getattr(keyword.value, "value", written)))
            chosen[keyword.arg] = value = tuple(value) if isinstance(value, list) else value
            if value != ALL and value not in (known := self._variables[keyword.arg]):
                raise unknown(f"value of {keyword.arg}", value, map(str, known), f", or {ALL}")
        if missing := [key for key in self._variables if key not in chosen]:
            raise LongTaskError(
                f"{self.text} doesn't say which {missing[0]}. Add {missing[0]}=VALUE to each "
                f"measure, {missing[0]}={ALL} to pool them, or `each: {missing[0]}` to the claim"
            )
        return {key: chosen[key] for key in self._variables if chosen[key] != ALL}
