"""The results of an unfinished batch, kept on disk so that running it again goes on where it stopped."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import msgspec

from dpm3d.errors import InputError
from dpm3d.structures.calibration import Calibration
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

# An exclusive lock keeps a second run out, and lets the write-ahead log work on network storage.
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, columns BLOB);
"""
_log = logging.getLogger(__name__)


class Journal:
    """Each result lies under a digest of all that it depends on, so a stale one is never found."""

    def __init__(self, database: sqlite3.Connection, context: str) -> None:
        self._database, self._context = database, context
        self.recalled = 0

    def key(
        self, path: Path, frame: int | None, given: Objects | None, camera: Calibration | None = None
    ) -> bytes | None:
        """None for a file that cannot be reached."""
        try:
            status = path.stat()
        except OSError:
            return None
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        place = repr((self._context, str(path.absolute()), state, frame, camera)).encode()
        return hashlib.sha256(place + (b"" if given is None else _encoded(given))).digest()

    def recall(self, key: bytes) -> Detections | None:
        row = self._database.execute("SELECT columns FROM results WHERE key = ?", [key]).fetchone()
        if row is None:
            return None
        self.recalled += 1
        return Detections(**msgspec.msgpack.decode(row[0]))

    def record(self, key: bytes, found: Objects) -> None:
        self._database.execute("INSERT OR IGNORE INTO results VALUES (?, ?)", [key, _encoded(found)])


@contextmanager
def open_journal(output: Path, model_files: Iterable[Path], settings: object) -> Iterator[Journal]:
    """The journal beside `output`, which is deleted when the block finishes and kept when it does not."""
    path = output.absolute().with_name(f".{output.absolute().name}.resume")
    path.parent.mkdir(parents=True, exist_ok=True)
    models = [hashlib.sha256(file.read_bytes()).hexdigest() for file in model_files]
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.executescript(_SCHEMA)
            journal = Journal(database, repr((version("dpm3d"), models, settings)))
            yield journal
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot keep the batch's progress here: {_explained(error)}") from error
    path.unlink()
    if journal.recalled:
        _log.info("Kept %d results of an interrupted run.", journal.recalled)


def _explained(error: sqlite3.Error) -> str:
    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
        return "another run is writing the same output"
    if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "the file is damaged; delete it"
    return str(error)


def _encoded(objects: Objects) -> bytes:
    return msgspec.msgpack.encode(
        {name: values.tolist() for name, values in objects.columns().items() if values.size}
    )
