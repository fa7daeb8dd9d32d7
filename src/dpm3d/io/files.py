"""Checks on paths, and writing that never leaves half a file."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dpm3d.errors import InputError

type PathLike = str | os.PathLike[str]

SCRATCH_PREFIX = ".dpm3d-scratch-"


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which becomes `path` only if the block finishes."""
    with scratch_file(path) as scratch:
        yield scratch
        put_in_place(scratch, path)


@contextmanager
def scratch_file(path: PathLike) -> Iterator[Path]:
    """A hidden name beside `path`, with the same ending. What still lies there afterwards is deleted."""
    target = Path(path).resolve()
    check_output(target)
    scratch = target.with_name(f"{SCRATCH_PREFIX}{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield scratch
    except OSError as error:
        if error.errno and scratch.name in str(error.filename or scratch):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, from which finished files can be moved without being copied."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as folder:
        yield Path(folder)


def put_in_place(finished: Path, path: PathLike) -> None:
    """Move a finished file to `path`. A file that it replaces hands on its permissions and group."""
    target = Path(path).resolve()
    with finished.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # there is no older file, or the file system has no permissions
        shutil.copymode(target, finished)
        if hasattr(os, "chown"):
            older = target.stat()
            os.chown(finished, -1, older.st_gid)
            os.chown(finished, older.st_uid, -1)
    finished.replace(target)


def visible_entries(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=str)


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
