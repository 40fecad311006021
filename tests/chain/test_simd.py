"""The SIMD compiler's fence: what it refuses, and that no processor path changes a result."""

import ast
import gc
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import longtask
from longtask.core.jit import rule
from longtask.core.simd.lanes import BlockLayout

PAIR = np.dtype([("a", "i8"), ("b", "i8")])
LAYOUT = BlockLayout(PAIR)
THIS_MODULE = sys.modules[__name__]


@rule
def set_b(state):
    state.b = 7


@rule
def same(state):
    return state


def run(effect, when=None):
    stage, blocks = LAYOUT.stage(when)(effect), LAYOUT.zeros(64)
    numba.njit(lambda blocks, params: stage(blocks[0], params[0]))(blocks, np.zeros(1, PAIR))
    return blocks["b"]


def test_a_stage_is_followed_through_other_names_and_named_rules():
    def effect(state, params):
        other = state
        set_b(other)

    assert (run(effect) == 7).all()


def by_subscript(state, params):
    state["b"] = 7


def by_closure(callee):
    return lambda state, params: callee(state)


def by_module(state, params):
    THIS_MODULE.set_b(state)


def by_keyword(state, params):
    set_b(state=state)


def by_tuple(state, params):
    (state, params)[0].b = 7


def by_result(state, params):
    same(state).b = 7


def by_inner_function(state, params):
    def inner():
        state.b = 7

    inner()


def on_the_constants(state, params):
    params.b = 7


@pytest.mark.parametrize(
    "effect",
    [
        by_subscript,
        by_closure(set_b),
        by_module,
        by_keyword,
        by_tuple,
        by_result,
        by_inner_function,
        on_the_constants,
    ],
)
def test_a_stage_that_cant_be_followed_is_refused_with_its_line_and_the_fix(effect):
    with pytest.raises(TypeError, match=r"test_simd.py:\d+\).*write state.field"):
        run(effect)


def test_a_condition_may_not_write():
    with pytest.raises(TypeError, match="may only read"):
        run(lambda state, params: None, when=lambda state, params: set_b(state) is None)


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collecting):
    try:
        if not collecting:
            gc.disable()
        assert (run(lambda state, params: set_b(state)) == 7).all()
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


def python(code, **variables):
    path = os.pathsep.join([str(Path(__file__).parent.parent), *sys.path])
    environment = os.environ | {"PYTHONPATH": path} | variables
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )


def test_the_other_processor_path_equals_single_envs_too():
    """Every other test takes this processor's path. LLVM can lower either one anywhere."""
    code = """
from numba.core import caching
from longtask.core.simd import lane_code
lane_code._SLOW_MASKS, lane_code.WIDE = lane_code.WIDE, not lane_code.WIDE
caching.Cache.save_overload = lambda *_: None
from longtask.envs.chain import batch_kernels
batch_kernels.step_slots._cache = caching.NullCache()

import gymnasium as gym
from playing import assert_parity
settings = {"length": (4, 12), "gap": 2, "facts": 2, "age": 2, "tasks": 2, "blind_share": 0.2}
pair = (gym.make_vec("LongTask-v0", 70, mode, **settings) for mode in (None, "sync"))
assert assert_parity(*pair, 150, 0.3) > 300
assert batch_kernels.step_slots.stats.cache_misses
"""
    result = python(code)
    assert result.returncode == 0 and "not vectorized" not in result.stderr, result.stderr


def test_without_numbas_compiler_the_message_gives_the_fix():
    code = "import gymnasium; gymnasium.make_vec('longtask:LongTask-v0', 2).reset()"
    assert "Unset NUMBA_DISABLE_JIT" in python(code, NUMBA_DISABLE_JIT="1").stderr


def test_only_the_chain_worlds_state_and_batch_use_the_compiler():
    root = Path(longtask.__file__).parent
    folders = [path.parent for path in root.glob("*/__init__.py")]
    users = {
        path.relative_to(root).as_posix()
        for folder in folders
        for path in folder.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and "simd" in (node.module or "")
    }
    assert users == {"envs/chain/state.py", "envs/chain/batch.py", "envs/chain/batch_kernels.py"}
