"""The flags that describe an env."""

import argparse
from typing import TYPE_CHECKING, Any

from ..core.errors import LongTaskError
from ..core.keywords import parse_keyword, parse_settings, parse_value

if TYPE_CHECKING:
    from ..runner.config import EnvConfig


def add_env_arguments(parser: argparse.ArgumentParser, seeds: str | None = None) -> None:
    """Add the flags for an env, its length and its seed. ``seeds`` is ``--seed``'s nargs."""
    group = parser.add_argument_group("env")
    add_env_choice(group, "any registered id, or module:id (default: LongTask-v0)")
    group.add_argument("--length", metavar="L", help="steps in a task, or a range such as 2..48")
    group.add_argument("--seed", type=int, nargs=seeds, metavar="N", help="default: 0")


def add_env_positional(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("world", nargs="?", metavar="ID", help="the same as --env")


def add_env_choice(group: argparse._ActionsContainer, help_on_env: str) -> None:
    """The flags for an env, its settings and its wrappers."""
    group.add_argument("--env", metavar="ID", help=help_on_env)
    group.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the env"
    )
    group.add_argument(
        "--success",
        metavar="RULE",
        help="when a task of your own env succeeds: info (the default), survived, rewarded, "
        "terminated, info:KEY, any:KEY or module:function",
    )
    group.add_argument(
        "--noise",
        metavar="LEVEL",
        help="none, low, medium or high; or rates, as in action_failure=0.1,corruption=0.02",
    )
    group.add_argument("--deadline", metavar="SLACK", help="time allowed, over a human's time")
    group.add_argument(
        "--latency", metavar="SECONDS", help='world time for each decision, or "measured"'
    )


def env_from(args: argparse.Namespace, base: "EnvConfig | None" = None) -> "EnvConfig":
    """The env that the flags describe. What they leave out comes from ``base``."""
    from ..runner.config import EnvConfig

    base = base or EnvConfig()
    given = env_fields(args)
    given["settings"] = base.settings | given["settings"]
    return EnvConfig(**base.fields() | given)


def env_fields(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of ``EnvConfig`` that the flags give. ``settings`` is always among them."""
    settings = parse_settings(args.set)
    if getattr(args, "length", None) is not None:
        if "length" in settings:
            raise LongTaskError("give the length once: with --length or with --set")
        _, settings["length"] = parse_keyword(f"length={args.length}")
    positional = getattr(args, "world", None)
    if positional is not None and args.env is not None:
        raise LongTaskError("give the env once: with --env or without")
    flags = {
        "env": args.env if positional is None else positional,
        "noise": args.noise,
        "deadline": args.deadline,
        "latency": args.latency,
        "success": args.success,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    for name in given.keys() & {"deadline", "latency"}:
        given[name] = parse_value(given[name])
    return given | {"settings": settings}
