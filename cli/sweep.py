"""Run an experiment from its definition, and judge its claims."""

import argparse
from pathlib import Path

from ..core.errors import LongTaskError
from . import sweep_agent
from .work import add_work_arguments, engine_for, print_results

_MODELS = "memory-models"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        help="thinking, planted-errors, half-life, doubling, inverse-scaling, delegation, memory, "
        "memory-models, hot-mess, or a YAML file (the agents that it names run as code: run only "
        "what you trust)",
    )
    sweep_agent.add_arguments(parser)
    models = parser.add_argument_group(f"for {_MODELS}")
    models.add_argument(
        "--memory",
        action="extend",
        nargs="+",
        metavar="MODEL",
        help="train only these, such as module:attribute, and show them beside the published rows "
        "(default: train the eight stock models)",
    )
    models.add_argument(
        "--level",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="such as Count or SwapHard (default: those of the published table)",
    )
    models.add_argument(
        "--seed",
        action="extend",
        nargs="+",
        type=int,
        metavar="N",
        help="default: 20 to 24. `sweep thinking` takes one, for its tasks",
    )
    models.add_argument("--steps", type=int, metavar="N", help="of training (default: 4 million)")
    models.add_argument(
        "--beside",
        type=Path,
        metavar="DIR",
        help="show the rows of this finished sweep, in place of the published ones",
    )
    add_work_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.name in sweep_agent.VALUE_FLAGS:
        _refuse(args, ("memory", "level", "steps", "beside"), "is only for")
        sweep_agent.run(args)
        return
    sweep_agent.refuse_flags(args)
    if args.name == _MODELS:
        _refuse(args, ("success", "budget"), "isn't for")
        _compare_models(args)
    else:
        _refuse(args, ("memory", "level", "seed", "steps", "beside"), "is only for")
        _judge_claims(args)


def _refuse(args: argparse.Namespace, flags: tuple[str, ...], relation: str) -> None:
    """Raise if any of these flags is given. ``relation`` says how they stand to memory-models."""
    for flag in flags:
        if getattr(args, flag) is not None:
            raise LongTaskError(f"--{flag} {relation} `longtask sweep {_MODELS}`. Leave it out")


def _compare_models(args: argparse.Namespace) -> None:
    from ..suites.memory_models.plan import TablePlan
    from ..suites.memory_models.report import terminal
    from ..suites.memory_models.run import run_memory_models

    plan = TablePlan.of(
        args.memory or (), args.level or (), args.seed or (), args.steps, args.quick
    )
    with engine_for(args, f"sweep-{_MODELS}") as (engine, out):
        results = run_memory_models(
            plan, engine, out, beside=args.beside, resume=args.resume, timeout=args.timeout
        )
    print_results(args, out, results, terminal(results))


def _judge_claims(args: argparse.Namespace) -> None:
    from ..suites.sweep.definition import load
    from ..suites.sweep.report import terminal
    from ..suites.sweep.run import run_sweep

    sweep = load(args.name, args.quick, args.success)
    with engine_for(args, f"sweep-{sweep.name}") as (engine, out):
        results = run_sweep(
            sweep,
            engine,
            out,
            quick=args.quick,
            resume=args.resume,
            timeout=args.timeout,
            budget=args.budget,
            trust=args.trust,
        )
    print_results(args, out, results, terminal(results))
