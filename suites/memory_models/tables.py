"""The sweep's tables. They are made from the object that ``--json`` prints."""

from collections.abc import Callable, Iterator

import pandas as pd

from ...agents.memory_name import MATCHED_PARAMETERS
from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import memory_words
from ...analysis.words import MISSING
from .cells import LEAST_FALL, Entry
from .costs import PEER
from .plan import LEVELS, PARAMETER_MARGIN, SEEDS, STEPS, STOCK

MISS_RATES = "Miss rate (a guess has 0.75)"
_WINS = "*"
_IMPROVING = "†"
_FAILED = "‡"
_RULE = (
    "Each cell is the interquartile mean over training seeds. Ranges are 95% intervals that cover "
    f"both the seeds and the tasks. {_WINS} The best model, where its interval meets no other's. "
    f"{_IMPROVING} Still improving: the miss rate fell by {LEAST_FALL} or more in the last quarter "
    f"of training, in a cell on most seeds. {_FAILED} A seed diverged, and counts as a guess."
)
_CSV_ESTIMATES = (
    "miss_rate",
    "twin_miss_rate",
    "memory_half_life",
    "memory_capacity",
    "memory_depth",
)


def label(name: str, row: Entry, results: Entry) -> str:
    """A model's name as the tables show it. Where all rows are published, none says so."""
    has_own_rows = not all(other["published"] for other in results["models"].values())
    tags = []
    if row["published"] and has_own_rows:
        tags.append("published")
    if row["quick"]:
        tags.append("quick")
    return f"{name} ({', '.join(tags)})" if tags else name


def winner(results: Entry, level: str) -> str | None:
    """The model whose miss rate is below every other's beyond their intervals, if there is one.

    There is none unless all were tuned and trained alike, on several seeds.
    """
    if any(row["quick"] for row in results["models"].values()):
        return None
    entries = {name: row["levels"].get(level) for name, row in results["models"].items()}
    if len(entries) < 2 or None in entries.values():
        return None
    if len({entry["steps"] for entry in entries.values()}) > 1:
        return None
    if any(len(entry["seeds"]) < 2 for entry in entries.values()):
        return None
    rates = {name: Estimate.read(entry, "miss_rate").or_nan() for name, entry in entries.items()}
    for name, rate in rates.items():
        if all(rate.high < other.low for rival, other in rates.items() if rival != name):
            return name
    return None


def is_improving(entry: Entry) -> bool:
    return 2 * len(entry["improving_seeds"]) > len(entry["seeds"])


def _decimals(key: str, digits: int = 2) -> Callable[[Entry], str]:
    """A function that writes an entry's estimate of ``key`` with a fixed number of decimals."""

    def cell(entry: Entry) -> str:
        found = Estimate.read(entry, key)
        if None in found:  # The value or an end of its interval is unknown.
            return str(found)
        value, low, high = (f"{number:z.{digits}f}" for number in found)
        return f"{value} ({low} to {high})"

    return cell


def _furthest(key: str) -> Callable[[Entry], str]:
    """A function that writes a measure from the play past training, where the level has one."""
    return lambda entry: memory_words.measure(entry.get("beyond", entry), key)


def _rate(rate: float | None) -> str:
    return MISSING if rate is None else f"{rate:.3f}"


def _by_seed(entry: Entry) -> str:
    cells = []
    for seed, rate in zip(entry["seeds"], entry["miss_rate_by_seed"], strict=True):
        marks = _IMPROVING if seed in entry["improving_seeds"] else ""
        marks += _FAILED if seed in entry["failed_seeds"] else ""
        cells.append(_rate(rate) + marks)
    return ", ".join(cells)


def _tuning(entry: Entry) -> str:
    """The rate that won, and then each trial's miss rate, from the lowest rate to the highest."""
    trials = sorted(entry["tuning"], key=lambda trial: trial["learning_rate"])
    rates = ["diverged" if trial["diverged"] else _rate(trial["miss_rate"]) for trial in trials]
    return f"{entry['learning_rate']:g}: {', '.join(rates) or 'not tuned'}"


_MEASURES = {
    "Miss rate of each training seed": _by_seed,
    "Memory depth, also past training": _furthest("memory_depth"),
    "Memory half-life in steps, also past training": _furthest("memory_half_life"),
    "Hazard on a career's last task, over that on its first": _decimals("last_over_first"),
    "Miss rate on the twin": _decimals("twin_miss_rate", 3),
    "Best learning rate, and the miss rate in tuning at each, from lowest to highest": _tuning,
}


