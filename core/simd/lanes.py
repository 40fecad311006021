"""Structs stored field by field, so that one rule can run on many of them in SIMD instructions.

A *block* holds ``LANES`` structs, with the values of each field side by side. A *stage* is a rule
written for one struct, with the condition on which it applies::

    @stage(lambda state, params: state.effect == Action.WAIT)
    def _wait(state, params):
        state.waiting = True

Compiled code calls ``_wait`` on one state or on a whole block; ``params`` is a struct of constants.
On a block, each lane's fields are copied to an ordinary struct, the rule runs on it, and the result
is kept where the condition holds. The copy never reaches memory: LLVM holds it in registers, turns
each ``if`` into a selection, and runs many lanes at once.

So every lane pays for every branch. Keep a stage short, and mark it ``rare`` if few lanes need it
or if it has a loop of variable length or calls a function such as ``log``. Never index a field with
a variable, other than the counter of a short loop of fixed length. Join conditions with ``&`` and
``|``, since ``and`` and ``or`` are branches too. Breaking these costs only speed.

The fields to copy are read off a stage's code and that of the rules it calls. So write
``state.field``, call rules by their plain names, and call no other stage. Anything else is refused
at compile time.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from ..jit import Intrinsic, call_rule, rule
from . import lane_code
from .fields import RuleFunction, check_condition, check_effect
from .lane_code import CACHE_LINE, LANES, BlockCode, BlockTypes, on_stack

Stage = Callable[[Any, Any], None]
"""Takes one struct or a block of them, and the parameters."""


class BlockLayout:
    """Blocks of one kind of struct. Slot ``n`` is lane ``n % LANES`` of block ``n // LANES``.

    For compiled code, ``load(block, lane)`` gives a copy of a lane's struct, which lasts until the
    caller returns, and ``store(block, lane, struct)`` writes it back.
    """

    def __init__(self, struct: np.dtype) -> None:
        fields = {name: struct[name] for name in struct.names or ()}
        rows = []
        for name, field in fields.items():
            # Numba has no arrays of bool within a struct.
            item = np.uint8 if field.base.kind == "b" else field.base
            rows.append((name, item, (*field.shape, LANES)))
        self._block_dtype = np.dtype(rows)
        self._types = BlockTypes(
            fields, numba.from_dtype(struct), numba.from_dtype(self._block_dtype)
        )
        self.load = _make_load(self._types)
        self.store = _make_store(self._types)

    def zeros(self, size: int) -> np.ndarray:
        """Blocks with room for ``size`` structs, which begin on a cache line."""
        blocks = (size + LANES - 1) // LANES
        length = blocks * self._block_dtype.itemsize
        memory = np.zeros(length + CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % CACHE_LINE
        return memory[start : start + length].view(self._block_dtype)

    def stage(
        self, when: RuleFunction | None = None, *, rare: bool = False, heavy: bool = False
    ) -> Callable[[RuleFunction], Stage]:
        """A decorator for a rule that applies ``when`` a struct meets a condition, or always.

        A ``rare`` stage visits those lanes one by one, and costs the others almost nothing. A
        ``heavy`` one, with many random draws or writes, does so on processors where that is faster.
        """
        one_by_one = rare or (heavy and not lane_code.WIDE)
        condition = rule(when or _always)
        return lambda effect: _make_stage(self._types, condition, rule(effect), one_by_one)

    def which(self, function: RuleFunction) -> Callable[[Any, Any], int]:
        """Decorate a condition so that, called on a block, it gives the lanes that meet it."""
        condition = rule(function)

        @intrinsic
        def which_lanes(typing: Context, block: types.Record, params: types.Record) -> Intrinsic:
            check_condition(condition)

            def generate(
                context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
            ) -> ir.Value:
                code = BlockCode(self._types, context, builder, values[0])
                return code.lanes_meeting(code.bind(condition, params, values[1]))

            return numba.int64(block, params), generate

        return which_lanes


def _make_stage(
    kinds: BlockTypes, condition: RuleFunction, effect: RuleFunction, one_by_one: bool
) -> Stage:
    """An intrinsic that runs the effect where the condition holds, on a struct or a block."""

    @intrinsic
    def run_stage(typing: Context, target: types.Record, params: types.Record) -> Intrinsic:
        check_condition(condition)
        check_effect(effect)

        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
        ) -> None:
            code = BlockCode(kinds, context, builder, values[0])
            bound_condition = code.bind(condition, params, values[1])
            bound_effect = code.bind(effect, params, values[1])
            if target == kinds.struct:
                with builder.if_then(bound_condition.call(values[0])):
                    bound_effect.call(values[0])
            elif one_by_one:
                code.one_by_one(bound_condition, bound_effect)
            else:
                code.all_at_once(bound_condition, bound_effect)

        return numba.void(target, params), generate

    return run_stage


def _make_load(kinds: BlockTypes) -> Callable[[Any, int], Any]:
    """Make ``BlockLayout.load``, which copies all of a lane's fields to a new struct."""

    @intrinsic
    def load_fields(
        typing: Context, block: types.Record, lane: types.Integer, struct: types.Record
    ) -> Intrinsic:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
        ) -> None:
            code = BlockCode(kinds, context, builder, values[0])
            code.load_into(values[1], values[2], kinds.fields)

        return numba.void(block, numba.int64, struct), generate

    @rule
    def fill(block: Any, lane: int, struct: Any) -> None:
        """``load_fields`` as a rule, so that its code is written once for all callers."""
        load_fields(block, lane, struct)

    @intrinsic
    def load(typing: Context, block: types.Record, lane: types.Integer) -> Intrinsic:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
        ) -> ir.Value:
            struct = on_stack(context, builder, kinds.struct)
            call_rule(context, builder, fill, (block, numba.int64, kinds.struct), [*values, struct])
            return struct

        return kinds.struct(block, numba.int64), generate

    return load


def _make_store(kinds: BlockTypes) -> Callable[[Any, int, Any], None]:
    """Make ``BlockLayout.store``, which copies all of a struct's fields to a lane."""

    @intrinsic
    def store(
        typing: Context, block: types.Record, lane: types.Integer, struct: types.Record
    ) -> Intrinsic:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
        ) -> None:
            code = BlockCode(kinds, context, builder, values[0])
            code.store(values[1], values[2], kinds.fields)

        return numba.void(block, numba.int64, struct), generate

    return store


@rule
def pop(lanes: int) -> tuple[int, int]:
    """The first of a set of lanes, and the set without it."""
    return trailing_zeros(lanes), lanes & (lanes - 1)


def _always(state: object, params: object) -> bool:
    return True
