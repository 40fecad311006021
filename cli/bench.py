"""Score agents on every axis of the benchmark."""

import argparse
from typing import TYPE_CHECKING

from ..core.errors import LongTaskError
from .env_flags import add_env_choice, env_from
from .work import add_work_arguments, engine_for, print_results

if TYPE_CHECKING:
    from ..suites.bench.protocol import Axis

_LONGEST = 4096
_FOR_OWN_AXIS = (
    *("set", "success", "noise", "deadline", "latency"),
    *("length_setting", "shortest", "longest"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent",
        required=True,
        action="extend",
        nargs="+",
        metavar="[NAME=]AGENT",
        help="a built-in name, module:attribute, or a run folder. "
        "Agents with one NAME are training seeds",
    )
    parser.add_argument(
        "--axis", action="extend", nargs="+", default=[], metavar="NAME", help="default: all"
    )
    parser.add_argument("--wandb", choices=["offline", "online", "disabled"], default="disabled")
    own = parser.add_argument_group("an axis of your own")
    add_env_choice(own, "any registered id, or module:id. It is played alone, or beside --axis")
    own.add_argument(
        "--length-setting", metavar="KEY", help="the env's keyword for the length (default: length)"
    )
    own.add_argument("--shortest", type=int, metavar="N", help="its lowest value (default: 1)")
    own.add_argument(
        "--longest", type=int, metavar="N", help=f"its highest value (default: {_LONGEST:,})"
    )
    add_work_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ..suites.bench.competitors import enter
    from ..suites.bench.run import run_bench
    from ..suites.bench.tables import terminal

    axes = _axes(args)
    competitors = enter(args.agent, [axis.world for axis in axes], trust=args.trust)
    with engine_for(args, "bench") as (engine, out):
        results = run_bench(
            competitors,
            axes,
            engine,
            out,
            quick=args.quick,
            resume=args.resume,
            timeout=args.timeout,
            budget=args.budget,
            wandb=args.wandb,
        )
    print_results(args, out, results, terminal(results, axes))


def _axes(args: argparse.Namespace) -> list["Axis"]:
    """The axes that ``--axis`` names, and the user's own if ``--env`` is given. By default, all."""
    from ..suites.bench.own_axis import own_axis
    from ..suites.bench.protocol import AXES, choose_axes

    named = choose_axes(args.axis)
    if args.env is None:
        for name in _FOR_OWN_AXIS:
            if getattr(args, name) not in (None, []):
                flag = name.replace("_", "-")
                raise LongTaskError(
                    f"--{flag} describes an axis of your own. Add --env, or leave it out"
                )
        return named or list(AXES.values())
    own = own_axis(
        env_from(args),
        length_setting=args.length_setting or "length",
        shortest=1 if args.shortest is None else args.shortest,
        longest=_LONGEST if args.longest is None else args.longest,
    )
    return [*named, own]
