"""Write an agent's episodes as chat messages, for fine-tuning."""

import argparse
import json
import sys
from pathlib import Path

from .env_flags import add_env_arguments, add_env_positional, env_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_env_positional(parser)
    parser.add_argument("--agent", required=True, help="any agent that longtask eval takes")
    parser.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a new file of JSON lines"
    )
    parser.add_argument(
        "--prompt",
        choices=("full", "short"),
        default="full",
        help="full (the default) writes an episode a line, and short a decision a line",
    )
    parser.add_argument(
        "--calls",
        choices=("native", "json"),
        default="native",
        help="native tool calls (the default), or JSON in the reply's text",
    )
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    add_env_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ..integrations.export import export

    options = {name: getattr(args, name) for name in ("episodes", "prompt", "calls")}
    done = export(args.agent, env_from(args), args.out, seed=args.seed or 0, **options)
    if args.json:
        print(json.dumps(done))
    elif done["lines"]:
        print(
            f"Wrote {done['lines']:,} chats to {args.out}, from {done['episodes']:,} episodes"
            f"{' of a simulated agent' * done['simulated']}. {done['succeeded']:,} succeeded."
        )
    else:
        print("longtask export: no chat to write. Try the agent in longtask eval", file=sys.stderr)
    if done["unscored"]:
        print(f"Left out after a failed model call: {done['unscored']:,}.", file=sys.stderr)
    if done["stopped"]:
        print(f"longtask export stopped early. {done['stopped']}.", file=sys.stderr)
    return 0 if done["lines"] else 1
