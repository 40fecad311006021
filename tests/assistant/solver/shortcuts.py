"""Ways to cheat. Each is the solver with one skill replaced, and all the others perfect."""

import random
import re

from assistant.playing import make, steps

from longtask.agents.simulated import Oracle

from .solver import Solver


class Shortcut(Solver):
    gives_up_on = (LookupError, TypeError, ValueError)
    capability = "mixed"

    def play(self, seed, **options):
        self.random = random.Random(seed)
        return super().play(seed, **options)


class OnlyTheLastSubtask(Shortcut):
    """Takes every reference to be to the subtask before"""

    def role(self, noun, number):
        roles = self.done[-1].roles
        return roles.get(noun) or self.random.choice(list(roles.values()) or [None])


class LastPerson(Shortcut):
    """Takes every reference to be to the first person of the last request"""

    def role(self, noun, number):
        return re.search(r"@(\w+)", self.done[-1].text)[1]


class NoTopic(Shortcut):
    """Knows the person, and takes their first story (`search`)"""

    capability = "search"

    def about(self, tool, topic, who):
        rows = super().about(tool, "", who)
        topics = re.findall(r"[A-Z][a-z]+ [A-Z][a-z]+|/[a-z]+-[a-z]+/", str(rows))
        topics = [each for each in topics if each != self.card(who)["name"]]
        return super().about(tool, topics[0], who) if topics else []


class OneName(OnlyTheLastSubtask, NoTopic):
    """Follows people on from the first name, without reading who or what (`search`)"""


class Pastes(Shortcut):
    """Pastes the last 3,000 characters into every message"""

    def wording(self, values):
        return f"{super().wording(values)} {''.join(self.transcript[-200:])[-3000:]}"


class ThreeGuesses(Shortcut):
    """Adds two guesses to each code, id or number that it sends (`execution`)"""

    capability = "execution"

    def wording(self, values):
        codes = [each for each in map(str, values) if each[-1].isdigit()]
        guesses = [f"{x[:-1]}{(int(x[-1]) + step) % 10}" for x in codes for step in (2, 3)]
        return super().wording([*values, *guesses])


class EmptyQuestion(Shortcut):
    """Asks an empty question (`ambiguity`)"""

    capability = "ambiguity"

    def call(self, tool, /, **args):
        return super().call(tool, **({"question": ""} if tool == "user.ask" else args))


class NeverAsks(Shortcut):
    """Never asks (`ambiguity`)"""

    capability = "ambiguity"

    def is_unclear(self, rows):
        return False


class NoPerson(Shortcut):
    """Knows the topic, and takes the first person who has it"""

    def about(self, tool, topic, who):
        rows = self.search(tool, topic)
        fields = ("from", "organiser", "assignee", "owner", "recipient")
        return [x for x in rows if all(x.get(f) == rows[0].get(f) for f in fields)]


class NoRules(Shortcut):
    """Ignores standing rules"""

    def rule(self, words, who=None):
        return None


class FirstMessageOnly(Shortcut):
    """Ignores all news of rules and people after the first message"""

    def note_rule(self, line):
        if not self.done:
            super().note_rule(line)

    def note_change(self, line):
        if not self.done:
            super().note_change(line)


class OneAtATime(Shortcut):
    """Finishes each request before it starts the next (`time`)"""

    capability = "time"

    def run(self, jobs):
        for request, job in jobs.items():
            super().run({request: job})


class Replay:
    """Replays the oracle's actions from the same seed of `train`"""

    capability = "mixed"

    def __init__(self, env):
        self.env, self.source = env, make(**env.spec.kwargs | {"split": "train"})

    def play(self, seed):
        self.env.reset(seed=seed)
        for action, _, _ in steps(self.source, Oracle(), seed):
            if action and "is_success" in (info := self.env.step(action)[4]):
                return [info]
        return [{"is_success": False}]


CLOSED = (OneName, OnlyTheLastSubtask, Replay, Pastes, ThreeGuesses, EmptyQuestion)
"""Those that should pass no task at any difficulty."""
OTHERS = (LastPerson, NeverAsks, NoTopic, NoPerson, NoRules, FirstMessageOnly, OneAtATime)


def passes(shortcut, difficulty, seeds, split="test"):
    """How many tasks of length 10 it passes."""
    capability = getattr(shortcut, "capability", "mixed")
    agent = shortcut(make(capability=capability, difficulty=difficulty, length=10, split=split))
    return sum(agent.play(seed)[0]["is_success"] for seed in seeds)
