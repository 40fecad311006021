"""The sweeps of one agent that the user names: ``thinking`` and ``planted-errors``."""

import argparse
from typing import TYPE_CHECKING

from ..core.errors import LongTaskError
from ..core.keywords import parse_value
from .env_flags import add_env_choice, env_fields
from .work import engine_for, print_results

if TYPE_CHECKING:
    from ..suites.sweep.one_agent import OneAgentSweep

VALUE_FLAGS = {"thinking": "thinking_tokens", "planted-errors": "planted_errors"}
"""Each sweep's name, and the flag that lists the values which it plays."""
_OWN_FLAGS = (
    *("agent", "env", "set", "noise", "deadline", "latency", "length", "episodes", "repeats"),
    *VALUE_FLAGS.values(),
)
"""The flags that no other sweep takes."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(f"for {' and '.join(VALUE_FLAGS)}")
    group.add_argument("--agent", help="as for eval (default: a simulated one, to show the sweep)")
    add_env_choice(group, "default: LongTaskLedger-v0, with on_mistake=continue")
    group.add_argument("--length", metavar="L", help="steps in a task")
    group.add_argument(
        "--episodes", type=int, metavar="N", help="tasks at each point (default: 20, or 5 if quick)"
    )
    group.add_argument(
        "--repeats", type=int, metavar="N", help="plays of each task, for bias and variance"
    )
    group.add_argument(
        "--thinking-tokens",
        action="extend",
        nargs="+",
        metavar="N",
        help="the budgets for a step's thought (default: 0 32 64 128 256 512 1024)",
    )
    group.add_argument(
        "--planted-errors",
        action="extend",
        nargs="+",
        metavar="SHARE",
        help="the shares to compare with none (default: 0.25 0.5)",
    )


def refuse_flags(args: argparse.Namespace) -> None:
    """Raise if another sweep is given one of these flags."""
    for flag in _OWN_FLAGS:
        if getattr(args, flag) not in (None, []):
            raise LongTaskError(
                f"--{flag.replace('_', '-')} is only for the sweeps {' and '.join(VALUE_FLAGS)}. "
                "Leave it out, or say it in a sweep's YAML file"
            )


def run(args: argparse.Namespace) -> None:
    sweep = _sweep_from(args)
    with engine_for(args, f"sweep-{sweep.name}") as (engine, out):
        results = sweep.run(
            engine,
            out,
            resume=args.resume,
            timeout=args.timeout,
            budget=args.budget,
            trust=args.trust,
        )
    print_results(args, out, results, sweep.terminal(results))


def _sweep_from(args: argparse.Namespace) -> "OneAgentSweep":
    from ..suites.sweep.planted import PlantedSweep
    from ..suites.sweep.thinking import ThinkingSweep

    for name, flag in VALUE_FLAGS.items():
        if name != args.name and getattr(args, flag):
            raise LongTaskError(
                f"--{flag.replace('_', '-')} is for `longtask sweep {name}`. For one value, use "
                f"--set {flag}=VALUE"
            )
    seed, *other_seeds = args.seed or [0]
    if other_seeds:
        raise LongTaskError("this sweep takes one --seed. For more tasks, raise --episodes")
    kind = ThinkingSweep if args.name == ThinkingSweep.name else PlantedSweep
    return kind(
        args.agent,
        env_fields(args),
        [parse_value(text) for text in getattr(args, VALUE_FLAGS[args.name]) or ()],
        episodes=args.episodes,
        repeats=1 if args.repeats is None else args.repeats,
        seed=seed,
        quick=args.quick,
    )
