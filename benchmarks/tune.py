"""The Optuna search behind ``--preset tuned``.

    python benchmarks/tune.py --trials 20
    python benchmarks/tune.py --trials 0 --final 0 16

Trial n trains with seed 1000 + n, and is scored on evaluation block 1000. Published figures use
seeds 0 to 2, and block 7. Run it again to add trials to the same study.
"""

import argparse
import math
from dataclasses import replace

import optuna

from longtask.analysis import hazard
from longtask.analysis.words import estimate
from longtask.runner.config import EnvConfig
from longtask.train import evaluate
from longtask.train.learner import Learner
from longtask.train.recipes import Recipe, find_recipe

SEARCH_SEED = 1000
SEGMENTS = 4
START = {
    **{"masks": True, "width": 64, "rollout": 64, "learning_rate": 3e-3, "entropy": 0.04},
    **{"last_horizon": 2000, "last_credit": 40, "longest": 2},
}


def recipe_of(trial, steps):
    rollout = trial.suggest_categorical("rollout", [32, 64])
    return replace(
        Recipe(steps=steps, rollout=rollout, batch=32 * rollout),
        model="MaskablePPO" if trial.suggest_categorical("masks", [True, False]) else "PPO",
        layers=(trial.suggest_categorical("width", [32, 64, 128]),) * 2,
        learning_rate=(trial.suggest_float("learning_rate", 1.5e-3, 6e-3, log=True), 0.0),
        exploration=(trial.suggest_float("entropy", 0.02, 0.08, log=True), 0.0),
        horizon=(200, trial.suggest_int("last_horizon", 500, 4000, log=True)),
        credit=(10, trial.suggest_int("last_credit", 15, 60, log=True)),
        lengths=(1 / 16, trial.suggest_categorical("longest", [1, 2, 4])),
    )


def objective(trial, steps):
    learner = Learner(recipe_of(trial, steps), EnvConfig(), SEARCH_SEED + trial.number)
    for segment in range(1, SEGMENTS + 1):
        learner.learn(steps * segment // SEGMENTS, segment)
        episodes = 4000 if segment == SEGMENTS else 300
        found = hazard(evaluate(learner.agent, episodes=episodes, seed=SEARCH_SEED))
        trial.report(score := math.log(found.hazard or found.high), segment)
        if segment < SEGMENTS and trial.should_prune():
            raise optuna.TrialPruned
    return score


def final(trial):
    """Train a trial's settings for as long as the preset, on seeds that no trial had."""
    recipe = recipe_of(trial, find_recipe("ppo", "tuned").steps)
    for seed in (2000, 2001):
        learner = Learner(recipe, EnvConfig(), seed)
        learner.learn(recipe.steps, 0)
        found = hazard(evaluate(learner.agent, episodes=4000, seed=SEARCH_SEED))
        level = estimate(found.hazard, found.low, found.high)
        print(f"trial {trial.number} in full, seed {seed}: {level}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--steps", type=int, default=6_000_000)
    parser.add_argument("--storage", default="sqlite:///tune.db")
    parser.add_argument("--final", type=int, nargs="+", default=[], metavar="TRIAL")
    args = parser.parse_args()
    study = optuna.create_study(
        study_name=f"tuned-{args.steps}",
        storage=args.storage,
        load_if_exists=True,
        sampler=optuna.samplers.TPESampler(n_startup_trials=4, seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2),
    )
    study.enqueue_trial(START, skip_if_exists=True)
    study.optimize(lambda trial: objective(trial, args.steps), n_trials=args.trials)
    for trial in study.trials:
        last = math.exp(trial.intermediate_values[trial.last_step]) if trial.last_step else math.nan
        print(trial.number, trial.state.name, f"hazard {last:.5f}", trial.params)
    for number in args.final:
        final(study.trials[number])
