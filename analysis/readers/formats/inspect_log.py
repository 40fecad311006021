"""Inspect's logs, in ``.eval`` or ``.json``.

Inspect's figure is the mean of its headline score. It reduces each sample's epochs to one value
first, and counts any sample that has a score, even after an error.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....core.errors import LongTaskError
from ....core.identity import Identity
from ..cells import Cells, StatedFigure
from ..columns import HEADERS, LISTS
from ..documents import Record, dig, get, leaves, with_floats
from ..inspect_files import InspectLog, open_archive, open_json
from ..inspect_identity import evaluation_identity, log_revision, sample_digest, scorer_options
from ..log import LogFile, Records, first
from ..values import GRADES

NAME = "inspect"
COMPANIONS = ("logs.json", "listing.json", "eval-set.json")

_SAMPLE = "eval.task_id and id"
_RUN = "eval.task_id, id and epoch"
_LENGTH = "metadata.length"
_POSITIVE_NUMBER = re.compile(r"(?=.*[1-9])[\d.]+")
_OWN_RECORDS = "scores.verdict.metadata.tasks"
"""Where a sample of one of longtask's own tasks has its episode records."""
_OWN_COLUMNS = (
    *("task_id", "seed", "length", "success", "progress", "cause", "position", "actions"),
    *("interventions", "world_seconds", "kind", "recall_chance", *LISTS),
)


def read(log: LogFile) -> Iterator[Cells]:
    if log.path.suffix.lower() == ".eval":
        evaluation = open_archive(log)
    elif log.has("eval.task", "eval.model"):
        evaluation = open_json(log)
    else:
        return
    is_own_task = get(evaluation.header, "eval.metadata.longtask") and not log.choose.named
    if is_own_task and first(evaluation.whole_samples(), _OWN_RECORDS):
        yield _episode_cells(log, evaluation)
    else:
        yield _score_cells(log, evaluation)


def _episode_cells(log: LogFile, evaluation: InspectLog) -> Cells:
    """A run for each episode record in a log of longtask's own tasks.

    Unlike scores, the records tell how many steps a task survived before an outage.
    """
    spec = evaluation.header["eval"]

    def tasks() -> Iterator[Record]:
        for _, sample in evaluation.whole_samples():
            records = with_floats(get(sample, _OWN_RECORDS))
            if not records or sample.get("invalidation"):
                records = [{"task_id": sample.get("id")}]
            for number, record in enumerate(records):
                yield {**record, _RUN: f"{_run_key(log, spec, sample)} {number}"}

    fields = {"agent": "eval.model", "env": "eval.task", "run_key": _RUN}
    return log.cells(
        enumerate(tasks(), 1),
        fields | {name: name for name in _OWN_COLUMNS},
        shared={"eval": spec},
        notes=tuple(_about_status(log, evaluation.header)),
        identity=evaluation_identity(evaluation.header, ("length", "episodes", "repeats", "seed")),
        revision=log_revision(log, evaluation),
    )


