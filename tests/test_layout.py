"""The package's shape: which way imports point, and what a plain import loads."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
_BELOW = {"core", "envs", "wrappers", "agents", "analysis", "__version__"}
ALLOWED = {
    "core": set(),
    "envs": {"core"},
    "wrappers": {"core", "envs"},
    "agents": {"core", "envs", "wrappers"},
    "analysis": {"core"},
    "runner": _BELOW,
    "train": {*_BELOW, "runner"},
    "suites": {*_BELOW, "runner", "train"},
    "integrations": {*_BELOW, "runner"},
    "cli": {*_BELOW, "runner", "train", "suites", "integrations"},
}


def imported_layers(path):
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [getattr(node, "module", None) or alias.name for alias in node.names]
            assert not names[0].startswith("longtask"), f"{path}: use a relative import"
            if getattr(node, "level", 0) == depth:
                yield from (name.split(".")[0] for name in names)


@pytest.mark.parametrize("layer", ALLOWED)
def test_imports_point_one_way(layer):
    found = {name for path in (ROOT / layer).rglob("*.py") for name in imported_layers(path)}
    assert found - {layer} <= ALLOWED[layer]
    assert found or layer == "core"


WRITTEN_FOR_A_WORLD = (
    "agents/",
    "cli/play.py",
    "suites/bench/",
    "suites/probe/",
    "train/",
    "wrappers/features.py",
    "wrappers/text",
)


def test_only_code_that_is_written_for_a_world_imports_one():
    files = (path for layer in set(ALLOWED) - {"envs"} for path in (ROOT / layer).rglob("*.py"))
    importers = {str(x.relative_to(ROOT)) for x in files if "envs" in set(imported_layers(x))}
    assert importers
    assert {name for name in importers if not name.startswith(WRITTEN_FOR_A_WORLD)} == set()
    assert not any(name.startswith("agents/react") for name in importers)


def test_each_class_name_has_one_meaning():
    """A wrapper's vector twin has its name on purpose."""
    files = (path for layer in ALLOWED for path in (ROOT / layer).rglob("*.py"))
    names = Counter(
        node.name
        for path in files
        if path.parent != ROOT / "wrappers" / "vector"
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def imported_files(path):
    """Also those that are imported inside a function."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for stem in (base / alias.name for alias in node.names):
                places = [x.with_suffix(".py") for x in (stem, stem / "__init__", base)]
                yield next((x for x in places if x.is_file()), base / "__init__.py")


def test_no_files_import_each_other_in_a_circle():
    files = [path for layer in ALLOWED for path in (ROOT / layer).rglob("*.py")]
    graph = {path: set(imported_files(path)) - {path} for path in files}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(files) > 100


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import longtask.cli", "torch numba pandas scipy matplotlib pyarrow simpy wandb"),
        ("import longtask, gymnasium; gymnasium.make('LongTask-v0').reset()", "torch pandas wandb"),
        ("import longtask.cli, longtask.integrations", "inspect_ai trl transformers datasets"),
        ("import longtask.analysis", "torch numba"),
        ("import longtask.train, longtask.wrappers", "torch wandb ray openai mcp"),
    ],
)
def test_imports_load_no_more_than_they_need(code, absent):
    check = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert set(absent.split()).isdisjoint(loaded)
