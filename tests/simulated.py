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
