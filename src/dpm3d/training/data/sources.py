"""The data sets, meshes and background pictures that a user names, sorted by the classes that they teach."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dpm3d.datasets import Dataset, load_split
from dpm3d.errors import InputError
from dpm3d.geometry.axes import Axis
from dpm3d.geometry.mesh import Mesh, load_meshes
from dpm3d.geometry.synthetic import bundled_backgrounds
from dpm3d.io.files import PathLike
from dpm3d.io.images import find_images
from dpm3d.training.config import TrainConfig

type Data = Dataset | PathLike | Sequence[Dataset | PathLike] | None
type Axes = Axis | Sequence[Axis | None] | None


@dataclass(frozen=True)
class Sources:
    labels: tuple[str, ...]
    datasets: tuple[Dataset, ...]
    meshes: Mapping[str, tuple[Mesh, ...]]
    backgrounds: Mapping[str, tuple[Path, ...]]
    """For each label, pictures without it."""

    def teaching(self, label: str) -> list[Dataset]:
        return _teaching(self.datasets, label)


def gather_sources(
    config: TrainConfig,
    labels: Sequence[str],
    data: Data,
    meshes: Mapping[str, tuple[Mesh, ...]],
    negatives: PathLike | None,
) -> Sources:
    listed = [] if data is None else [data] if isinstance(data, Dataset | str | os.PathLike) else data
    datasets = tuple(load_split(each, "train") for each in listed)
    if not datasets and (config.photos_only or not any(meshes.values())):
        raise InputError("there is nothing to learn from: name labelled pictures, or meshes to render")
    for dataset in datasets:
        if not any(_teaching([dataset], label) for label in labels):
            dataset.require_label(labels[0])
    given = [] if negatives is None else find_images(negatives)
    if negatives is not None and not given:
        raise InputError(f"{negatives}: holds no pictures")
    backgrounds = {}
    for label in labels:
        teaching = _teaching(datasets, label)
        if not teaching and (config.photos_only or not meshes[label]):
            known = ", ".join(sorted({name for each in datasets for name in each.labels})) or "none"
            raise InputError(f"no data set or mesh teaches '{label}'; the data's labels are: {known}")
        are_few = sum(map(len, teaching)) + len(given) < config.data.min_images
        backgrounds[label] = (*given, *(backgrounds_without([label]) if are_few else ()))
    return Sources(tuple(labels), datasets, meshes, backgrounds)


def backgrounds_without(labels: Iterable[str]) -> list[Path]:
    """The bundled backgrounds that show none of these kinds of object."""
    photos, unwanted = bundled_backgrounds(), {label.casefold() for label in labels}
    contents = tomllib.loads((photos[0].parent / "contents.toml").read_text("utf-8"))
    return [photo for photo in photos if unwanted.isdisjoint(contents.get(photo.stem, ()))]


def meshes_by_label(
    labels: Sequence[str], cad: PathLike | Iterable[PathLike] | None, up: Axes, front: Axes
) -> dict[str, tuple[Mesh, ...]]:
    """A folder may hold a folder for each label. Axes are given once for all paths, or once for each."""
    paths = [Path(path) for path in ([cad] if isinstance(cad, str | os.PathLike) else cad or [])]
    meshes: dict[str, tuple[Mesh, ...]] = dict.fromkeys(labels, ())
    for path, *axes in zip(paths, _for_each(paths, up, "up"), _for_each(paths, front, "front"), strict=True):
        places = [path, *filter(Path.is_dir, sorted(path.iterdir()))] if path.is_dir() else [path]
        by_name = {place.stem.casefold(): place for place in reversed(places)}
        found = {label: by_name[label.casefold()] for label in labels if label.casefold() in by_name}
        if not found and len(labels) > 1:
            raise InputError(f"{path}: with several labels, name it after one, or give it a folder for each")
        for label, place in (found or {labels[0]: path}).items():
            meshes[label] += tuple(load_meshes(place, *axes))
    return meshes


def _for_each(paths: Sequence[Path], axes: Axes, name: str) -> Sequence[Axis | None]:
    given: list[Axis | None] = [axes] if axes is None or isinstance(axes, str) else list(axes) or [None]
    if len(given) not in (1, len(paths)):
        raise InputError(
            f"give the meshes' {name} axis once, or once for each of the {len(paths)} mesh paths"
        )
    return given * len(paths) if len(given) == 1 else given


def _teaching(datasets: Iterable[Dataset], label: str) -> list[Dataset]:
    """A data set that never uses a label may show such objects unlabelled, so it teaches nothing of them."""
    return [each for each in datasets if label.casefold() in map(str.casefold, each.labels)]
