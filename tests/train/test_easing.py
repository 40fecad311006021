"""The presets' easier mixtures, under a user's own settings."""

import json

import pytest
from command import refusal, run

from longtask.agents.stages import stages_of
from longtask.runner.config import EnvConfig
from longtask.train import curve, training
from longtask.train.easing import only_eases
from longtask.train.recipes import recipe_for
from longtask.train.training_envs import chain_settings, stage_configs

COUNT = "LongTaskCount-v0"


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        ("LongTaskVote-v0", {"facts": 2, "length": 12}),
        ("LongTaskSwap-v0", {"depth": 1, "length": 12}),
        ("LongTaskMemoryMedium-v0", {"facts": 2, "age": 3, "length": 8, "updates": 0.5}),
        ("LongTaskFull-v0", {"facts": 2, "age": (1, 2), "length": 4}),
        ("LongTaskFull-v0", {"facts": 2, "operation": "count", "length": 24}),
    ],
)
def test_the_easier_parts_of_a_default_preset_are_no_harder_than_a_small_env(env_id, settings):
    config = EnvConfig(env_id, settings)
    own = chain_settings(config)
    first_stage = stages_of(recipe_for("fast-ppo", "default", None, config))[0]
    parts = stage_configs(first_stage, config)
    assert len(parts) > 2
    for eased in map(chain_settings, parts):
        assert eased.facts <= own.facts
        for name in ("age", "depth", "length"):
            assert max(getattr(eased, name) or [0]) <= max(getattr(own, name) or [0])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"depth": (0, 8)}, True),
        ({"depth": (0, 9)}, False),
        ({"facts": 4}, False),
        ({"age": None}, False),  # The usual ages, which are older than this id's.
        ({"deadline": 4}, False),
    ],
)
def test_a_mixture_only_eases_if_no_part_can_go_further_than_the_env(changes, expected):
    config = EnvConfig(COUNT)
    recipe = recipe_for("fast-ppo", "default", None, config).with_hyper({"mixture": [{}, changes]})
    assert only_eases(recipe, config) is expected


def test_a_run_by_the_table_preset_is_told_where_its_training_ended(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINTS", 1)
    monkeypatch.setattr(training, "write_run_report", lambda run: {})
    monkeypatch.setattr(curve, "references", lambda config, seed: {})
    flags = ["--env", COUNT, "--memory=none", "--steps=512", "--wandb=disabled"]
    run(capsys, "train", *flags, "--out", tmp_path)
    deeper = ["--set=depth=0..12", "--episodes=20", "--json"]
    found = json.loads(run(capsys, "eval", "--agent", tmp_path, *deeper))
    assert found["max_trained_depth"] == 8 < found["miss_rate_by_depth"][-1]["depth"]


def test_too_few_envs_to_play_the_env_itself_or_a_users_part_are_refused(capsys):
    show = ["train", "--memory=none", "--show-recipe", "--hyper=n_envs=2"]
    assert "Give n_envs=8 or more" in refusal(capsys, *show, "--env", COUNT)
    assert "mixture: []" in run(capsys, *show, "--env", COUNT, "--hyper=mixture=()")
    own = "--hyper=mixture=({}, {'deadline': 4}, {'deadline': 8})"
    assert "has 3 parts" in refusal(capsys, *show, own)
