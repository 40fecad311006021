"""Fast ways for compiled code to move a struct's or a block's bytes."""

from collections.abc import Iterable

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.cgutils import int32_t, intp_t
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from ..jit import Intrinsic
from . import lane_code
from .lane_code import CACHE_LINE, LANES, on_stack

_FOR_READING = int32_t(0)
_INTO_NEAREST_CACHE = int32_t(3)
_AS_DATA = int32_t(1)


@intrinsic
def local_copy(typing: Context, struct: types.Record) -> Intrinsic:
    """``local_copy(struct)`` is a copy, which lasts until the caller returns."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> ir.Value:
        return on_stack(context, builder, struct, values[0])

    return struct(struct), generate


@intrinsic
def prefetch(typing: Context, block: types.Record, third: types.Integer) -> Intrinsic:
    """``prefetch(block, third)`` starts to fetch a third of the next block into the cache.

    ``third`` is 0, 1 or 2. Stages touch too many short rows for the processor to foresee them.
    After the last block it does no harm, since a prefetch never faults.
    """
    size = intp_t(block.size // 3)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> None:
        this_block, number = values
        # The next block lies right after this one. Ask for each cache line of its third.
        offset = builder.add(intp_t(block.size), builder.mul(number, size))
        start = builder.gep(builder.bitcast(this_block, cgutils.voidptr_t), [offset])
        kind = ir.FunctionType(ir.VoidType(), [start.type, int32_t, int32_t, int32_t])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [start.type], kind)
        with cgutils.for_range_slice(builder, intp_t(0), size, intp_t(CACHE_LINE)) as loop:
            address = builder.gep(start, [loop[0]])
            builder.call(fetch, [address, _FOR_READING, _INTO_NEAREST_CACHE, _AS_DATA])

    return numba.void(block, numba.int64), generate


@intrinsic(prefer_literal=True)
def copy_rows(
    typing: Context, array: types.Array, block: types.Record, count: types.IntegerLiteral
) -> Intrinsic:
    """``copy_rows(array, block, count)`` copies each lane's first values to that lane's row.

    ``array`` has ``LANES`` rows. The structs must open with ``count`` float32 values, and ``count``
    be a constant. A block holds each value for all its lanes side by side, so this is a
    transposition.
    """
    width = 16 if lane_code.WIDE else 4  # The lanes that are copied at once.
    groups = LANES // width

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> None:
        target = context.make_array(array)(context, builder, values[0])
        row_length = builder.extract_value(target.shape, 1)
        source = builder.bitcast(values[1], ir.VectorType(ir.FloatType(), width).as_pointer())
        # For each group of lanes, load a run of columns, transpose it, and store it row by row.
        with cgutils.for_range(builder, intp_t(groups)) as group:
            first_vector = builder.gep(source, [group.index])
            first_row = builder.mul(group.index, builder.mul(row_length, intp_t(width)))
            for columns in _column_runs(count.literal_value, width):
                # A column is ``groups`` vectors long in the block.
                addresses = [builder.gep(first_vector, [intp_t(n * groups)]) for n in columns]
                vectors = [builder.load(address, align=4) for address in addresses]
                place = builder.gep(target.data, [builder.add(first_row, intp_t(columns.start))])
                for row in _transpose(builder, vectors, width):
                    builder.store(row, builder.bitcast(place, row.type.as_pointer()), align=4)
                    place = builder.gep(place, [row_length])

    return numba.void(array, block, count), generate


def _column_runs(count: int, longest: int) -> list[range]:
    """The first ``count`` columns, in runs whose lengths are powers of two."""
    runs = []
    start = 0
    length = longest
    while start < count:
        while start + length > count:
            length //= 2
        runs.append(range(start, start + length))
        start += length
    return runs


def _transpose(builder: ir.IRBuilder, vectors: list[ir.Value], width: int) -> list[ir.Value]:
    """Turn 2**n vectors of ``width`` lanes into a vector for each lane.

    Riffle the vectors n times, like a deck of cards, and each lane's values meet.
    """
    count = len(vectors)
    half = count // 2
    riffle = []
    for lane in range(width):
        riffle += [lane, width + lane]
    for _ in range(half.bit_length()):
        riffled = []
        for upper, lower in zip(vectors[:half], vectors[half:], strict=True):
            riffled.append(_pick(builder, upper, lower, riffle[:width]))
            riffled.append(_pick(builder, upper, lower, riffle[width:]))
        vectors = riffled

    # Each lane's values now lie side by side, so cut them apart.
    rows = []
    for vector in vectors:
        for start in range(0, width, count):
            rows.append(_pick(builder, vector, vector, range(start, start + count)))
    return rows


def _pick(
    builder: ir.IRBuilder, first: ir.Value, second: ir.Value, places: Iterable[int]
) -> ir.Value:
    """A vector of the items at these places of two vectors laid end to end."""
    order = [int32_t(place) for place in places]
    return builder.shuffle_vector(first, second, ir.VectorType(int32_t, len(order))(order))
