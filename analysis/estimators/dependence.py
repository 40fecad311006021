"""Does a step go wrong more often after the agent's own mistakes, or after planted ones?

Both tests compare steps only with those at the same place in other tasks, so that a hazard which
changes along the task isn't taken for dependence.
"""

from typing import Any

import numpy as np
from scipy import special

from ..words import p_value
from .clusters import pairs, rank, training_seeds
from .intervals import Estimate, Z, cosine, ratio, t_critical
from .marks import StepMarks
from .shapes import ALPHA

STRICT_ALPHA = 0.01
"""The level of a test that withholds the half-life, since it is run on every evaluation."""


def dependence(marks: StepMarks) -> dict[str, Any]:
    """Test whether mistakes depend on earlier ones in their task.

    One test looks for runs: is a step wrong more often just after a mistake? The other looks for
    slow effects, and for tasks that differ: is it wrong more often after more mistakes than other
    tasks had made by then? ``p`` is the smaller of their p-values, doubled (Bonferroni).
    """
    place = _places(marks)
    follows_mistake = np.append(False, marks.wrong[:-1]) & (marks.step > 1)
    earlier = marks.earlier(marks.wrong)
    follows_many = earlier > (np.bincount(place, earlier) / np.bincount(place))[place]
    # Were mistakes independent, only the repeats of a task would be alike.
    has_repeats = len(np.unique(marks.cluster)) < len(marks.tasks)
    cluster = marks.cluster if has_repeats else None
    p_of_runs = _association_p(place, follows_mistake, marks.wrong, cluster)
    p_of_many = _association_p(place, follows_many, marks.wrong, cluster)

    after_mistake, after_right, _ = _contrast(marks, follows_mistake, marks.step > 1)
    found = after_mistake.fields("hazard_after_mistake") | after_right.fields("hazard_after_right")
    if p_of_runs is None or p_of_many is None:
        sentence = "There are too few tasks, or mistakes, to test whether mistakes come in runs."
        return found | {"verdict": None, "p": None, "sentence": sentence}

    p = min(2 * p_of_runs, 2 * p_of_many, 1.0)
    evidence = f"hazard is {after_mistake} after a mistake and {after_right} after a right step"
    if p >= STRICT_ALPHA:
        sentence = f"Mistakes aren't shown to depend on earlier ones: {evidence} ({p_value(p)})."
        return found | {"verdict": "not rejected", "p": p, "sentence": sentence}
    if p_of_many < p_of_runs:
        after_many, after_few, _ = _contrast(marks, follows_many, marks.step > 1)
        evidence = (
            f"hazard is {after_many} in tasks with more than the average so far, and {after_few} "
            "in the others"
        )
    sentence = f"Mistakes depend on earlier ones: {evidence} ({p_value(p)})."
    return found | {"verdict": "dependent", "p": p, "sentence": sentence}


def planted_effect(marks: StepMarks) -> dict[str, Any] | None:
    """Compare the steps that came with a planted error with those that didn't. None if none did.

    The env plants at random, so a difference is caused by what the agent saw.
    """
    planted = marks.planted()
    if not planted.any():
        return None
    place = _places(marks)
    share_planted = (np.bincount(place, planted) / np.bincount(place))[place]
    has_both_kinds = (share_planted > 0) & (share_planted < 1)
    with_error, without, times = _contrast(marks, planted, has_both_kinds)
    p = _association_p(place, planted, marks.wrong, marks.cluster)
    found = {
        **with_error.fields("hazard_planted"),
        **without.fields("hazard_unplanted"),
        **times.fields("ratio"),
        "p": p,
    }
    if p is None:
        lacking = "mistakes" if has_both_kinds.any() else "steps without one"
        sentence = f"There are too few {lacking} to test the effect of a planted error."
        return found | {"verdict": None, "sentence": sentence}

    if p >= ALPHA:
        verdict = "not rejected"
        finding = "A planted error isn't shown to change the next step"
    else:
        verdict = "more" if with_error.value > without.value else "fewer"
        finding = f"The agent makes {verdict} mistakes just after a planted error"
    sentence = (
        f"{finding}: hazard is {with_error} after one and {without} otherwise ({p_value(p)})."
    )
    return found | {"verdict": verdict, "sentence": sentence}


def _places(marks: StepMarks) -> np.ndarray:
    """Number the steps by their place in the task, and by their training seed if there are many."""
    seed = training_seeds(marks.tasks)
    return rank(marks.step) if seed is None else pairs(marks.step, seed[marks.row])


def _contrast(
    marks: StepMarks, exposed: np.ndarray, among: np.ndarray
) -> tuple[Estimate, Estimate, Estimate]:
    """Among some steps: the hazard of the exposed, that of the others, and the first over it."""
    rates = [marks.rate(among & exposed), marks.rate(among & ~exposed)]
    first, second = (rate.estimate() if rate.trials.any() else Estimate() for rate in rates)
    if first.value is None or second.value is None:
        return first, second, Estimate()
    correlation = cosine(rates[0].influence(), rates[1].influence())
    return first, second, ratio(first, second, correlation)


def _association_p(
    stratum: np.ndarray, exposed: np.ndarray, wrong: np.ndarray, cluster: np.ndarray | None
) -> float | None:
    """Mantel and Haenszel's two-sided test that exposed steps are wrong as often as the others.

    The count of steps that are both is a sum of hypergeometric counts, one for each stratum. Its
    tails are taken from the binomial with the same mean and variance, as the normal's are far too
    thin where mistakes are rare. With ``cluster``, the counts are first divided by the design
    effect. None if no stratum has steps of both kinds and of both outcomes.
    """
    steps = np.bincount(stratum).astype(float)
    exposures = np.bincount(stratum, exposed)
    mistakes = np.bincount(stratum, wrong)
    share_exposed = exposures / steps
    share_wrong = mistakes / steps
    spread = share_exposed * (1 - share_exposed) * share_wrong * (1 - share_wrong)
    variance = float(spread @ (steps**2 / np.maximum(steps - 1, 1)))
    if variance == 0:
        return None
    # Count only what is above the least that the margins allow.
    least = np.maximum(exposures + mistakes - steps, 0).sum()
    observed = np.count_nonzero(exposed & wrong) - least
    expected = exposures @ share_wrong - least
    trials = max(expected / (1 - variance / expected), observed)
    chance = expected / trials

    if cluster is not None:
        terms = (exposed - share_exposed[stratum]) * (wrong - share_wrong[stratum])
        effect = _design_effect(np.bincount(rank(cluster), terms), variance)
        observed /= effect
        trials /= effect
    at_least = special.betainc(observed, trials - observed + 1, chance) if observed else 1
    at_most = special.betaincc(observed + 1, trials - observed, chance) if observed < trials else 1
    return float(min(2 * at_least, 2 * at_most, 1))


def _design_effect(scores: np.ndarray, independent_variance: float) -> float:
    """The variance of the clusters' total score over that of independent steps, and at least 1.

    It is raised by (t / z)², as few clusters tell their variance only roughly.
    """
    count = len(scores)
    robust_variance = count * scores.var(ddof=1) if count > 1 else independent_variance
    return max(robust_variance / independent_variance * (t_critical(count) / Z) ** 2, 1)
