"""The folder that holds a run's checkpoint and renderings."""

import dataclasses
import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dpm3d.errors import InputError
from dpm3d.features.extractor import Extractor
from dpm3d.learning.course import State
from dpm3d.model.file import load_record, save_record

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Workspace:
    folder: Path
    keeps_checkpoints: bool

    def save(self, state: State) -> None:
        if self.keeps_checkpoints:
            save_record(state, self.folder / "checkpoint")

    def load(self, features: Extractor) -> State | None:
        if not (self.folder / "checkpoint").exists():
            return None
        try:
            state: State = load_record(self.folder / "checkpoint", State, features)
        except InputError as error:
            _log.warning("Starting afresh, as the checkpoint cannot be used: %s.", error)
            return None
        return state


@contextmanager
def open_workspace(output: Path | None, identity: object) -> Iterator[Workspace]:
    """Beside the output, where it outlasts a failure. Runs that differ in `identity` never share one."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="dpm3d-") as folder:
            yield Workspace(Path(folder), keeps_checkpoints=False)
        return
    digest = hashlib.sha256(msgspec.json.encode(identity, enc_hook=_plain)).hexdigest()
    own = output.with_name(f"{output.name}.training") / digest[:20]
    own.mkdir(parents=True, exist_ok=True)
    yield Workspace(own, keeps_checkpoints=True)
    shutil.rmtree(own)
    with suppress(OSError):  # it still holds an unfinished run with other settings
        own.parent.rmdir()


def _plain(value: Any) -> Any:
    if isinstance(value, Extractor):
        return value.describe()
    array = np.asarray(value)
    return array.tolist() if array.dtype == object else hashlib.sha256(array.tobytes()).hexdigest()
