"""Checks on paths, and writing that never leaves half a file."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from dpm3d.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which becomes `path` only if the block finishes."""
    target = Path(path).resolve()
    check_output(target)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Make the folder for the output file `path`, and refuse a path that is unwritable or is an input."""
    target = Path(path)
    if target.exists():
        if not target.is_file():
            raise InputError(f"{path}: is a folder or a device; name a file to write")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"{path}: is also an input; choose another name for the output")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: its folder is not writable")


def check_size(path: PathLike, limit: int, kind: str) -> None:
    """Refuse a file of more than `limit` bytes before anything reads it."""
    size = Path(path).stat().st_size
    if size > limit:
        raise InputError(f"{path}: {size / 1e6:,.0f} MB is over the {limit / 1e6:,.0f} MB limit for {kind}")
