"""Does the probe's score by value agree with a reader of the same recalled text?

python benchmarks/probe_agreement.py sheets FOLDER --runs RUN... [--probes 300]
python benchmarks/probe_agreement.py grade ANSWERS.json... --runs RUN... [--probes 300]

Each RUN is a folder of `longtask probe`. Both parts draw the same probes from them, equally many of
each memory that searches, and no question twice. The sheets hold only queries and recalled text.
A reader answers them in JSON, as {"ID": "answer"}. Answers are graded as `--agent`'s are.
"""

import argparse
import functools
import itertools
import json
from collections import Counter
from pathlib import Path

import pandas as pd

from longtask.analysis.estimators.intervals import wilson
from longtask.runner.config import EnvConfig
from longtask.suites.probe.careers import replay
from longtask.suites.probe.reader import INSTRUCTION

SHEET_CHARS = 100_000
HEADING = f"""\
Each item below is separate. Answer it from its own memory alone, and from no other item's.

{INSTRUCTION}

Write all your answers as one JSON object, such as {{"p001": "$450", "p002": "unknown"}}.
"""


def drawn_probes(runs, count):
    """A row for each probe on the sheets, in a random order that is the same every time."""
    tables = []
    for run in runs:
        results = json.loads((run / "results.json").read_text())
        searching = [
            name
            for name, memory in results["memories"].items()
            if not (memory["is_context"] or memory["simulated"])
        ]
        table = pd.read_parquet(run / "probes").assign(world=json.dumps(results["world"]))
        tables.append(table[table["memory"].isin(searching)])
    probes = pd.concat(tables).sort_values(["memory", "seed", "number"])
    by_memory = [
        table.sample(frac=1, random_state=number).to_dict("records")
        for number, (_, table) in enumerate(probes.groupby("memory"))
    ]
    drawn = {}
    for rows in itertools.islice(itertools.cycle(map(iter, by_memory)), count):
        row = next(row for row in rows if (row["seed"], row["number"]) not in drawn)
        drawn[row["seed"], row["number"]] = row
    table = pd.DataFrame(drawn.values()).sample(frac=1, random_state=0)
    return table.assign(id=[f"p{number:03}" for number in range(1, count + 1)])


def write_sheets(probes, folder):
    sheets = [HEADING]
    for probe in probes.itertuples():
        item = (
            f"\n===== {probe.id}\nFrom your memory:\n{probe.recalled or '(nothing)'}\n"
            f"(End of memory.)\nThe request: {probe.query}\n"
        )
        if len(sheets[-1]) + len(item) > SHEET_CHARS:
            sheets.append(HEADING)
        sheets[-1] += item
    folder.mkdir(parents=True, exist_ok=True)
    for number, sheet in enumerate(sheets, 1):
        (folder / f"sheet-{number:02}.txt").write_text(sheet, encoding="utf-8")
    print(f"{len(probes)} probes on {len(sheets)} sheets in {folder}")


@functools.cache
def questions_of(world, seed):
    career = replay(EnvConfig(**json.loads(world)), seed)
    return [each for turn in career.turns for each in turn.questions if not each.must_ask]


def grade(probes, answers):
    unanswered = sorted(set(probes["id"]) - set(answers))
    if unanswered:
        raise SystemExit(f"There is no answer to {', '.join(unanswered)}")
    counts = Counter()
    for probe in probes.itertuples():
        question = questions_of(probe.world, probe.seed)[probe.number]
        if question.query != probe.query:
            raise SystemExit("The world has changed since these runs. Probe again")
        is_right = question.check.accepts(answers[probe.id])
        counts[probe.memory, not probe.missed, is_right] += 1
        if is_right == probe.missed:
            print(
                f"{probe.id} {probe.memory}, {probe.kind}: {probe.cause if probe.missed else 'hit'}"
            )
            print(f"    answered {answers[probe.id]!r}, wanted {probe.target!r}")

    print("\n| Memory | Hit, right | Miss, wrong | Hit, but wrong | Miss, but right |")
    print("|---|---|---|---|---|")
    cells = [(True, True), (False, False), (True, False), (False, True)]
    for memory in sorted(set(probes["memory"])):
        print(f"| {memory} | {' | '.join(str(counts[memory, *cell]) for cell in cells)} |")
    agreed = sum(number for (_, is_hit, is_right), number in counts.items() if is_hit == is_right)
    print(f"\nThey agree on {agreed} of {len(probes)}: {wilson(agreed, len(probes))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("sheets", "grade"))
    parser.add_argument("paths", nargs="+", type=Path, help="the sheets' folder, or the answers")
    parser.add_argument("--runs", nargs="+", type=Path, required=True)
    parser.add_argument("--probes", type=int, default=300)
    args = parser.parse_args()
    probes = drawn_probes(args.runs, args.probes)
    if args.part == "sheets":
        write_sheets(probes, args.paths[0])
        return
    answers = {}
    for path in args.paths:
        answers |= json.loads(path.read_text(encoding="utf-8"))
    grade(probes, answers)


if __name__ == "__main__":
    main()
