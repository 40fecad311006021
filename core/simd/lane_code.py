"""The LLVM instructions behind ``lanes``. Nothing here knows the rules of a world."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.base import BaseContext

from ..jit import call_rule
from .fields import RuleFunction, fields_of

LANES = 64
"""The structs in a block. A set of lanes is the bits of one integer."""
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE = "+avx512dq" in _FEATURES
"""Whether SIMD has 64-bit products and cheap masks. This decides speed, and never a result."""
_SLOW_MASKS = "+avx2" in _FEATURES and not WIDE
CACHE_LINE = 64
_VECTOR_WIDTH = 16
_BYTE = ir.IntType(8)


class BlockTypes(NamedTuple):
    """A struct's fields, and Numba's types for one struct and for a block of them."""

    fields: dict[str, np.dtype]
    struct: types.Record
    block: types.Record


class BoundRule(NamedTuple):
    """A rule with its parameters given, and the fields that it may read and write."""

    call: Callable[[ir.Value], ir.Value]
    reads: list[str]
    writes: list[str]


class BlockCode:
    """Writes the LLVM instructions that work on one block."""

    def __init__(
        self, kinds: BlockTypes, context: BaseContext, builder: ir.IRBuilder, block: ir.Value
    ) -> None:
        self._types = kinds
        self._context = context
        self._builder = builder
        self._block = block

    def bind(
        self, function: RuleFunction, params_type: types.Record, params: ir.Value
    ) -> BoundRule:
        """Give a rule its parameters, and find the fields that it reads and writes."""
        # LLVM knows that no store changes a copy, so it reads the parameters once.
        copy = on_stack(self._context, self._builder, params_type, params)
        argument_types = (self._types.struct, params_type)

        def call(struct: ir.Value) -> ir.Value:
            return call_rule(self._context, self._builder, function, argument_types, (struct, copy))

        use = fields_of(function, 0)
        fields = self._types.fields
        reads = [name for name in fields if name in use.used]
        # Any array that is used may have had an item changed.
        writes = [name for name in reads if name in use.assigned or fields[name].shape]
        return BoundRule(call, reads, writes)

    def all_at_once(self, condition: BoundRule, effect: BoundRule) -> None:
        """Run the effect on every lane, and keep its result where the condition holds."""
        with self._every_lane(_VECTOR_WIDTH) as lane:
            struct = self.load(lane, dict.fromkeys(condition.reads + effect.reads))
            self._pin_loads()
            met = condition.call(struct)
            effect.call(struct)
            self.store(lane, struct, effect.writes, met)

    def one_by_one(self, condition: BoundRule, effect: BoundRule) -> None:
        """Run the effect on each lane that meets the condition, in turn."""
        builder = self._builder
        lanes = self.lanes_meeting(condition)
        remaining = cgutils.alloca_once_value(builder, lanes)
        with cgutils.for_range(builder, builder.ctpop(lanes)):
            lanes = builder.load(remaining)
            without_first = builder.and_(lanes, builder.sub(lanes, lanes.type(1)))
            builder.store(without_first, remaining)
            lane = builder.cttz(lanes, cgutils.true_bit)
            struct = self.load(lane, effect.reads)
            effect.call(struct)
            self.store(lane, struct, effect.writes)

    def lanes_meeting(self, condition: BoundRule) -> ir.Value:
        """The set of lanes that meet the condition."""
        builder = self._builder
        byte_per_lane = ir.VectorType(_BYTE, LANES)
        answers = cgutils.alloca_once(builder, byte_per_lane)
        with self._every_lane(LANES) as lane:
            struct = self.load(lane, condition.reads)
            self._pin_loads()
            answer = builder.zext(condition.call(struct), _BYTE)
            first_answer = builder.bitcast(answers, _BYTE.as_pointer())
            builder.store(answer, builder.gep(first_answer, [lane]))
        met = builder.icmp_unsigned("!=", builder.load(answers), byte_per_lane(None))
        return builder.bitcast(met, ir.IntType(LANES))

    def load(self, lane: ir.Value, names: Iterable[str]) -> ir.Value:
        """A new struct that holds these fields of a lane."""
        struct = on_stack(self._context, self._builder, self._types.struct)
        self.load_into(lane, struct, names)
        return struct

    def load_into(self, lane: ir.Value, struct: ir.Value, names: Iterable[str]) -> None:
        for in_block, in_struct, tag in self._addresses(lane, struct, names):
            value = self._tagged(self._builder.load(in_block), tag)
            self._builder.store(value, in_struct)

    def store(
        self, lane: ir.Value, struct: ir.Value, names: Iterable[str], only_if: ir.Value = None
    ) -> None:
        """Write these fields of a struct to a lane. If ``only_if`` is false, nothing changes."""
        builder = self._builder
        for in_block, in_struct, tag in self._addresses(lane, struct, names):
            value = builder.load(in_struct)
            if only_if is not None:
                old = self._disguised(self._tagged(builder.load(in_block), tag))
                value = builder.select(only_if, value, old)
            self._tagged(builder.store(value, in_block), tag)

    def _addresses(
        self, lane: ir.Value, struct: ir.Value, names: Iterable[str]
    ) -> Iterator[tuple[ir.Value, ir.Value, str]]:
        """For each value of these fields: its address in the block, in the struct, and a tag."""
        builder = self._builder
        for name in names:
            field = self._types.fields[name]
            kind = self._context.get_data_type(numba.from_dtype(field.base))
            for offset in range(0, field.itemsize, field.base.itemsize):
                row_offset = self._types.block.offset(name) + offset * LANES
                row = cgutils.get_record_member(builder, self._block, row_offset, kind)
                struct_offset = self._types.struct.offset(name) + offset
                in_struct = cgutils.get_record_member(builder, struct, struct_offset, kind)
                yield builder.gep(row, [lane], inbounds=True), in_struct, f"{name}+{offset}"

    def _disguised(self, value: ir.Value) -> ir.Value:
        """Hide that memory holds this value, or LLVM would use AVX2's slow masked store."""
        builder = self._builder
        bits = ir.IntType(8 * self._context.get_abi_sizeof(value.type))
        if not _SLOW_MASKS or bits.width < 32:
            return value
        with builder.goto_entry_block():
            # Empty assembly returns its argument, and LLVM can't tell that this is 0.
            zero = builder.asm(ir.FunctionType(bits, [bits]), "", "=r,0", [bits(0)], True)
        return builder.bitcast(builder.or_(builder.bitcast(value, bits), zero), value.type)

    def _pin_loads(self) -> None:
        """Keep LLVM from moving earlier loads into a branch, where they would lose their tags."""
        no_arguments = ir.FunctionType(ir.VoidType(), [])
        barrier = self._builder.module.declare_intrinsic("llvm.sideeffect", (), no_arguments)
        self._builder.call(barrier, [])

    def _tagged(self, access: ir.Instruction, tag: str) -> ir.Instruction:
        """Tell LLVM that this load or store never overlaps one with another tag."""
        metadata = self._builder.module.add_metadata
        offset = cgutils.intp_t(0)
        node = metadata([tag, metadata(["lanes"]), offset])
        access.set_metadata("tbaa", metadata([node, node, offset]))
        return access

    @contextmanager
    def _every_lane(self, width: int) -> Iterator[ir.Value]:
        """A loop over the lanes, which LLVM must run ``width`` at a time."""
        builder = self._builder
        before = builder.block
        body = builder.append_basic_block("lane")
        after = builder.append_basic_block("done")
        builder.branch(body)
        builder.position_at_end(body)
        lane = builder.phi(cgutils.intp_t)
        yield lane
        next_lane = builder.add(lane, cgutils.intp_t(1))
        lane.add_incoming(cgutils.intp_t(0), before)
        lane.add_incoming(next_lane, builder.block)
        more = builder.icmp_unsigned("<", next_lane, cgutils.intp_t(LANES))
        repeat = builder.cbranch(more, body, after)
        repeat.set_metadata("llvm.loop", _demand_to_vectorise(builder.module, width))
        builder.position_at_end(after)


def _demand_to_vectorise(module: ir.Module, width: int) -> ir.MDValue:
    """A loop's metadata that forces this vector width. LLVM often judges it not worth it."""
    hints = [
        module.add_metadata(["llvm.loop.vectorize.width", cgutils.int32_t(width)]),
        module.add_metadata(["llvm.loop.interleave.count", cgutils.int32_t(1)]),
        module.add_metadata(["llvm.loop.unroll.disable"]),
    ]
    loop = ir.MDValue(module, hints, str(len(module.metadata)))
    loop.operands = (loop, *hints)  # A loop's node must open with itself.
    return loop


def on_stack(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Record, original: ir.Value = None
) -> ir.Value:
    """A struct that lasts until the function returns: blank, or a copy of ``original``."""
    with builder.goto_entry_block():
        struct = builder.alloca(context.get_data_type(kind))
    struct.align = 8
    if original is not None:
        cgutils.raw_memcpy(builder, struct, original, cgutils.intp_t(kind.size), 1)
    return struct
