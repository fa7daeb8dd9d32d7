"""Listing the files in a folder and below it."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from dpm3d.errors import InputError, one_line
from dpm3d.io.files import SCRATCH_PREFIX, PathLike
from dpm3d.io.records import OutputKind, OutputRecord

type OnFault = Callable[[str], object]
"""Is given a line that names what could not be read."""


def refuse(fault: str) -> NoReturn:
    raise InputError(fault)


def find_files(folder: PathLike, on_fault: OnFault = refuse) -> list[Path]:
    """The files in a folder and below it, sorted, without hidden ones and without dpm3d's own drawings.

    Linked folders are followed, and each folder is listed once.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    found: list[Path] = []
    for parent, files in _walk(Path(folder), on_fault):
        record = OutputRecord(parent)
        found += [file for file in files if record.kind_of(file) != OutputKind.DRAWING]
    return sorted(found)


def natural_key(path: Path) -> list[str | int]:
    """Sorts `frame2` before `frame10`."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", path.name))]


def _walk(root: Path, on_fault: OnFault) -> Iterator[tuple[Path, list[Path]]]:
    seen = set(root.resolve().parents)  # a link that leads up would bring in the root's neighbours
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        files = []
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            on_fault(one_line(error))
            continue
        for entry in entries:
            path, linked = folder / entry.name, entry.is_symlink()
            if entry.name.startswith(SCRATCH_PREFIX):
                continue
            if linked and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
                waiting.append(path)  # last, so that a folder goes by its real name where it has one
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.name.startswith("."):
                continue
            elif linked and not path.suffix and not os.path.exists(path):  # noqa: PTH110
                on_fault(f"{path}: the link leads nowhere")
            else:
                files.append(path)
        yield folder, files
