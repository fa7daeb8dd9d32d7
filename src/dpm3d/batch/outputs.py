"""Writing a batch's results. CSV and MOT go out a picture at a time; other formats need them all first."""

import itertools
import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from dpm3d import datasets
from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.formats import mot
from dpm3d.datasets.formats.csv_format import DETECTION_ATTRIBUTES, CsvWriter
from dpm3d.datasets.writing import used_attributes
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write, check_output
from dpm3d.io.overwriting import check_replaceable, destination, replacing
from dpm3d.io.records import OutputKind

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ResultsOutput:
    """A file or folder, or CSV on standard output where `path` is None."""

    path: Path | None
    format: str | None
    overwrite: bool
    has_frames: bool = False
    given: Dataset | None = None
    """The given boxes, whose columns a CSV repeats."""
    has_tracks: bool = False

    def check(self, sources: Sequence[Path]) -> None:
        """Refuse an output that cannot be written, is among the `sources`, or may be a user's own file."""
        if self.path is None:
            return
        datasets.check_target(self.path, self.format, may_replace_folder=True)
        real = self.path.resolve()
        if real.is_file():
            check_output(self.path, sources)
            around = (path for path in sources if path.is_dir() and real.is_relative_to(path.resolve()))
            if any(map(datasets.is_dataset, around)) and _holds_labels(self.path):
                raise InputError(f"{self.path}: holds the input's labels; choose another name for the output")
        check_replaceable([self.path], self.overwrite, sources)

    def write(self, results: Iterator[Picture], is_complete: Callable[[], bool]) -> Path | None:
        """Return where the results went. With none at all, an old file stays as it is."""
        first = next(results, None)
        if first is None:
            return None
        pictures = itertools.chain([first], results)
        if self.path is None:
            self._stream_csv(pictures, sys.stdout, Path())
            return None
        format = datasets.check_target(self.path, self.format, may_replace_folder=True)
        # Rows gather in a file without a name, so that a killed run leaves nothing lying about.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=self.path.parent) as rows:
            if format == "csv":
                self._stream_csv(pictures, rows, self.path.parent)
            elif format == "mot":
                rows.writelines(mot.lines(pictures))
            found = Dataset(tuple(pictures))
            path = destination(self.path, is_complete(), self.overwrite)
            with replacing(path, OutputKind.RESULT if is_complete() else OutputKind.PARTIAL) as target:
                if format in ("csv", "mot"):
                    _copy(rows, target)
                elif lost := datasets.save_dataset(found, target, format):
                    _log.warning("That format cannot hold: %s.", ", ".join(lost))
        return path

    def _stream_csv(self, pictures: Iterable[Picture], stream: TextIO, folder: Path) -> None:
        writer = self._csv_writer(stream, folder)
        writer.write_header()
        for picture in pictures:
            writer.write(picture)
            stream.flush()

    def _csv_writer(self, stream: TextIO, folder: Path) -> CsvWriter:
        columns = [*DETECTION_ATTRIBUTES, *(("frame", "time") if self.has_frames else ())]
        columns += ["track"] * self.has_tracks
        if self.given is None:
            return CsvWriter(stream, folder, columns)
        rows = (cells or () for picture in self.given for cells in picture.objects.extras)
        extras = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
        columns = list(dict.fromkeys([*columns, *extras, *used_attributes(self.given)]))
        return CsvWriter(stream, folder, columns, digits=None, with_extras=True)


def _copy(rows: TextIO, path: Path) -> None:
    rows.seek(0)
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as complete:
        shutil.copyfileobj(rows, complete)


def _holds_labels(path: Path) -> bool:
    """Labels differ from earlier results in having no scores."""
    pictures = datasets.load_dataset(path) if datasets.is_dataset(path) else ()
    return any(np.isnan(picture.objects.scores).any() for picture in pictures)
