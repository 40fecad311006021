"""Agents' names, and which agents count as training seeds of one."""

import json
import shutil
from pathlib import Path

import pytest

from longtask.runner.engines import INLINE
from longtask.suites.bench import tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES
from longtask.suites.bench.run import run_bench

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_repeated_name_makes_a_group():
    competitors = enter(["a=hasty", "a=thinker:lead=3", "thinker:lead=3", "b=hasty"])
    assert [(x.name, x.source.name, x.group) for x in competitors] == [
        ("a #1", "hasty", "a"),
        ("a #2", "thinker:lead=3", "a"),
        ("thinker:lead=3", "thinker:lead=3", None),
        ("b", "hasty", None),
    ]


def edited(folder, copy, edit):
    shutil.copytree(folder, copy)
    manifest = json.loads((copy / "run.json").read_text())
    manifest["settings"]["seed"] = 7
    edit(manifest)
    (copy / "run.json").write_text(json.dumps(manifest))
    return copy


@pytest.mark.parametrize("name", ["", "mine="])
@pytest.mark.parametrize(
    ("edit", "difference"),
    [
        (lambda run: run["settings"]["recipe"].update(n_epochs=9), "recipe.n_epochs (9 against"),
        (lambda run: run["settings"]["world"].update(noise="low"), "world.noise (low against"),
        (lambda run: run.update(code={"my_env.py": "0123"}), "my_env.py"),
        (lambda run: run["settings"]["recipe"].update(steps=2**20), "unfinished: 512 of"),
        (lambda run: run["settings"].update(seed=0), "has its training seed already"),
    ],
)
def test_a_run_that_is_no_further_seed_stays_apart(trained, tmp_path, name, edit, difference):
    odd = edited(trained[0], tmp_path / "odd", edit)
    first, second, third = enter([f"{name}{folder}" for folder in (*trained, odd)])
    assert first.group == second.group == (name.rstrip("=") or "ppo")
    assert third.group is None and difference in third.apart


def test_a_training_that_was_killed_is_named_so_in_every_table(trained, tmp_path, no_report):
    from longtask.agents.recipe import Recipe
    from longtask.core.runs import RunFolder, claim
    from longtask.runner.config import EnvConfig
    from longtask.train.learner import Learner

    settings = RunFolder.open(trained[0]).settings | {"seed": 2}
    with claim(tmp_path / "killed", "train", settings, {}) as killed:
        learner = Learner(Recipe.from_json(settings["recipe"]), EnvConfig(), 2)
        learner.algorithm.model.policy.action_net.bias.data[0] += 10
        learner.algorithm.save(killed.path)
    agents = [f"mine={folder}" for folder in (*trained, killed.path)]
    results = run_bench(enter(agents), ["reasoning"], INLINE, tmp_path / "out", quick=True)
    assert results["groups"]["mine"]["members"] == ["mine #1", "mine #2"]
    for _, table in tables.all_tables(results, [AXES["reasoning"]]):
        assert "mine #3 (unfinished)" in table.to_numpy()
    assert "its training is unfinished: 0 of 512 steps" in tables.terminal(results, [])


def test_a_stored_model_that_was_built_for_its_task_is_marked():
    names = ["notebook-ppo", "recurrent-ppo", "ppo"]
    competitors = enter([str(FIXTURES / "format-1" / name) for name in names])
    assert [agent.built_for_task for agent in competitors] == [True, True, False]
