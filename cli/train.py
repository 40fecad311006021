"""Train an agent and watch its hazard fall."""

import argparse
import os
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..core.errors import LongTaskError, whole_number
from ..core.secrets import blank
from ..core.seeds import MAX_RUN_SEED
from .env_flags import add_env_arguments
from .work import add_trust_argument

if TYPE_CHECKING:
    from ..runner.engines import Engine

MAX_SEEDS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--algo",
        metavar="NAME",
        help="ppo (default), fast-ppo, maskable-ppo, dqn, recurrent-ppo or framestack-ppo",
    )
    add(
        "--memory",
        metavar="MODEL",
        help="none, stack, gru, lstm, mingru, attention, delta, lru or module:attribute, with any "
        "settings, as in delta:heads=4,layers=2. It implies --algo fast-ppo",
    )
    add(
        "--preset",
        metavar="NAME",
        help="default or tuned; for fast-ppo also general, hurried, memory, scored, table or "
        "whole-task",
    )
    add(
        "--recipe",
        type=Path,
        metavar="FILE",
        help="in place of a preset, a YAML file of hyperparameters, which may have stages",
    )
    add(
        "--show-recipe",
        action="store_true",
        help="print the recipe as a file for --recipe, and train nothing",
    )
    add(
        "--hyper",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change the recipe, under Stable-Baselines3's names, as in gamma=0.99",
    )
    add("--steps", type=int, metavar="N", help="actions to train on, at most")
    add("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    add(
        "--resume",
        action="store_true",
        help="go on from --out, or from the latest run in runs/, with its settings",
    )
    add_trust_argument(parser)
    add("--workers", type=int, metavar="N", help="seeds trained at once (default: one a core)")
    add("--ray", metavar="ADDRESS", help="train on this Ray cluster")
    add("--wandb", choices=["offline", "online", "disabled"], default="offline")
    add("--device", default="cpu", help="a torch device, such as cuda (default: cpu)")
    add_env_arguments(parser, seeds="+")


def run(args: argparse.Namespace) -> int:
    from ..core.runs import free_folder
    from ..runner.engines import MAX_WORKERS
    from .train_settings import new_settings, shown_recipe, stored_settings

    seeds = _checked_seeds(args.seed or [])
    if args.workers is not None:
        whole_number("workers", args.workers, 1, MAX_WORKERS)
    if args.recipe is not None and args.preset is not None:
        raise LongTaskError("--recipe takes the place of --preset. Give one of them")
    out = args.out.expanduser() if args.out else None
    if out is None and args.resume:
        out = _latest_run()

    # Runs that have begun keep their settings, and further seeds take those of the first.
    stored = {path: stored_settings(args, path) for path in _begun_runs(out, args, seeds)}
    settings = next(iter(stored.values())) if stored else new_settings(args)
    if args.show_recipe:
        print(shown_recipe(settings), end="")
        _name_preset(settings, sys.stderr)
        return 0

    # One run is written to ``out`` itself, and several to a folder each inside it.
    has_seed_folders = any(path != out for path in stored)
    is_one_run = len(seeds) <= 1 and not has_seed_folders
    if is_one_run:
        seed = seeds[0] if seeds else settings["seed"]
        out = out or free_folder(f"{settings['algo']}-seed{seed}")
        runs = {out: settings | {"seed": seed}}
    else:
        out = out or free_folder(f"{settings['algo']}-seeds")
        runs = {out / f"seed-{seed}": settings | {"seed": seed} for seed in seeds} | stored
    new_steps = args.steps if stored else None  # A new run has them in its settings already.
    try:
        _train(args, out, runs, new_steps)
    except KeyboardInterrupt:
        command = _resume_command(args, out, settings, new_steps)
        print(f"Interrupted. Go on with: {command}", file=sys.stderr)
        return 130
    _name_preset(settings, sys.stdout)
    print(f"Report: {out / 'report.html'}")
    return 0