def _score_cells(log: LogFile, evaluation: InspectLog) -> Cells:
    """A run for each epoch of each sample, or for each sample if a reducer joins its epochs."""
    header = evaluation.header
    spec = header["eval"]

    # Choose the score and, if Inspect doesn't average a sample's epochs, take what it made of them.
    headline = _headline(header)
    is_users_choice = "success" in log.choose.given
    score = log.choose.named.get("success") or _score_field(evaluation, headline)
    notes = [] if is_users_choice else list(_about_scores(log, evaluation, score))
    notes += _about_status(log, header)

    samples = evaluation.samples()
    reducer = None if is_users_choice else _reducer(header, headline)
    reduced = _reduced_scores(evaluation, headline, reducer) if reducer else None
    if reduced:
        samples = _one_for_each_sample(evaluation, headline["scorer"], reduced)
        notes.append(
            f"{spec['task']}: as in Inspect, each sample's epochs are one run, by the reducer "
            f"{reducer!r}. To count each epoch as a run, add --column success={score}."
        )
    elif reducer:
        raise LongTaskError(
            f"{log.path} reduces its epochs by {reducer!r}, but lacks the reduced scores. Restore "
            f"them with `inspect score`, or count each epoch as a run with --column success={score}"
        )

    # Say where each sample has our columns.
    task_digests: dict[str, int] = {}  # Filled as the samples are read, to spare a second pass.

    def derive(sample: Record) -> Record:
        task_digests[f"{sample.get('id')} {_own_length(log, sample)}"] = sample_digest(sample)
        derived = {
            _SAMPLE: _sample_key(log, spec, sample),
            _RUN: _run_key(log, spec, sample),
            score: _as_number(dig(sample, score)),
        }
        if "length" not in log.choose.given:
            derived[_LENGTH] = _length(sample)
        return derived

    def is_scored_error(sample: Record) -> bool:
        return bool(sample.get("error")) and _has_score(sample, score)

    fields = {
        "agent": "eval.model",
        "env": "eval.task",
        "task_id": "id",
        "success": score,
        "length": _LENGTH,
        "run_name": _SAMPLE,
        "run_key": _RUN,
    }
    identity = _identity_across_lengths(log, evaluation)
    grading = {"score": score, "reducer": reducer, "scorer": scorer_options(header, score)}
    return log.cells(
        samples,
        fields,
        shared={"eval": spec},
        derive=derive,
        is_unscored=lambda sample: bool(sample.get("invalidation")),
        is_scored_error=is_scored_error,
        notes=tuple(notes),
        identity=identity,
        grading=Identity.of(grading),
        task_digests=task_digests,
        revision=log_revision(log, evaluation),
        stated=() if is_users_choice else _stated(headline),
        rate_by_task=True,
    )


def _run_key(log: LogFile, spec: Record, sample: Record) -> str:
    return f"{_sample_key(log, spec, sample)} {sample.get('epoch')}"


def _sample_key(log: LogFile, spec: Record, sample: Record) -> str:
    """An id for a sample, which is the same in a retry's log, as that keeps the task_id."""
    return f"{spec.get('task_id') or log.path} {sample.get('id')}"


def _about_status(log: LogFile, header: Record) -> Iterator[str]:
    if header.get("status") not in (None, "success"):
        yield f"{log.path} has the status {header['status']!r}, so it may lack samples."


def _identity_across_lengths(log: LogFile, evaluation: InspectLog) -> Identity:
    """The log's identity with its data set, less what changes only with the tasks' length.

    One agent at several lengths gives its horizon, and each length may have its own data set.
    """
    spec = evaluation.header["eval"]
    has_lengths = "length" in log.choose.named or _length(_first_sample(evaluation)) is not None
    identity = evaluation_identity(evaluation.header, ("length",) if has_lengths else ())
    if has_lengths and get(spec, "task_args.length"):
        return identity
    return identity | Identity.of({"dataset": get(spec, "dataset.name")})


def _headline(header: Record) -> Record:
    """The entry of ``results.scores`` that Inspect shows first, with only its headline metric."""
    scores = get(header, "results.scores") or []
    declared = get(header, "results.headline") or get(header, "eval.headline_metric") or {}
    wanted = {
        "scorer": declared.get("scorer"),
        "name": declared.get("score"),
        "reducer": declared.get("reducer"),
    }
    metric = declared.get("metric")
    for score in scores:
        if all(value in (None, score.get(key)) for key, value in wanted.items()):
            metrics = score.get("metrics") or {}
            if metric is None:
                return score
            if metric in metrics:
                return {**score, "metrics": {metric: metrics[metric]}}
    return scores[0] if scores else {}


def _stated(headline: Record) -> tuple[StatedFigure, ...]:
    """The headline metric's value, to check the runs against."""
    metrics = headline.get("metrics")
    if not metrics:
        return ()
    name, metric = next(iter(metrics.items()))
    value = get(metric, "value")
    if not isinstance(value, int | float) or math.isnan(value):  # Nothing was scored.
        return ()
    return (StatedFigure(f"its headline, {name},", value),)


