"""The tables and the plot of fine_tuning.py, from the figures that it has stored."""

import matplotlib.pyplot as plt
from kept import table

FORMS = {"working": "With working", "bare": "Without"}
_COLOURS = {"working": "C0", "bare": "C1"}


def interval(point):
    bounds = f"{point['hazard_low'] or 0:.2f} to {point['hazard_high']:.2f}"
    return f"{point['hazard']:.2f} ({bounds})" if point["hazard"] else bounds


def curves_of(stored, form):
    """That form's finished curves, by seed."""
    runs = {tuple(name.split("-")): curve for name, curve in sorted(stored["curves"].items())}
    return {int(seed): curve for (its_form, seed), curve in runs.items() if its_form == form}


def training_table(stored):
    rows = []
    for form, title in FORMS.items():
        for seed, curve in curves_of(stored, form).items():
            minutes = round(curve[-1]["cpu_seconds"] / 60)
            rows.append([f"{title}, seed {seed}", *map(interval, curve), minutes])
    checkpoints = [f"{count:,}" for count in stored["plan"]["checkpoints"]]
    return table(["Hazard after examples", *checkpoints, "CPU minutes"], rows)


def shortcuts_table(shortcuts):
    return table(["Shortcut", *shortcuts], [["Hazard", *map(interval, shortcuts.values())]])


def sweep_table(stored, budgets):
    rows = []
    for clock in ("instant", "running"):
        for form, title in FORMS.items():
            if form in stored["sweeps"]:
                points = [x for x in stored["sweeps"][form]["points"] if x["clock"] == clock]
                rows.append([f"{title}, {clock} clock", *map(interval, points)])
    return table(["Hazard of seed 0 at a budget of", *budgets], rows)


def tables(stored, shortcuts, budgets):
    found = [training_table(stored), shortcuts_table(shortcuts), sweep_table(stored, budgets)]
    return "\n\n".join(filter(None, found))


def plot(stored, shortcuts, path):
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    handles = {}
    for form, title in FORMS.items():
        for seed, curve in curves_of(stored, form).items():
            examples = [point["examples"] * 1.03**seed for point in curve]  # So that all show.
            hazards = [point["hazard"] for point in curve]
            lows = [point["hazard_low"] for point in curve]
            highs = [point["hazard_high"] for point in curve]
            axes.vlines(examples, lows, highs, color=_COLOURS[form], linewidth=1)
            [handles[title]] = axes.plot(examples, hazards, "o-", color=_COLOURS[form])

    best = min(shortcuts, key=lambda name: shortcuts[name]["hazard"])
    line = axes.axhline(shortcuts[best]["hazard"], color="grey", linestyle="--", linewidth=1)
    handles[f"The best shortcut, {best}"] = line

    checkpoints = stored["plan"]["checkpoints"]
    axes.set(xscale="log", xlabel="Examples trained on", ylabel="Hazard per step", ylim=(0, 1.03))
    axes.set_xticks(checkpoints, [f"{count:,}" for count in checkpoints])
    axes.minorticks_off()
    figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=len(handles))
    figure.savefig(path, dpi=110)
