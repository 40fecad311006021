"""Train an agent and watch its hazard fall."""

import argparse
import dataclasses
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from ..core.errors import LongTaskError, whole_number
from ..core.keywords import parse_keyword
from ..core.seeds import MAX_RUN_SEED
from ..core.traits import traits_of
from .env_flags import add_env_arguments, env_from

MAX_SEEDS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--algo",
        metavar="NAME",
        help="ppo (default), fast-ppo, maskable-ppo, dqn or framestack-ppo; "
        "recurrent-ppo and notebook-ppo are built for their task, LongTaskCareer-v0",
    )
    add(
        "--memory",
        metavar="MODEL",
        help="for fast-ppo: none (default), stack, gru, lstm, mingru, attention, module:attribute",
    )
    add("--preset", metavar="NAME", help="default or tuned; for fast-ppo also general or memory")
    add("--hyper", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    add("--steps", type=int, metavar="N", help="actions to train on, at most")
    add("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    add(
        "--resume",
        action="store_true",
        help="go on from --out, or from the latest run in runs/, with its settings "
        "(a model.zip is a pickle: resume only what you trust)",
    )
    add("--workers", type=int, metavar="N", help="seeds trained at once (default: one a core)")
    add("--wandb", choices=["offline", "online", "disabled"], default="offline")
    add("--device", default="cpu", help="a torch device, such as cuda (default: cpu)")
    add_env_arguments(parser, seeds="+")


def run(args: argparse.Namespace) -> int:
    from ..core.runs import MANIFEST, free_folder
    from ..train.training import train, train_seeds

    seeds = [whole_number("seed", seed, 0, MAX_RUN_SEED) for seed in args.seed or []]
    whole_number("the number of seeds", len(seeds), 0, MAX_SEEDS)
    if len(set(seeds)) < len(seeds):
        twice = next(seed for seed in seeds if seeds.count(seed) > 1)
        raise LongTaskError(f"the seed {twice} is given twice, and would be one run. Give it once")
    workers = whole_number("workers", _cores() if args.workers is None else args.workers, 1, 1024)
    out = args.out.expanduser() if args.out else _latest_run() if args.resume else None
    single = out is not None and (out / MANIFEST).exists()
    begun = sorted(file.parent for file in out.glob(f"seed-*/{MANIFEST}")) if out else []
    if (begun and not args.resume) or (single and len(seeds) > 1):
        fix = "" if single else ", or go on from it with --resume"
        raise LongTaskError(
            f"{out} already holds a run, which is never overwritten. Choose another --out{fix}"
        )
    stored = [out] if single and args.resume else begun
    runs = {path: _stored_settings(args, path) for path in stored if path}
    settings = next(iter(runs.values())) if runs else _new_settings(args)
    several = not single and (len(seeds) > 1 or bool(begun))
    seed = seeds[0] if seeds else settings["seed"]
    out = out or free_folder(f"{settings['algo']}-seed{'s' if several else seed}")
    options = {"resume": args.resume, "wandb": args.wandb, "device": args.device}
    options["steps"] = args.steps if runs else None
    try:
        if not several:
            print(_result(train(out, settings | {"seed": seed}, **options)))
        else:
            from ..analysis.reports.run_report import write_seeds_report

            runs = {out / f"seed-{seed}": settings | {"seed": seed} for seed in seeds} | runs
            for path, last in train_seeds(runs, workers=min(workers, len(runs)), **options):
                print(f"{path.name}: {_result(last)}", flush=True)
            print(write_seeds_report(out))
    except KeyboardInterrupt:
        again = f"longtask train --resume --out {shlex.quote(str(out))}"
        print(f"Interrupted. Go on from the last checkpoint with: {again}", file=sys.stderr)
        return 130
    print(f"Report: {out / 'report.html'}")
    return 0


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _result(last: dict[str, Any]) -> str:
    from ..analysis.words import figures
    from ..train.curve import in_words

    half_life = f", a half-life of {figures(last['t50'])} steps" if last["t50"] is not None else ""
    return f"After {last['train_steps']:,} steps: {in_words(last)}{half_life}"


def _env_and_hyper(args: argparse.Namespace, base: Any) -> tuple[Any, dict[str, Any]]:
    """``practice`` is given as the env's setting, but belongs to training and no checkpoint."""
    config, hyper = env_from(args, base), dict(map(parse_keyword, args.hyper))
    if "steps" in hyper and args.steps is not None:
        raise LongTaskError("give the steps once: with --steps or with --hyper")
    if "practice" in config.settings and traits_of(config.make()).family:
        settings = dict(config.settings)
        hyper["practice"] = settings.pop("practice")
        config = dataclasses.replace(config, settings=settings)
    if args.memory is not None and hyper.setdefault("memory", args.memory) != args.memory:
        raise LongTaskError("give the memory model once: with --memory or with --hyper")
    return config, hyper


def _new_settings(args: argparse.Namespace) -> dict[str, Any]:
    from ..runner.config import EnvConfig
    from ..train.recipes import agent_name, find_recipe, with_hyper
    from ..train.training import describe

    algo, preset = args.algo or "ppo", args.preset or "default"
    if preset == "general" and args.algo is None:
        algo = "fast-ppo"
    config, hyper = _env_and_hyper(args, EnvConfig(find_recipe(algo, preset).env))
    memory = hyper.pop("memory", None)
    recipe = with_hyper(find_recipe(algo, preset, memory, traits_of(config.make())), hyper)
    settings = describe(algo, preset, recipe, config, (args.seed or [0])[0], args.steps)
    return settings | {"agent": agent_name(algo, preset, recipe, hyper), "hyper": hyper}


def _stored_settings(args: argparse.Namespace, out: Path) -> dict[str, Any]:
    """The run's own settings, with any flags on top, so that a conflict is refused."""
    from ..core.runs import RunFolder
    from ..runner.config import EnvConfig
    from ..train.recipes import Recipe, with_hyper

    folder = RunFolder.open(out)
    if (command := folder.manifest["command"]) != "train":
        raise LongTaskError(f"{out} was written by `longtask {command}`. Choose another --out")
    if folder.manifest.get("monitor"):
        raise LongTaskError(
            f"{out} was written by a Monitor, and has no model. Choose another --out"
        )
    with folder.fields():
        stored = folder.settings
        config, hyper = _env_and_hyper(args, EnvConfig(**stored["world"]))
        recipe = with_hyper(Recipe(**stored["recipe"]), {})
        for key, value in vars(with_hyper(recipe, hyper)).items():
            if value != getattr(recipe, key):
                raise LongTaskError(
                    f"{out} holds another run: its {key} is {getattr(recipe, key)!r}, not "
                    f"{value!r}. Leave that out to go on from it, or choose another --out"
                )
        given = {key: getattr(args, key) or stored[key] for key in ("algo", "preset")}
        kept = {key: stored[key] for key in ("seed", "episodes")}
        return stored | given | kept | {"world": config.to_json()}


def _latest_run() -> Path:
    from ..agents.learned import MODELS

    models = [
        x for name in MODELS for y in ("*", "*/seed-*") for x in Path("runs").glob(f"{y}/{name}")
    ]
    if not models:
        raise LongTaskError("there is no run in runs/ to resume. Name its folder with --out")
    return Path(*max(models, key=lambda model: model.stat().st_mtime).parts[:2])
