"""Recalled text as sentences and clauses, and how closely each clause is tied to a subject.

A memory may return prose, lists under headings or JSON. In each, a value belongs to the subject
that its own sentence names, or else the sentence beside it or a heading above it.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...envs.assistant.wording import Wordings, canonical, finder

_JSON_LINE_BREAK = re.compile(r"(?<![}\]]),\n\s+")
"""Between two fields of one indented JSON object."""
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b(?:Mr|Ms|Dr|St)\.)(?<!\bMrs\.)"
    r"(?<!\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\.)(?<!\bSept\.)"
    r'(?:\s+|(?="))|(?<=\})\s*,'
)
"""Not after a title or a short month. A JSON object counts as a sentence."""
_SHORT_ENOUGH = re.compile(r".{1,1000}$|.{1,1000} |.{1,1000}")
"""Text with no full stops is read in pieces, or every value in it would be beside every subject."""
_CLAUSE_END = re.compile(r",(?!\d{3}\b|(?<=\d,) 20\d\d\b(?!-))|[;()|—]| [-–] ")
"""Not at the comma of "1,450" or of "March 14, 2031"."""
_CONJUNCTION = re.compile(r" (?=(?:and|but|while|whereas|or) )")
_MARKDOWN_HEADING = re.compile(r"#+ |\*\*.*\*\*:?$")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d\d?[.)]) ")
_RAW_WORD = re.compile(r"[^\W_]+")


class Sentence(NamedTuple):
    text: str
    headings: tuple[str, ...]
    """The lines above that it is listed under, the outermost first."""
    line: str


class Closeness(NamedTuple):
    """How a clause stands to the nearest one that names a subject. The lesser is the closer."""

    parts_missing: int
    """The parts of the subject that this nearest clause leaves out."""
    clauses_apart: float


@functools.lru_cache(256)
def sentences_of(text: str) -> Sequence[Sentence]:
    text = _JSON_LINE_BREAK.sub(", ", text.replace("\\n", "\n"))
    found = []
    above: list[tuple[int, str]] = []  # The depth and last sentence of each enclosing line.
    for line in text.splitlines():
        sentences = _SENTENCE_END.split(_BULLET.sub("", line))
        texts = [part for each in sentences for part in _SHORT_ENOUGH.findall(each) if part.strip()]
        if not texts:
            continue
        depth = _depth(line)
        while above and above[-1][0] >= depth:
            above.pop()
        headings = tuple(heading for _, heading in above)
        found += [Sentence(part, headings, line) for part in texts]
        above.append((depth, texts[-1]))
    return found


@functools.lru_cache(4096)
def clauses_of(text: str) -> tuple[str, ...]:
    """A sentence's clauses, in canonical form."""
    parts = (canonical(part) for part in _CLAUSE_END.split(text))
    return tuple(clause for part in parts if part for clause in _CONJUNCTION.split(part))


class Subject:
    """What a value is said of. A text names it if it has a wording of each of its parts."""

    def __init__(self, parts: Sequence[Wordings]) -> None:
        self._finders = [finder(part) for part in parts]
        self._stems = [re.compile("|".join(map(_stem, part))) for part in parts]
        self.words = {word for part in parts for word in canonical(" ".join(part)).split()}

    def may_be_in(self, *texts: str) -> bool:
        """A quick test, which spares most of a long recall from being parsed."""
        text = " ".join(texts).casefold()
        return all(stems.search(text) for stems in self._stems)

    def is_named_by(self, texts: Sequence[str]) -> bool:
        if not self.may_be_in(*texts):
            return False
        clauses = [clause for text in texts for clause in clauses_of(text)]
        return not self.parts_missing(" ".join(clauses))

    def closeness(self, clauses: Sequence[str], index: int) -> Closeness:
        """How close ``clauses[index]`` is to the subject. A value tends to follow its subject."""
        return min(self._closeness_to_each(clauses, index))

    def _closeness_to_each(self, clauses: Sequence[str], index: int) -> Iterator[Closeness]:
        for other, clause in enumerate(clauses):
            apart = index - other if other <= index else other - index + 0.5
            yield Closeness(self.parts_missing(clause), apart)

    def parts_missing(self, canonical_text: str) -> int:
        return len([part for part in self._finders if not part.search(canonical_text)])


def _depth(line: str) -> int:
    """A line is listed under the nearest one above it whose depth is less."""
    text = line.lstrip()
    if _MARKDOWN_HEADING.match(text):
        return -1
    indent = len(line) - len(text)
    return 2 * indent + 1 if _BULLET.match(text) else 2 * indent


def _stem(wording: str) -> str:
    """The wording's longest word, which any text that holds the wording has too."""
    return max(_RAW_WORD.findall(wording.casefold()), key=len)
