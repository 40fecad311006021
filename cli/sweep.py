"""Run an experiment from its definition, and judge its claims."""

import argparse

from ..core.errors import LongTaskError
from .work import add_work_arguments, engine_for, print_results

_MODELS = "memory-models"
_FOR_MODELS = ("memory", "level", "seed", "steps")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        help="half-life, doubling, inverse-scaling, delegation, memory, memory-models, hot-mess, "
        "or a YAML file (the agents that it names run as code: run only what you trust)",
    )
    parser.add_argument(
        "--success", metavar="RULE", help="info, survived or rewarded, where the file names none"
    )
    add = parser.add_argument_group(f"for {_MODELS}").add_argument
    add(
        "--memory",
        action="extend",
        nargs="+",
        metavar="MODEL",
        help="train only these, such as module:attribute, and show them beside the published rows "
        "(default: train the six stock models)",
    )
    add("--level", action="extend", nargs="+", metavar="NAME", help="such as MemoryEasy")
    add("--seed", action="extend", nargs="+", type=int, metavar="N", help="default: 10 11 12")
    add("--steps", type=int, metavar="N", help="of training, in place of each level's own")
    add_work_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_models = args.name == _MODELS
    for flag in ("success", "budget") if is_models else _FOR_MODELS:
        if getattr(args, flag) is not None:
            only = "isn't for" if is_models else "is only for"
            raise LongTaskError(f"--{flag} {only} `longtask sweep {_MODELS}`. Leave it out")
    (_compare_models if is_models else _judge_claims)(args)


def _compare_models(args: argparse.Namespace) -> None:
    from ..suites.memory_models.plan import Plan
    from ..suites.memory_models.report import terminal
    from ..suites.memory_models.run import run_memory_models

    plan = Plan.of(args.memory or (), args.level or (), args.seed or (), args.steps, args.quick)
    with engine_for(args, f"sweep-{_MODELS}") as (engine, out):
        results = run_memory_models(plan, engine, out, resume=args.resume, timeout=args.timeout)
    print_results(args, out, results, terminal(results))


def _judge_claims(args: argparse.Namespace) -> None:
    from ..suites.sweep.definition import load
    from ..suites.sweep.report import terminal
    from ..suites.sweep.run import run_sweep

    sweep = load(args.name, args.quick, args.success)
    options = {key: getattr(args, key) for key in ("quick", "resume", "timeout", "budget")}
    with engine_for(args, f"sweep-{sweep.name}") as (engine, out):
        results = run_sweep(sweep, engine, out, **options)
    print_results(args, out, results, terminal(results))
