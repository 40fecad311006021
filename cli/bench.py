"""Score agents on every axis of the benchmark."""

import argparse

from ..core.errors import LongTaskError
from .env_flags import add_env_choice, env_from
from .work import add_work_arguments, engine_for, print_results

_FOR_OWN_AXIS = ("set", "success", "noise", "deadline", "latency", "length_setting", "longest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent",
        required=True,
        action="extend",
        nargs="+",
        metavar="[NAME=]AGENT",
        help="a built-in name, module:attribute, or a run folder (its model.zip is a pickle, "
        "which can run code: load only what you trust). Agents with one NAME are training seeds",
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
    own.add_argument("--longest", type=int, metavar="N", help="its highest value (default: 4,096)")
    add_work_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ..suites.bench.competitors import enter
    from ..suites.bench.own_axis import own_axis
    from ..suites.bench.protocol import AXES, choose_axes
    from ..suites.bench.run import run_bench
    from ..suites.bench.tables import terminal

    axes = choose_axes(args.axis) if args.axis or args.env else list(AXES.values())
    if args.env:
        longest = 4096 if args.longest is None else args.longest
        axes.append(own_axis(env_from(args), args.length_setting or "length", longest))
    elif given := [name for name in _FOR_OWN_AXIS if getattr(args, name)]:
        flag = given[0].replace("_", "-")
        raise LongTaskError(f"--{flag} describes an axis of your own. Add --env, or leave it out")
    competitors = enter(args.agent, [axis.world for axis in axes])
    options = {key: getattr(args, key) for key in ("quick", "resume", "timeout", "budget", "wandb")}
    with engine_for(args, "bench") as (engine, out):
        results = run_bench(competitors, axes, engine, out, **options)
    print_results(args, out, results, terminal(results, axes))
