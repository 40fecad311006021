"""Many training runs on an engine: in this process, in local workers, or on a Ray cluster.

A local job writes its run folder itself. A cluster's nodes may not share our disk, so a job there
gets a copy of the folder and sends back what it wrote. A run with a curve does so every few
minutes, and the next job goes on from there, so a lost node or a killed command loses little.
"""

import json
import math
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.memory_name import MemoryName
from ..core.errors import LongTaskError
from ..core.files import whole_file
from ..core.runs import RunFolder
from ..core.trained import MODELS, unfinished
from ..runner.config import EnvConfig
from ..runner.engines import Engine
from ..runner.shards import Report
from ..runner.sources import AgentSource
from ..runner.worker import Lost
from .learner import checked_device
from .training import claim_run, has_diverged, train, train_model, with_steps
from .training_envs import named_configs

SECONDS_ON_A_NODE = 300
"""After this long, a job on a cluster sends its folder back at the next checkpoint."""


@dataclass(frozen=True)
class _RunOptions:
    curve: bool
    steps: int | None
    wandb: str
    device: str


def train_runs(
    runs: Mapping[Path, dict[str, Any]],
    engine: Engine,
    *,
    resume: bool = False,
    curve: bool = True,
    steps: int | None = None,
    wandb: str = "disabled",
    device: str = "cpu",
) -> Iterator[Path]:
    """Train each folder by its settings, and yield it when it is finished.

    Args:
        runs: By folder, the settings from ``describe``.
        engine: Where the runs train.
        resume: Go on from what the folders hold.
        curve: Whether each run is a ``train``, with its checkpoints and its report. Otherwise it
            is a ``train_model``, and one that is finished already costs no job.
        steps: A new length for resumed runs with a curve.
        wandb: "offline", "online" or "disabled".
        device: A torch device.
    """
    if not engine.remote:
        checked_device(device)
    options = _RunOptions(curve, steps, wandb, device)
    _make_folders(runs, resume)
    waiting: deque[tuple[Path, dict[str, Any]]] = deque()
    for out, settings in runs.items():
        run = RunFolder.open(out)
        if curve or (unfinished(run) and not has_diverged(run)):
            waiting.append((out, settings))
        else:
            yield out

    sources: dict[str, AgentSource] = {}
    running: dict[Future, tuple[Path, dict[str, Any]]] = {}
    while waiting or running:
        while waiting and len(running) < engine.width:
            out, settings = waiting.popleft()
            job = _submit(engine, _code_of(settings, sources), out, settings, options)
            running[job] = (out, settings)
        for job in wait(running, return_when=FIRST_COMPLETED).done:
            out, settings = running.pop(job)
            result = _result(job, out)
            is_finished = _take_back(out, settings, result, options) if engine.remote else True
            if is_finished:
                yield out
            else:  # Its node paused, so the next job goes on with it.
                waiting.appendleft((out, with_steps(settings, steps) if steps else settings))


def _make_folders(runs: Mapping[Path, dict[str, Any]], resume: bool) -> None:
    """Give every run its folder, so that a resumed command knows those that never started."""
    # Folders that exist go first, so that a refusal comes before any folder is made.
    for out in sorted(runs, key=Path.exists, reverse=True):
        with claim_run(out, runs[out], resume):
            pass


def _code_of(settings: dict[str, Any], known: dict[str, AgentSource]) -> AgentSource:
    """The user's modules that a run imports. Runs that share them share one copy."""
    memory = settings["recipe"].get("memory", "none")
    key = json.dumps([memory, settings["world"], settings["recipe"].get("stages")])
    if key not in known:
        is_users_own = ":" in MemoryName.parse(memory).model
        configs = named_configs(settings["recipe"], EnvConfig(**settings["world"]))
        known[key] = AgentSource.pack(memory if is_users_own else "", configs)
    return known[key]


def _submit(
    engine: Engine, code: AgentSource, out: Path, settings: dict[str, Any], options: _RunOptions
) -> Future:
    if not engine.remote:
        return engine.submit(_train_here, code, out, settings, options)
    # A resumed DQN starts with an empty replay buffer, so a pause would change its result.
    seconds = math.inf if settings["recipe"]["model"] == "DQN" else SECONDS_ON_A_NODE
    return engine.submit(_train_on_a_node, code, _read_folder(out), settings, options, seconds)


def _result(job: Future, out: Path) -> Any:
    try:
        return job.result()
    except Lost as error:
        raise LongTaskError(
            f"the training of {out} was lost: {error}. If no error is shown above, memory may "
            "have run out. Go on with --resume --workers 1"
        ) from None


def _train_here(
    code: AgentSource, out: Path, settings: dict[str, Any], options: _RunOptions, report: Report
) -> None:
    """Train in the run's own folder. An engine gives every job ``code`` and ``report``."""
    if not options.curve:
        train_model(out, settings, options.device)
        return
    train(
        out,
        settings,
        resume=True,
        steps=options.steps,
        wandb=options.wandb,
        device=options.device,
        one_of_several=True,
    )


def _train_on_a_node(
    code: AgentSource,
    files: dict[str, bytes],
    settings: dict[str, Any],
    options: _RunOptions,
    seconds: float,
    report: Report,
) -> tuple[bool, dict[str, bytes]]:
    """Train a copy of a folder. Return whether it is finished, and the files that are new."""
    code.unpack()
    with tempfile.TemporaryDirectory(prefix="longtask-") as home:
        copy = Path(home)
        _write_folder(copy, files)
        is_finished = True
        if options.curve:
            is_finished = train(
                copy,
                settings,
                resume=True,
                steps=options.steps,
                wandb="disabled",
                device=options.device,
                one_of_several=True,
                pause_seconds=seconds,
            )
        else:
            train_model(copy, settings, options.device)
        after = _read_folder(copy)
    changed = {name: content for name, content in after.items() if content != files.get(name)}
    return is_finished, changed


def _take_back(
    out: Path, settings: dict[str, Any], result: tuple[bool, dict[str, bytes]], options: _RunOptions
) -> bool:
    """Store what a node wrote. Return whether the run is finished."""
    is_finished, files = result
    with claim_run(out, settings, resume=True):
        _write_folder(out, files)
    if not is_finished:
        print(f"{out} is {unfinished(RunFolder.open(out))}", file=sys.stderr)
    elif options.curve:  # Nothing is left to learn. The report and W&B's run are made here.
        settings = with_steps(settings, options.steps) if options.steps else settings
        train(out, settings, resume=True, wandb=options.wandb, one_of_several=True)
    return is_finished


def _read_folder(folder: Path) -> dict[str, bytes]:
    """By relative path, the files that training goes on from."""
    files = {}
    for path in folder.rglob("[!.]*"):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and not name.startswith(("wandb/", "report.html")):
            files[name] = path.read_bytes()
    return files


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files, the model last: after a kill, the run then redoes whatever is missing."""
    for name in sorted(files, key=lambda name: (name in MODELS, name)):
        with whole_file(folder / name) as draft:
            draft.write_bytes(files[name])
