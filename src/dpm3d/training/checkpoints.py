"""The folder that holds a run's checkpoints, renderings and cached features."""

import dataclasses
import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors

from dpm3d.errors import InputError
from dpm3d.features.extractor import Extractor, LocalExtractor
from dpm3d.features.planar_image import PlanarImage
from dpm3d.io.files import PathLike, check_output
from dpm3d.model.format.model_file import load_record, save_record
from dpm3d.model.format.schema import VERSION
from dpm3d.model.model import Model
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.checking import CheckedData
from dpm3d.training.state import TrainingState

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def has_checkpoint(self) -> bool:
        return any(self.folder.glob("checkpoint*"))

    def save_state(self, class_index: int, state: TrainingState) -> None:
        save_record(state, self.folder / f"checkpoint-{class_index}")

    def load_state(self, class_index: int, features: Extractor) -> TrainingState | None:
        state: TrainingState | None = self._load(f"checkpoint-{class_index}", TrainingState, features)
        return state

    def save_validated(self, models: Sequence[Model]) -> None:
        save_record(tuple(models), self.folder / "checkpoint-validated")

    def load_validated(self, features: Extractor) -> list[Model]:
        return list(self._load("checkpoint-validated", tuple[Model, ...], features) or ())

    def _load(self, name: str, kind: type, features: Extractor) -> Any:
        if not (self.folder / name).exists():
            return None
        try:
            return load_record(self.folder / name, {VERSION: kind}, features)
        except InputError as error:
            _log.warning("Starting afresh, as the checkpoint cannot be used: %s.", error)
            return None


def check_model_output(output: PathLike) -> None:
    """Only a model may be replaced. Labels, textures and other inputs lie in too many files to list."""
    path = Path(output)
    if path.suffix.lower() == ".mat":
        raise InputError(f"{output}: that ending is voc-release5's; end the name with .safetensors")
    check_output(output)
    if path.suffix != ".safetensors" and path.exists() and path.stat().st_size:
        try:
            safetensors.safe_open(path, "numpy")
        except safetensors.SafetensorError as error:
            raise InputError(f"{output}: exists and is not a model; choose another name to write") from error


def run_identity(setups: Sequence[ClassSetup], features: Extractor | None, data: CheckedData) -> object:
    """What a checkpoint must share with a run to serve it.

    Files count by their content, so they may move between attempts. The memory limit may change too.
    """
    labels = [
        [(image.number, image.non_background) for image in images if image.non_background]
        for images in data.images.values()
    ]
    formats = [dataset.format for dataset in data.sources.datasets]
    return setups, features, formats, data.fingerprints, labels, data.sources.meshes


@contextmanager
def open_workspace(output: PathLike | None, identity: object) -> Iterator[Workspace]:
    """Beside the output, where it outlasts a failure. Runs that differ in `identity` never share one."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="dpm3d-") as folder:
            yield Workspace(Path(folder))
        return
    digest = hashlib.sha256(msgspec.json.encode((version("dpm3d"), identity), enc_hook=_plain)).hexdigest()
    run_folder = Path(f"{Path(output)}.training", digest[:20])
    run_folder.mkdir(parents=True, exist_ok=True)
    try:
        yield Workspace(run_folder)
        shutil.rmtree(run_folder)
    finally:
        for emptied in (run_folder, run_folder.parent):
            with suppress(OSError):  # it still holds an unfinished run
                emptied.rmdir()


def _plain(value: object) -> object:
    if isinstance(value, LocalExtractor):
        # A user may edit their features and keep the name, so their output on a fixed image counts too.
        sample = np.random.default_rng(0).integers(0, 256, (8 * value.cell, 8 * value.cell, 3), np.uint8)
        with borrowed_scratch() as scratch:
            return (
                value.describe(),
                value.mirror_order,
                value.grid(PlanarImage.of(sample), scratch).round(3).tolist(),
            )
    array = np.asarray(value)
    return array.tolist() if array.dtype == object else hashlib.sha256(array.tobytes()).hexdigest()
