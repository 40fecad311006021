"""The parts of Numba's compiler that ``jit`` replaces, so that a first run waits less.

Left to itself, Numba optimises each small function, makes machine code of it and wraps it for
Python, and then does all that again wherever it is inlined. Here a rule is only translated, and
LLVM optimises each kernel once, whole.
"""

import gc
from collections.abc import Callable
from typing import Any

from llvmlite.binding import ModuleRef
from numba.core import codegen, compiler, typed_passes, types, untyped_passes
from numba.core.compiler_machinery import CompilerPass, PassManager
from numba.core.registry import cpu_target

# Passes for what our compiled code never has: closures, array expressions, unrolled tuples.
_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _UntracedPasses(PassManager):
    """Runs passes without Numba's trace of the arguments, which is slow for a large struct."""

    def _runPass(self, index: int, step: CompilerPass, state: compiler.StateDict) -> None:
        step.analysis = self._analysis
        step.run_pass(state)


class _UnoptimisedCode(codegen.JITCodeLibrary):
    """A library that skips Numba's optimisation of each function as it is added."""

    def _optimize_functions(self, module: ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout


class _RuleCode(_UnoptimisedCode):
    """A rule's code. It is never optimised or run by itself, only linked into kernels."""

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list[codegen.CodeLibrary]:
        """All that a caller must link. Callers come first, as linking skips uncalled code."""
        return [self, *dict.fromkeys(self._linking_libraries)]


class _KernelCode(_UnoptimisedCode):
    def _optimize_final_module(self) -> None:
        """Run only Numba's last round. The first serves reference counts, and we have none."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class KernelCompiler(compiler.CompilerBase):
    """Numba's ``pipeline_class`` for kernels and rules."""

    def define_pipelines(self) -> list[PassManager]:
        usual = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = _UntracedPasses("longtask")
        ours.passes = [entry for entry in usual.passes if entry[0] not in _NEEDLESS_PASSES]
        ours.finalize()
        return [ours]

    def compile_extra(self, function: Callable[..., Any]) -> compiler.CompileResult:
        if self.state.library is None:
            self.state.library = _KernelCode(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
        # Compiling makes millions of objects that stay in use, so searching them is wasted.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


def translate_rule(
    function: Callable[..., Any], argument_types: tuple[types.Type, ...]
) -> compiler.CompileResult:
    """The function in LLVM's language, to be inlined into its callers."""
    flags = compiler.Flags()
    flags.forceinline = True
    flags.error_model = "numpy"
    flags.nrt = False
    flags.no_compile = True
    flags.no_cpython_wrapper = True
    flags.no_cfunc_wrapper = True
    target = cpu_target.target_context
    return compiler.compile_extra(
        cpu_target.typing_context,
        target,
        function,
        argument_types,
        return_type=None,
        flags=flags,
        locals={},
        library=_RuleCode(target.codegen(), function.__name__),
        pipeline_class=KernelCompiler,
    )
