"""The solid that a model's objects fill. It turns a box and a viewpoint into a 3D box and a pose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.errors import InputError
from dpm3d.limits import MAX_LENGTH, MIN_LENGTH

type Lengths = float | Mapping[str, float] | None
"""Metres, for the one class or by label."""

HULL_DIRECTIONS = np.array([each for each in product(range(-2, 3), repeat=3) if any(each)])
USUAL_SPREAD = 0.08
USUAL_ROUNDNESS = 0.3
"""Both for a class whose labels do not tell."""


@dataclass(frozen=True, eq=False)
class StoredMesh:
    """The one mesh of a model, simplified."""

    vertices: Floats
    faces: Ints
    colours: Array
    """(F, 3) bytes."""
    from_file: Floats
    """(4, 4): the rigid transform from the file's axes and origin to the object frame."""


@dataclass(frozen=True, eq=False)
class Shape:
    """In the object frame, centred on the 3D box, whose longest side is 1."""

    hull: Floats
    """(H, 3): points whose projection spans the object's 2D box."""
    spread: float
    """How much a side of one object differs from the usual, as a standard deviation of its logarithm."""
    mesh: StoredMesh | None = None

    @property
    def extents(self) -> Floats:
        extents: Floats = np.ptp(self.hull, axis=0)
        return extents


def lengths_by_label(given: Lengths, labels: Sequence[str]) -> dict[str, float]:
    """Checked, and keyed by the labels as they are spelt here."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) and len(labels) > 1:
        raise InputError(f"with several classes, a length needs its label, as in {labels[0]}={given}")
    spelling, lengths = {label.casefold(): label for label in labels}, {}
    for name, length in (given if isinstance(given, Mapping) else {labels[0]: given}).items():
        if name.casefold() not in spelling:
            raise InputError(f"a length is given for '{name}', but the classes are {', '.join(labels)}")
        if not MIN_LENGTH <= length <= MAX_LENGTH:
            raise InputError(f"a length must be from {MIN_LENGTH:g} to {MAX_LENGTH:g} metres, not {length:g}")
        lengths[spelling[name.casefold()]] = float(length)
    return lengths


def normalised(points: Floats) -> Floats:
    """Centred on their bounding box, with largest extent 1."""
    low, high = points.min(axis=0), points.max(axis=0)
    scaled: Floats = (points - (low + high) / 2) / (high - low).max()
    return scaled


def rounded_box(extents: Floats, roundness: float) -> Floats:
    """The hull of a solid between a box, at roundness 0, and an ellipsoid, at 1."""
    on_sphere = HULL_DIRECTIONS / np.linalg.norm(HULL_DIRECTIONS, axis=1, keepdims=True)
    return normalised(((1 - roundness) * np.sign(on_sphere) + roundness * on_sphere) * extents)
