"""How far each text episode has come, so that a kill or a hang loses no step that was survived.

The episodes that a kill cuts off are the long ones. Were they simply played again, a resumed run
would look worse than it is.
"""

import json
import time
from pathlib import Path
from typing import Any

from ..core.errors import LongTaskError
from ..core.files import write_text

FILE = "in-play.json"
_SAVE_SECONDS = 0.5
Rows = list[dict[str, Any]]


class InPlay:
    """By part and seed, the records that each running episode would have if it were cut now."""

    def __init__(self, folder: Path | None) -> None:
        self._path = None if folder is None else folder / FILE
        self._rows: dict[tuple[str, int], Rows] = {}
        self._saved_at = time.monotonic()
        if self._path is not None and self._path.exists():
            try:
                stored = json.loads(self._path.read_bytes())
                self._rows = {(part, rows[0]["seed"]): rows for part, rows in stored}
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise LongTaskError(
                    f"{self._path} is damaged ({error!r}). Restore it from a copy, or delete it"
                ) from error

    def note(self, part: str, rows: Rows) -> None:
        self._rows[part, rows[0]["seed"]] = rows
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self.save()

    def parts(self) -> set[str]:
        return {part for part, _ in self._rows}

    def episodes_of(self, part: str) -> dict[int, Rows]:
        return {seed: rows for (owner, seed), rows in self._rows.items() if owner == part}

    def forget(self, part: str, seeds: list[int]) -> None:
        for seed in seeds:
            self._rows.pop((part, seed), None)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def save(self) -> None:
        self._saved_at = time.monotonic()
        if self._path is None:
            return
        if self._rows:
            entries = [[part, rows] for (part, _), rows in self._rows.items()]
            write_text(self._path, json.dumps(entries))
        else:
            self._path.unlink(missing_ok=True)
