"""The error of repeated answers, split into bias and variance, in Brier's form and the KL form."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError, unknown
from .account import Account
from .clusters import LINKS, effective_count, pairs, rank
from .columns import is_filled, need, numbers, rows_of
from .intervals import Estimate, t_critical
from .marks import StepMarks, goes_on, is_mixed
from .rates import Rate, units
from .repeats import of_task, same_task

SMOOTHING = 1e-12
"""In the KL form, an answer gives this probability to each that it isn't."""
WORST_ERROR = {"": 2.0, "kl_": -math.log(SMOOTHING)}
"""The error of one wrong answer, by the prefix of each form's columns. Brier's has none."""
_BINS = 5
_OF_A_FORM = (
    *("error", "bias", "bias_low", "bias_high", "variance", "variance_low", "variance_high"),
    *("incoherence", "low", "high"),
)
_COLUMNS = ["tasks", "runs", *(form + name for form in WORST_ERROR for name in _OF_A_FORM)]
_RIGHT = -1
"""The code of the right answer."""


class _Answers(NamedTuple):
    """For each answer: the place of its run, and codes for its question and for what it says."""

    row: np.ndarray
    question: np.ndarray
    choice: np.ndarray


def incoherence(runs: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Split the error of repeated answers into bias and variance.

    Incoherence is total variance over total error: 0 for an agent that is wrong the same way each
    time, and near 1 for one that is wrong at random. Brier's variance has the n / (n − 1)
    correction, so few repeats don't bias it. The KL form has none, so compare it only at equal
    repeats. Tasks with fewer than two answers can't be used, and there is no row if so many runs
    were cut off that the success rate has no value.

    Where tasks go on after a mistake, each step counts as a task of its own. Its answers are those
    of the repeats that had made no mistake before it, and so were asked the same.

    Args:
        runs: One agent's runs, with ``task_id``, ``answer`` and ``target``.
        by: ``"length"`` or ``"thoughts"``, to sort the tasks by their mean of it into five bins.

    Returns:
        One row, or one a bin with its ``from`` and ``to``: ``tasks``, ``runs``, the means over
        tasks of Brier's ``error``, ``bias`` (squared) and ``variance``, and ``incoherence``. Its
        95% interval is ``low`` to ``high``, and the others' are as in ``bias_low``. The KL form
        has the same names after ``kl_``.
    """
    if by not in (None, "length", "thoughts"):
        raise unknown("grouping", by, ["length", "thoughts"])
    if "answer" not in runs or "target" not in runs:
        raise LongTaskError(
            "incoherence needs the columns 'answer' and 'target'. From pass or fail alone it only "
            "repeats the success rate, so record which answer each run gave"
        )
    need(runs, "task_id", *filter(None, [by]))
    columns = ["from", "to", *_COLUMNS] if by else _COLUMNS

    weight = np.ones(len(runs))
    if is_filled(runs, "success") and not goes_on(runs):
        account = Account.of(runs)
        if not account.has_value:
            return pd.DataFrame(columns=columns)
        weight = account.weight
    task = same_task(runs)
    answers = repeated_answers(runs, task, weight)
    if answers.empty:
        return pd.DataFrame(columns=columns)

    table = split_errors(answers)
    question = answers["question"].to_numpy()
    row = answers["row"].to_numpy()
    share_wrong = table["error"].to_numpy()[question] / WORST_ERROR[""]
    ties = runs.filter([*LINKS, "train_seed"]).iloc[row]
    table["task"] = of_task(task[row], question)
    table["cluster"] = of_task(units(ties, share_wrong), question)
    if by is None:
        return pd.DataFrame([_totals(table)], columns=columns)

    amount = pd.Series(numbers(runs, by)[row]).groupby(question).mean()
    bins = amount if amount.nunique() <= _BINS else pd.qcut(amount, _BINS, duplicates="drop")
    rows = [
        (amount[part.index].min(), amount[part.index].max(), *_totals(part))
        for _, part in table.groupby(bins, observed=True, dropna=False)
    ]
    return pd.DataFrame(rows, columns=columns)


def repeated_answers(runs: pd.DataFrame, task: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """The answers to each question that has two or more. A question is a task, or one of its steps.

    ``task`` numbers the runs' tasks. The columns are ``question``, numbered from 0, ``choice``,
    which is a code for the answer, ``weight``, and ``row``, the place of the run.
    """
    if goes_on(runs):
        row, question, choice = _answers_to_steps(runs, task, weight > 0)
    else:
        row, question, choice = _answers_to_tasks(runs, task, weight > 0)
    is_repeated = np.bincount(question)[question] > 1
    row = row[is_repeated]
    question = rank(question[is_repeated])
    choice = choice[is_repeated]
    return pd.DataFrame({"question": question, "choice": choice, "weight": weight[row], "row": row})


def _answers_to_tasks(runs: pd.DataFrame, task: np.ndarray, usable: np.ndarray) -> _Answers:
    usable = usable & (runs["answer"].notna() & runs["target"].notna()).to_numpy()
    answered = rows_of(runs, usable)
    answer = answered["answer"].astype("category").cat
    target = answered["target"].astype("category").cat
    given = answer.codes.to_numpy(np.int32)
    is_right = given == answer.categories.get_indexer(target.categories)[target.codes]
    return _Answers(np.flatnonzero(usable), task[usable], np.where(is_right, _RIGHT, given))


def _answers_to_steps(runs: pd.DataFrame, task: np.ndarray, usable: np.ndarray) -> _Answers:
    """The steps of each run up to its first mistake, whose answer is the one in its record.

    Past that, or a planted error, it is asked other things than its repeats. A run that was cut
    off counts the steps that it answered, and a crash is an answer of its own.
    """
    if is_mixed([runs]) or not is_filled(runs, "answer"):
        return _Answers(*np.zeros((3, 0), int))
    marks = StepMarks.of(runs)
    planted = marks.planted()
    is_shared = (marks.earlier(marks.wrong | planted) == 0) & ~planted & usable[marks.row]
    row = marks.row[is_shared]
    first_wrong_answer, _ = pd.factorize(runs["answer"], use_na_sentinel=False)
    choice = np.where(marks.wrong[is_shared], first_wrong_answer[row], _RIGHT)
    return _Answers(row, pairs(task[row], marks.step[is_shared]), choice)


def split_errors(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each question of `repeated_answers`: ``runs``, and each form's error and variance.

    Brier's variance is the chance that two different runs give different answers (the unbiased
    Gini–Simpson index).

    In the KL form the mean answer is f̄ ∝ exp(E log f). With L = −log ``SMOOTHING``, that gives an
    answer of share p the probability exp(L p) / Z. So the error is L (1 − the right answer's p),
    and the variance E KL(f̄‖f) is L − log Z. Z is over the answers given and the right one.
    """
    question = answers["question"].to_numpy()
    weight = answers["weight"].to_numpy()
    is_right = answers["choice"].to_numpy() == _RIGHT
    total = np.bincount(question, weight)
    share_right = np.bincount(question, weight * is_right) / total
    option = pairs(question, answers["choice"].to_numpy() - _RIGHT)
    question_of_option = of_task(question, option)

    def pairs_within(group: np.ndarray) -> np.ndarray:
        """The total weight of the ordered pairs of different runs in each group."""
        return np.bincount(group, weight) ** 2 - np.bincount(group, weight**2)

    agreeing = np.bincount(question_of_option, pairs_within(option))

    worst_kl = WORST_ERROR["kl_"]
    share = np.bincount(option, weight) / total[question_of_option]
    normaliser = np.bincount(question_of_option, np.exp(worst_kl * share))
    normaliser[share_right == 0] += 1  # The right answer has a share of 0, and exp(0) is 1.
    kl_error = worst_kl * (1 - share_right)
    return pd.DataFrame(
        {
            "runs": np.bincount(question),
            "error": WORST_ERROR[""] * (1 - share_right),
            "variance": np.maximum(1 - agreeing / pairs_within(question), 0),
            "kl_error": kl_error,
            "kl_variance": np.clip(worst_kl - np.log(normaliser), 0, kl_error),
        }
    )


def _totals(table: pd.DataFrame) -> list[float]:
    """A row of `incoherence`, from those of `split_errors` with their ``task`` and ``cluster``."""
    task = rank(table["task"].to_numpy())
    cluster = table["cluster"].to_numpy()
    row: list[float] = [len(table), int(table["runs"].sum())]
    for form, worst in WORST_ERROR.items():
        error = table[f"{form}error"].to_numpy()
        variance = table[f"{form}variance"].to_numpy()
        row.append(error.mean())
        for part in (error - variance, variance):
            shares_of_worst = np.bincount(task, np.clip(part / worst, 0, 1))
            rate = Rate.of(shares_of_worst, np.bincount(task), of_task(cluster, task))
            row += [worst * end for end in rate.estimate()]
        share = _share_of_error(Rate.of(variance, error, cluster)) if error.any() else Estimate()
        row += share.or_nan()
    return row


def _share_of_error(rate: Rate) -> Estimate:
    """Total variance over total error, with a jackknife t interval over clusters."""
    share = rate.value
    with_errors = np.count_nonzero(rate.trials)
    if with_errors < 2:
        return Estimate(share)
    margin = t_critical(effective_count(rate.trials)) * float(np.linalg.norm(rate.influence()))
    if margin < 1e-12:  # Every task agrees, and a few more might not have.
        unseen = 1 - 0.05 ** (1 / with_errors)
        return Estimate(share, share * (1 - unseen), share + (1 - share) * unseen)
    return Estimate(share, max(share - margin, 0), min(share + margin, 1))
