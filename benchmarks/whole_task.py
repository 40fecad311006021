"""The manual's figures for the whole task, and for fast-ppo's default and scored presets.

    python benchmarks/whole_task.py [PART...] [--minutes N] [--runs DIR] [--publish]

It takes the parts in the order given, and keeps their figures in whole_task.json, as kept.py
describes. After a kill, a run goes on from its last checkpoint. A key covers the recipe, the env,
the seeds and the episodes, so delete the JSON and the runs after a change to the learner's code.

A run gives the weights that `longtask train` would. No recipe was chosen with these training
seeds or this evaluation block.
"""

import functools
import statistics
from dataclasses import dataclass, replace

import numpy as np
from kept import NOT_RUN, KeptBenchmark, digest, in_turns, table

from longtask.agents.memory import MODELS
from longtask.analysis import hazard, hazard_ratio
from longtask.analysis.estimators.hazard import StepRate
from longtask.analysis.estimators.rates import Tally
from longtask.analysis.words import estimate, figures
from longtask.core.runs import RunFolder
from longtask.runner.config import EnvConfig
from longtask.train import evaluate
from longtask.train.recipes import agent_name, preset_for, recipe_for
from longtask.train.training import checkpoints, describe, train_model

BLOCK = 7
TEN_SEEDS = range(40, 50)
"""The presets were chosen with lower seeds in view."""
SEEDS = TEN_SEEDS[:3]

FULL = EnvConfig("LongTaskFull-v0")
HARD = EnvConfig("LongTaskFullHard-v0")
LENGTH = 64
EPISODES = {FULL.env: 8000, HARD.env: 1000}
OTHER_EPISODES = 4000
REMEDIES = ("memory", "thinking", "checking")
WITHOUT_MEMORY = ("hasty", "thinker", "checker", "careful", "thrifty")
OTHER_ENVS = {
    "Nines": EnvConfig("LongTaskNines-v0"),
    "`--deadline 4`": EnvConfig(deadline=4),
    "Realtime": EnvConfig("LongTaskRealtime-v0"),
    "`--noise medium`": EnvConfig(noise="medium"),
    "Calm": EnvConfig("LongTaskCalm-v0"),
    "`--noise high`": EnvConfig(noise="high"),
}


@dataclass(frozen=True)
class Training:
    """One run of `longtask train --algo fast-ppo`."""

    config: EnvConfig
    memory: str
    seed: int
    preset: str = "default"

    @functools.cached_property
    def recipe(self):
        return recipe_for("fast-ppo", self.preset, self.memory, self.config)

    @property
    def key(self):
        return digest([self.recipe.to_json(), self.config.to_json(), self.seed])

    def __str__(self):
        return f"{agent_name('fast-ppo', self.preset, self.recipe, {})}, seed {self.seed}"

    def trained(self, runs):
        """Its folder, once all the steps that are left have been trained."""
        preset = preset_for("fast-ppo", self.preset, self.config)
        settings = describe("fast-ppo", preset, self.recipe, self.config, self.seed)
        # With the command's checkpoints, it has the command's seeds for each segment.
        train_model(runs / self.key, settings | {"keep": checkpoints(self.recipe)})
        return runs / self.key


@dataclass(frozen=True)
class Measurement:
    """A trained or a scripted agent, played on an env."""

    agent: Training | str
    config: EnvConfig
    episodes: int
    without: str | None = None

    @property
    def key(self):
        agent = self.agent if isinstance(self.agent, str) else self.agent.key
        return digest([agent, self.config.to_json(), self.episodes, self.without, BLOCK])

    @property
    def lock_name(self):
        """Measurements of one run wait for one another, as each may have to train it."""
        return self.key if isinstance(self.agent, str) else self.agent.key

    def __str__(self):
        world = {name: value for name, value in self.config.fields().items() if value}
        without = f", without {self.without}" if self.without else ""
        return f"{self.agent}{without}, on {' '.join(map(str, world.values()))}"

    def take(self, runs):
        """Train if need be, play, and return the figures."""
        found = {"what": str(self)}
        name = self.agent
        if isinstance(self.agent, Training):
            name = self.agent.trained(runs)
            found["cpu_seconds"] = RunFolder.open(name).manifest["cpu_seconds"]
        if self.without:
            name = f"ablated:of={name},without={self.without}"
        world = self.config.fields()
        settings = world.pop("settings")
        records = evaluate(name, episodes=self.episodes, seed=BLOCK, **world, **settings)
        found["hazard"] = level(records)
        tally = StepRate.of(records).known
        found["tally"] = [float(tally.value), float(tally.trials), tally.effective, tally.least]
        found["causes"] = records.cause.value_counts().drop("success", errors="ignore").to_dict()
        if "length" in settings:
            found |= early_and_late(records)
        return found


