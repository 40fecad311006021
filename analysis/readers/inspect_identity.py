"""What tells one Inspect evaluation from another, and an older copy of its log from a newer."""

import re
import string
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...core.identity import Identity
from .documents import Record, get
from .inspect_files import InspectLog
from .log import LogFile, without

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
_COMPARED_CHARS = 5000
"""How much of a sample's text is compared. A summary in an ``.eval`` log has little more."""


def evaluation_identity(header: Record, ignored_args: Collection[str]) -> Identity:
    """What Inspect's ``task_identifier`` hashes, as facts that can be shown."""
    spec = header["eval"]
    task_args = without(spec.get("task_args"), ignored_args)
    task_args |= without(spec.get("task_args_passed"), ignored_args)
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
            "harness": "inspect",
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
    """The model or models in a role, without the settings that only say how they are reached."""
    if isinstance(models, list):
        return {str(number): _role_facts(model) for number, model in enumerate(models, 1)}
    if not isinstance(models, Mapping):
        return models
    return without(models, ["base_url"]) | {"config": without(models.get("config"), _TRANSPORT)}


def scorer_options(header: Record, field: str) -> dict[str, Any]:
    """The arguments of the scorer that fills this field. An unfinished log has no results."""
    for score in get(header, "results.scores") or ():
        if field.startswith(f"scores.{score.get('scorer') or score.get('name')}."):
            return without(score.get("params"), ())
    for scorer in get(header, "eval.scorers") or ():
        if field.startswith(f"scores.{scorer['name'].rpartition('/')[2]}."):
            return without(scorer.get("options"), ())
    return {}


def sample_digest(sample: Record) -> int:
    """A checksum of what a sample asks and expects, whatever the order of its choices."""
    choices = sample.get("choices") or []
    choice_of = dict(zip(string.ascii_uppercase, choices, strict=False))
    targets = [choice_of.get(text, text) for text in _texts(sample.get("target"))]
    texts = [*_texts(sample.get("input")), *sorted(choices), *sorted(targets)]
    return zlib.crc32("\0".join(texts).encode(errors="replace"))


def _texts(content: Any) -> Iterator[str]:
    """The texts in an input or a target, as a summary has them. Messages' ids are random."""
    if isinstance(content, list):
        for item in content:
            yield from _texts(item)
    elif not isinstance(content, Mapping):
        yield str(content)[:_COMPARED_CHARS]
    elif "role" in content:
        yield from _texts(content.get("content"))
    elif content.get("type") == "text":
        yield from _texts(content.get("text"))
    else:
        yield f"({str(content.get('type')).capitalize()})"


def log_revision(log: LogFile, evaluation: InspectLog) -> tuple[str, ...]:
    """A key that sorts copies of a log from the oldest to the newest.

    A retry is created later. A copy that was scored again has a later event, and a new name.
    """
    event_times = [str(event.get("timestamp") or "") for event in evaluation.first_events]
    rescored = re.search(r"-scored(?:-(\d+))?$", log.path.stem)
    copy_number = (rescored[1] or "0").zfill(9) if rescored else ""
    created = str(evaluation.header["eval"].get("created"))
    return created, max(event_times, default=""), copy_number
