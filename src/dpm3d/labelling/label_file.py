"""The CSV that `dpm3d label` writes anew at each change."""

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dpm3d.datasets import Picture
from dpm3d.datasets.formats.csv_format import CsvWriter
from dpm3d.datasets.formats.csv_headers import REVIEWED_FOR, STATUS_COLUMNS, open_table
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write

_COLUMNS = ("azimuth", "azimuth_tolerance", "difficult", *STATUS_COLUMNS, REVIEWED_FOR)


def is_label_file(path: Path) -> bool:
    """Told by its columns, so that it stays one after it was moved, or edited in a spreadsheet."""
    with suppress(InputError):
        return {REVIEWED_FOR, *STATUS_COLUMNS} <= set(open_table(path).titles)
    return False


class LabelFile:
    """Keeps each picture's lines, so that a change costs little more than writing the bytes.

    It is not recorded as an output of dpm3d: it holds a person's work, which no command may replace unasked.
    """

    def __init__(self, path: Path, pictures: Sequence[Picture], other_columns: Iterable[str]) -> None:
        self.path, self._version = path, _version_of(path)
        self._buffer = io.StringIO(newline="")
        columns = list(dict.fromkeys([*_COLUMNS, *other_columns]))
        self._writer = CsvWriter(self._buffer, path.parent, columns, digits=None, with_extras=True)
        self._writer.write_header()
        self._header = self._buffer.getvalue()
        self._lines = [self._lines_of(picture) for picture in pictures]

    def save(self, changed: Mapping[int, Picture]) -> None:
        """With these pictures in place of those at their indices. A failure changes nothing."""
        lines = self._lines.copy()
        for index, picture in changed.items():
            lines[index] = self._lines_of(picture)
        with atomic_write(self.path) as scratch:
            scratch.write_text(self._header + "".join(lines), "utf-8", newline="")
            if _version_of(self.path) not in (self._version, None):
                raise InputError(f"{self.path}: another program has changed it; start `dpm3d label` again")
        self._lines, self._version = lines, _version_of(self.path)

    def _lines_of(self, picture: Picture) -> str:
        self._buffer.seek(0)
        self._buffer.truncate()
        self._writer.write(picture)
        return self._buffer.getvalue()


def _version_of(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None
