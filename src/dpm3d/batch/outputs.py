"""Writing a batch's results. CSV goes out a picture at a time; the other formats need them all first."""

import itertools
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from dpm3d import datasets
from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.formats.csv_format import CsvWriter
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write, check_output

_log = logging.getLogger(__name__)


def check_results_path(output: Path, format: str | None, inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written, is an input, or is a label file of an input folder."""
    datasets.check_target(output, format)
    if not output.is_file():
        return
    check_output(output, inputs)
    around = (path for path in inputs if path.is_dir() and output.resolve().is_relative_to(path.resolve()))
    if any(map(datasets.is_dataset, around)) and _holds_labels(output):
        raise InputError(f"{output}: holds the input's labels; choose another name for the output")


def write_results(results: Iterator[Picture], output: Path | None, format: str | None = None) -> None:
    """Write to `output`, or CSV to standard output. With no results at all, an old file stays as it is."""
    first = next(results, None)
    if first is None:
        return
    pictures = itertools.chain([first], results)
    if output is None:
        _stream_csv(pictures, sys.stdout, Path())
    elif datasets.check_target(output, format) == "csv":
        _save_csv(pictures, output)
    elif lost := datasets.save_dataset(Dataset(tuple(pictures)), output, format):
        _log.warning("That format cannot hold: %s.", ", ".join(lost))


def _save_csv(pictures: Iterable[Picture], output: Path) -> None:
    """The rows gather in a file without a name, so that a killed run leaves nothing lying about."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=output.parent) as rows:
        _stream_csv(pictures, rows, output.parent)
        rows.seek(0)
        with atomic_write(output) as scratch, scratch.open("w", encoding="utf-8", newline="") as complete:
            shutil.copyfileobj(rows, complete)


def _stream_csv(pictures: Iterable[Picture], stream: TextIO, folder: Path) -> None:
    writer = CsvWriter(stream, folder)
    writer.write_header()
    for picture in pictures:
        writer.write(picture)
        stream.flush()


def _holds_labels(path: Path) -> bool:
    """Labels differ from earlier results in having no scores."""
    pictures = datasets.load_dataset(path) if datasets.is_dataset(path) else ()
    return any(np.isnan(picture.objects.scores).any() for picture in pictures)
