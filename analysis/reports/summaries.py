"""An analysis's tables as people read them, for the terminal and for the report."""

import pandas as pd

from ..estimators import graded
from ..estimators.curves import CURVES
from ..estimators.fits import LEVELS
from ..estimators.shapes import ALPHA
from ..words import MISSING, column, figures

OUTSIDE = "* lies outside the lengths that were run, so it depends on the curve and not on data."
RATES = {
    "hazard": "Hazard per step",
    "success_rate": "Success rate",
    "unaided_rate": "Without intervention",
    "progress": "Mean progress",
}


T50 = {
    "50% horizon": "The 50% horizon (T50) is the task length at which an agent succeeds half the "
    "time, in the unit of the length column.",
    "Half-life": "The half-life (T50) is the step that half of the tasks get past. Where a task's "
    "length changes its hazard, as under a deadline, use --pass-fail for the 50% horizon.",
}


def t50_names(tables: dict[str, pd.DataFrame]) -> list[str]:
    """What ``t50`` is called for each agent, which follows from what its curves are fitted to."""
    kinds = tables["agents"]["likelihood"]
    return ["50% horizon" if kind == "pass_fail" else "Half-life" for kind in kinds]


def has_curves(tables: dict[str, pd.DataFrame]) -> bool:
    """Whether some agent's tasks end at a mistake, so that there may be curves to fit."""
    return bool((tables["agents"]["likelihood"] != graded.LIKELIHOOD).any())


def _first_columns(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """A table's first columns: the agent, marked if it is simulated, and these."""
    names = table["agent"].astype(str)
    if "simulated" in table:
        names = names.mask(table["simulated"], names + " (simulated)")
    shown = table[["agent", *columns]].assign(agent=names)
    return shown.rename(columns=str.capitalize)


def horizon_cells(fits: pd.DataFrame, level: str) -> list[str]:
    """Each fit's horizon, such as ``t50``, with its interval and a * if it is outside the data."""
    cells = column(fits, level, f"{level}_low", f"{level}_high")
    return [
        f"{cell} *" if level in outside.split() else cell
        for cell, outside in zip(cells, fits["outside"], strict=True)
    ]


def footnotes(table: pd.DataFrame) -> list[str]:
    """What the * means, if a horizon in this table has one."""
    is_marked = any(str(cell).endswith(" *") for cell in table.to_numpy().flat)
    return [OUTSIDE] if is_marked else []


def headline(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each agent: its runs, and its T50 by three of the curves."""
    shown = _first_columns(tables["agents"], "runs")
    shown["Runs"] = [f"{runs:,}" for runs in shown["Runs"]]
    names = t50_names(tables)
    title = names[0]
    if len(set(names)) > 1:
        title = "T50"
        shown["T50 is the"] = [name.lower() for name in names]
    curves = ["logistic", "exponential", "Weibull"] if has_curves(tables) else ["exponential"]
    for curve in curves:
        fits = tables["fits"][tables["fits"]["curve"] == curve.lower()]
        shown[f"{title}, {curve}"] = horizon_cells(fits, "t50")
    return shown


def reasons(fits: pd.DataFrame) -> list[str]:
    """Why each missing fit is missing."""
    groups = fits.dropna(subset="reason").groupby(["agent", "reason"], sort=False)["curve"]
    sentences = []
    for (agent, reason), curves in groups:
        missing = "fit" if len(curves) == len(CURVES) else f"{' or '.join(curves)} fit"
        sentences.append(f"{agent}: no {missing}, because {reason}.")
    return sentences


def horizons(fits: pd.DataFrame) -> pd.DataFrame:
    """A row for each fit, with its horizons from T50 to T99."""
    return _first_columns(fits).assign(
        **{level.upper(): horizon_cells(fits, level) for level in LEVELS}
    )


def curve_scores(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each fit: its second parameter, its scores, and whether it predicts best."""
    fits = tables["fits"].dropna(subset="loglik")
    second = []
    for _, fit in fits.iterrows():
        parameter = CURVES[fit["curve"]].second
        second.append(f"{parameter} {figures(fit[parameter])}" if parameter else MISSING)
    shown = _first_columns(fits, "curve").assign(Parameter=second)
    for name, title in (("loglik", "Log-likelihood"), ("aic", "AIC"), ("cv_loglik", "Held out")):
        shown[title] = [MISSING if pd.isna(value) else f"{value:,.1f}" for value in fits[name]]
    best = fits["agent"].map(tables["agents"].set_index("agent")["best_curve"])
    shown["Best held out"] = (best == fits["curve"]).map({True: "best", False: ""})
    return shown


def outcomes(agents: pd.DataFrame) -> pd.DataFrame:
    """A row for each agent: its counts of runs and tasks, and the rates that need no curve."""
    counts = [name for name in ("runs", "unscored", "tasks", "clusters") if name in agents]
    shown = _first_columns(agents.astype(dict.fromkeys(counts, "Int64")), *counts)
    for name, title in RATES.items():
        if name in agents:
            shown[title] = column(agents, name, f"{name}_low", f"{name}_high")
    if "solve_seconds" in agents and agents["solve_seconds"].notna().any():
        shown["Median seconds to solve"] = agents["solve_seconds"]
    return shown


def tries(table: pd.DataFrame) -> pd.DataFrame:
    """The table of pass@k and pass^k, with each value and its interval in one cell."""
    shown = _first_columns(table, "k", "tasks").rename(columns={"K": "k"})
    for name, title in (("pass_at_k", "pass@k"), ("pass_all_k", "pass^k")):
        shown[title] = column(table, name, f"{name}_low", f"{name}_high")
    return shown


def errors(table: pd.DataFrame) -> pd.DataFrame:
    """The table of bias and variance, with a row for each form of each of its rows."""
    first = _first_columns(table) if "agent" in table else table[[]]
    forms = []
    for form, prefix in (("Brier", ""), ("KL", "kl_")):
        shown = first.assign(Form=form, Questions=table["tasks"], Answers=table["runs"])
        shown["Error"] = [figures(error) for error in table[f"{prefix}error"]]
        for part in ("bias", "variance"):
            name = prefix + part
            shown[part.capitalize()] = column(table, name, f"{name}_low", f"{name}_high")
        shown["Incoherence"] = column(
            table, f"{prefix}incoherence", f"{prefix}low", f"{prefix}high"
        )
        forms.append(shown)
    return pd.concat(forms).sort_index(kind="stable")


def sources(tables: dict[str, pd.DataFrame]) -> list[str]:
    """A line for each file that was read: its reader, and the columns that were taken."""
    rows = tables["sources"].itertuples() if "sources" in tables else []
    return [f"{row.path} as {row.reader}: {row.columns}" for row in rows]


def shape_count(pairs: pd.DataFrame) -> str:
    """Say how many pairs of agents were shown to differ in shape, and how many in scale."""
    tested = pairs.dropna(subset="shape_p_holm")
    shape = int((tested["shape_p_holm"] < ALPHA).sum())
    scale = int((tested["t50_p_holm"] < ALPHA).sum())
    return (
        f"Pairs of agents that could be tested: {len(tested)} of {len(pairs)}. Shown to differ in "
        f"shape: {shape}. In scale: {scale}. The tests are at 5% and allow for the number of pairs "
        "(Holm); the intervals are for each pair alone."
    )
