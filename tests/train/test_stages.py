"""Recipes with stages, and recipe files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from command import contents, refusal, run

from longtask.agents.recipe import Recipe
from longtask.agents.stages import stages_of, with_stages
from longtask.analysis.reports.run_report import write_run_report
from longtask.cli import main
from longtask.core.runs import RunFolder
from longtask.core.trained import FAST, unfinished
from longtask.runner.config import EnvConfig
from longtask.suites.sweep.learning import plan_training
from longtask.train import curve, evaluate, learner, training
from longtask.train.recipes import find_recipe, fit_to_steps, recipe_for
from longtask.train.training_envs import chain_settings, stage_configs

FULL = "LongTaskFull-v0"
RECIPE = """\
env: LongTaskFull-v0
memory: gru
width: 8
n_steps: 8
n_envs: 16
batch_size: 64
stages:
  - name: first
    steps: 300  # Two rollouts.
    practice: true
    gamma: 0
  - name: second
    steps: 1e3
    n_envs: 32
    actor_scale: 0.5
    mixture: [{}, {blind_share: 0.2}]
"""
TASK = ["--length=3", "--set=age=1", "--set=minutes_per_step=2", "--set=extra_minutes=1"]
TRAIN = ["train", "--wandb", "disabled"]


@pytest.fixture(scope="module", autouse=True)
def few_checkpoints_and_no_plots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "CHECKPOINTS", 3)
        patch.setattr(curve, "EVALUATION_STEPS", 100)
        patch.setattr(curve, "references", lambda config, seed: {})
        patch.setattr(training, "write_run_report", lambda run: {})
        yield


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "mine.yaml"
    path.write_text(RECIPE)
    return path


@pytest.fixture(scope="module")
def original(file):
    folder = file.with_name("run")
    assert main([*TRAIN, *TASK, "--recipe", str(file), "--out", str(folder)]) == 0
    return folder


def weights(folder):
    with np.load(folder / "model.npz") as arrays:
        return {name: array.tolist() for name, array in arrays.items()}


def test_each_stage_ends_on_a_checkpoint_and_is_marked_on_the_curve(original):
    table = pd.read_csv(original / "hazard.csv")
    assert list(table.train_steps) == [0, 128, 256, 512, 768, 1024]
    assert list(table.stage) == ["first"] * 3 + ["second"] * 3
    assert unfinished(RunFolder.open(original)) is None
    figures = write_run_report(original)
    for name in ("hazard", "causes"):
        (top,) = figures[name].axes[0].child_axes
        assert [label.get_text() for label in top.get_xticklabels()] == ["first", "second"]
        assert list(top.get_xticks()) == [128, 640]


@pytest.mark.parametrize("segments", [1, 2, 3])  # In the first stage, at its end, in the second.
def test_a_run_resumes_in_any_stage_to_the_same_result(original, file, tmp_path, capsys, segments):
    learn = learner.Learner.learn

    def interrupted(self, until, segment, report):
        if segment > segments:
            raise KeyboardInterrupt
        learn(self, until, segment, report)

    command = [*TRAIN, *TASK, "--recipe", str(file), "--out", str(tmp_path)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner.Learner, "learn", interrupted)
        assert main(command) == 130
    assert unfinished(RunFolder.open(tmp_path)).endswith("of 1,024 steps")
    assert len(evaluate(str(tmp_path), episodes=2)) == 2
    run(capsys, *command, "--resume")
    assert weights(tmp_path) == weights(original)
    assert (tmp_path / "hazard.csv").read_text() == (original / "hazard.csv").read_text()


def test_more_steps_lengthen_the_last_stage_alone(original, tmp_path, capsys):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    run(capsys, *TRAIN, "--resume", "--steps", 1600, "--out", tmp_path)
    recipe = Recipe.from_json(RunFolder.open(tmp_path).settings["recipe"])
    assert [stage.end for stage in stages_of(recipe)] == [256, 1536]
    assert weights(tmp_path)["steps"] == 1536


def test_a_changed_file_is_refused_and_the_difference_named(original, tmp_path, capsys):
    changed = tmp_path / "mine.yaml"
    changed.write_text(RECIPE.replace("actor_scale: 0.5", "actor_scale: 0.25"))
    before = contents(original)
    message = refusal(capsys, *TRAIN, "--resume", "--recipe", changed, "--out", original)
    assert "stage 2.actor_scale (0.5 against 0.25)" in message
    assert "holds another run" in refusal(
        capsys, *TRAIN, "--resume", "--hyper", "gamma=0.9", "--out", original
    )
    assert contents(original) == before


def test_a_later_stage_keeps_all_but_the_critic_and_has_schedules_of_its_own():
    base = Recipe(FAST, memory="gru", width=8, n_envs=4, n_steps=4, batch_size=16)
    second = {"steps": 64, "actor_scale": 0.5, "learning_rate": 0, "ent_coef": [0.4, 0]}
    recipe = with_stages(base, [{"steps": 32}, second])
    student = learner.Learner(recipe, EnvConfig(FULL), 0)
    student.learn(32, 1)
    before = dict(student.algorithm.network.named_parameters())
    student.learn(48, 2)
    for name, weight in student.algorithm.network.named_parameters():
        scale = 0.5 if name.startswith("actor.layers.2") else 1
        assert torch.equal(weight, scale * before[name]) != name.startswith("critic"), name
        assert not (name.startswith("critic.layers.2") and weight.any())
    assert student.agent.network is student.algorithm.network
    last = stages_of(recipe)[1].recipe
    assert [last.at(steps).ent_coef for steps in (32, 64, 96)] == pytest.approx([0.4, 0.2, 0])


def test_steps_scale_every_stage_and_a_hyperparameter_holds_in_each():
    recipe = find_recipe("fast-ppo", "whole-task", "gru")
    short = fit_to_steps(recipe.with_hyper({"learning_rate": 0.5}), recipe.steps // 10)
    for whole, part in zip(stages_of(recipe), stages_of(short), strict=True):
        assert part.end == pytest.approx(whole.end / 10, rel=0.06)
        assert part.recipe.learning_rate == (0.5, 0.5)


@pytest.mark.parametrize(
    "flags",
    [
        ["--env", FULL, "--memory=gru", "--steps=9000"],
        ["--algo", "dqn"],
        ["--preset=general"],
    ],
)
def test_a_shown_recipe_gives_the_same_training_again(flags, tmp_path, capsys):
    shown = run(capsys, "train", *flags, "--show-recipe")
    saved = tmp_path / "saved.yaml"
    saved.write_text(shown.replace("\n", "\r\n"), "utf-16")  # As PowerShell's > saves it.
    assert run(capsys, "train", "--recipe", saved, "--show-recipe") == shown
    assert list(tmp_path.iterdir()) == [saved]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma: 0", "gama: 0", "mine.yaml: stage 1: unknown key 'gama'. Did you mean 'gamma'?"),
        ("gamma: 0", "gamma: 2", "stage 1: gamma can't be 2"),
        ("gamma: 0", "width: 4", "width is the same in all stages"),
        ("gamma: 0", "actor_scale: 0", "an earlier stage"),
        ("gamma: 0", "env: LongTask-v0", "stage 1 (first): it observes 20 values, and LongTaskF"),
        ("gamma: 0", "mixture: {notebook: true}", "its actions are Discrete(22)"),
        ("gamma: 0", "env: Nowhere-v0", "stage 1 (first): unknown env id"),
        ("blind_share", "blind", "stage 2 (second): unknown setting 'blind'"),
        ("steps: 300", "steps: 100", "and stage 1 (first) only 100. Give it more steps"),
        ("steps: 300", "steps: 300,000", "Drop the comma"),
        ("steps: 300", "", "stage 1: it has no steps"),
        ("name: first", "name: =1+1", "begins with a letter"),
        ("width: 8", "steps: 8", "Leave out those above"),
        ("width: 8", "wdth: 8", "Did you mean 'width'?"),
        ("memory: gru\nwidth: 8", "algo: ppo", "only fast-ppo trains in stages"),
        ("stages:", "stages: [", "isn't valid YAML"),
        (RECIPE, "stages: 3", "stages must be a list"),
        (RECIPE, "", "lines of `key: value`"),
    ],
)
def test_a_bad_file_is_refused_before_any_folder_is_made(old, new, message, tmp_path, capsys):
    path = tmp_path / "mine.yaml"
    path.write_text(RECIPE.replace(old, new))
    assert message in refusal(capsys, *TRAIN, "--recipe", path, "--out", tmp_path / "run")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("config", "preset"),
    [
        (EnvConfig(FULL), "whole-task"),
        (EnvConfig("LongTaskFullHard-v0"), "whole-task"),
        (EnvConfig(settings={"gap": 2}), "memory"),
        (EnvConfig("LongTaskNines-v0"), "hurried"),
        (EnvConfig(deadline=4), "hurried"),
        (EnvConfig(noise="high"), "hurried"),
        (EnvConfig(noise="medium"), "tuned"),
        (EnvConfig(noise="none"), "default"),
        (EnvConfig("LongTaskRealtime-v0"), "default"),
        (EnvConfig("LongTaskCareer-v0"), "memory"),
        (EnvConfig(), "default"),
    ],
)
def test_the_default_preset_follows_the_envs_demands(config, preset):
    expected = find_recipe("fast-ppo", preset, "gru", config.traits)
    assert recipe_for("fast-ppo", "default", "gru", config) == expected


def test_a_run_names_the_preset_that_its_env_chose_and_resumes_by_either_name(tmp_path, capsys):
    command = [*TRAIN, *TASK, "--env", FULL, "--memory=gru:width=8", "--steps=64"]
    command += ["--out", tmp_path]
    assert "Preset: whole-task" in run(capsys, *command)
    folder = RunFolder.open(tmp_path)
    assert folder.settings["preset"] == "whole-task"
    assert folder.settings["agent"] == "fast-ppo (whole-task, gru:width=8)"
    run(capsys, *command, "--resume", "--preset=default")
    assert "preset (whole-task against" in refusal(capsys, *command, "--resume", "--preset=tuned")
    folder.update(settings=folder.settings | {"preset": "default"})
    run(capsys, *command, "--resume", "--preset=default")


@pytest.mark.parametrize(
    ("flags", "preset"),
    [
        ("--env=LongTaskNines-v0 --set=practice=true", "hurried"),
        (f"--env={FULL} --set=reward=success", "whole-task"),
    ],
)
def test_a_preset_that_clashes_with_a_setting_is_named_with_one_that_works(flags, preset, capsys):
    command = ["train", "--algo=fast-ppo", "--show-recipe", *flags.split()]
    message = refusal(capsys, *command)
    assert f"the preset {preset!r}" in message and "Give --preset scored" in message
    assert "leave out" not in message
    run(capsys, *command, "--preset=scored")


def test_the_command_to_go_on_keeps_a_new_length(original, capsys, monkeypatch):
    def interrupted(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", interrupted)
    assert main([*TRAIN, "--resume", "--steps=1600", "--out", str(original)]) == 130
    assert "--steps 1600" in capsys.readouterr().err


@pytest.mark.parametrize("env_id", ["LongTask-v0", FULL, "LongTaskMemoryEasy-v0"])
def test_the_scored_preset_trains_on_the_scored_env_and_its_own_reward(env_id):
    config = EnvConfig(env_id)
    (stage,) = stages_of(recipe_for("fast-ppo", "scored", "gru", config))
    (trained_on,) = stage_configs(stage, config)
    assert chain_settings(trained_on) == chain_settings(config)
    assert (stage.recipe.action_cost, stage.recipe.reward_scale) == (0, 1)


def test_a_copy_of_a_presets_file_gives_a_memory_the_presets_features(capsys):
    file = Path(training.__file__).with_name("presets") / "hurried.yaml"
    show = ["train", "--memory=gru", "--show-recipe"]
    shown = run(capsys, *show, "--recipe", file)
    assert "last_action" in shown
    assert shown == run(capsys, *show, "--preset=hurried")


def test_a_sweep_keeps_only_step_counts_that_a_staged_run_passes():
    settings = plan_training("fast-ppo", EnvConfig(FULL), 1_000_000, 5, 0)
    passed = set()
    for stage in stages_of(Recipe.from_json(settings["recipe"])):
        passed.update(range(stage.start, stage.end + 1, stage.recipe.rollout_size))
    assert len(passed & set(settings["keep"])) == 6


def test_a_sweep_stores_the_name_of_the_preset_that_it_trains_by():
    settings = plan_training("fast-ppo", EnvConfig(FULL), 1_000_000, 5, 0)
    assert settings["preset"] == "whole-task"


def test_the_manuals_recipe_is_valid(tmp_path, capsys):
    page = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    (tmp_path / "page.yaml").write_text(page.split("```yaml")[1].split("```")[0])
    assert "the rest" in run(capsys, "train", "--recipe", tmp_path / "page.yaml", "--show-recipe")


def test_a_recipe_without_stages_stores_no_word_of_them():
    stored = Path(__file__).parents[1] / "fixtures/format-3/fast-ppo/run.json"
    recipe = json.loads(stored.read_text())["settings"]["recipe"]
    assert Recipe.from_json(recipe).to_json().keys() == recipe.keys()