def _train(
    args: argparse.Namespace, out: Path, runs: dict[Path, dict[str, Any]], new_steps: int | None
) -> None:
    """Train each folder in ``runs`` with its settings, and print the results.

    ``new_steps`` replaces the number of steps of a run that is resumed.
    """
    from ..analysis.reports.run_report import write_seeds_report
    from ..train.learner import checked_device
    from ..train.seeds import train_runs
    from ..train.training import train

    options = {"resume": args.resume, "steps": new_steps, "wandb": args.wandb}
    is_one_run = out in runs
    if is_one_run and args.ray is None:
        train(out, runs[out], device=checked_device(args.device), **options)
        print(_result(out))
        return
    with _engine(args, len(runs)) as engine:
        for folder in train_runs(runs, engine, device=args.device, **options):
            prefix = "" if is_one_run else f"{folder.name}: "
            print(prefix + _result(folder), flush=True)
    if not is_one_run:
        print(write_seeds_report(out))


def _engine(args: argparse.Namespace, runs: int) -> AbstractContextManager["Engine"]:
    """The engine for this many runs: a Ray cluster, local workers, or this process alone."""
    from ..runner.engines import INLINE, open_engine

    if args.ray is not None:
        return open_engine(args.ray, min(args.workers or runs, runs))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = min(args.workers or cores, runs)
    return nullcontext(INLINE) if workers == 1 else open_engine(workers=workers)


def _checked_seeds(seeds: list[int]) -> list[int]:
    whole_number("the number of seeds", len(seeds), 0, MAX_SEEDS)
    for seed in seeds:
        whole_number("seed", seed, 0, MAX_RUN_SEED)
        if seeds.count(seed) > 1:
            raise LongTaskError(
                f"the seed {seed} is given twice, and would be one run. Give it once"
            )
    return seeds


def _begun_runs(out: Path | None, args: argparse.Namespace, seeds: list[int]) -> list[Path]:
    """The run folders to go on from: ``out`` itself, or one for each seed in it."""
    from ..core.runs import MANIFEST

    if out is None:
        return []
    taken = f"{out} already holds a run, which is never overwritten. Choose another --out"
    if (out / MANIFEST).exists():
        if len(seeds) > 1:
            raise LongTaskError(taken)
        begun = [out]
    else:
        begun = sorted(file.parent for file in out.glob(f"seed-*/{MANIFEST}"))
    if begun and not args.resume:
        raise LongTaskError(f"{taken}, or go on from it with --resume")
    return begun


def _result(folder: Path) -> str:
    """A sentence on a run's last checkpoint."""
    from ..analysis.words import figures
    from ..train.curve import in_words, last_row

    last = last_row(folder)
    words = f"After {last['train_steps']:,} steps: {in_words(last)}"
    if last["t50"] is None:
        return words
    return f"{words}, a half-life of {figures(last['t50'])} steps"


def _name_preset(settings: dict[str, Any], file: TextIO) -> None:
    """Say which preset a run has, since the env may have chosen it."""
    if settings["preset"] != "default" and "recipe_file" not in settings:
        print(f"Preset: {settings['preset']}", file=file)


def _resume_command(
    args: argparse.Namespace, out: Path, settings: dict[str, Any], new_steps: int | None
) -> str:
    from ..core.trained import references_in

    words = ["longtask", "train", "--resume", "--out", str(out)]
    if any(references_in([settings["world"], settings["recipe"]])):
        words.append("--trust")
    if new_steps is not None:  # A seed that is still waiting hasn't stored its new length.
        words += ["--steps", str(new_steps)]
    if args.device != "cpu":
        words += ["--device", args.device]
    if args.ray is not None:
        words += ["--ray", blank(args.ray)]
    return shlex.join(words)


def _latest_run() -> Path:
    """The folder in ``runs/`` whose model, or one of whose seeds' models, was saved last."""
    from ..core.trained import MODELS

    models: list[Path] = []
    for name in MODELS:
        models += Path("runs").glob(f"*/{name}")
        models += Path("runs").glob(f"*/seed-*/{name}")
    if not models:
        raise LongTaskError("there is no run in runs/ to resume. Name its folder with --out")
    latest = max(models, key=lambda model: model.stat().st_mtime)
    return Path(*latest.parts[:2])  # runs/NAME
