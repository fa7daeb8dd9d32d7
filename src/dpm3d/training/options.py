"""What a user may choose about training, and the recipe that follows from it and the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import get_args

import numpy as np

from dpm3d import limits
from dpm3d.errors import InputError
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.symmetry import Symmetry, find_symmetry
from dpm3d.model.model import Appearance
from dpm3d.model.refiner_weights import Kind, check_available
from dpm3d.structures.objects import Objects
from dpm3d.training.config import TrainConfig
from dpm3d.training.methods import METHODS, Method

_OBJECTS_FOR_16_VIEWS = 400
_OBJECTS_WITH_COPIES = 1100
_MOST_COPIES = 6
_HEIGHT_SPREAD = 0.14
"""Several meshes stand for a class, whose other members have other heights. One stands for itself."""


@dataclass(frozen=True)
class TrainOptions:
    """The keywords of `train` that shape the model. None leaves a choice to the data."""

    label: str
    method: str | None
    views: int | None
    parts: int | None
    gamma: float | None
    mirror: bool | None
    symmetry: int | None
    appearance: Appearance | None
    refine: str | None
    elevation: tuple[float, float]
    photos_only: bool
    holdout: float
    seed: int

    def __post_init__(self) -> None:
        if not self.label.strip():
            raise InputError("the label is empty")
        for name, value, choices in (
            ("method", self.method, tuple(METHODS)),
            ("appearance", self.appearance, get_args(Appearance)),
            ("refiner", self.refine, ("none", *get_args(Kind))),
        ):
            if value is not None and value not in choices:
                raise InputError(f"unknown {name} '{value}'; choose from {', '.join(choices)}")
        for name in ("views", "parts", "symmetry", "seed"):
            if not isinstance(getattr(self, name), Integral | None):
                raise InputError(f"{name} must be a whole number, not {getattr(self, name)!r}")
        most_views = limits.MAX_VIEWS // (2 if self.method == "vdpm" else 1)
        for name, number, least, most in (
            ("views", self.views, 1, most_views),
            ("parts", self.parts, 0, limits.MAX_PARTS),
            ("gamma", self.gamma, 0, 1),
            ("symmetry", self.symmetry, 1, limits.MAX_VIEWS),
            ("holdout", self.holdout, 0, 0.5),
            ("seed", self.seed, 0, 2**32),
            ("the lowest elevation", self.elevation[0], -90, 90),
            ("the highest elevation", self.elevation[1], self.elevation[0], 90),
        ):
            if number is not None and not least <= number <= most:
                raise InputError(f"{name} must be from {least} to {most}, not {number}")
        if self.refiner:
            check_available(self.refiner)

    @property
    def refiner(self) -> Kind | None:
        """A named method is the paper's model, and gets no refiner unless one is asked for."""
        if self.refine == "deep":
            return "deep"
        return "hog" if self.refine == "hog" or (self.refine is None and self.method is None) else None

    def config(self, objects: Objects, meshes: Sequence[Mesh]) -> TrainConfig:
        """`objects` are those of the photos."""
        rendered = bool(meshes) and not self.photos_only
        method = self._method(bool(np.isfinite(objects.azimuths).any()) or rendered, bool(meshes))
        found = (
            find_symmetry(meshes) if meshes and None in (self.mirror, self.symmetry) else Symmetry(True, 1)
        )
        turns = self.symmetry or found.turns
        exact = np.count_nonzero(objects.exact_azimuths)
        all_round = (
            16
            if exact >= _OBJECTS_FOR_16_VIEWS or rendered
            else 8
            if (objects.azimuths % 90 > 0).any()
            else 4
        )
        views = 6 if method.start == "aspect" else max(round(all_round / turns), 1)
        elevations = objects.elevations[np.isfinite(objects.elevations)]
        return TrainConfig(
            self.label,
            method,
            views=self.views or views,
            parts=(12 if method.is_3d else 8) if self.parts is None else self.parts,
            mirror=found.mirror if self.mirror is None else self.mirror,
            symmetry=turns,
            appearance=self.appearance or ("linear" if method.parts == "3d springs" else "discrete"),
            elevation=float(np.mean(elevations if len(elevations) else self.elevation)),
            seed=self.seed,
            height_spread=_HEIGHT_SPREAD if len(meshes) > 1 else 0.0,
            copies=min(max(_OBJECTS_WITH_COPIES // max(len(objects), 1), 1), _MOST_COPIES),
        )

    def _method(self, has_azimuths: bool, has_meshes: bool) -> Method:
        method = METHODS[self.method or ("3d2pm" if has_meshes else "voc-vp" if has_azimuths else "voc")]
        if method.is_3d and not has_meshes:
            raise InputError(f"the {method.name} method needs meshes; name them with --cad")
        if method.start == "viewpoint" and not has_azimuths:
            raise InputError(f"the {method.name} method needs azimuths, and no '{self.label}' has one")
        if method.is_3d and self.parts == 0:
            raise InputError(f"the {method.name} method needs at least one part; voc-vp works without")
        if self.appearance not in (None, "discrete") and method.parts != "3d springs":
            raise InputError(f"{self.appearance} appearance needs the 3d2pm method, not {method.name}")
        if self.gamma is not None and method.gamma is None:
            raise InputError(f"gamma has no meaning for {method.name}, which uses the hinge loss")
        return method if self.gamma is None else replace(method, gamma=self.gamma)
