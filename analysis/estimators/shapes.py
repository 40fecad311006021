"""Ord's two open questions: is hazard constant, and do two agents differ in shape?

Both rest on the Weibull shape, which is 1 for a constant hazard, and on its jackknife over
clusters. Leaving the same cluster out for two agents pairs them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..words import estimate, figures, p_value
from .curves import Array
from .fits import CurveFit, NoFit
from .intervals import t_critical, t_test

ALPHA = 0.05
MIN_CLUSTERS = 5


def shape_terms(weibull: CurveFit) -> Array:
    """The jackknife's terms for the log of the shape."""
    return weibull.influence(np.log(weibull.left_out[:, 1]))


def untestable(weibull: CurveFit | NoFit) -> str | None:
    """Why the shape can't be tested, if it can't."""
    if isinstance(weibull, NoFit):
        return weibull.reason
    counts = weibull.counts
    if min(counts.passed.any(1).sum(), counts.failed.any(1).sum()) < MIN_CLUSTERS:
        return f"fewer than {MIN_CLUSTERS} independent clusters have passes, or have failures"
    return None


def _ratio(log_ratio: float, terms: Array, clusters: float) -> tuple[float, float, float, float]:
    """From a log ratio and its jackknife terms: the ratio, its 95% t interval, and p for 1."""
    error = max(float(np.linalg.norm(terms)), 1e-6)  # The solver is no more exact than that.
    margin = t_critical(clusters) * error
    value, low, high = np.exp(np.clip(log_ratio + np.array([0, -margin, margin]), -700, 700))
    return float(value), float(low), float(high), t_test(log_ratio / error, clusters)


def constant_hazard(fits: Mapping[str, CurveFit | NoFit], along: str) -> dict[str, Any]:
    """Test one agent for constant hazard, by a jackknife t-test of log Weibull shape against 0.

    Returns the verdict, its evidence and a sentence, in which ``along`` says over what hazard
    changes. ``mixture_p`` is from a second test: the likelihood ratio of the gamma mixture to the
    exponential, divided by the design effect.
    """
    keys = ("shape", "shape_low", "shape_high", "p", "shape_error", "design_effect", "mixture_p")
    found: dict[str, Any] = dict.fromkeys(("verdict", *keys, "mixture_fits"))
    weibull = fits["weibull"]
    mixture = fits["mixture"]
    exponential = fits["exponential"]
    why = untestable(weibull)
    if why:
        return found | {"sentence": f"Whether hazard is constant can't be tested: {why}."}
    assert isinstance(weibull, CurveFit) and isinstance(exponential, CurveFit)

    clusters = weibull.counts.effective
    terms = shape_terms(weibull)
    shape, low, high, p = _ratio(math.log(weibull.params[1]), terms, clusters)
    error = shape * float(np.linalg.norm(terms))
    design_effect = error**2 / weibull.independent_variance()
    loglik_gain = mixture.loglik - exponential.loglik if isinstance(mixture, CurveFit) else math.nan
    mixture_p = boundary_p(2 * loglik_gain / max(design_effect, 1e-9), clusters)
    found |= {
        "shape": shape,
        "shape_low": low,
        "shape_high": high,
        "p": p,
        "shape_error": error,
        "design_effect": design_effect,
        "mixture_p": mixture_p,
    }

    evidence = (
        f"the Weibull shape is {estimate(shape, low, high)}, where 1 is constant ({p_value(p)}, "
        f"{weibull.counts.clusters:,} clusters)"
    )
    if p >= ALPHA:
        sentence = f"A constant hazard is not rejected: {evidence}."
        return found | {"verdict": "not rejected", "sentence": sentence}
    if shape > 1:
        sentence = f"Hazard is not constant; it rises {along}: {evidence}."
        return found | {"verdict": "rising", "sentence": sentence}
    found["mixture_fits"], caveat = _against_mixture(weibull, mixture)
    sentence = f"Hazard is not constant; it falls {along}: {evidence}. {caveat}"
    return found | {"verdict": "falling", "sentence": sentence}


def boundary_p(statistic: float, clusters: float = math.inf) -> float:
    """The p-value of a likelihood-ratio statistic for a variance of 0, the edge of its range.

    Half of such fits land on 0 itself, so it is half the usual one, and the 5% point is 2.71.
    """
    if math.isnan(statistic):
        return math.nan
    return t_test(math.sqrt(statistic), min(clusters, 1e9)) / 2 if statistic > 1e-6 else 1.0


