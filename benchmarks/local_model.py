"""Play ``react`` against a real small model, served on loopback by ``transformers serve``.

    python -m venv ../serving && ../serving/bin/pip install torch "transformers[serving]"
    python benchmarks/local_model.py --transformers ../serving/bin/transformers --out runs/local

The server downloads the model on first use. The runs are tiny: they show that the loop works with
a real server and a real model's bad replies, and they can't rank models.
"""

import argparse
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from longtask.cli import main as longtask

RUNS = {
    "chain": ["--env", "LongTaskCalm-v0", "--length", "1", "--episodes", "2"],
    # With this latency a task has time for few calls. Each has a prompt of thousands of tokens.
    "assistant": [
        *("--env", "LongTaskAssistant-v0", "--length", "1", "--episodes", "1"),
        *("--latency", "600"),
    ],
}


@contextmanager
def served(program, model, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    flags = ["--host", host, "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen([program, "serve", model, *flags], stdout=log, stderr=log) as server:
        try:
            while not listening(host, port):
                if server.poll() is not None:
                    raise SystemExit(f"the server stopped: see {log.name}")
                time.sleep(1)
            yield f"http://{host}:{port}/v1"
        finally:
            server.terminate()


def listening(host, port):
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--transformers", default="transformers", help="the program to serve with")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=40)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with (
        (args.out / "server.log").open("w") as log,
        served(args.transformers, args.model, log) as url,
    ):
        agent = (
            f"react:model={args.model},base_url={url},calls=json,temperature=0,"
            f"max_tokens={args.max_tokens},context_chars=3500,concurrency=1,retries=1"
        )
        return max(
            longtask(["eval", "--agent", agent, "--out", str(args.out / name), *flags])
            for name, flags in RUNS.items()
        )


if __name__ == "__main__":
    raise SystemExit(main())
