"""A benchmark too long for one sitting, whose finished measurements are kept in the repository.

Each goes into a JSON file beside the script, under a digest of all that decides it. So none is made
twice, and one of an earlier recipe is never shown. Two copies of a command share the work.
"""

import argparse
import hashlib
import json
import sys
import time
from pathlib import Path

import filelock

from longtask.core.files import write_text

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
NOT_RUN = "not run"


def digest(facts):
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def in_turns(rows):
    """The first of every row, then the second, so that an unfinished table is whole in breadth."""
    return [measurement for turn in zip(*rows.values(), strict=True) for measurement in turn]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) if rows else ""


def publish(command, text):
    """Put text between the two marks in the manual's results that name this command."""
    mark = f"<!-- benchmarks/{command} writes what stands between these marks -->"
    before, _, after = PAGE.read_text(encoding="utf-8").split(mark)
    write_text(PAGE, f"{before}{mark}\n\n{text}\n\n{mark}{after}")


class KeptBenchmark:
    """The measurements of a ``script``, in ``parts`` by name.

    A measurement has a ``key``, and ``take(runs)``, which returns its figures and may use that
    folder. No two with the same ``lock_name`` are taken at once.
    """

    def __init__(self, script, parts):
        self.script = Path(script)
        self.parts = parts
        self.store = self.script.with_suffix(".json")

    def entries(self):
        """The figures of each measurement that has been taken, by its key."""
        return json.loads(self.store.read_text()) if self.store.exists() else {}

    def measure(self, measurements, runs, minutes):
        """Take those that the store lacks. None is begun after this many CPU-minutes."""
        runs.mkdir(parents=True, exist_ok=True)
        for measurement in measurements:
            if time.process_time() >= 60 * minutes:
                return
            try:
                with filelock.FileLock(runs / f"{measurement.lock_name}.lock", blocking=False):
                    if measurement.key in self.entries():
                        continue
                    print(measurement, file=sys.stderr, flush=True)
                    found = measurement.take(runs)
                    with filelock.FileLock(runs / "store.lock"):
                        self._add(measurement.key, found)
            except filelock.Timeout:
                continue  # Another copy of the command is at it.

    def _add(self, key, found):
        """Store these figures, and drop those of measurements that no part has any more."""
        current = {measurement.key for part in self.parts.values() for measurement in part}
        entries = {old: entry for old, entry in self.entries().items() if old in current}
        entries[key] = found
        lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
        write_text(self.store, "{\n" + ",\n".join(lines) + "\n}\n")

    def unfinished(self):
        """A sentence on the measurements that are left, if any are."""
        entries = self.entries()
        left = []
        for name, part in self.parts.items():
            missing = sum(measurement.key not in entries for measurement in part)
            if missing:
                left.append(f"`{name}` ({missing} of {len(part)})")
        return f"Measurements not yet taken: {', '.join(left)}." if left else ""

    def main(self, description, tables):
        """Run the command. ``tables`` makes a list of Markdown tables from the ``entries``."""
        names = ", ".join(self.parts)
        parser = argparse.ArgumentParser(description=description)
        add = parser.add_argument
        add("parts", nargs="*", metavar="PART", help=names)
        add("--minutes", type=float, default=1e9, help="CPU time to begin work within")
        add("--runs", type=Path, default=Path("runs", self.script.stem.replace("_", "-")))
        add("--publish", action="store_true", help="put the tables in docs/results.md")
        args = parser.parse_args()
        for name in set(args.parts) - set(self.parts):
            parser.error(f"there is no part {name}. Choose from: {names}")

        for name in args.parts or self.parts:
            self.measure(self.parts[name], args.runs, args.minutes)
        text = "\n\n".join(filter(None, [*tables(self.entries()), self.unfinished()]))
        print(text)
        if args.publish:
            publish(f"{self.script.name} --publish", text)
