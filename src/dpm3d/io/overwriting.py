"""The one rule of every command: replace only what dpm3d wrote and nobody has changed since."""

import functools
import itertools
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dpm3d.errors import InputError
from dpm3d.io.files import PathLike, check_output, put_in_place, scratch_folder, visible_entries
from dpm3d.io.records import OutputKind, OutputRecord, output_kind, record_output

_log = logging.getLogger(__name__)


def claim_file(path: Path, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output file that cannot or may not be written. Not even `overwrite` replaces an input."""
    check_output(path, inputs)
    check_replaceable([path], overwrite)


def check_replaceable(paths: Iterable[Path], overwrite: bool, inputs: Collection[Path] = ()) -> None:
    """Refuse files and result folders that may be a user's own."""
    record_of = functools.cache(OutputRecord)
    foreign = []
    for path in filter(_is_taken, paths):
        if path.is_dir() and not all(map(_is_text_file, visible_entries(path))):
            raise InputError(f"{path}: already exists, and holds more than results; choose another name")
        real = path.resolve()
        if path.is_dir() and any(source.resolve().is_relative_to(real) for source in inputs):
            raise InputError(f"{path}: is also an input; choose another name for the output")
        if not (overwrite or record_of(real.parent).kind_of(real)):
            foreign.append(path)
    if foreign:
        others = f" and {len(foreign) - 1} more" if foreign[1:] else ""
        raise InputError(
            f"{foreign[0]}{others}: already exists, and is not an unchanged output of dpm3d; "
            "choose another name, or add --overwrite"
        )


def destination(path: Path, complete: bool, overwrite: bool) -> Path:
    """Where a finished run's result goes: beside an older complete one, if this one is not."""
    check_replaceable([path], overwrite)  # again, as the run may have taken hours
    if complete or overwrite or _takes_partial(path):
        return path
    marks = itertools.chain([".partial"], (f".partial-{number}" for number in itertools.count(2)))
    beside = next(filter(_takes_partial, (path.with_name(path.stem + mark + path.suffix) for mark in marks)))
    _log.warning("%s keeps its older, complete result; this run's is in %s.", path, beside)
    return beside


@contextmanager
def replacing(path: Path, kind: OutputKind = OutputKind.RESULT) -> Iterator[Path]:
    """Yield where to save a file or a new folder, which then stands recorded at `path`."""
    if path.is_dir() and any(path.iterdir()):
        with scratch_folder(path.resolve().parent) as fresh:
            yield (folder := fresh / "results")
            stale = set(visible_entries(path))
            for file in visible_entries(folder):
                put_in_place(file, path / file.name)
                stale.discard(path / file.name)
            for file in stale:
                file.unlink()
    else:
        yield path
    record_output(path, kind)


def _is_taken(path: Path) -> bool:
    return bool(visible_entries(path)) if path.is_dir() else path.exists()


def _is_text_file(path: Path) -> bool:
    return path.suffix == ".txt" and path.is_file()


def _takes_partial(path: Path) -> bool:
    return not _is_taken(path) or output_kind(path) == OutputKind.PARTIAL
