"""Offer episodes to MCP clients, over stdio or HTTP, and record the results."""

import argparse
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from ..core.errors import number, require, whole_number
from .env_flags import add_env_arguments, add_env_positional, env_from

HTTP_TIMEOUT_SECONDS = 1800.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_env_positional(parser)
    parser.add_argument(
        "--episodes", type=int, default=1, metavar="N", help="how many to offer (default: 1)"
    )
    parser.add_argument(
        "--port",
        type=int,
        metavar="P",
        help="serve HTTP on 127.0.0.1 in place of stdio; 0 picks a free port",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the longest wait for a client's next call (default: 1,800 over HTTP, else no limit)",
    )
    parser.add_argument(
        "--leaving",
        choices=("failure", "unscored"),
        default="failure",
        help="what a task is if its client leaves or falls silent (default: %(default)s)",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument(
        "--resume", action="store_true", help="add the next episodes to those that --out holds"
    )
    parser.add_argument(
        "--name",
        default="mcp-client",
        help="the agent's name in the records (default: %(default)s)",
    )
    add_env_arguments(parser)


def run(args: argparse.Namespace) -> None:
    require("mcp", "llm")
    from ..core.runs import free_folder
    from ..integrations.mcp_server import HOST, bind, serve
    from ..integrations.serving import ServeOptions, open_pool

    config = env_from(args)
    options = ServeOptions(
        agent=args.name,
        episodes=args.episodes,
        seed=args.seed or 0,
        leaving=args.leaving,
        timeout=_timeout(args),
        client_owns_process=args.port is None,
    )
    with ExitStack() as stack:
        listener = None
        if args.port is not None:
            listener = stack.enter_context(bind(whole_number("port", args.port, 0, 65_535)))
        out = args.out or free_folder("serve")
        with redirect_stdout(sys.stderr):  # What an env prints must not reach a stdio client.
            pool = stack.enter_context(open_pool(config, out, options, args.resume))
        if listener:
            print(f"Serving at http://{HOST}:{listener.getsockname()[1]}/mcp", flush=True)

        def conclude() -> None:
            pool.report()
            print(f"Report: {out / 'report.html'}", file=sys.stderr, flush=True)

        serve(pool, listener, conclude)
        conclude()


def _timeout(args: argparse.Namespace) -> float | None:
    if args.timeout is not None:
        return number("timeout", args.timeout, 0, 1e6, above=True)
    return None if args.port is None else HTTP_TIMEOUT_SECONDS
