"""Scenarios with a known truth. Each simulates one data set, and says which intervals held the
truth and which tests rejected it. The tests run a few sets, and the benchmark many."""

import datetime as dt
import itertools
import math
from functools import cache, partial

import numpy as np
import pandas as pd
import simulated as sim
from scipy import special, stats

from longtask.analysis import (
    forgetting,
    halving_time,
    hazard,
    hazard_ratio,
    incoherence,
    kaplan_meier,
    pass_at_k,
)
from longtask.analysis.estimators.along_task import constant_share
from longtask.analysis.estimators.clusters import clusters
from longtask.analysis.estimators.counts import Counts, Outcomes, family_weights, nested_draws
from longtask.analysis.estimators.dependence import dependence, planted_effect
from longtask.analysis.estimators.doubling import doubling_time
from longtask.analysis.estimators.fits import LEVELS, CurveFit
from longtask.analysis.estimators.hazard import StepRate
from longtask.analysis.estimators.intervals import Estimate, probability_of_improvement
from longtask.analysis.estimators.marks import StepMarks
from longtask.analysis.estimators.measures import Sample
from longtask.analysis.estimators.shapes import constant_hazard, differences
from longtask.analysis.estimators.success import success_rate
from longtask.analysis.estimators.survival import Durations, log_rank

DRAWS = 400


def holds(low, truth, high):
    """An end that is missing is open."""
    return not (low is not None and truth < low) and not (high is not None and truth > high)


def careers(rng, level=0.01, count=60, size=8, correlation=0.5):
    seed = np.repeat(np.arange(count), size)
    return sim.lives(sim.failing_steps(sim.linked(rng, seed, correlation), level), 64, seed=seed)


def outcomes(runs):
    task, family = (runs[name].to_numpy() for name in ("task_id", "family"))
    length, success = (runs[name].to_numpy() for name in ("length", "success"))
    return Outcomes(length, success, family_weights(task, family), task, clusters(runs))


def fits(counts):
    return {name: CurveFit.of(name, counts) for name in ("exponential", "weibull", "mixture")}


def step_hazard(rng, level=0.01, **design):
    found = hazard(careers(rng, level, **design))
    return {"hazard covered": holds(found.low, level, found.high)}


def frailty(rng):
    found = hazard(sim.episodes(rng, rng.choice([0.002, 0.2], 300)))
    failing = 1 - (1 - np.array([0.002, 0.2])) ** 64
    truth = failing.sum() / (failing / [0.002, 0.2]).sum()
    return {"hazard covered": holds(found.low, truth, found.high)}


def career_steps(rng):
    records = careers(rng, 0.02)
    at = kaplan_meier(records).iloc[-1]
    test = constant_hazard(fits(Counts.by_step(Durations.of(records))), "")
    return {
        "Kaplan–Meier covered": holds(at["low"], 0.98**64, at["high"]),
        "constant hazard rejected": test["p"] < 0.05,
    }


def paired(rng):
    seed = np.tile(np.repeat(np.arange(80), 3), 4)
    uniform = sim.linked(rng, seed, 0.6).reshape(4, -1)
    levels = (0.04, 0.02, 0.01, 0.01)
    sets = [
        sim.lives(sim.failing_steps(u, level), 64, seed=seed[:240], train_steps=100 * i)
        for i, (u, level) in enumerate(zip(uniform, levels, strict=True))
    ]
    ratio, halving = hazard_ratio(sets[2], sets[0]), halving_time(pd.concat(sets[:3]))
    return {
        "hazard ratio covered": holds(ratio.low, 0.25, ratio.high),
        "halving time covered": holds(halving.low, 100, halving.high),
        "log-rank rejected": log_rank(Durations.of(sets[2]), Durations.of(sets[3]))[1] < 0.05,
    }


