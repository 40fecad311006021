"""One career, replayed into one memory, which is asked whenever a fact is wanted."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...agents.react.billing import Bill, BudgetSpent, CallLog, ModelError
from ...agents.react.compaction import Compaction
from ...agents.react.faults import SetupError
from ...agents.react.memory import LineSearch
from ...agents.react.memory_system import MemorySystem
from ...agents.react.usage import declares_reports
from ...core.secrets import redact
from ...envs.assistant.questions import FactQuestion
from .careers import ReplayedCareer
from .memories import OracleMemory
from .passages import Subject, sentences_of
from .reader import RecallReader, prompt_for
from .scoring import why_missed
from .sizes import size_of, texts_held
from .store import CareerResult, ProbeRow

_KEPT_CHARS = 8000
"""Of a longer recall, the run folder keeps only the sentences that name the subject."""
_KEPT_ANSWER_CHARS = 2000


class AskedProbe(NamedTuple):
    question: FactQuestion
    recalled: list[str]
    was_cut: bool
    seconds: float


class CareerProbe:
    """Feeds a fresh memory and questions it. The memory sees only the turns and the queries."""

    def __init__(self, system: MemorySystem, recall_chars: int, log: CallLog) -> None:
        self._system = system
        self._recall_chars = recall_chars
        self._log = log
        self._memory = system.fresh()
        if isinstance(self._memory, LineSearch):
            self._memory.max_chars = min(self._memory.max_chars or recall_chars, recall_chars)
        self._states_size = callable(getattr(self._memory, "stored_chars", None))
        self._texts_when_empty = set() if self._states_size else texts_held(self._memory)
        self._seconds = 0.0
        self.is_context = getattr(self._memory, "is_context", False) is True
        self.asked: list[AskedProbe] = []

    def play(self, career: ReplayedCareer) -> None:
        for turn in career.turns:
            self.asked += [self._ask(each) for each in turn.questions if not each.must_ask]
            with self._timed():
                self._system.remember(self._memory, [turn.text])
                if turn.ends_task:
                    self._system.end_task(self._memory)

    def result(self, career: ReplayedCareer) -> CareerResult:
        """What is known of the memory once the career is over."""
        usage = self._log.episode.totals()
        if not (self._log.episode.sums["calls"] or declares_reports(self._memory)):
            usage["cost"] = None  # It may have called a model without saying so.
        return CareerResult(
            career.seed,
            is_context=self.is_context,
            simulated=isinstance(self._memory, OracleMemory),
            given_chars=sum(len(turn.text) for turn in career.turns),
            stored_chars=self._stored_chars(),
            remember_seconds=self._seconds - sum(probe.seconds for probe in self.asked),
            overflows=self._memory.overflows if isinstance(self._memory, Compaction) else 0,
            usage=usage,
        )

    def _ask(self, question: FactQuestion) -> AskedProbe:
        if isinstance(self._memory, OracleMemory):
            self._memory.passages = question.said
        seconds_before = self._seconds
        with self._timed():
            recalled = self._system.recall(self._memory, question.query)
        kept = recalled if self.is_context else _first_characters(recalled, self._recall_chars)
        return AskedProbe(question, kept, kept != recalled, self._seconds - seconds_before)

    def _stored_chars(self) -> int | None:
        """The size that the memory states, or else the text that it has gained in this process."""
        if isinstance(self._memory, OracleMemory):
            return None
        if self._states_size:
            return self._system.stored_chars(self._memory)
        gained = texts_held(self._memory) - self._texts_when_empty
        recalls = [probe.recalled for probe in self.asked if probe.recalled]
        return size_of(gained, recalls[-1]) if recalls else None

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Count the block's wall time, less any that went on failed attempts."""
        self._log.lost_seconds = 0.0
        began = time.perf_counter()
        yield
        self._seconds += time.perf_counter() - began - self._log.lost_seconds


def probe_career(
    system: MemorySystem,
    career: ReplayedCareer,
    recall_chars: int,
    reader: RecallReader | None,
    bill: Bill,
) -> tuple[CareerResult, list[ProbeRow]]:
    """The career's result, and a row for each probe. After an outage, it has no rows."""
    memory_log = CallLog(bill)
    reader_log = CallLog(bill)
    try:
        with memory_log.listening():
            probe = CareerProbe(system, recall_chars, memory_log)
            probe.play(career)
            result = probe.result(career)
        rows = [_row(asked, number, career) for number, asked in enumerate(probe.asked)]
        if reader is not None:
            with reader_log.listening():
                _score_by_answers(rows, probe.asked, reader, career.seed)
    except (BudgetSpent, SetupError):
        raise
    except ModelError as outage:
        error = redact(str(outage)) or "a call failed"
        result = CareerResult(career.seed, error, usage=memory_log.episode.totals())
        rows = []
    if reader is not None:
        result.agent_usage = reader_log.episode.totals()
    return result, rows


def _row(asked: AskedProbe, number: int, career: ReplayedCareer) -> ProbeRow:
    question = asked.question
    cause = why_missed(question, asked.recalled, career.text)
    size = sum(map(len, asked.recalled))
    kept = asked.recalled if size <= _KEPT_CHARS else _sentences_on_subject(asked)
    return ProbeRow(
        seed=career.seed,
        number=number,
        kind=question.kind,
        age_chars=question.age_chars,
        load=question.load,
        missed=cause is not None,
        cause=cause,
        said=list(question.said),
        query=question.query,
        target=question.answer,
        answer=None,
        recalled=redact("\n".join(kept)),
        recalled_chars=size,
        is_excerpt=size > _KEPT_CHARS,
        was_cut=asked.was_cut,
        recall_seconds=asked.seconds,
    )


def _score_by_answers(
    rows: list[ProbeRow], asked: Sequence[AskedProbe], reader: RecallReader, seed: int
) -> None:
    """Have each row's ``missed`` follow the agent's answer. Its ``cause`` stays that by value."""
    prompts = [prompt_for(probe.question.query, probe.recalled) for probe in asked]
    for row, probe, answer in zip(rows, asked, reader.answers(prompts, seed), strict=True):
        row["missed"] = not probe.question.check.accepts(answer)
        row["answer"] = redact(answer)[:_KEPT_ANSWER_CHARS]


def _sentences_on_subject(asked: AskedProbe) -> list[str]:
    subjects = [Subject(need.subject) for need in asked.question.needs]
    found = []
    for text in asked.recalled:
        named = [subject for subject in subjects if subject.may_be_in(text)]
        for sentence in sentences_of(text) if named else ():
            if any(subject.may_be_in(*sentence.headings, sentence.text) for subject in named):
                found.append(sentence.text)
    return _first_characters(found, _KEPT_CHARS)


def _first_characters(texts: Sequence[str], room: int) -> list[str]:
    """The first texts that fit, and the start of the one after them."""
    kept = []
    for text in texts:
        if room <= 0:
            break
        kept.append(text[:room])
        room -= len(text)
    return kept
