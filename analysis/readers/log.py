"""What each format's reader is given, and how it turns its records into cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.errors import LongTaskError
from ...core.identity import Identity
from . import documents
from .cells import Cells, NoRuns
from .columns import SCORED_ERROR, RunColumns
from .documents import ABSENT, Document, Record, dig
from .headers import NotAHeader
from .json_tables import nested_fields
from .strangers import check_kind

Records = Iterable[tuple[int, Record]]
"""Runs, each with the number by which a message names it."""


@dataclass
class LogFile:
    """A file, and what the user has said about it.

    Attributes:
        chosen_list: The list in a JSON file that ``--list`` names.
        tasks: Those that ``--lengths`` has.
        memo: What a reader has found out from other files. The files of one input share it.
    """

    path: Path
    choose: RunColumns
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    chosen_list: str | None = None
    tasks: Sequence[str] = ()
    memo: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def document(self) -> Document:
        check_kind(self.path)
        return Document(self.path, self.encoding)

    @property
    def is_json(self) -> bool:
        return self.path.suffix.lower() in documents.SUFFIXES

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent

    def get(self, field: str, default: Any = None) -> Any:
        """A field of the JSON, if that is what the file holds. Lists have only their item 0."""
        found = dig(self.document.outline, field) if self.is_json else ABSENT
        return default if found is ABSENT else found

    def has(self, *fields: str) -> bool:
        return all(self.get(field, ABSENT) is not ABSENT for field in fields)

    @property
    def first_record(self) -> Record:
        """The object in the file, or the first of a list or a row of them. It may be empty."""
        outline = self.document.outline if self.is_json else None
        if isinstance(outline, list) and outline:
            outline = outline[0]
        return outline if isinstance(outline, Mapping) else {}

    def is_own_table(self) -> bool:
        """Whether someone has added agents and lengths to the rows, and so made a table of them."""
        try:
            return {"agent", "length"} <= self.choose(list(self.first_record)).keys()
        except NotAHeader:
            return False

    def by_identity(
        self, identify: Callable[[Record], Identity], *keys: str
    ) -> Iterator[tuple[Identity, Records]]:
        """The runs under these keys, parted by the identity that each one has."""
        numbers: dict[Identity, set[int]] = {}
        for number, record in self._objects(self.document.records(*keys)):
            numbers.setdefault(identify(record), set()).add(number)
        for identity, wanted in numbers.items():
            yield identity, self._numbered(wanted, keys)

    def cells(
        self,
        records: Records,
        fields: Mapping[str, str],
        *,
        shared: Record | None = None,
        derive: Callable[[Record], Record] = lambda record: {},
        is_unscored: Callable[[Record], bool] = lambda record: False,
        is_scored_error: Callable[[Record], bool] = lambda record: False,
        **about: Any,
    ) -> Cells:
        """Take our columns from each record, and let go of the rest.

        Args:
            records: Each run, with its number.
            fields: Where the format keeps each column. The user's ``--column`` overrides it.
            shared: Fields that all runs share. By default, the file's outside its lists.
            derive: Gives a run's values for fields that need working out.
            is_unscored: Whether the harness leaves a run out, whatever its score says.
            is_scored_error: Whether a run ended in an error, and the harness counts it all the
                same. With no score, it is a failure.
            about: Attributes of `Cells`, above all ``identity``.
        """
        headers = {name: field for name, field in fields.items() if name not in self.choose.given}
        headers |= self.choose.named
        if "success" not in headers:
            raise LongTaskError("runs need an outcome. Leave out --column success=")
        if shared is None:
            shared = self.document.outline
        constants = {field: dig(shared, field) for field in headers.values()}

        rows: dict[int, dict[str, Any]] = {}
        first_fields: list[str] = []
        for number, record in self._objects(records):
            if not rows:
                first_fields = [*record, *nested_fields(record)]
            row = _row(headers, derive(record), record, constants)
            if is_unscored(record):
                row["success"] = None
            elif is_scored_error(record):
                row["success"] = row.get("success") or 0
                row[SCORED_ERROR] = 1
            rows[number] = row
        if not rows:
            raise NoRuns.at(self.path)

        frame = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
        # A column that the user named must be there. Others are left out if they are empty.
        for name in self.choose.named:
            if name not in frame:
                raise LongTaskError(f"{self.path}: {self.choose.missing(name, first_fields)}")
        if "success" not in frame:
            frame["success"] = None
        empty = [name for name in frame if name != "success" and frame[name].isna().all()]
        unused = set(empty) - self.choose.named.keys()
        frame = frame.filter([name for name in (*headers, SCORED_ERROR) if name not in unused])
        return Cells(frame, headers, str(self.path), **about)

    def _objects(self, records: Records) -> Records:
        """The records that aren't empty. One that isn't an object is refused."""
        for number, record in records:
            if not isinstance(record, Mapping):
                raise LongTaskError(
                    f"{self.path}, row {number} is not a JSON object. Write one a run"
                )
            if record:
                yield number, record

    def _numbered(self, wanted: Collection[int], keys: Sequence[str]) -> Records:
        """The records under these keys that have the wanted numbers."""
        for number, record in self.document.records(*keys):
            if number in wanted:
                yield number, record


def first(records: Records, field: str) -> Any:
    """The field in the first run that has it. A run that ended in an error often lacks it."""
    for _, record in records:
        value = documents.get(record, field)
        if value:
            return value
    return None


def without(settings: Any, unwanted: Collection[str]) -> dict[str, Any]:
    """Settings for an identity, less those that change no outcome. Empty ones count as unset."""
    if not isinstance(settings, Mapping):
        return {}
    return {
        name: documents.with_floats(value)
        for name, value in settings.items()
        if name not in unwanted and value not in ([], "")
    }


def _row(
    headers: Mapping[str, str], derived: Record, record: Record, constants: Record
) -> dict[str, Any]:
    """Each column's value from the first of these that has its field."""
    row = {}
    for name, header in headers.items():
        value = derived[header] if header in derived else dig(record, header)
        if value is ABSENT:
            value = constants[header]
        if value is not ABSENT:
            row[name] = value
    return row