def horizons(rng, name="logistic", nested=False, **design):
    curve = sim.logistic(30, 0.9) if name == "logistic" else sim.weibull(30, 0.6)
    runs = outcomes(sim.suite(rng, {"a": curve}, **design))
    fit = CurveFit.of(name, Counts.at_lengths(runs), 1e-5 * (name == "logistic"))
    found = fit.horizons(nested_draws(runs, DRAWS, 0) if nested else fit.counts.draws(DRAWS, 0))
    truths = {
        level: 30 * (1 / p - 1) ** (1 / 0.9)
        if name == "logistic"
        else 30 * (math.log(p) / math.log(0.5)) ** (1 / 0.6)
        for level, p in LEVELS.items()
        if level in ("t50", "t99")
    }
    return {
        f"{level.upper()} covered": holds(found[f"{level}_low"], truth, found[f"{level}_high"])
        for level, truth in truths.items()
    }


def shapes(rng, **design):
    runs = sim.suite(rng, {"a": sim.weibull(30), "b": sim.weibull(15)}, **design)
    a, b = (fits(Counts.at_lengths(outcomes(part))) for _, part in runs.groupby("agent"))
    test, gap = constant_hazard(a, ""), differences(a["weibull"], b["weibull"])
    return {
        "constant hazard rejected": test["verdict"] in ("rising", "falling"),
        "equal shapes rejected": gap["shape_p"] < 0.05,
        "T50 ratio covered": holds(gap["t50_low"], 2, gap["t50_high"]),
    }


def doubling(rng):
    runs = sim.suite(rng, {day: sim.logistic(8 * 2 ** (day / 200)) for day in (1, 301, 601)})
    found = {
        day: CurveFit.of("logistic", Counts.at_lengths(outcomes(part)), 1e-5)
        for day, part in runs.groupby("agent")
    }
    trend = doubling_time(found, {day: dt.date.fromordinal(day) for day in found}, DRAWS, 0)
    low, high = trend["doubling_days_low"], trend["doubling_days_high"]
    return {"doubling time covered": holds(low, 200, high)}


