"""How this package compiles with Numba.

A *kernel* is a compiled function that Python calls. A *rule* is one that kernels and other rules
call, with its arguments by position. Neither may allocate an array.
"""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.typing import Context, Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from .compiler import KernelCompiler, translate_rule
from .errors import LongTaskError

Function = TypeVar("Function", bound=Callable[..., Any])
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]
"""What Numba's ``intrinsic`` wants back: a signature, and a function that writes the code."""

_SHARED_CORE_FILES = ("clock", "compiler", "jit", "keyed", "seeds", "structs")
# No kernel in another file calls into these, so editing one needn't compile everything again.
_UNSHARED_CHAIN_FILES = (
    "batch",
    "batch_kernels",
    "env",
    "env_kernels",
    "render",
    "simulation",
    "tasks",
    "timeline",
    "vector",
    "world",
)
_BITS_OF_2_TO_THE_52 = np.float64(2**52).view(np.uint64)
_rules: set[Callable[..., Any]] = set()


def rule(function: Function) -> Function:
    """Let compiled code call this function. It is inlined there."""
    if function in _rules:
        return function
    _rules.add(function)
    _make_callable(function, lambda argument_types: function)
    return function


def rule_by_struct(rules: Mapping[np.dtype, Callable[..., None]]) -> Callable[..., None]:
    """Make a rule that calls one of these, chosen by the struct in its last argument.

    The choice is made when the caller compiles, so the other rules cost it nothing.
    """
    by_type = {numba.from_dtype(dtype): function for dtype, function in rules.items()}

    def stand_in(*arguments: object) -> None:
        raise TypeError("only compiled code can call this")

    _make_callable(stand_in, lambda argument_types: by_type[argument_types[-1]])
    return stand_in


def _make_callable(
    name: Callable[..., Any], choose: Callable[[Sequence[types.Type]], Callable[..., Any]]
) -> None:
    """Have a call of ``name`` in compiled code run the function chosen for its arguments' types."""

    # Numba first asks for the call's signature, and later for its code.
    class RuleCall(AbstractTemplate):
        key = staticmethod(name)

        def generic(self, arguments: Sequence[types.Type], keywords: object) -> Signature | None:
            if keywords:
                return None
            return _translated(choose(arguments), tuple(map(_without_enum, arguments))).signature

    infer_global(name, types.Function(RuleCall))

    @lower_builtin(name, types.VarArg(types.Any))
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
    ) -> ir.Value:
        return call_rule(context, builder, choose(signature.args), signature.args, values)


def is_rule(value: object) -> bool:
    return callable(value) and value in _rules


def call_rule(
    context: BaseContext,
    builder: ir.IRBuilder,
    function: Callable[..., Any],
    argument_types: tuple[types.Type, ...],
    values: Sequence[ir.Value],
) -> ir.Value:
    """Write a call of a rule, and return its result."""
    translated = _translated(function, argument_types)
    context.add_linking_libs(translated.library.with_callees())
    return context.call_internal(builder, translated.fndesc, translated.signature, values)


_translated: Callable[..., CompileResult] = functools.cache(translate_rule)


def _without_enum(kind: types.Type) -> types.Type:
    """An ``IntEnum`` member's type as int64, since each enum would otherwise compile anew."""
    return numba.int64 if isinstance(kind, types.IntEnumMember) else kind


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk where a folder is writable."""
    if numba.config.DISABLE_JIT:
        return _refuse_to_interpret  # type: ignore[return-value]
    # Numba notices edits to the function's own file only. The name is part of its cache key.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename))}"
    compiled = numba.njit(
        function,
        pipeline_class=KernelCompiler,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        _nrt=False,  # What never allocates needs no reference counts.
    )
    try:
        compiled.enable_caching()
    except RuntimeError:
        return compiled  # Nowhere to write: each process compiles for itself.
    return compiled


def _refuse_to_interpret(*_: object) -> None:
    raise LongTaskError("the chain world runs only as compiled code. Unset NUMBA_DISABLE_JIT")


@functools.cache
def _fingerprint(own_file: Path) -> str:
    """A digest of all the source that a kernel in this file may be compiled from."""
    root = Path(__file__).parent.parent
    sources = {own_file, *root.glob("core/simd/*.py")}
    sources.update(root / "core" / f"{name}.py" for name in _SHARED_CORE_FILES)
    if own_file.parent.name == "agents":  # The scripted agents' kernels share their rules.
        sources.add(own_file.with_name("habits.py"))
    for path in root.glob("envs/chain/*.py"):
        if path.stem not in _UNSHARED_CHAIN_FILES:
            sources.add(path)
    text = b"".join(path.read_bytes() for path in sorted(sources))
    return hashlib.sha256(text).hexdigest()[:10]


@intrinsic
def copy_bytes(
    typing: Context, array: types.Array, struct: types.Record, count: types.Integer
) -> Intrinsic:
    """``copy_bytes(array, struct, count)`` copies a struct's first bytes into an array."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> None:
        target, source, size = values
        first_item = context.make_array(array)(context, builder, target).data
        cgutils.raw_memcpy(builder, first_item, source, size, 1)

    return numba.void(array, struct, numba.int64), generate


@rule
def exactly(count: int | np.uint64) -> float:
    """``float(count)`` for a count below 2**52. Only AVX-512 has a SIMD instruction for that.

    Put in the mantissa of 2**52, the count gives the float 2**52 + count.
    """
    return np.uint64(np.uint64(count) | _BITS_OF_2_TO_THE_52).view(np.float64) - 2.0**52
