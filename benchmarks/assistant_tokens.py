"""The tokens that an episode of the assistant world costs, as the simulated oracle plays it.

python benchmarks/assistant_tokens.py [--tokenizer NAME] [--seeds 5]

It downloads the tokenizer from Hugging Face. A model adds its reasoning and its own reads.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy import stats
from tokenizers import Tokenizer

from longtask.agents.simulated import Oracle

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from assistant.playing import DIFFICULTIES, make, steps


def costs(tokenizer, env, seed):
    """Actions, tokens in the transcript, and tokens sent if each action is shown all before it."""
    texts = [(action or "") + observation for action, observation, _ in steps(env, Oracle(), seed)]
    so_far = np.cumsum([len(each.ids) for each in tokenizer.encode_batch_fast(texts)])
    return len(texts) - 1, so_far[-1], so_far[:-1].sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    tokenizer = Tokenizer.from_pretrained(args.tokenizer)
    print("| Difficulty | Length | Actions | Transcript | Sent in all |\n|---|---|---|---|---|")
    for difficulty in DIFFICULTIES:
        for length in (10, 100, 1000):
            env = make(difficulty=difficulty, length=length, split="test")
            found = np.array([costs(tokenizer, env, seed) for seed in range(args.seeds)])
            margins = stats.sem(found) * stats.t.ppf(0.975, args.seeds - 1) / found.mean(0)
            cells = [
                f"{float(f'{mean:.2g}'):,.0f} ±{margin:.0%}"
                for mean, margin in zip(found.mean(0), margins, strict=True)
            ]
            print(f"| {difficulty} | {length:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
