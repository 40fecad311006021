"""``longtask train`` with fast-ppo: hyperparameters, several seeds, any env and bad input."""

import json
import shutil

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from command import contents, refusal, run
from foreign import Counter

from longtask.cli import main
from longtask.core.runs import RunFolder
from longtask.suites.bench.competitors import enter
from longtask.train import curve, evaluate, learner, training

FAST = ["train", "--algo", "fast-ppo", "--wandb", "disabled", "--steps", "4096"]
TASK = {"length": 2, "minutes_per_step": 2, "extra_minutes": 1}
GRU = [*FAST, *(f"--set={key}={x}" for key, x in TASK.items()), "--memory", "gru"]
GRU += ["--hyper", "width=8", "--hyper", "learning_rate=0.01"]
RESUME = ["train", "--resume", "--wandb", "disabled", "--workers", "1", "--out"]


@pytest.fixture(scope="module", autouse=True)
def few_checkpoints_and_no_plots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "CHECKPOINTS", 2)
        patch.setattr(curve, "EVALUATION_STEPS", 100)
        patch.setattr(training, "write_run_report", lambda run: {})
        yield


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    assert main([*GRU, "--seed", "0", "1", "--workers", "1", "--out", str(folder)]) == 0
    return folder


def weights(folder):
    with np.load(folder / "model.npz", allow_pickle=False) as arrays:
        return {name: array.tolist() for name, array in arrays.items()}


def test_each_seed_is_a_run_folder_that_keeps_its_hyperparameters(seeds):
    assert sorted(x.name for x in seeds.glob("[!.]*")) == ["report.html", "seed-0", "seed-1"]
    settings = json.loads((seeds / "seed-1/run.json").read_text())["settings"]
    assert (settings["seed"], settings["recipe"]["learning_rate"]) == (1, [0.01, 0.01])
    assert weights(seeds / "seed-0") != weights(seeds / "seed-1")
    assert np.shape(weights(seeds / "seed-0")["network/memory.cell.weight_hh"]) == (24, 8)


def test_a_checkpoint_replays_and_plays_other_chain_ids(seeds):
    last = pd.read_parquet(seeds / "seed-1/episodes").query("train_steps == 4096")
    again = evaluate(seeds / "seed-1", episodes=len(last), seed=1, **TASK)
    assert list(again.actions) == list(last.actions)
    assert len(evaluate(seeds / "seed-1", "LongTaskCareer-v0", episodes=2, **TASK)) == 16
    with pytest.raises(ValueError, match="trained on other observations"):
        evaluate(seeds / "seed-1", "CartPole-v1", success="survived")


def test_seeds_that_were_interrupted_resume_to_the_same_weights(seeds, tmp_path, capsys):
    real = learner.Learner.learn

    def interrupted(self, until, segment, report):
        if segment == 2:
            raise KeyboardInterrupt
        real(self, until, segment, report)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner.Learner, "learn", interrupted)
        assert main([*GRU, "--seed", "1", "0", "--workers", "1", "--out", str(tmp_path)]) == 130
    run(capsys, *RESUME, tmp_path)
    for name in ("seed-0", "seed-1"):
        assert weights(tmp_path / name) == weights(seeds / name)
        assert RunFolder.open(tmp_path / name).records() == RunFolder.open(seeds / name).records()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps", 10**15], "steps must be"),
        (["--hyper", "width=16"], "width (8 against 16)"),
        (["--memory", "lstm"], "memory (gru against lstm)"),
    ],
)
def test_a_resume_that_conflicts_changes_nothing(seeds, capsys, arguments, message):
    before = contents(seeds)
    assert message in refusal(capsys, *RESUME, seeds, *arguments)
    assert contents(seeds) == before


