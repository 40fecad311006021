"""Does the probe's score by value agree with a reader of the same recalled text?

python benchmarks/probe_agreement.py sheets FOLDER --runs RUN... [--probes 300] [--sample 1]
python benchmarks/probe_agreement.py grade ANSWERS.json... --runs RUN... [--probes 300] [--sample 1]

Each RUN is a folder of `longtask probe`. Both parts draw the same probes from them, equally many of
each memory that searches, and no question twice. The sheets hold only queries and recalled text.
A reader answers them in JSON, as {"ID": "answer"}. Answers are graded as `--agent`'s are.
A later sample shares no probe with those before it, and as few questions as the runs allow.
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


def shuffled_probes(runs):
    """For each memory that searches, its probes in a random order that is the same every time."""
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
    return [
        table.sample(frac=1, random_state=number).to_dict("records")
        for number, (_, table) in enumerate(probes.groupby("memory"))
    ]


def question_of(probe):
    return probe["seed"], probe["number"]


def next_sample(by_memory, count, earlier):
    """Take a probe from each memory in turn. The questions of ``earlier`` probes come last.

    Returns the probes, and how many have such a question.
    """
    used_probes = {(probe["memory"], question_of(probe)) for probe in earlier}
    used_questions = set(map(question_of, earlier))
    queues = []
    for probes in by_memory:
        unused = [each for each in probes if (each["memory"], question_of(each)) not in used_probes]
        queues.append(iter(sorted(unused, key=lambda each: question_of(each) in used_questions)))
    drawn = {}
    for queue in itertools.islice(itertools.cycle(queues), count):
        probe = next((each for each in queue if question_of(each) not in drawn), None)
        if probe is None:
            raise SystemExit("These runs have too few probes. Lower --probes, or add a run")
        drawn[question_of(probe)] = probe
    shared = len(used_questions & set(drawn))
    return list(drawn.values()), shared


def drawn_probes(runs, count, sample):
    """A row for each probe on this sample's sheets, in their order."""
    by_memory = shuffled_probes(runs)
    earlier = []
    for _ in range(sample):
        drawn, shared = next_sample(by_memory, count, earlier)
        earlier += drawn
    print(f"Sample {sample} shares {shared} of its {count} questions with earlier ones.")
    table = pd.DataFrame(drawn).sample(frac=1, random_state=0)
    first = (sample - 1) * count + 1  # So that no sample is graded with another's answers.
    return table.assign(id=[f"p{number:03}" for number in range(first, first + count)])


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
    parser.add_argument("--sample", type=int, choices=range(1, 10), default=1)
    args = parser.parse_args()
    probes = drawn_probes(args.runs, args.probes, args.sample)
    if args.part == "sheets":
        write_sheets(probes, args.paths[0])
        return
    answers = {}
    for path in args.paths:
        answers |= json.loads(path.read_text(encoding="utf-8"))
    grade(probes, answers)


if __name__ == "__main__":
    main()