def _score_field(evaluation: InspectLog, headline: Record) -> str:
    """Where a sample has the headline score. A scorer's value may be several named scores."""
    scorer = headline.get("scorer") or headline.get("name")
    if not scorer:  # The evaluation didn't finish.
        declared = get(evaluation.header, "eval.headline_metric.scorer")
        registered = get(evaluation.header, "eval.scorers.0.name")
        used = first(evaluation.samples(), "scores") or {"NAME": None}
        scorer = declared or str(registered or next(iter(used))).rpartition("/")[2]
    field = f"scores.{scorer}.value"
    value = get(first(evaluation.samples(), f"scores.{scorer}"), "value")
    if not isinstance(value, Mapping) or not value:
        return field
    part = headline.get("name")
    return f"{field}.{part if part in value else next(iter(value))}"


def _about_scores(log: LogFile, evaluation: InspectLog, score: str) -> Iterator[str]:
    """A note if the log has no scores, or others than the one that is used."""
    scores = first(evaluation.samples(), "scores")
    if not scores:
        yield f"{log.path} has no scores. `inspect score` adds them."
        return
    # A score lies at scores.SCORER.value, or at a key below that.
    fields = [".".join(keys) for keys, _ in leaves(scores, ("scores",)) if keys[2:3] == ("value",)]
    others = [field for field in fields if field != score]
    if others:
        yield (
            f"{evaluation.header['eval']['task']} has {len(others) + 1} scores, and {score} is "
            f"used. Choose another as in --column success={others[0]}."
        )


def _reducer(header: Record, headline: Record) -> str | None:
    """How the headline reduces several epochs, if not by their mean."""
    if get(header, "eval.config.epochs") == 1 or headline.get("reducer") == "mean":
        return None
    return headline.get("reducer")


def _reduced_scores(evaluation: InspectLog, headline: Record, reducer: str) -> dict[Any, Any]:
    """Each sample's value, as Inspect reduced it."""
    for reduction in evaluation.reductions():
        if (
            reduction.get("scorer") == headline.get("scorer")
            and reduction.get("reducer") == reducer
        ):
            return {entry.get("sample_id"): entry.get("value") for entry in reduction["samples"]}
    return {}


def _one_for_each_sample(evaluation: InspectLog, scorer: str, reduced: Record) -> Records:
    """Each sample's first epoch, with the reduced score in place of its own."""
    invalid = {sample.get("id") for _, sample in evaluation.samples() if sample.get("invalidation")}
    seen = set()
    for number, sample in evaluation.samples():
        name = sample["id"]
        if name not in seen:
            seen.add(name)
            scores = {scorer: {"value": reduced.get(name)}}
            changes = {"scores": scores, "epoch": 1, "error": None, "invalidation": name in invalid}
            yield number, {**sample, **changes}


def _as_number(value: Any) -> Any:
    return GRADES.get(value.casefold(), value) if isinstance(value, str) else value


def _has_score(sample: Record, field: str) -> bool:
    value = get(sample, field)
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is not None and not is_nan


def _length(sample: Record) -> Any:
    """The length in a sample's metadata, if it is a positive number.

    A data set in CSV gives numbers as text. Some have a length of "short" or "long".
    """
    for name in HEADERS["length"]:
        value = get(sample, f"metadata.{name}")
        if value is not None and _POSITIVE_NUMBER.fullmatch(str(value)):
            return value
    return None


def _own_length(log: LogFile, sample: Record) -> Any:
    """The sample's length, from the user's field if there is one."""
    field = log.choose.named.get("length")
    return get(sample, field) if field else _length(sample)


def _first_sample(evaluation: InspectLog) -> Record:
    return next((sample for _, sample in evaluation.samples()), {})
