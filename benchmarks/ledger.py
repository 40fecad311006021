"""The ledger's checks: its shortcuts, the tokens that a step shows, and its speed.

python benchmarks/ledger.py

It downloads two tokenizers from Hugging Face. Times are process CPU time, with resets and the
oracle's own work. Each round times both worlds back to back.
"""

import statistics
import time

import gymnasium as gym
from assistant_speed import play as play_assistant
from assistant_speed import spread
from ledger_shortcuts import shortcuts
from scipy.stats import binomtest
from tokenizers import Tokenizer

from longtask.agents.bookkeepers import ExactBookkeeper

LEDGER = "LongTaskLedger-v0"
TOKENIZERS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
SEEDS = 1000
ROUNDS = 5
SETTINGS = {
    "The defaults": {"entries": 8, "accounts": 4, "max_amount": 99},
    "The easiest": {"entries": 1, "accounts": 2, "max_amount": 9},
}


def share_right(agent, settings):
    """On the one step of each of many tasks, with the exact 95% interval."""
    env = gym.make(LEDGER, length=1, **settings)
    right = 0
    for seed in range(SEEDS):
        action, _ = agent.predict(env.reset(seed=seed)[0])
        right += env.step(action)[-1]["is_success"]
    low, high = binomtest(right, SEEDS).proportion_ci()
    return f"{right / SEEDS:.3f} ({low:.3f} to {high:.3f})"


def oracle_observations(length, episodes):
    """Play the oracle, and return the observation of each step after a task's first."""
    env = gym.make(LEDGER, length=length)
    oracle = ExactBookkeeper()
    observations = []
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        for _ in range(length):
            observation, _, is_over, _, info = env.step(oracle.predict(observation)[0])
            if not is_over:
                observations.append(observation)
        assert info["is_success"]
    return observations


def ledger_rate(length, episodes):
    start = time.process_time()
    oracle_observations(length, episodes)
    return length * episodes / (time.process_time() - start)


def main():
    for name, settings in SETTINGS.items():
        for shortcut, agent in shortcuts(settings["entries"], settings["accounts"]).items():
            print(f"{name}, {shortcut}:", share_right(agent, settings))

    observations = oracle_observations(length=20, episodes=50)
    opening, _ = gym.make(LEDGER).reset(seed=0)
    for name in TOKENIZERS:
        tokenizer = Tokenizer.from_pretrained(name)
        counts = [len(each.ids) for each in tokenizer.encode_batch_fast(observations)]
        first = len(tokenizer.encode(opening).ids)
        print(f"Tokens of {name}: {spread(counts, 0)} a step, and {first} in the first")

    play_assistant("easy", 1, 1)  # Imports and the tools' validators are paid for once.
    for length, episodes in ((1, 100), (10, 30), (1000, 1)):
        rates = []
        ratios = []
        for _ in range(ROUNDS):
            peer_rate, _ = play_assistant("medium", length, episodes)
            rates.append(ledger_rate(length, episodes * 3))
            ratios.append(rates[-1] / peer_rate)
        print(
            f"Length {length:,}: {statistics.median(rates):,.0f} steps a second; "
            f"over the assistant world's, {spread(ratios, 2)}"
        )


if __name__ == "__main__":
    main()