def level(records):
    found = hazard(records)
    return [found.hazard, found.low, found.high]


def early_and_late(records):
    """The hazard within the scored length and after it, and the later over the earlier."""
    got_past = records.progress >= LENGTH
    early = records.assign(
        length=LENGTH, progress=records.progress.clip(upper=LENGTH), success=got_past
    )
    late = records[got_past]
    late = late.assign(length=late.length - LENGTH, progress=late.progress - LENGTH)
    ratio = hazard_ratio(late, early)
    return {
        "early": level(early),
        "late": level(late),
        "ratio": [ratio.ratio, ratio.low, ratio.high],
    }


def played(agent, config):
    return Measurement(agent, config, EPISODES.get(config.env, OTHER_EPISODES))


def learned(config, memory, seeds=SEEDS, preset="default"):
    return [played(Training(config, memory, seed, preset), config) for seed in seeds]


GRU = learned(FULL, "gru", TEN_SEEDS)
ABLATIONS = [replace(GRU[0], without=remedy, episodes=2000) for remedy in REMEDIES]
LONGER = replace(GRU[0], config=FULL.with_settings(length=10 * LENGTH), episodes=2000)
REFERENCES = {
    "`solver`": [played("solver", FULL), replace(played("solver", HARD), episodes=4000)],
    "`careful`": [played("careful", FULL), played("careful", HARD)],
    "`careful` on the twin": [
        played("careful", config.with_settings(observed=True)) for config in (FULL, HARD)
    ],
}
SCRIPTED = {
    name: [played(agent, config) for agent in WITHOUT_MEMORY] for name, config in OTHER_ENVS.items()
}
DEFAULTS = {name: learned(config, "none") for name, config in OTHER_ENVS.items()}
SCORED = {
    "`gru` on `LongTaskFull-v0`": learned(FULL, "gru", preset="scored"),
    "`none` on `LongTask-v0`": learned(EnvConfig(), "none", preset="scored"),
}
ON_FULL = {memory: learned(FULL, memory) for memory in MODELS}
ON_HARD = {memory: learned(HARD, memory) for memory in MODELS}


PARTS = {
    "references": in_turns(REFERENCES),
    "gru": GRU,
    "none": ON_FULL["none"],
    "ablations": ABLATIONS,
    "longer": [LONGER],
    "scripted": in_turns(SCRIPTED),
    "defaults": in_turns(DEFAULTS),
    "scored": in_turns(SCORED),
    "hard-best": ON_HARD["none"] + ON_HARD["delta"],
    "hard": in_turns(ON_HARD),
    "models": in_turns(ON_FULL),
}


