"""Which of ``react``'s memories put a career's facts back in the prompt when they are wanted?

python benchmarks/language_memory.py [--careers 10] [--tasks 30] [--difficulty medium]

No model is called. A simulated reader stands in: it plays as the oracle, but slips on any request
that relies on words of the user's which the prompt lacks. So it measures the memory alone.
"""

import argparse
import runpy
from pathlib import Path

from longtask.agents import React
from longtask.agents.react.replies import Message, Reply
from longtask.agents.simulated import Fallible, Forgetful
from longtask.analysis.estimators.forgetting import forgetting
from longtask.train import evaluate

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "language_memory.py"))
MEMORIES = {name: name for name in ("none", "transcript", "retrieval")}
MEMORIES["UserMessages"] = EXAMPLE["UserMessages"]


class Reader(Forgetful):
    """Answers ``React``'s requests as ``Forgetful`` does, with the prompt as its window."""

    def __init__(self, memory):
        super().__init__()
        self._memory = memory

    def bind(self, env):
        super().bind(env)
        self._react = React("none", "http://127.0.0.1", memory=self._memory, env=env)
        self._react._asker.endpoint.complete = self.complete
        self._window = self
        self._state = None

    def predict(self, *arguments):
        return self._react.predict(*arguments)

    def complete(self, request):
        self._messages = request["messages"]
        action, self._state = Fallible.predict(self, "", self._state)
        return Reply(Message(content=action))

    def text(self):
        return "\n".join(message["content"] for message in self._messages)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--careers", type=int, default=10)
    parser.add_argument("--tasks", type=int, default=30)
    parser.add_argument("--difficulty", default="medium")
    args = parser.parse_args()
    world = {"tasks": args.tasks, "length": 4, "difficulty": args.difficulty}
    print("| `memory` | Facts wanted | Miss rate |\n|---|---|---|")
    for name, memory in MEMORIES.items():
        records = evaluate(Reader(memory), "LongTaskAssistant-v1", episodes=args.careers, **world)
        rate = "{miss_rate:.3f} ({miss_rate_low:.3f} to {miss_rate_high:.3f})"
        wanted = records["recall_misses"].map(len).sum()
        print(f"| `{name}` | {wanted} | {rate.format(**forgetting(records))} |", flush=True)


if __name__ == "__main__":
    main()
