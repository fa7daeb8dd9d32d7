"""The labels, meshes and background pictures that a user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dpm3d.datasets import Dataset, load_split
from dpm3d.errors import InputError
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.synthetic import bundled_backgrounds
from dpm3d.io.files import PathLike
from dpm3d.io.images import find_images
from dpm3d.training.config import TrainConfig


@dataclass(frozen=True)
class Sources:
    dataset: Dataset
    meshes: tuple[Mesh, ...]
    backgrounds: tuple[Path, ...]


def gather_sources(
    config: TrainConfig,
    label: str,
    data: Dataset | PathLike | None,
    meshes: Sequence[Mesh],
    negatives: PathLike | None,
) -> Sources:
    if data is None and (config.photos_only or not meshes):
        raise InputError("there is nothing to learn from: name labelled pictures, or meshes to render")
    dataset = Dataset(()) if data is None else _labelled(data, label)
    backgrounds = [] if negatives is None else find_images(negatives)
    if negatives is not None and not backgrounds:
        raise InputError(f"{negatives}: holds no pictures")
    if len(dataset) + len(backgrounds) < config.data.min_images:
        backgrounds += bundled_backgrounds()
    return Sources(dataset, tuple(meshes), tuple(backgrounds))


def _labelled(data: Dataset | PathLike, label: str) -> Dataset:
    dataset = load_split(data, "train")
    dataset.require_label(label)
    return dataset