def answers(rng):
    chances = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.4, 0.3, 0.3]])
    kind = np.repeat(rng.integers(3, size=50), 10)
    answer = (rng.random((500, 1)) > chances.cumsum(1)[kind]).sum(1)
    runs = pd.DataFrame({"task_id": np.arange(500) // 10, "answer": answer, "target": 0})
    found = incoherence(runs).iloc[0]
    truth = (1 - (chances**2).sum(1)).sum() / (2 * (1 - chances[:, 0])).sum()
    variance = (1 - (chances**2).sum(1)).mean()
    bias = (2 * (1 - chances[:, 0])).mean() - variance
    kl_truth = expected_kl_incoherence(tuple(map(tuple, chances)), 10)
    return {
        "incoherence covered": holds(found["low"], truth, found["high"]),
        "bias covered": holds(found["bias_low"], bias, found["bias_high"]),
        "variance covered": holds(found["variance_low"], variance, found["variance_high"]),
        "KL incoherence covered": holds(found["kl_low"], kl_truth, found["kl_high"]),
    }


@cache
def expected_kl_incoherence(kinds, repeats):
    """The KL form by its definition, over every count of three answers. The first is right."""
    smoothed = np.log(np.eye(3) + 1e-12)
    error = bias = 0
    for counts in itertools.product(range(repeats + 1), repeat=3):
        if sum(counts) == repeats:
            chance = sum(stats.multinomial.pmf(counts, repeats, kind) for kind in kinds)
            mean_log = np.array(counts) @ smoothed / repeats
            error -= chance * mean_log[0]
            bias -= chance * special.log_softmax(mean_log)[0]
    return 1 - bias / error


def wrong_steps(rng, level=0.1, spread=None, repeats=1, **design):
    """Tasks that go on after a mistake. ``spread`` is the shape of a beta law of tasks' hazards.

    With ``repeats``, half of a task's steps go the same way in all its plays.
    """
    own_level = rng.beta(spread, spread * (1 - level) / level, (20, 1)) if spread else level
    wrong = sim.marks(rng, own_level, **design)
    task = np.repeat(np.arange(len(wrong)), repeats)
    if repeats > 1:
        is_shared = (rng.random(wrong.shape) < 0.5)[task]
        wrong = np.where(is_shared, wrong[task], sim.marks(rng, level, len(task), wrong.shape[1]))
    records = sim.graded(wrong, task_id=task)
    found = StepRate.of(records).estimate()
    marks = StepMarks.of(records)
    return {
        "hazard covered": found.holds(level),
        "ends within 1.7 times": found.high < 1.7 * found.low,
        "dependence found": dependence(marks)["verdict"] == "dependent",
        "constant hazard rejected": (constant_share(marks)["p"] or 1) < 0.05,
    }


def runs_in_a_sweep(rng):
    """A formula's ``hazard()``, whose interval is a bootstrap's."""
    records = sim.graded(sim.marks(rng, 0.1, stickiness=0.8), task=np.arange(20))
    sample = Sample([({}, records)], 20)
    return {"hazard covered": sample.estimate(sample.measure("hazard", (), {})).holds(0.1)}


def rising_until_failure(rng):
    """Tasks that end at a mistake, with about as many steps and as steep a rise as ``rising``."""
    wrong = sim.marks(rng, np.linspace(0.05, 0.15, 50), count=80)
    records = sim.graded(wrong).drop(columns="step_mistakes")
    test = constant_hazard(fits(Counts.by_step(Durations.of(records))), "")
    return {"constant hazard rejected": test["p"] < 0.05}


def changing_hazard(rng, levels):
    """``levels`` are the hazards at evenly spaced steps, from the first to the last."""
    level = np.interp(np.linspace(0, 1, 50), np.linspace(0, 1, len(levels)), levels)
    marks = StepMarks.of(sim.graded(sim.marks(rng, level)))
    return {
        "constant hazard rejected": (constant_share(marks)["p"] or 1) < 0.05,
        "dependence found": dependence(marks)["verdict"] == "dependent",
    }


def planted_errors(rng, after=0.1, stickiness=0.0):
    """A hazard of 0.1, or ``after`` on the quarter of steps that show a planted error."""
    planted = rng.random((20, 50)) < 0.25
    wrong = sim.marks(rng, np.where(planted, after, 0.1), stickiness=stickiness)
    records = sim.graded(wrong, step_planted=planted.astype(int).tolist())
    control = sim.graded(sim.marks(rng, 0.1, stickiness=stickiness))
    within = planted_effect(StepMarks.of(records))
    return {
        "effect found within the run": within["verdict"] in ("more", "fewer"),
        "its ratio covered": Estimate.read(within, "ratio").holds(after / 0.1),
        "effect found against a control": hazard_ratio(records, control).p < 0.05,
    }


def training_seeds(rng, count=3, spread=0.4):
    """Each seed's log hazard and halving time are normal, and the truth is their middle."""
    level, pace = 0.02 * rng.lognormal(0, spread, count), rng.normal(1 / 100, 1 / 1000, count)
    seed, steps = (x.ravel() for x in np.meshgrid(np.arange(count), np.repeat([0, 100], 150)))
    risk = level[seed] * 2 ** ((100 - steps) * pace[seed])
    runs = sim.episodes(rng, risk, train_seed=seed, train_steps=steps)
    found, halving = hazard(runs[steps == 100]), halving_time(runs)
    chance = probability_of_improvement(rng.normal(1, 1, count), rng.normal(0, 1, count))
    truth = 0.02 * math.exp(spread**2 / 2 if count < 4 else 0)
    return {
        "hazard covered": holds(found.low, truth, found.high),
        "halving time covered": holds(halving.low, 100, halving.high),
        "improvement covered": holds(chance.low, (1 + math.erf(0.5)) / 2, chance.high),
    }


def outages(rng, share=None, count=200):
    """A hazard of 0.05 at length 16. A ``share`` of calls fail at random, or else in bursts."""
    whole = sim.episodes(rng, 0.05, 16, count, task_id=np.arange(count) // 4)
    runs = sim.failing_calls(rng, whole, share) if share else sim.bursts(rng, whole)
    level, success = hazard(runs.drop(columns="task_id")), 0.95**16
    twice = pass_at_k(runs).set_index("k").reindex([2]).iloc[0]
    return {
        "hazard covered": holds(level.low, 0.05, level.high),
        "success rate covered": success_rate(runs.drop(columns="task_id")).holds(success),
        "pass^2 covered": holds(twice["pass_all_k_low"], success**2, twice["pass_all_k_high"]),
    }


def memory(rng, stops=None, stalls=False):
    """A memory half-life of 12 steps. ``stops`` is the range of steps on which time runs out."""
    stops = stops and rng.integers(*stops, 60, endpoint=True)
    found = forgetting(sim.recalling(rng, sim.fading(12), stops=stops, stalls=stalls))
    return {"memory half-life covered": Estimate.read(found, "memory_half_life").holds(12)}


INDEPENDENT = {"family_share": 0, "task_share": 0}
SCENARIOS = {
    "episodes": partial(step_hazard, count=200, size=1),
    "rare-failures": partial(step_hazard, level=0.0005, count=200, size=1),
    "frailty": frailty,
    "careers": step_hazard,
    "ten-careers": partial(step_hazard, count=10),
    "career-steps": career_steps,
    "calls-fail-1%": partial(outages, share=0.01),
    "calls-fail-5%": partial(outages, share=0.05),
    "calls-fail-5%-few-tasks": partial(outages, share=0.05, count=40),
    "bursts": outages,
    "memory": memory,
    "memory-deadline": partial(memory, stops=(30, 150)),
    "memory-early-stop": partial(memory, stops=(20, 20)),
    "memory-stalling": partial(memory, stalls=True),
    "steps": wrong_steps,
    "steps-rare": partial(wrong_steps, level=0.005),
    "steps-repeated": partial(wrong_steps, repeats=5, length=20),
    "steps-tasks-differ": partial(wrong_steps, spread=0.5),
    "runs-of-2": partial(wrong_steps, stickiness=0.5),
    "runs-of-5": partial(wrong_steps, stickiness=0.8),
    "runs-of-20": partial(wrong_steps, stickiness=0.95),
    "runs-rare": partial(wrong_steps, level=0.02, stickiness=0.8),
    "runs-few-tasks": partial(wrong_steps, stickiness=0.8, count=5),
    "runs-in-a-sweep": runs_in_a_sweep,
    "rising": partial(changing_hazard, levels=(0.05, 0.15)),
    "rising-until-failure": rising_until_failure,
    "hump": partial(changing_hazard, levels=(0.03, 0.17, 0.03)),
    "planted-ignored": planted_errors,
    "planted-ignored-runs": partial(planted_errors, stickiness=0.8),
    "planted-doubles": partial(planted_errors, after=0.2),
    "paired": paired,
    "answers": answers,
    "three-seeds": training_seeds,
    "ten-seeds": partial(training_seeds, count=10),
    "logistic": horizons,
    "logistic-independent": partial(horizons, **INDEPENDENT),
    "logistic-12-families": partial(horizons, families=12),
    "weibull": partial(horizons, name="weibull"),
    "shapes": shapes,
    "shapes-independent": partial(shapes, **INDEPENDENT),
    "doubling": doubling,
    "nested": partial(horizons, nested=True),
    "nested-independent": partial(horizons, nested=True, **INDEPENDENT),
}


def shares(name, sets, seed=0):
    results = [SCENARIOS[name](np.random.default_rng([seed, i])) for i in range(sets)]
    return pd.DataFrame(results).mean().to_dict()
