"""Inspect's logs: ``.eval`` through Inspect itself, and ``.json``, which it would load whole.

Inspect's figure is the mean of its headline score. It reduces each sample's epochs to one value
first, and counts any sample that has a score, even after an error.
"""

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ....core.errors import LongTaskError, require
from ....core.identity import Identity
from ..cells import Cells, StatedFigure
from ..columns import HEADERS
from ..documents import ABSENT, Record, dig, get, leaves
from ..log import Log, Records, first, without
from ..strangers import check_kind
from ..text import MAX_UNPACKED_BYTES, check_rows, check_size
from ..values import GRADES

NAME = "inspect"
COMPANIONS = ("logs.json", "listing.json", "eval-set.json")

_TRANSPORT = (
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections"),
    *("adaptive_connections", "batch", "cache", "cache_prompt"),
)
"""The settings of generation that Inspect's own ``task_identifier`` ignores."""
_LIMITS = (
    "message_limit",
    "token_limit",
    "turn_limit",
    "time_limit",
    "working_limit",
    "cost_limit",
)
_HEADER_PARTS = ("eval", "plan", "results", "status", "config_updates")
_RUN = "eval.task_id, id and epoch"
_LENGTH = "metadata.length"
_POSITIVE_NUMBER = re.compile(r"(?=.*[1-9])[\d.]+")
_CONVERT = "Convert it with `inspect log convert --to json`, since JSON is read in pieces"


@dataclass(frozen=True)
class _Evaluation:
    """A log in either form. Its samples and reductions are read when they are asked for."""

    header: Record
    samples: Callable[[], Records]
    reductions: Callable[[], list[Record]]
    first_events: list[Record]


def read(log: Log) -> Iterator[Cells]:
    if log.path.suffix.lower() == ".eval":
        yield _cells(log, _open_archive(log))
    elif log.has("eval.task", "eval.model"):
        yield _cells(log, _open_json(log))


def _cells(log: Log, evaluation: _Evaluation) -> Cells:
    header = evaluation.header
    spec = header["eval"]
    headline = _headline(header)
    is_users_choice = "success" in log.choose.given
    score = log.choose.named.get("success") or _score_field(evaluation, headline)
    notes = [] if is_users_choice else list(_about_scores(log, evaluation, score))
    if header.get("status") not in (None, "success"):
        notes.append(f"{log.path} has the status {header['status']!r}, so it may lack samples.")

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

    def derive(sample: Record) -> Record:
        # A retry keeps the task_id, and holds the earlier log's samples again.
        run = f"{spec.get('task_id') or log.path} {sample.get('id')} {sample.get('epoch')}"
        derived = {_RUN: run, score: _as_number(dig(sample, score))}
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
        "run_key": _RUN,
    }
    has_lengths = "length" in log.choose.named or _length(_first_sample(evaluation)) is not None
    return log.cells(
        samples,
        fields,
        shared={"eval": spec},
        derive=derive,
        is_unscored=lambda sample: bool(sample.get("invalidation")),
        is_scored_error=is_scored_error,
        notes=tuple(notes),
        identity=_identity(header, has_lengths),
        grading=Identity.of({"score": score, "reducer": reducer}),
        revision=_revision(log, evaluation),
        stated=() if is_users_choice else _stated(headline),
        rate_by_task=True,
    )


def _identity(header: Record, has_lengths: bool) -> Identity:
    """What Inspect's ``task_identifier`` hashes, as facts that can be shown."""
    spec = header["eval"]
    task_args = without(spec.get("task_args"), ()) | without(spec.get("task_args_passed"), ())
    if has_lengths:
        task_args.pop("length", None)  # One agent at several lengths gives its horizon.
    facts = {name: spec.get(name) for name in ("task_file", "solver", "solver_args", "model_args")}
    facts |= {name: get(spec, f"config.{name}") for name in _LIMITS}
    if get(spec, "config.token_limit_type") != "all":
        facts["token_limit_type"] = get(spec, "config.token_limit_type")
    for update in header.get("config_updates") or ():
        for change in update["changes"]:
            if change["name"] in _LIMITS:
                facts[f"later_{change['name']}"] = str(change.get("value"))
    steps = {
        str(number): {
            "solver": step["solver"],
            **(step.get("params_passed", step.get("params")) or {}),
        }
        for number, step in enumerate(get(header, "plan.steps") or (), 1)
    }
    roles = spec.get("model_roles") or {}
    return Identity.of(
        facts
        | {
            "harness": NAME,
            "task_args": task_args,
            "task_version": spec.get("task_version") or 0,
            "plan": steps,
            "plan_name": get(header, "plan.name") or "plan",
            "plan_config": without(get(header, "plan.config"), _TRANSPORT),
            "generate": without(spec.get("model_generate_config"), _TRANSPORT),
            "model_roles": {role: _role_facts(models) for role, models in roles.items()},
        }
    )


def _role_facts(models: Any) -> Any:
    if isinstance(models, list):
        return {str(number): _role_facts(model) for number, model in enumerate(models, 1)}
    if not isinstance(models, Mapping):
        return models
    return without(models, ["base_url"]) | {"config": without(models.get("config"), _TRANSPORT)}


