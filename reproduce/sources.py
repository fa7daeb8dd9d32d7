"""What a recipe runs on: labelled photos, or meshes of which some are kept back for the test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dpm3d import Dataset, InputError, Objects, load_dataset
from dpm3d.datasets import default_split
from dpm3d.datasets.splits import Purpose
from dpm3d.geometry.mesh import Mesh, find_mesh_files, load_meshes
from dpm3d.geometry.synthetic import bundled_backgrounds, render_dataset
from dpm3d.io.images import find_images
from reproduce.lab import Lab, Material, digest

MESH_ELEVATION = (10.0, 30.0)
"""At 0, points of one row in a view lie on that row in all views, and any matching would look right."""
_HELD_OUT = slice(2, None, 3)
_RENDERINGS = 360


@dataclass(frozen=True)
class Photos:
    """A data set with standard splits."""

    path: Path
    cad: Path | None
    elevation: tuple[float, float]
    test_pictures: int | None

    @property
    def labels(self) -> list[str]:
        return self.test.labels

    @cached_property
    def train(self) -> Dataset:
        return self._split("train")

    @cached_property
    def test(self) -> Dataset:
        whole = self._split("test")
        count = min(self.test_pictures or len(whole), len(whole))
        spread = np.linspace(0, len(whole), count, endpoint=False).astype(int)
        return replace(whole, pictures=tuple(whole.pictures[index] for index in spread))

    def meshes(self, label: str) -> tuple[Path, ...]:
        """Those of the folder that bears the label's name: `cad` itself, or one in it."""
        folders = [self.cad, *self.cad.iterdir()] if self.cad else []
        own = next(
            (each for each in folders if each.is_dir() and each.name.casefold() == label.casefold()), None
        )
        return tuple(find_mesh_files(own)) if own else ()

    def material(self, label: str) -> Material:
        return Material(self.train, self.meshes(label), self.elevation)

    def _split(self, purpose: Purpose) -> Dataset:
        split = default_split(self.path, purpose)
        if split is None:
            raise InputError(f"{self.path} has no split to {purpose} on")
        return load_dataset(self.path, split)


@dataclass(frozen=True)
class Meshes:
    """A folder of meshes that is named after their label. Every third is rendered for the test."""

    path: Path
    lab: Lab
    background_folder: Path | None
    test_pictures: int | None

    @property
    def labels(self) -> list[str]:
        return [self.path.name]

    @cached_property
    def held_out(self) -> list[Mesh]:
        return load_meshes(self._files[_HELD_OUT], self.lab.mesh_up, self.lab.mesh_front)

    @property
    def pictures_per_mesh(self) -> int:
        return math.ceil((self.test_pictures or _RENDERINGS) / len(self.held_out))

    @cached_property
    def backgrounds(self) -> list[Path]:
        """None of those that training renders over."""
        if self.background_folder is None:
            raise InputError("a test on meshes needs --backgrounds, a folder of photos without the object")
        seen = [*bundled_backgrounds(), *(find_images(self.lab.negatives) if self.lab.negatives else [])]
        names = {path.stem for path in seen}
        unseen = [path for path in find_images(self.background_folder) if path.stem not in names]
        if not unseen:
            raise InputError(f"{self.background_folder}: holds no picture that training does not use")
        return unseen

    @cached_property
    def test(self) -> Dataset:
        what = digest(None, self._files, self.backgrounds, self.pictures_per_mesh)
        return render_dataset(
            self.held_out,
            self.lab.work / f"renderings-{what}",
            label=self.path.name,
            azimuths=self.pictures_per_mesh,
            elevation=MESH_ELEVATION,
            backgrounds=self.backgrounds,
        ).dataset

    def meshes(self, label: str) -> tuple[Path, ...]:
        return tuple(file for file in self._files if file not in self._files[_HELD_OUT])

    def material(self, label: str) -> Material:
        return Material(None, self.meshes(label), MESH_ELEVATION)

    @cached_property
    def _files(self) -> list[Path]:
        files = find_mesh_files(self.path)
        if not files[_HELD_OUT]:
            raise InputError(f"{self.path}: holds {len(files)} meshes, and holding one out takes three")
        return files


def relabelled(data: Dataset, change: Callable[[Objects], Objects]) -> Dataset:
    return replace(
        data, pictures=tuple(replace(picture, objects=change(picture.objects)) for picture in data)
    )
