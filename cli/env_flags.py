"""The flags that describe an env."""

import argparse
from typing import TYPE_CHECKING, Any

from ..core.errors import LongTaskError
from ..core.keywords import parse_settings, parse_value

if TYPE_CHECKING:
    from ..runner.config import EnvConfig


def add_env_arguments(parser: argparse.ArgumentParser, seeds: str | None = None) -> None:
    group = parser.add_argument_group("env")
    add_env_choice(group, "any registered id, or module:id (default: LongTask-v0)")
    group.add_argument("--length", metavar="L", help="steps in a task, or a range such as 2,48")
    action = "extend" if seeds else None
    group.add_argument(
        "--seed", type=int, action=action, nargs=seeds, metavar="N", help="default: 0"
    )


def add_env_positional(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("world", nargs="?", metavar="ID", help="the same as --env")


def add_env_choice(group: Any, help_on_env: str) -> None:
    """The flags for an env, its settings and its wrappers."""
    group.add_argument("--env", metavar="ID", help=help_on_env)
    group.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the env"
    )
    group.add_argument(
        "--success",
        metavar="RULE",
        help="when a task of your own env succeeds: info (the default), survived or rewarded",
    )
    group.add_argument("--noise", metavar="LEVEL", help="none, low, medium or high")
    group.add_argument("--deadline", metavar="SLACK", help="time allowed, over a human's time")
    group.add_argument(
        "--latency", metavar="SECONDS", help='world time for each decision, or "measured"'
    )


def env_from(args: argparse.Namespace, base: "EnvConfig | None" = None) -> "EnvConfig":
    """The env that the flags describe. What they leave out comes from ``base``."""
    from ..runner.config import EnvConfig

    base = base or EnvConfig()
    settings = parse_settings(args.set)
    if vars(args).get("length") is not None:
        if "length" in settings:
            raise LongTaskError("give the length once: with --length or with --set")
        settings["length"] = parse_value(args.length)
    given = [name for name in (vars(args).get("world"), args.env) if name is not None]
    if len(given) > 1:
        raise LongTaskError("give the env once: with --env or without")
    return EnvConfig(
        given[0] if given else base.env,
        base.settings | settings,
        base.noise if args.noise is None else args.noise,
        base.deadline if args.deadline is None else parse_value(args.deadline),
        base.latency if args.latency is None else parse_value(args.latency),
        base.success if args.success is None else args.success,
    )