class Tables:
    """The tables in Markdown, from the measurements that have been taken."""

    def __init__(self, entries):
        self.entries = entries

    def taken(self, measurements):
        return [self.entries[one.key] for one in measurements if one.key in self.entries]

    def cell(self, measurement, name="hazard"):
        entry = self.entries.get(measurement.key)
        return estimate(*entry[name]) if entry else NOT_RUN

    def values(self, measurements):
        """Each seed's hazard. One with no failures has only its upper bound."""
        return [entry["hazard"][0] or entry["hazard"][2] for entry in self.taken(measurements)]

    def over_seeds(self, measurements):
        """The interquartile mean, with an interval that covers the choice of seeds."""
        entries = self.taken(measurements)
        if not entries:
            return NOT_RUN
        if len(entries) == 1:
            return f"{estimate(*entries[0]['hazard'])}, one seed"
        tallies = [Tally(*entry["tally"]) for entry in entries]
        # The seeds play the same tasks, so the luck of those is that of one seed's, not of all.
        least_sure = min(tallies, key=lambda tally: tally.effective)
        found = least_sure.over_seeds(np.array([tally.value for tally in tallies])).estimate()
        return str(found) if len(entries) == len(measurements) else f"{found}, {len(entries)} seeds"

    def each_seed(self, measurements):
        return ", ".join(map(figures, self.values(measurements))) or NOT_RUN

    def seconds(self, measurements):
        seconds = [entry["cpu_seconds"] for entry in self.taken(measurements)]
        return f"{statistics.median(seconds):.0f}" if seconds else NOT_RUN

    def commonest_causes(self, measurement):
        causes = self.entries[measurement.key]["causes"]
        failures = sum(causes.values())
        return ", ".join(f"`{name}` {causes[name] / failures:.0%}" for name in list(causes)[:2])

    def references(self):
        rows = [[name, *map(self.cell, both)] for name, both in REFERENCES.items()]
        return table(["Part `references`", FULL.env, HARD.env], rows)

    def gru(self):
        rows = [
            [one.agent.seed, self.cell(one), self.seconds([one]), self.commonest_causes(one)]
            for one in GRU
            if self.taken([one])
        ]
        if rows:
            median = figures(statistics.median(self.values(GRU)))
            rows.append([f"Median of {len(rows)}", median, self.seconds(GRU), ""])
        return table(["Part `gru`: seed", "Hazard", "CPU seconds", "Commonest causes"], rows)

    def ablations(self):
        rows = []
        for one in ABLATIONS:
            if len(self.taken([one, GRU[0]])) == 2:
                without, whole = self.values([one, GRU[0]])
                times = figures(without / whole)
                rows.append([one.without, self.cell(one), times, self.commonest_causes(one)])
        title = f"Part `ablations`: seed {SEEDS[0]} without"
        return table([title, "Hazard", "Times its own", "Commonest causes"], rows)

    def longer(self):
        cells = [self.cell(LONGER, name) for name in ("hazard", "early", "late", "ratio")]
        rows = [[10 * LENGTH, *cells]] if self.taken([LONGER]) else []
        title = f"Part `longer`: seed {SEEDS[0]} at length"
        return table([title, "Hazard", f"Steps 1 to {LENGTH}", "Later", "Later over earlier"], rows)

    def models(self):
        rows = []
        for memory in MODELS:
            both = (ON_FULL[memory], ON_HARD[memory])
            if any(map(self.taken, both)):
                seconds = " and ".join(map(self.seconds, both))
                rows.append([f"`{memory}`", *map(self.over_seeds, both), seconds])
        title = "Parts `none`, `hard` and `models`"
        return table([title, FULL.env, HARD.env, "CPU seconds"], rows)

    def defaults(self):
        rows = []
        for name, runs in DEFAULTS.items():
            scripted = self.values(SCRIPTED[name])
            if len(scripted) < len(WITHOUT_MEMORY) or not self.taken(runs):
                continue
            best = SCRIPTED[name][scripted.index(min(scripted))]
            times = figures(statistics.median(self.values(runs)) / min(scripted))
            rows.append([name, self.each_seed(runs), f"`{best.agent}`, {self.cell(best)}", times])
        title = "Parts `scripted` and `defaults`"
        return table(
            [title, "Each seed", "Best scripted, with no memory", "Median over that"], rows
        )

    def scored(self):
        rows = [
            [name, self.over_seeds(runs), self.each_seed(runs), self.seconds(runs)]
            for name, runs in SCORED.items()
            if self.taken(runs)
        ]
        return table(
            ["Part `scored`: `--preset scored`", "Hazard", "Each seed", "CPU seconds"], rows
        )

    def all(self):
        whole_task = [self.references(), self.gru(), self.ablations(), self.longer(), self.models()]
        return [*whole_task, self.defaults(), self.scored()]


if __name__ == "__main__":
    benchmark = KeptBenchmark(__file__, PARTS)
    benchmark.main(__doc__.splitlines()[0], lambda entries: Tables(entries).all())
