"""Published values, and agreement with the field's libraries."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simulated as sim
from pytest import approx

from longtask.analysis import analyze, kaplan_meier, read_dates, read_runs

DATA = Path(__file__).parents[3] / "shared" / "data"


@cache
def metr(name, **options):
    if not DATA.is_dir():
        pytest.skip("METR's runs have no licence to ship with us, and ../shared/data is absent")
    return analyze(read_runs(DATA / name), bootstrap=0, **options).to_dict()["agents"]


def claude(**options):
    return metr("metr-tasks-1.1.csv", **options)["Claude 3.7 Sonnet (Inspect)"]


@pytest.mark.parametrize(
    ("penalty", "horizons"), [(1e-5, (60.389, 12.092)), (0.1, (59.764, 9.792))]
)
def test_metr_horizons(penalty, horizons):
    fit = claude(penalty=penalty)["logistic"]
    assert (fit["t50"], fit["t80"]) == approx(horizons, rel=0.001)


def test_hamilton_likelihoods_and_shape():
    found = claude(weights="none")
    curves = [found[name] for name in ("logistic", "exponential", "weibull")]
    assert [fit["loglik"] for fit in curves] == approx([-336.88, -374.63, -330.57], abs=0.02)
    assert found["weibull"]["shape"] == approx(0.608, abs=0.001)
    assert [fit["t99"] for fit in curves] == approx([0.18, 1.45, 0.07], abs=0.005)


def test_families_make_the_shape_far_less_certain():
    test = claude(weights="none")["constant_hazard"]
    assert test["shape_error"] / test["design_effect"] ** 0.5 == approx(0.035, abs=0.001)
    assert 0.085 <= test["shape_error"] < 0.095  # The jackknife is a little above the sandwich.


def test_metr_runs_of_january_2025():
    agents = metr("metr-runs-2025-01.jsonl")
    fit = agents["GPT-4o"]["logistic"]
    assert (fit["t50"], fit["t80"]) == approx((7.83, 0.487), rel=0.002)
    assert fit["outside"] == ["t80", "t90", "t99"]
    old = agents["davinci-002"]
    assert (old["runs"], old["logistic"]["t50"]) == (68, None)
    assert old["logistic"]["reason"] == "there are no successes"
    assert str(read_dates(DATA / "metr-release-dates-2025-01.yaml")["GPT-4o"]) == "2024-05-13"


def test_freireich_remissions():
    from lifelines.datasets import load_leukemia

    rows = load_leukemia().query("Rx == 0")
    runs = sim.lives(rows["t"] + 1 - rows["status"], rows["t"])
    at = kaplan_meier(runs).set_index("step").loc[23]
    assert (at["survival"], at["error"]) == approx((0.448, 0.1346), rel=0.001)
    assert analyze(runs, bootstrap=0).to_dict()["agents"]["a"]["median_step"] == 23


def test_step_estimates_match_lifelines():
    import lifelines

    rng = np.random.default_rng(0)
    level, length = np.repeat([0.03, 0.04], 300), rng.integers(1, 60, 600)
    runs = sim.lives(sim.failing_steps(rng.random(600), level, 0.8), length)
    runs = runs.assign(agent=np.repeat(["a", "b"], 300), cause=rng.choice(["1", "2"], 600))
    runs["time"] = np.minimum(runs["progress"] + 1, length)
    a, b = runs[:300], runs[300:]
    tables = analyze(runs, bootstrap=0).tables

    curve, peer = kaplan_meier(a), lifelines.KaplanMeierFitter().fit(a["time"], ~a["success"])
    assert curve["survival"].to_numpy() == approx(peer.predict(curve["step"]).to_numpy())
    assert curve[["low", "high"]].to_numpy() == approx(peer.confidence_interval_.to_numpy()[1:])

    peer = lifelines.statistics.logrank_test(a["time"], b["time"], ~a["success"], ~b["success"])
    ours = tables["comparisons"].iloc[0]
    assert (ours["log_rank"] ** 2, ours["log_rank_p"]) == approx(
        (peer.test_statistic, peer.p_value)
    )

    low, high = np.maximum(a["progress"], 1e-12), np.where(a["success"], np.inf, a["time"])
    peer = lifelines.WeibullFitter().fit_interval_censoring(low, high)
    ours = tables["fits"].query("agent == 'a' and curve == 'weibull'").iloc[0]
    expected = peer.rho_, peer.median_survival_time_, peer.log_likelihood_
    assert (ours["shape"], ours["t50"], ours["loglik"]) == approx(expected, rel=1e-3)

    causes = tables["causes"].query("agent == 'a'")
    assert causes["incidence"].sum() == approx(1 - curve["survival"].iloc[-1])


@pytest.mark.parametrize("seed", range(3))
def test_weighted_fits_match_scikit_learn_and_statsmodels(seed):
    import statsmodels.api as sm
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

    runs = sim.suite(np.random.default_rng(seed), {"a": sim.weibull(30, 0.7)}, families=15)
    runs = runs.sample(frac=0.8, random_state=seed)
    tasks = runs.groupby("family")["task_id"].transform("nunique")
    weight = 1 / runs.groupby("task_id")["task_id"].transform("size") / np.sqrt(tasks)
    x, y = np.log2(runs[["length"]]), runs["success"]
    ours = analyze(runs, bootstrap=0, penalty=0.1).to_dict()["agents"]["a"]

    peer = LogisticRegression(C=10, tol=1e-10).fit(x, y, weight / weight.sum())
    assert ours["logistic"]["t50"] == approx(
        2 ** (-peer.intercept_[0] / peer.coef_[0, 0]), rel=1e-4
    )

    family = sm.families.Binomial(sm.families.links.CLogLog())
    design = sm.add_constant(np.log(runs["length"]))
    level, shape = sm.GLM(1 - y, design, family, var_weights=weight).fit().params
    expected = shape, np.exp((np.log(np.log(2)) - level) / shape)
    assert (ours["weibull"]["shape"], ours["weibull"]["t50"]) == approx(expected, rel=1e-4)

    model, folds = LogisticRegression(C=1e12, tol=1e-8), LeaveOneGroupOut()
    chances = cross_val_predict(
        model, x, y, groups=runs["family"], cv=folds, method="predict_proba"
    )
    ours = analyze(runs, bootstrap=0, penalty=0, weights="none").to_dict()["agents"]["a"]
    held_out = np.log(np.where(y, chances[:, 1], chances[:, 0])).sum()
    assert ours["logistic"]["cv_loglik"] == approx(held_out, rel=1e-4)


def test_mixture_recovers_a_gamma_spread_of_hazards():
    length = np.geomspace(1, 1000, 12)
    wins = np.rint(10_000 * (1 + 2 * 0.05 * length) ** -0.5)
    runs = pd.DataFrame({"agent": "a", "length": length, "successes": wins, "runs": 10_000})
    found = analyze(runs, bootstrap=0).to_dict()["agents"]["a"]
    assert (found["mixture"]["variance"], found["mixture"]["t50"]) == approx((2, 30), rel=0.002)
    assert found["best_curve"] == "mixture"