def _revision(log: Log, evaluation: _Evaluation) -> tuple[str, ...]:
    """A retry is created later. A copy that was scored again has a later event, and a new name."""
    event_times = [str(event.get("timestamp") or "") for event in evaluation.first_events]
    rescored = re.search(r"-scored(?:-(\d+))?$", log.path.stem)
    copy_number = (rescored[1] or "0").zfill(9) if rescored else ""
    created = str(evaluation.header["eval"].get("created"))
    return created, max(event_times, default=""), copy_number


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
    name, metric = next(iter((headline.get("metrics") or {}).items()), (None, None))
    value = get(metric, "value")
    if not isinstance(value, int | float) or value != value:  # NaN, where nothing was scored.
        return ()
    return (StatedFigure(f"its headline, {name},", value),)


def _score_field(evaluation: _Evaluation, headline: Record) -> str:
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


def _about_scores(log: Log, evaluation: _Evaluation, score: str) -> Iterator[str]:
    scores = first(evaluation.samples(), "scores")
    if not scores:
        yield f"{log.path} has no scores. `inspect score` adds them."
        return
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


def _reduced_scores(evaluation: _Evaluation, headline: Record, reducer: str) -> dict[Any, Any]:
    """Each sample's value, as Inspect reduced it."""
    for reduction in evaluation.reductions():
        if (
            reduction.get("scorer") == headline.get("scorer")
            and reduction.get("reducer") == reducer
        ):
            return {entry.get("sample_id"): entry.get("value") for entry in reduction["samples"]}
    return {}


def _one_for_each_sample(evaluation: _Evaluation, scorer: str, reduced: Record) -> Records:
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
    return value is not None and value == value  # Inspect leaves NaN out.


def _length(sample: Record) -> Any:
    """A data set in CSV gives numbers as text. Some have a length of "short" or "long"."""
    for name in HEADERS["length"]:
        value = get(sample, f"metadata.{name}")
        if value is not None and _POSITIVE_NUMBER.fullmatch(str(value)):
            return value
    return None


def _first_sample(evaluation: _Evaluation) -> Record:
    return next((sample for _, sample in evaluation.samples()), {})


def _open_json(log: Log) -> _Evaluation:
    document = log.document
    sample = next((sample for _, sample in document.records("samples")), None)
    return _Evaluation(
        header={part: document.whole(part) for part in _HEADER_PARTS},
        samples=lambda: document.records("samples"),
        reductions=lambda: document.whole("reductions") or [],
        first_events=get(sample, "events") or [],
    )


def _open_archive(log: Log) -> _Evaluation:
    sizes = _unpacked_sizes(log)
    beside_samples = [size for name, size in sizes.items() if not name.startswith("samples/")]
    check_size(log.path, sum(beside_samples), MAX_UNPACKED_BYTES, _CONVERT)
    check_size(log.path, max(sizes.values(), default=0), MAX_UNPACKED_BYTES, _CONVERT)
    library = require("inspect_ai.log", "inspect")
    file = str(log.path.resolve())
    with _reporting_damage(log):
        header = library.read_eval_log(file, header_only=True, format="eval").model_dump()
        found = library.read_eval_log_sample_summaries(file, "eval")
        summaries = [summary.model_dump() for summary in found]

    def whole_samples(skipped: set[str]) -> Iterator[Record]:
        with _reporting_damage(log):
            each = library.read_eval_log_samples(file, False, format="eval", exclude_fields=skipped)
            yield from (sample.model_dump() for sample in each)

    # A summary spares us the transcript, but lacks the store, large metadata and any invalidation.
    named = [field for field in log.choose.named.values() if not field.startswith("eval.")]
    summaries_suffice = not header.get("invalidated") and all(
        summary["error"] or dig(summary, field) is not ABSENT
        for field in named
        for summary in summaries
    )

    def samples() -> Records:
        if summaries_suffice:
            return enumerate(summaries, 1)
        return enumerate(whole_samples({"messages", "events", "attachments"}), 1)

    first_sample = next(whole_samples({"messages", "attachments"}), {})
    reductions = header.get("reductions") or []
    return _Evaluation(header, samples, lambda: reductions, first_sample.get("events") or [])


def _unpacked_sizes(log: Log) -> dict[str, int]:
    try:
        with zipfile.ZipFile(log.path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except zipfile.BadZipFile as error:
        with log.path.open("rb") as file:
            is_cut_short = file.read(2) == b"PK"
        if not is_cut_short:
            check_kind(log.path)
        raise _damaged(log, error) from error
    check_rows(log.path, len(sizes))
    return sizes


@contextmanager
def _reporting_damage(log: Log) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Inspect lets through what zip, JSON and pydantic raise.
        raise _damaged(log, error) from error


def _damaged(log: Log, error: Exception) -> LongTaskError:
    problem = " ".join(str(error).split())[:200]
    return LongTaskError(
        f"{log.path} is not a whole Inspect log ({problem}). Copy it again, or upgrade inspect-ai "
        "if a newer one wrote it"
    )
