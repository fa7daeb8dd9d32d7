"""A hidden file in each output folder that lists what the commands wrote there, by name and SHA-256.

It travels with a copied folder, needs nothing of the file system, and leaves the outputs' bytes alone.
Lines are only ever appended, so threads and machines can share it. A lost line only makes a command ask
for `--overwrite`.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from urllib.parse import quote

from dpm3d.io.files import put_in_place, scratch_file, visible_entries

RECORD_NAME = ".dpm3d-outputs"


class OutputKind(StrEnum):
    RESULT = "result"
    PARTIAL = "partial"
    """The result of a run that could not use all its inputs."""
    DRAWING = "drawing"
    """A picture made to be looked at, which is not to be taken for a photo."""


class OutputRecord:
    """One folder's record, as it was when it was read."""

    def __init__(self, folder: Path) -> None:
        self._kinds: dict[str, dict[str, str]] = {}
        for line in _read(folder).decode("ascii", "replace").splitlines():
            with suppress(ValueError):  # a line that a full disk cut short
                digest, kind, name = line.split()
                self._kinds.setdefault(name, {})[digest] = kind

    def kind_of(self, path: Path) -> str | None:
        """None unless dpm3d wrote this file or folder, and it is unchanged."""
        versions = self._kinds.get(_quoted_name(path))
        try:
            return versions.get(_digest(path)) if versions else None
        except OSError:
            return None


def output_kind(path: Path) -> str | None:
    target = path.resolve()
    return OutputRecord(target.parent).kind_of(target)


def record_output(path: Path, kind: OutputKind = OutputKind.RESULT, content: Path | None = None) -> None:
    """Record a file or folder as dpm3d's. `content` is a file that is about to take its place."""
    target = path.resolve()
    line = f"{_digest(content or target)} {kind} {_quoted_name(target)}\n".encode()
    if line not in (recorded := _read(target.parent)):
        with (target.parent / RECORD_NAME).open("ab") as record:
            record.write(b"\n" + line if recorded[-1:].strip() else line)


def install_output(finished: Path, path: Path, kind: OutputKind = OutputKind.RESULT) -> None:
    """Record a file before it appears at `path`, so that no interruption leaves it unknown."""
    record_output(path, kind, finished)
    put_in_place(finished, path)


@contextmanager
def writing_drawing(path: Path) -> Iterator[Path]:
    """Like `atomic_write`, and records the file as a drawing."""
    with scratch_file(path) as scratch:
        yield scratch
        install_output(scratch, path, OutputKind.DRAWING)


def _read(folder: Path) -> bytes:
    try:
        return (folder / RECORD_NAME).read_bytes()
    except OSError:
        return b""


def _quoted_name(path: Path) -> str:
    return quote(os.fsencode(path.name))


def _digest(path: Path) -> str:
    if path.is_dir():
        listing = [(_quoted_name(entry), _digest(entry)) for entry in visible_entries(path)]
        return hashlib.sha256(repr(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
