"""Harbor's ``result.json``, of one trial or of a job that lists its trials.

Where a trial has ``reward_valid``, Harbor's mean leaves it out if that is false, as after an API's
error. Where it hasn't, the Harbor that wrote it counted a trial with no reward as 0. Either way, a
trial that was verified after its agent's timeout keeps its reward.
"""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ....core.errors import LongTaskError
from ....core.identity import Identity
from ..cells import Cells
from ..documents import Document, Record, get
from ..log import LogFile, first, without
from ..values import label

NAME = "harbor"
COMPANIONS = ("result.json", "config.json", "lock.json")
TRIAL_FILES = {"result.json", "trial.log"}

_AGENT = "agent_info.name and agent_info.model_info.name"
_RUN = "id or trial_name"
_REPLACED = "config.source_trial"
_REWARDS = "verifier_result.rewards"
_OF_ONE_TRIAL = (
    *("schema_version", "task", "trial_name", "trials_dir", "job_id", "source_trial"),
    *("artifacts", "verifier"),
)
_OF_THE_MACHINE = (
    *("n_concurrent", "concurrency_group", "include_logs", "exclude_logs", "model_api_key_name"),
    *("force_build", "delete", "stream", "suppress_override_warnings"),
)


def read(log: LogFile) -> Iterator[Cells]:
    is_job = log.has("trial_results.0.task_name")
    if not is_job and not {"task_name", "agent_info"} <= log.first_record.keys():
        return
    keys = ["trial_results"] if is_job else []
    is_trial = not is_job and isinstance(log.document.outline, dict)
    job = log.folder.parent if is_trial else log.folder

    def identify(trial: Record) -> Identity:
        return _identity(trial, log, job)

    fields = {
        "agent": _AGENT,
        "env": "source",
        "task_id": "task_name",
        "success": _reward_field(first(log.document.records(*keys), _REWARDS)),
        "cost": "agent_result.cost_usd",
        "run_key": _RUN,
        "run_name": "trial_name",
        "replaces": _REPLACED,
    }
    a_trial = log.get("trial_results.0") if is_job else log.first_record
    for identity, trials in log.by_identity(identify, *keys):
        yield log.cells(
            trials,
            fields,
            shared={},
            derive=_derive,
            is_unscored=lambda trial: trial.get("reward_valid") is False,
            is_scored_error=lambda trial: not get(trial, _REWARDS),
            identity=identity,
            place=None if "model" in dict(identity.facts) else job,
            revision=(str(a_trial.get("finished_at") or ""),),
        )


def _reward_field(rewards: object) -> str:
    """The field that holds a trial's score: the reward called "reward", or the only one.

    Of several with other names it gives the object that holds them, which asks the user to choose.
    """
    if not isinstance(rewards, dict) or "reward" in rewards:
        return f"{_REWARDS}.reward"
    if len(rewards) == 1:
        return f"{_REWARDS}.{next(iter(rewards))}"
    return _REWARDS


def _derive(trial: Record) -> Record:
    """The fields that a trial lacks as such: its agent, its key, and the trial that it replaces."""
    names = [get(trial, "agent_info.name"), get(trial, "agent_info.model_info.name")]
    replaced = get(trial, f"{_REPLACED}.trial_id")
    source_folder = get(trial, f"{_REPLACED}.path")
    if source_folder and not replaced:
        replaced = PurePosixPath(str(source_folder)).name
    return {
        _AGENT: " + ".join(label(name) for name in names if name) or None,
        _RUN: trial.get("id") or trial.get("trial_name"),
        _REPLACED: replaced,
    }


def _identity(trial: Record, log: LogFile, job: Path) -> Identity:
    """The trial's agent and settings, less those of one trial or of the machine."""
    facts = without(trial.get("config"), _OF_ONE_TRIAL)
    for part in ("agent", "user_agent", "environment", "verifier"):
        facts[part] = without(get(trial, f"config.{part}"), _OF_THE_MACHINE)
    facts["harness"] = NAME
    facts["model"] = get(trial, "agent_info.model_info.name")
    facts["provider"] = get(trial, "agent_info.model_info.provider")
    facts["version"] = _version(trial)
    if facts["version"] is None:
        # An agent that failed to install can't give its version. The trial is still its job's.
        facts["version"] = _versions(log, job).get(get(trial, "agent_info.name"))
    key = (NAME, repr(facts))
    if key not in log.memo:  # Looking for secrets is slow, and a job's trials are alike.
        log.memo[key] = Identity.of(facts)
    return log.memo[key]


def _version(trial: Record) -> str | None:
    version = get(trial, "agent_info.version")
    return None if version in (None, "", "unknown") else str(version)


def _versions(log: LogFile, job: Path) -> dict[str, str]:
    """The version of each agent that has just one in the job's trials."""
    if (NAME, job) not in log.memo:
        seen: dict[str, set[str]] = {}
        for trial in _trials_of(log, job):
            version = _version(trial)
            if version:
                seen.setdefault(get(trial, "agent_info.name"), set()).add(version)
        log.memo[NAME, job] = {name: found.pop() for name, found in seen.items() if len(found) == 1}
    return log.memo[NAME, job]


def _trials_of(log: LogFile, job: Path) -> Iterator[Record]:
    """The job's trials: those that this file lists, and those in the job's subfolders."""
    if log.has("trial_results"):
        yield from (trial for _, trial in log.document.records("trial_results"))
    for path in job.glob("*/result.json"):
        try:
            yield Document(path, log.encoding).outline
        except LongTaskError:  # It is reported when its own turn comes.
            continue
