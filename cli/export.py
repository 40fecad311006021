"""Write an agent's episodes as chat messages, for fine-tuning."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from .env_flags import add_env_arguments, add_env_positional, env_from
from .work import add_trust_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_env_positional(parser)
    parser.add_argument("--agent", required=True, help="any agent that longtask eval takes")
    parser.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a new file of JSON lines, or one that the same command left unfinished",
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
    add_trust_argument(parser)
    add_env_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ..integrations.export import GO_ON, export

    done = export(
        args.agent,
        env_from(args),
        args.out,
        episodes=args.episodes,
        seed=args.seed or 0,
        prompt=args.prompt,
        calls=args.calls,
        trust=args.trust,
    )
    if args.json:
        print(json.dumps(done))
    elif done["lines"]:
        print(_in_words(done, args.out))
    else:
        print("longtask export: no chat to write. Try the agent in longtask eval", file=sys.stderr)
    if done["unscored"]:
        print(f"Left out after a failed model call: {done['unscored']:,}.", file=sys.stderr)
    if done["stopped"]:
        advice = f"Mend that, and {GO_ON}"
        print(f"longtask export stopped early. {done['stopped']}. {advice}.", file=sys.stderr)
    return 0 if done["lines"] else 1


def _in_words(done: dict[str, Any], out: Path) -> str:
    whose = " of a simulated agent" if done["simulated"] else ""
    return (
        f"Wrote {done['lines']:,} chats to {out}, from {done['episodes']:,} episodes{whose}. "
        f"{done['succeeded']:,} succeeded."
    )
