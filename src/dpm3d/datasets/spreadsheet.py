"""Tables as spreadsheets save and open them: any separator, titles, decimal commas, and formulas."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dpm3d.datasets.reading import error_context, read_text
from dpm3d.datasets.rows import keyword
from dpm3d.errors import InputError

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_FORMULA = re.compile(r"'*[=+\-@\s]")
_ONE_MARK = re.compile(r"[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?°?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}°?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


class Header(NamedTuple):
    """What one line of a table says of its columns."""

    columns: dict[str, int]
    missing: list[str]
    """The columns that it would need to be the header."""
    is_data: bool = False
    """Whether the line is the first row of a table that has no header."""


def as_text_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `Table` takes it off."""
    return f"'{text}" if _FORMULA.match(text) else text


def csv_line(cells: Iterable[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(cells)
    return line.getvalue()


class Table:
    """The rows below the first line that is a header."""

    def __init__(self, path: Path, read_header: Callable[[list[str]], Header]) -> None:
        """`read_header` judges the first lines, split at each separator. Mind `header.missing`."""
        self.path = path
        self._text = read_text(path, newline="")
        self._separator, self._header_line, cells, self.header = self._find_header(read_header)
        self.titles, self._columns = [keyword(cell) for cell in cells], self.header.columns
        for name in (self.titles[at] for at in self._columns.values() if not self.header.is_data):
            if self.titles.count(name) > 1:
                raise InputError(f"{path}, line {self._header_line}: two columns are named '{name}'")

    def __contains__(self, column: str) -> bool:
        return column in self._columns

    def rows(self, numeric: Collection[str] = ()) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line number and cells. Numbers in the `numeric` columns come with a decimal point."""
        numeric = [name for name in numeric if name in self]
        decimal_mark = self._decimal_mark(row[name] for _, row in self._raw_rows() for name in numeric)
        for line, row in self._raw_rows():
            with error_context(self.path, f"line {line}"):
                row.update({name: _with_decimal_point(row[name], decimal_mark) for name in numeric})
            yield line, row

    def _find_header(self, read_header: Callable[[list[str]], Header]) -> tuple[str, int, list[str], Header]:
        candidates = (
            (separator, line, cells, read_header(cells))
            for separator in _SEPARATORS
            for line, cells in islice(self._records(separator, strict=False), _MAX_TITLE_ROWS)
        )
        nothing: tuple[str, int, list[str], Header] = ",", 0, [], read_header([])
        return min(candidates, key=lambda own: (len(own[3].missing), own[3].is_data), default=nothing)

    def _records(self, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            io.StringIO(self._text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        )
        line = 1
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(f"{self.path}, line {line}: {error}; check its quotation marks") from error

    def _raw_rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        width = len(self.titles)
        for line, cells in self._records(self._separator, strict=True):
            is_repeated_header = all(keyword(a) == b for a, b in zip(cells, self.titles, strict=False))
            if line < self._header_line or (is_repeated_header and not self.header.is_data):
                continue
            if any(cells[width:]):
                raise InputError(
                    f"{self.path}, line {line}: {len(cells)} cells under a header of {width}; "
                    f"a value that holds '{self._separator}' must be in quotation marks"
                )
            cells += [""] * (width - len(cells))
            yield line, {name: _from_text_cell(cells[at]) for name, at in self._columns.items()}

    def _decimal_mark(self, numbers: Iterable[str]) -> str | None:
        """The mark that the file's unmistakable numbers use; None if they leave it open."""
        if self._separator == "," and '"' not in self._text:  # no cell can hold a comma
            return "."
        plain = (text for text in numbers if not _MAYBE_THOUSANDS.fullmatch(text))
        marks = {match[1] for text in plain if (match := _ONE_MARK.fullmatch(text))}
        if not marks and self._separator != ";":
            return "."
        return marks.pop() if len(marks) == 1 else None


def _from_text_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _with_decimal_point(text: str, decimal_mark: str | None) -> str:
    if doubtful := _MAYBE_THOUSANDS.fullmatch(text):
        if doubtful[1] != decimal_mark:
            raise ValueError(
                f"in '{text}', '{doubtful[1]}' could mark decimals or thousands; "
                "save numbers with one decimal mark and no thousands separator"
            )
    elif grouped := _THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")
