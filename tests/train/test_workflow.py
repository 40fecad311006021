"""``longtask train`` with fast-ppo: hyperparameters, several seeds, any env and bad input."""

import json
import shutil
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from command import contents, refusal, run
from foreign import Counter
from marking import plant

from longtask.agents.recipe import Recipe
from longtask.analysis.reports.run_report import write_run_report
from longtask.cli import main
from longtask.core.runs import RunFolder
from longtask.core.trained import unfinished
from longtask.runner.config import EnvConfig
from longtask.runner.engines import INLINE
from longtask.suites.bench.competitors import enter
from longtask.train import curve, evaluate, learner, training
from longtask.train import seeds as seed_runs
from longtask.train.recipes import find_recipe

PLAIN = ["train", "--wandb", "disabled"]
FAST = [*PLAIN, "--algo", "fast-ppo", "--steps", "4096"]
TASK = {"length": 2, "minutes_per_step": 2, "extra_minutes": 1}
GRU = [*FAST, *(f"--set={key}={x}" for key, x in TASK.items()), "--memory", "gru"]
GRU += ["--preset", "tuned"]  # With so little time, the default would have stages.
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
    assert main([*GRU, "--seed", "0", "--seed", "1", "--workers", "1", "--out", str(folder)]) == 0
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
    assert unfinished(RunFolder.open(tmp_path / "seed-1")) == "unfinished: 1,024 of 4,096 steps"
    assert unfinished(RunFolder.open(tmp_path / "seed-0")) == "unfinished: 0 of 4,096 steps"
    run(capsys, *RESUME, tmp_path)
    assert unfinished(RunFolder.open(tmp_path / "seed-0")) is None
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
        ("--hyper window=4 --memory gru", "unknown setting of gru"),
        ("--memory grue", "Did you mean 'gru'"),
        ("--memory torch.nn:Identity", "doesn't work as a memory model"),
        ("--memory gru --algo ppo", "--memory is for --algo fast-ppo"),
        ("--preset general --algo ppo", "is for --algo fast-ppo"),
        ("--seed 1 2 --seed 1", "the seed 1 is given twice"),
        ("--hyper gamma=0.9 --hyper gamma=0.8", "gamma is given twice"),
        ("--hyper horizon=100", "unknown hyperparameter"),
        ("--algo notebook-ppo", "unknown algorithm"),
        ("--device nowhere", "can't use the device"),
        ("--env CartPole-v1 --success survived --preset general", "longtask's own ids"),
        ("--env LongTaskAssistant-v1", "is for language agents"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(arguments, message, tmp_path, capsys):
    command = PLAIN if "--algo" in arguments else FAST
    assert message in refusal(capsys, *command, *arguments.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_env_that_reports_no_success_leaves_the_folder_free(tmp_path, capsys):
    command = [
        *PLAIN,
        "--algo",
        "fast-ppo",
        "--env",
        "CartPole-v1",
        "--steps",
        64,
        "--out",
        tmp_path / "run",
    ]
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
    assert main([*PLAIN, "--algo", algo, "--steps", "256", *env]) == 2
    assert "the loss is not a number" in capsys.readouterr().err
    monkeypatch.undo()
    assert len(evaluate(tmp_path, "foreign:Counter-v0", success="survived", episodes=2)) == 2
    run(capsys, *RESUME, tmp_path, "--trust")
    assert pd.read_csv(tmp_path / "hazard.csv").train_steps.tolist() == [0, 64, 256]


@pytest.mark.parametrize(("algo", "rate"), [("fast-ppo", 1), ("ppo", 0)])
def test_an_env_that_is_only_passed_or_failed_gets_a_curve_of_its_success_rate(
    algo, rate, tmp_path, capsys, monkeypatch
):
    monkeypatch.setitem(gym.spec("Counter-v0").kwargs, "last", {"is_success": bool(rate)})
    env = "--env", "foreign:Counter-v0", "--out", tmp_path
    printed = run(capsys, *PLAIN, "--algo", algo, "--steps", 64, *env)
    assert f"After 64 steps: success rate {rate} (" in printed
    table = pd.read_csv(tmp_path / "hazard.csv")
    assert table.hazard.isna().all() and table.success_rate.tolist() == [rate] * 3


def test_a_run_is_named_by_its_folder_or_its_weights_and_not_by_the_folder_of_seeds(seeds, capsys):
    play = "eval", "--episodes", 4, *(f"--set={key}={x}" for key, x in TASK.items()), "--agent"
    by_weights = run(capsys, *play, seeds / "seed-0/model.npz")
    assert by_weights.replace("/model.npz", "") == run(capsys, *play, seeds / "seed-0")
    assert f"Name one, as {seeds / 'seed-0'}" in refusal(capsys, *play, seeds)


def test_the_benchmark_names_a_group_of_seeds_by_its_memory_model(seeds):
    groups = {x.group for x in enter([str(seeds / "seed-0"), str(seeds / "seed-1")])}
    assert groups == {"fast-ppo (tuned, gru, learning_rate=0.01, width=8)"}


def test_a_run_is_not_resumed_on_an_env_that_was_edited(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (module := tmp_path / "edited_env.py").write_text("import foreign\n")
    env = "--env", "edited_env:Counter-v0", "--success", "survived"
    run(capsys, *PLAIN, "--algo", "fast-ppo", "--steps", 64, *env, "--out", tmp_path / "run")
    module.write_text("import foreign  # Edited.\n")
    assert "edited_env.py changed" in refusal(
        capsys, *RESUME, tmp_path / "run", "--steps", 128, "--trust"
    )


GUESS = ["--steps", "128", "--env", "own_parts:Guess-v0"]


@pytest.mark.parametrize("flags", ["--algo=fast-ppo", "--algo=ppo --set=pair=true"])
def test_other_peoples_envs_train_as_they_are(flags, tmp_path, capsys):
    command = [
        "train",
        *GUESS,
        "--wandb",
        "disabled",
        *flags.split(),
        "--seed",
        5000,
        "--out",
        tmp_path,
    ]
    assert "After 128 steps: success rate" in run(capsys, *command)


def test_a_memory_with_dropout_and_complex_weights_trains_as_written_and_resumes(tmp_path):
    config = EnvConfig("own_parts:Guess-v0")
    recipe = find_recipe("fast-ppo", "default", "own_parts:Lru", config.traits)
    settings = training.describe("fast-ppo", "default", recipe, config, 0, 256)
    whole = learner.Learner(Recipe.from_json(settings["recipe"]), config, 0)
    memory = whole.algorithm.network.memory
    first = memory.turn.detach().clone()
    whole.learn(128, 1)
    with training.claim_run(tmp_path, settings, resume=False) as folder:
        whole.algorithm.save(tmp_path)
    resumed = learner.Learner(whole.recipe, config, 0, saved=folder)
    whole.learn(256, 2), resumed.learn(256, 2)
    evaluate(whole.agent, config.env, episodes=4)
    assert memory.modes == {(True, True), (False, False)}
    assert (memory.turn.imag != first.imag).any()
    assert memory.turn.tolist() == resumed.algorithm.network.memory.turn.tolist()


def test_a_run_folder_plays_and_resumes_without_its_pickles(tmp_path, capsys):
    out, marker = tmp_path / "run", tmp_path / "marker"
    env = ["--env", "CartPole-v1", "--success", "survived"]
    run(capsys, "train", "--wandb", "disabled", "--steps", 64, *env, "--out", out)
    plant(out / "model.zip", marker, "policy_class", "action_space", "lr_schedule", "_last_obs")
    run(capsys, "eval", "--agent", out / "model.zip", *env, "--episodes", 2)
    assert "After 128 steps" in run(capsys, *RESUME, out, "--steps", 128)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("part", "key", "name"),
    [("recipe", "memory", "Gru"), ("world", "env", "LongTask-v0"), ("world", "success", "rule")],
)
def test_a_module_that_only_the_folder_names_needs_trust(
    part, key, name, seeds, tmp_path, capsys, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    module, marker = f"foreign_{key}", tmp_path / "marker"
    source = f"from longtask.agents.memory import Gru\nopen({str(marker)!r}, 'w').close()"
    (tmp_path / f"{module}.py").write_text(source)
    out = shutil.copytree(seeds / "seed-0", tmp_path / "run")
    manifest = json.loads((out / "run.json").read_text())
    manifest["settings"][part][key] = f"{module}:{name}"
    (out / "run.json").write_text(json.dumps(manifest))

    assert "add --trust" in refusal(capsys, *RESUME, out)
    assert "add --trust" in refusal(capsys, "eval", "--agent", out, "--episodes", 2)
    assert not marker.exists()
    if key != "success":  # A chain id takes no rule.
        run(capsys, "eval", "--agent", out, "--episodes", 2, "--trust")
        assert marker.exists()
        run(capsys, *RESUME, out, f"--{key}", f"{module}:{name}")


def test_a_secret_is_kept_nowhere_and_is_asked_for_again(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(training, "write_run_report", write_run_report)
    secrets = ["--set", "api_key=hunter2-first", "--hyper", "mixture={'api_key':'hunter2-second'}"]
    command = ["train", "--algo", "fast-ppo", *GUESS, "--set", "needs_key=true"]
    printed = run(capsys, *command, *secrets, "--out", tmp_path)
    assert list(tmp_path.glob("wandb/offline-*/*.wandb")) and (tmp_path / "report.html").exists()
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert "hunter2" not in printed and not any(b"hunter2" in content for content in stored)

    monkeypatch.setattr(training, "write_run_report", lambda run: {})
    longer = [*RESUME, tmp_path, "--trust", "--steps", 256]
    assert "Give them again" in refusal(capsys, *longer)
    assert "After 256 steps" in run(capsys, *longer, *secrets)


def test_a_node_without_our_disk_sends_back_the_same_run_in_stages(seeds, tmp_path, monkeypatch):
    jobs = []

    def submit(*job):
        assert str(tmp_path) not in repr(job)
        jobs.append(job)
        return INLINE.submit(*job)

    monkeypatch.setattr(seed_runs, "SECONDS_ON_A_NODE", 0)
    runs = {tmp_path / "run": RunFolder.open(seeds / "seed-1").settings}
    (out,) = seed_runs.train_runs(runs, replace(INLINE, submit=submit, remote=True))
    assert len(jobs) == 2 and weights(out) == weights(seeds / "seed-1")
    assert RunFolder.open(out).records() == RunFolder.open(seeds / "seed-1").records()
    assert (out / "hazard.csv").read_text() == (seeds / "seed-1/hazard.csv").read_text()


@pytest.mark.parametrize("remote", [False, True])
def test_models_alone_are_kept_where_asked_and_trained_once(remote, seeds, tmp_path):
    runs = {tmp_path: RunFolder.open(seeds / "seed-1").settings | {"keep": [0, 1024]}}
    engine = replace(INLINE, remote=remote)
    assert list(seed_runs.train_runs(runs, engine, curve=False)) == [tmp_path]
    assert weights(tmp_path) == weights(seeds / "seed-1")  # Its segments are the same.
    assert RunFolder.open(tmp_path).manifest["cpu_seconds"] >= 0
    kept = training.kept_folder(tmp_path, 1024)
    assert weights(kept)["steps"] == 1024 and len(evaluate(kept, episodes=2, **TASK)) == 2
    no_jobs = replace(engine, submit=None)
    assert list(seed_runs.train_runs(runs, no_jobs, resume=True, curve=False)) == [tmp_path]