def test_a_damaged_checkpoint_is_named(seeds, tmp_path, capsys):
    model = shutil.copytree(seeds / "seed-0", tmp_path / "run") / "model.npz"
    model.write_bytes(model.read_bytes()[:500])
    assert "model.npz" in refusal(capsys, *RESUME, model.parent)
    assert "damaged" in refusal(capsys, "eval", "--agent", model.parent)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--hyper learning_rat=1", "Did you mean 'learning_rate'"),
        ("--hyper learning_rate=-1", "learning_rate can't be -1"),
        ("--hyper learning_rate=nan", "learning_rate can't be"),
        ("--hyper n_stack=2", "unknown hyperparameter"),
        ("--hyper batch_size", "KEY=VALUE"),
        ("--hyper steps=64", "give the steps once"),
        ("--hyper mixture=({},", "write it as in"),
        ("--hyper mixture={'trap_kind':1}", "Did you mean 'trap_kinds'"),
        ("--hyper window=4 --memory gru", "has no window"),
        ("--memory grue", "Did you mean 'gru'"),
        ("--memory torch.nn:Identity", "doesn't work as a memory model"),
        ("--memory gru --algo ppo", "--memory is for --algo fast-ppo"),
        ("--preset general --algo ppo", "is for --algo fast-ppo"),
        ("--seed 1 2 1", "the seed 1 is given twice"),
        ("--device nowhere", "can't use the device"),
        ("--env Pendulum-v1 --success survived", "Use --algo ppo"),
        ("--env CartPole-v1 --success survived --preset general", "longtask's own ids"),
        ("--env LongTaskAssistant-v1", "is for language agents"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(arguments, message, tmp_path, capsys):
    assert message in refusal(capsys, *FAST, *arguments.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_env_that_reports_no_success_leaves_the_folder_free(tmp_path, capsys):
    command = [*FAST, "--env", "CartPole-v1", "--steps", 64, "--out", tmp_path / "run"]
    assert "--success survived" in refusal(capsys, *command)
    assert "hazard" in run(capsys, *command, "--success", "survived")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("algo", ["fast-ppo", "ppo"])
def test_a_loss_that_turns_nan_leaves_the_last_good_checkpoint(algo, tmp_path, capsys, monkeypatch):
    real, step = learner.Learner.learn, Counter.step

    def poisoned(self, until, segment, report):
        if segment == 2:
            monkeypatch.setattr(Counter, "step", lambda *x: (step(*x)[0], np.nan, False, False, {}))
        real(self, until, segment, report)

    monkeypatch.setattr(learner.Learner, "learn", poisoned)
    env = ["--env", "foreign:Counter-v0", "--success", "survived", "--out", str(tmp_path)]
    assert main([*FAST, "--algo", algo, "--steps", "256", *env]) == 2
    assert "the loss is not a number" in capsys.readouterr().err
    monkeypatch.undo()
    assert len(evaluate(tmp_path, "foreign:Counter-v0", success="survived", episodes=2)) == 2
    run(capsys, *RESUME, tmp_path, "--trust")
    assert pd.read_csv(tmp_path / "hazard.csv").train_steps.tolist() == [0, 64, 256]


@pytest.mark.parametrize(("algo", "reward"), [("fast-ppo", 1), ("ppo", 0)])
def test_an_env_that_is_only_passed_or_failed_gets_a_curve_of_its_success_rate(
    algo, reward, tmp_path, capsys, monkeypatch
):
    monkeypatch.setitem(gym.spec("Counter-v0").kwargs, "last", {"reward": reward})
    env = "--env", "foreign:Counter-v0", "--success", "rewarded", "--out", tmp_path
    printed = run(capsys, *FAST, "--algo", algo, "--steps", 64, *env)
    assert f"After 64 steps: success rate {reward} (" in printed
    table = pd.read_csv(tmp_path / "hazard.csv")
    assert table.hazard.isna().all() and table.success_rate.tolist() == [reward] * 3


def test_a_run_is_named_by_its_folder_or_its_weights_and_not_by_the_folder_of_seeds(seeds, capsys):
    play = "eval", "--episodes", 4, *(f"--set={key}={x}" for key, x in TASK.items()), "--agent"
    assert run(capsys, *play, seeds / "seed-0/model.npz") == run(capsys, *play, seeds / "seed-0")
    assert f"Name one, as {seeds / 'seed-0'}" in refusal(capsys, *play, seeds)


def test_the_benchmark_names_a_group_of_seeds_by_its_memory_model(seeds):
    groups = {x.group for x in enter([str(seeds / "seed-0"), str(seeds / "seed-1")])}
    assert groups == {"fast-ppo (gru, learning_rate=0.01, width=8)"}


def test_a_run_is_not_resumed_on_an_env_that_was_edited(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (module := tmp_path / "edited_env.py").write_text("import foreign\n")
    env = "--env", "edited_env:Counter-v0", "--success", "survived"
    run(capsys, *FAST, "--steps", 64, *env, "--out", tmp_path / "run")
    module.write_text("import foreign  # Edited.\n")
    assert "edited_env.py changed" in refusal(
        capsys, *RESUME, tmp_path / "run", "--steps", 128, "--trust"
    )
