"""An episode's transcript: the env's own or a plain one, with remarks that the env never heard."""

from collections import defaultdict

import gymnasium as gym

from ...core.secrets import redact
from ...core.text_env import HasTranscript, TranscriptLine, find_part


class Transcript:
    def __init__(self, env: gym.Env, opening: str) -> None:
        self._env_part = find_part(env, HasTranscript)
        self._heard: list[TranscriptLine] = []
        self._remarks: dict[int, list[TranscriptLine]] = defaultdict(list)
        """Remarks, keyed by the number of lines that came before them."""
        self.hear(0.0, "task", opening)

    def hear(self, seconds: float, kind: str, text: str) -> None:
        """Note an action or an observation, unless the env keeps a transcript itself."""
        if self._env_part is None:
            self._heard.append({"seconds": seconds, "kind": kind, "text": text})

    def remark(self, seconds: float, kind: str, text: str) -> None:
        place = len(self._played_lines())
        self._remarks[place].append({"seconds": seconds, "kind": kind, "text": text})

    def lines(self) -> list[TranscriptLine]:
        """All the lines in order, with secrets blanked."""
        played = self._played_lines()
        lines: list[TranscriptLine] = []
        for place, line in enumerate(played):
            lines += self._remarks.get(place, [])
            lines.append(line)
        lines += self._remarks.get(len(played), [])

        whole = "\n".join(line["text"] for line in lines)
        if redact(whole) == whole:  # One pass is much faster than one a line.
            return lines
        return [{**line, "text": redact(line["text"])} for line in lines]

    def _played_lines(self) -> list[TranscriptLine]:
        return self._heard if self._env_part is None else self._env_part.transcript()
