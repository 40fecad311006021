"""The file of an export. It holds only whole episodes, so a later command can go on from it."""

import json
import os
import threading
from collections import Counter
from pathlib import Path

from ..core.errors import LongTaskError
from .chats import Chat


class ChatFile:
    """JSON Lines, a chat a line. An episode's lines are together. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._lines: Counter[int] = Counter()
        self.outcomes: dict[int, bool] = {}
        """For the seed of each episode in the file, whether it succeeded."""
        if path.exists():
            self._read()

    @property
    def lines(self) -> int:
        return self._lines.total()

    def append(self, chats: list[Chat], seed: int, success: bool) -> None:
        lines = [json.dumps(chat | {"seed": seed, "success": success}) + "\n" for chat in chats]
        with self._lock:
            self._write("".join(lines).encode())
            self._lines[seed] = len(lines)
            self.outcomes[seed] = success

    def _write(self, data: bytes) -> None:
        self._path.touch()
        whole_size = self._path.stat().st_size
        try:
            with self._path.open("ab") as file:
                file.write(data)
        except BaseException:  # A full disk, or Ctrl-C.
            os.truncate(self._path, whole_size)
            raise

    def _read(self) -> None:
        """Count the episodes that the file holds.

        If a kill cut off its last line, the last episode may lack lines, so that is removed too.
        """
        size = 0
        last_episode_start = 0
        with self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                seed, success = self._episode_of(line, number)
                if seed not in self.outcomes:
                    last_episode_start = size
                self.outcomes[seed] = success
                self._lines[seed] += 1
                size += len(line)
        if size < self._path.stat().st_size:
            os.truncate(self._path, last_episode_start)
            if self.outcomes:
                seed, _ = self.outcomes.popitem()
                del self._lines[seed]

    def _episode_of(self, line: bytes, number: int) -> tuple[int, bool]:
        try:
            chat = json.loads(line)
            return int(chat["seed"]), bool(chat["success"])
        except (ValueError, KeyError, TypeError) as error:
            raise LongTaskError(
                f"line {number:,} of {self._path} is no chat of this export. Delete that line, or "
                "give another --out"
            ) from error
