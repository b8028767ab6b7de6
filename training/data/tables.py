"""A label table, as a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from training.errors import DataError

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20
_BLANKS = frozenset({"na", "n/a", "#n/a", "nan", "null", "unknown"})


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Empty if the cell is, or the table has no such column."""
        cell = self.cells.get(column, "")
        return "" if cell.casefold() in _BLANKS else cell

    def choice[Meaning](self, column: str, meanings: Mapping[str, Meaning]) -> Meaning | None:
        if not self[column]:
            return None
        if (said := word(re.sub(r"[.,]0+$", "", self[column]))) not in meanings or self[column].startswith("-"):
            raise self.fault(f"unknown {column} label {self[column]!r}; use one of {', '.join(meanings)}")
        return meanings[said]

    def number(self, column: str, unit: str = "") -> float | None:
        """`unit` is a pattern that may follow it."""
        if found := re.fullmatch(rf"(\d*[.,]?\d+(?:e[+-]?\d{{1,2}})?)\s*(?:{unit})?", self[column], re.IGNORECASE):
            return float(found[1].replace(",", "."))
        if self[column]:
            raise self.fault(f"{column} is {self[column]!r}, which is not a number")
        return None

    def fault(self, what: str) -> DataError:
        return DataError(f"{self.place}: {what}")


def read_table(path: Path, key: str, aliases: Mapping[str, str]) -> Iterator[Row]:
    """The header is the first row that names the column `key` beside another."""
    text = path.read_text("utf-8-sig", "backslashreplace")
    try:
        for separator in _SEPARATORS:
            lines = enumerate(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), start=1)
            for _, cells in islice(lines, _MOST_TITLE_ROWS):
                heads = [aliases.get(word(cell), word(cell)) for cell in cells]
                if key in heads and sum(map(bool, heads)) > 1:
                    yield from _rows(path, heads, lines, {key, *aliases.values()})
                    return
    except csv.Error as error:
        raise DataError(f"{path} is not a CSV file: {error}") from error
    raise DataError(f"{path} has no header with a `{key}` column and another; save it as CSV in UTF-8")


def word(text: str) -> str:
    """In lower case, with one underscore for whatever stands between words."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def _rows(path: Path, heads: list[str], lines: Iterator[tuple[int, list[str]]], read: set[str]) -> Iterator[Row]:
    if twice := sorted(head for head in read if heads.count(head) > 1):
        raise DataError(f"{path} has two columns for {twice[0]}")
    for number, raw in lines:
        cells = [cell.strip() for cell in raw]
        row = Row(f"{path}, row {number}", dict(zip(heads, cells, strict=False)))
        if any(cells[len(heads) :]):
            raise row.fault("it has more cells than the header; a cell that holds the separator needs quotes")
        if any(cells):
            yield row