def _against_mixture(weibull: CurveFit, mixture: CurveFit | NoFit) -> tuple[str | None, str]:
    """Compare the mixture with the Weibull by a paired t-test of held-out log-likelihoods.

    Returns how the mixture predicts ("better", "as well" or "worse"), and a sentence.
    """
    lesson = "so this doesn't show that the agent recovers from errors."
    always = f"some mixture of constant hazards gives exactly this curve, {lesson}"
    if isinstance(mixture, NoFit):
        return None, f"But {always}"
    gaps = mixture.held_out - weibull.held_out
    error = max(gaps.std(ddof=1) * math.sqrt(len(gaps)), 1e-9)
    p = t_test(gaps.sum() / error, weibull.counts.effective)
    if p >= ALPHA:
        return "as well", (
            "A mixture of constant hazards can't be told from that falling hazard (cross-validated "
            f"{p_value(p)}), {lesson}"
        )
    if gaps.sum() > 0:
        return "better", (
            f"A mixture of constant hazards predicts better (cross-validated {p_value(p)}), "
            f"{lesson}"
        )
    return "worse", (
        f"A gamma mixture of constant hazards predicts worse (cross-validated {p_value(p)}), "
        f"but {always}"
    )


def differences(a: CurveFit | NoFit, b: CurveFit | NoFit) -> dict[str, float]:
    """The ratios of two Weibull fits' shapes and T50s, with intervals and p-values."""
    ends = ("ratio", "low", "high", "p")
    keys = [f"{name}_{end}" for name in ("shape", "t50") for end in ends]
    if untestable(a) or untestable(b):
        return dict.fromkeys(keys, math.nan)
    assert isinstance(a, CurveFit) and isinstance(b, CurveFit)
    clusters = min(a.counts.effective, b.counts.effective)
    shape = _ratio(math.log(a.params[1] / b.params[1]), shape_terms(a) - shape_terms(b), clusters)
    terms = a.horizon_terms(0.5) - b.horizon_terms(0.5)
    scale = _ratio(float(a.log_horizon(0.5) - b.log_horizon(0.5)), terms, clusters)
    return dict(zip(keys, (*shape, *scale), strict=True))


def holm(p: Array) -> Array:
    """Holm's step-down adjustment of p-values for multiple tests. NaN counts as no test."""
    tested = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    tests_left = np.arange(len(tested), 0, -1)
    adjusted[tested] = np.maximum.accumulate(p[tested] * tests_left).clip(max=1)
    return adjusted


def difference_sentence(row: Mapping[str, Any], adjusted: bool) -> str:
    """The tests of shape, scale and log-rank in a row of comparisons, in words."""
    names = f"{row['agent']} and {row['other']}"
    if math.isnan(row["shape_ratio"]):
        sentence = f"The shapes of {names} can't be compared, as one of them has no tested shape."
    else:
        shapes_differ = row["shape_p_holm"] < ALPHA
        scales_differ = row["t50_p_holm"] < ALPHA
        verdict = {
            (True, True): "differ in shape as well as scale",
            (True, False): "differ in shape, with no difference shown in scale",
            (False, True): "differ in scale, with no difference shown in shape",
            (False, False): "aren't shown to differ in shape or scale",
        }[shapes_differ, scales_differ]
        shape = _ratio_in_words(row, "shape", adjusted)
        scale = _ratio_in_words(row, "t50", adjusted)
        sentence = (
            f"{names} {verdict}: the ratio of Weibull shapes is {shape}, and of T50s {scale}."
        )
    if not math.isnan(row["log_rank"]):
        p = p_value(row["log_rank_p_holm"], adjusted)
        sentence += f" The log-rank statistic is {figures(row['log_rank'])} ({p})."
    return sentence


def _ratio_in_words(row: Mapping[str, Any], name: str, adjusted: bool) -> str:
    ratio = estimate(row[f"{name}_ratio"], row[f"{name}_low"], row[f"{name}_high"])
    return f"{ratio} with {p_value(row[f'{name}_p_holm'], adjusted)}"
