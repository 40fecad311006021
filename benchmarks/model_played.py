"""Lets a language model with a shell play the assistant world, seeing its observations alone.

    python benchmarks/model_played.py LOG                   replay the log and score it
    python benchmarks/model_played.py LOG --show NAME       print an episode's transcript
    python benchmarks/model_played.py LOG --play < MOVES    go on
    python benchmarks/model_played.py LOG --serve SOCKET    keep the episodes in memory, for:
    python benchmarks/model_played.py --send SOCKET < MOVES

Each line of MOVES is an episode's name and an action. A name alone shows the latest observation. A
name is a difficulty, a length and a seed, such as "hard-20-501". Episodes are of the test split.
LOG keeps every action, and none can be undone.
"""

import argparse
import json
import re
import socket
import sys
from pathlib import Path


class Episode:
    def __init__(self, name, actions):
        import gymnasium as gym  # Slow to import, and --send doesn't need it.

        parts = re.fullmatch(r"(\w+)-(\d+)-(\d+)", name)
        if not parts:
            raise ValueError("an episode's name is DIFFICULTY-LENGTH-SEED, such as hard-20-501")
        self.difficulty, length, seed = parts.groups()
        self.env = gym.make(
            "longtask:LongTaskAssistant-v1",
            difficulty=self.difficulty,
            length=int(length),
            split="test",
            render_mode="ansi",
        )
        self.observation, self.info = self.env.reset(seed=int(seed))
        self.actions = []
        for action in actions:
            self.step(action)

    def step(self, action):
        if "is_success" not in self.info:
            self.actions.append(action)
            self.observation, _, _, _, self.info = self.env.step(action)


class Log:
    def __init__(self, path):
        self.path = path
        self.episodes = {}
        self.actions = json.loads(path.read_text()) if path.exists() else {}

    def play(self, moves):
        """Play the lines, save them, and return what they show."""
        shown = [self._play(line.strip()) for line in moves.splitlines() if line.strip()]
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(self.actions, indent=0) + "\n")
        draft.replace(self.path)
        return "".join(shown)

    def _play(self, line):
        name, _, action = line.partition(" ")
        if name not in self.episodes:
            try:
                self.episodes[name] = Episode(name, self.actions.get(name, []))
            except ValueError as error:
                return f"=== {name}\nError: {error}\n"
        episode = self.episodes[name]
        if action:
            episode.step(action)
        self.actions[name] = episode.actions
        return f"=== {name}\n{episode.observation}\n"


def serve(log, path):
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        while True:
            with server.accept()[0] as client, client.makefile(errors="replace") as moves:
                client.sendall(log.play(moves.read()).encode())


def send(path, moves):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(moves.encode())
        client.shutdown(socket.SHUT_WR)
        return client.makefile().read()


def score(log):
    """Print each verdict, then each difficulty's failures. An unfinished episode is censored."""
    from scipy.stats import binomtest

    groups = {}
    for name, actions in sorted(log.items()):
        episode = Episode(name, actions)
        info = episode.info
        progress = info["progress"]
        print(name, progress, info.get("cause", "unfinished"), *info.get("reasons", ())[:1])
        failed = not info.get("is_success", True)
        groups.setdefault(episode.difficulty, []).append((failed, progress + failed))
    for group, each in groups.items():
        failures, at_risk = map(sum, zip(*each, strict=True))
        low, high = binomtest(failures, max(at_risk, 1)).proportion_ci(method="exact")
        print(
            f"{group}: {len(each)} episodes, {failures} failures in {at_risk} subtasks; "
            f"exact 95% interval of the hazard {low:.3f} to {high:.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path, nargs="?")
    parser.add_argument("--play", action="store_true")
    parser.add_argument("--show", metavar="NAME")
    parser.add_argument("--serve", type=Path, metavar="SOCKET")
    parser.add_argument("--send", type=Path, metavar="SOCKET")
    args = parser.parse_args()
    if args.send:
        print(send(args.send, sys.stdin.read()), end="")
    elif args.log is None:
        parser.error("name a log")
    elif args.serve:
        serve(Log(args.log), args.serve)
    elif args.show:
        print(Episode(args.show, Log(args.log).actions[args.show]).env.render())
    elif args.play:
        print(Log(args.log).play(sys.stdin.read()), end="")
    else:
        score(Log(args.log).actions)