def tables(results: Entry) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table with its caption: the miss rates, the costs, and then the other measures."""
    yield MISS_RATES, _miss_rates(results)
    yield "Size, and training speed on look-up", _costs(results)
    for caption, cell in _MEASURES.items():
        rows = {}
        for name, row in results["models"].items():
            cells = {level: cell(entry) for level, entry in row["levels"].items()}
            rows[label(name, row, results)] = cells
        table = _by_level(rows, results)
        if not table.empty:
            yield caption, table


def _by_level(rows: dict[str, dict[str, str]], results: Entry) -> pd.DataFrame:
    """Rows of cells by level as a table, less its empty rows and columns."""
    table = pd.DataFrame(rows).T.reindex(columns=results["levels"]).fillna(MISSING)
    known = table != MISSING
    table = table.loc[known.any(axis="columns"), known.any(axis="index")]
    return table.rename(columns=lambda level: LEVELS[level].title).reset_index(names="Model")


def _miss_rates(results: Entry) -> pd.DataFrame:
    miss_rate = _decimals("miss_rate")
    rows = {}
    for name, row in results["models"].items():
        cells = {}
        for level, entry in row["levels"].items():
            marks = _WINS if winner(results, level) == name else ""
            marks += _IMPROVING if is_improving(entry) else ""
            marks += _FAILED if entry["failed_seeds"] else ""
            cells[level] = f"{miss_rate(entry)} {marks}".rstrip()
        rows[label(name, row, results)] = cells
    for agent, levels in results["scripted"].items():
        rows[f"{agent} (scripted)"] = {level: miss_rate(entry) for level, entry in levels.items()}
    return _by_level(rows, results)


def _costs(results: Entry) -> pd.DataFrame:
    lines = []
    for name, row in results["models"].items():
        line = {
            "Model": label(name, row, results),
            "Width": str(row["width"] or MISSING),
            "Parameters": f"{row['parameters']:,}",
            "Numbers in the state": f"{row['state_size']:,}",
        }
        if "steps_per_second" in row:
            span = f"{row['speed_ratio_least']:.2f} to {row['speed_ratio_most']:.2f}"
            line["Steps a second"] = f"{row['steps_per_second']:,.0f}"
            line[f"Over those of {PEER}, with the range"] = f"{row['speed_ratio']:.2f} ({span})"
        lines.append(line)
    return pd.DataFrame(lines).fillna(MISSING)


def notes(results: Entry) -> list[str]:
    """What keeps some rows from being compared, and last how to read a cell."""
    rows = results["models"]
    entries = [entry for row in rows.values() for entry in row["levels"].values()]
    found = []
    if any(row["quick"] for row in rows.values()):
        found.append("A quick row has no tuning. It is a first look, not to be cited.")
    if any(len(entry["seeds"]) == 1 for entry in entries):
        found.append("With one seed, an interval covers the tasks and not the luck of training.")
    if len({entry["steps"] for entry in entries}) > 1:
        found.append(
            "Some rows were trained for another number of steps, so they don't rank against the "
            "rest. Name a model in --memory too, and it gets the same."
        )
    elif any(entry["steps"] != STEPS for entry in entries):
        found.append(f"These runs don't have the protocol's {STEPS:,} steps.")
    for level in results["levels"]:
        lacking = [model for model in STOCK if level not in rows.get(model, {}).get("levels", {})]
        if lacking:
            found.append(
                f"{LEVELS[level].title} has no published result for {', '.join(lacking)}. To "
                f"compare with them, name them in --memory, with --level {level}."
            )
    for name, row in rows.items():
        has_other_seeds = any(set(entry["seeds"]) != set(SEEDS) for entry in row["levels"].values())
        if has_other_seeds and not row["quick"]:
            found.append(f"{name} doesn't have the protocol's seeds, {SEEDS[0]} to {SEEDS[-1]}.")
        if row["width"] and abs(row["parameters"] / MATCHED_PARAMETERS - 1) > PARAMETER_MARGIN:
            found.append(
                f"{name} has {row['parameters']:,} parameters, which is not within "
                f"{PARAMETER_MARGIN:.0%} of the {MATCHED_PARAMETERS:,} that widths are chosen for."
            )
    return [*found, _RULE]


def csv_tables(results: Entry) -> dict[str, pd.DataFrame]:
    """By file name, the figures as plain numbers: a row for each cell, and for each checkpoint."""
    cells = []
    checkpoints = []
    for name, row in results["models"].items():
        about = {key: value for key, value in row.items() if key != "levels"}
        for level, entry in row["levels"].items():
            place = {"model": name, "level": level}
            cell = place | {
                "seeds": len(entry["seeds"]),
                "failed_seeds": len(entry["failed_seeds"]),
                "improving_seeds": len(entry["improving_seeds"]),
                "steps": entry["steps"],
                "learning_rate": entry["learning_rate"],
            }
            for key in _CSV_ESTIMATES:
                is_crossing = key.startswith("memory_")
                source = entry.get("beyond", entry) if is_crossing else entry
                cell |= Estimate.read(source, key).fields(key)
            cells.append(cell | about)
            checkpoints += [place | point for point in entry["training_curve"]]
    for agent, levels in results["scripted"].items():
        cells += [{"model": agent, "level": level} | entry for level, entry in levels.items()]
    return {
        "table.csv": pd.DataFrame(cells).convert_dtypes(),
        "training.csv": pd.DataFrame(checkpoints),
    }
