"""Simulated runs whose true hazards and horizons are known, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy import special


def episodes(rng, step_hazard, length=64, count=None, **columns):
    """Records of tasks with a constant hazard, which may differ from row to row."""
    return lives(rng.geometric(step_hazard, count), length, **columns)


def lives(failing_step, length, **columns):
    success = failing_step > length
    progress = np.minimum(failing_step - 1, length)
    fixed = {"agent": "a", "length": length, "success": success, "progress": progress}
    return pd.DataFrame(fixed | columns)


def linked(rng, cluster, correlation):
    """Uniform draws that are alike within a cluster. The margins, and so the truth, stay put."""
    shared = rng.normal(size=cluster.max() + 1)[cluster]
    own = rng.normal(size=len(cluster))
    return special.ndtr(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own)


def failing_steps(uniform, step_hazard, shape=1.0):
    """Steps from the discrete Weibull, S(t) = (1 − hazard) ** t ** shape."""
    return np.ceil((np.log(uniform) / np.log1p(-step_hazard)) ** (1 / shape)).astype(int)


def marks(rng, level, count=20, length=50, stickiness=0.0):
    """Which steps are wrong, with a row for each task. ``level`` may vary by task and by step.

    With the chance ``stickiness``, a step goes as the one before did. That leaves a constant share
    of wrong steps as it is, and makes runs about 1 / (1 − stickiness) long.
    """
    wrong = rng.random((count, length)) < level
    copies = rng.random((count, length)) < stickiness
    for step in range(1, length):
        wrong[:, step] = np.where(copies[:, step], wrong[:, step - 1], wrong[:, step])
    return wrong


def graded(wrong, **columns):
    """Records of tasks that go on after a mistake, from a row of marks for each."""
    count, length = wrong.shape
    first_mistake = np.where(wrong.any(1), wrong.argmax(1) + 1, length + 1)
    fixed = {
        "seed": np.arange(count),
        "task_id": np.arange(count).astype(str),
        "cause": np.where(wrong.any(1), "wrong", "success"),
        "step_mistakes": wrong.tolist(),
    }
    return lives(first_mistake, length, **fixed | columns)


def cut_at(records, survived, cause="error"):
    """Cut each task that got past ``survived`` steps there, before its next one."""
    is_cut = (survived <= records["progress"]) & (survived < records["length"])
    return records.assign(
        success=records["success"].astype(object).mask(is_cut, None),
        progress=records["progress"].mask(is_cut, survived),
        cause=np.select([is_cut, records["success"]], [cause, "success"], "slip"),
    )


def failing_calls(rng, records, share, calls_a_step=3):
    """As it would be had each model call failed with this chance."""
    return cut_at(records, (rng.geometric(share, len(records)) - 1) // calls_a_step)


def bursts(rng, records, at_once=16, gap=40, duration=3):
    """As it would be with ``at_once`` tasks in play, on an endpoint that is down now and then.

    It is up for ``gap`` steps on average and down for ``duration``. That cuts every task in play,
    and each that starts meanwhile.
    """
    steps = np.minimum(records["progress"] + 1, records["length"]).to_numpy()
    spells = np.column_stack([rng.geometric(1 / x, 1000) for x in (gap, duration)]).cumsum()
    free_at = np.zeros(at_once, int)
    survived = np.empty(len(records), int)
    for task in range(len(records)):
        worker = free_at.argmin()
        spell = np.searchsorted(spells, free_at[worker], side="right")
        survived[task] = 0 if spell % 2 else spells[spell] - free_at[worker]
        free_at[worker] += min(steps[task], survived[task] + 1)
    return cut_at(records, survived)


def recalling(rng, forgotten, episodes=60, length=128, stops=None, stalls=False):
    """Records of a memory task, in which about four steps in ten want a fact.

    ``forgotten(ages, steps)`` is the chance that each fact is lost, and then the agent guesses
    among four options. It runs out of time on step ``stops`` or, if it ``stalls``, on the first
    fact that it has lost.
    """
    step = np.arange(length)
    ages = np.exp(rng.uniform(0, np.log(65), (episodes, length))).astype(int)
    wanted = (rng.random(ages.shape) < 0.45) & (ages <= step)
    lost = wanted & (rng.random(ages.shape) < forgotten(ages, step))
    missed = lost & (rng.random(ages.shape) < 0.75)
    last = np.broadcast_to(length if stops is None else stops, episodes)
    if stalls:
        last = np.where(lost.any(1), lost.argmax(1), last)
    rows = []
    for seed, stop in enumerate(last):
        asked = np.flatnonzero(wanted[seed, : stop + 1])
        wrong = np.flatnonzero(missed[seed, :stop])
        rows.append(
            {
                "seed": seed,
                "length": length,
                "success": stop >= length and not len(wrong),
                "progress": wrong[0] if len(wrong) else min(stop, length),
                "cause": "deadline" if stop < length else "forgot" if len(wrong) else "success",
                "recall_ages": ages[seed, asked].tolist(),
                "recall_misses": [None if x == stop else bool(missed[seed, x]) for x in asked],
                "recall_chance": 0.75,
            }
        )
    return pd.DataFrame(rows)


def fading(half_life):
    return lambda ages, steps: 1 / (1 + (half_life / ages) ** 2)


def suite(rng, curves, families=40, runs=4, family_share=0.25, task_share=0.25):
    """Passes and failures on a suite like METR's: families of 1 to 6 tasks of similar length.

    ``curves`` maps each agent to its true chance of success at a length. The shares are the parts
    of a run's latent difficulty that its family and its task fix, for all agents alike.
    """
    family = np.repeat(np.arange(families), rng.integers(1, 7, families))
    length = 2 ** (rng.uniform(0, 9, families)[family] + rng.normal(0, 0.7, len(family)))
    shared = np.sqrt(family_share) * rng.normal(size=families)[family]
    shared += np.sqrt(task_share) * rng.normal(size=len(family))
    task = np.repeat(np.arange(len(family)), runs)
    frames = []
    for agent, curve in curves.items():
        luck = np.sqrt(1 - family_share - task_share) * rng.normal(size=len(task))
        success = special.ndtr(shared[task] + luck) < curve(length[task])
        columns = {"family": family[task], "task_id": task, "length": length[task]}
        frames.append(pd.DataFrame({"agent": agent, **columns, "success": success * 1.0}))
    return pd.concat(frames, ignore_index=True)


def weibull(t50, shape=1.0):
    return lambda length: 0.5 ** ((length / t50) ** shape)


def logistic(t50, slope=1.0):
    return lambda length: 1 / (1 + (length / t50) ** slope)


def run_folder(path, command, parts, settings=None, **manifest):
    """Write data frames of records as a run folder."""
    from longtask.core.records import make_table, write_part
    from longtask.core.runs import claim

    with claim(path, command, settings or {}, {"run": 0}) as run:
        run.update(**manifest)
        for number, part in enumerate(parts):
            write_part(run.episodes, f"{number:05}", make_table(dict(part.items()), env="Sim-v0"))
    return path
