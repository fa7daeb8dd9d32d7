"""What the configuration leaves open, resolved from the data of one class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dpm3d import limits
from dpm3d.errors import InputError
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.symmetry import Symmetry, find_symmetry
from dpm3d.model.model import Appearance
from dpm3d.structures.objects import Objects
from dpm3d.training.config import Round, TrainConfig
from dpm3d.training.methods import METHODS, Method

_ASPECT_VIEWS = 6
_PARTS_2D, _PARTS_3D = 8, 12


@dataclass(frozen=True)
class ClassSetup:
    label: str
    method: Method
    views: int
    """At each elevation."""
    parts: int
    """In each view of a 2D model, or on the whole object in 3D."""
    mirror: bool = True
    symmetry: int = 1
    appearance: Appearance = "discrete"
    elevations: tuple[float | None, ...] = (None,)
    """Of the views: the middle of each band, or None where nothing tells."""
    copies: int = 1
    """Of each photographed object in a round with augmentation, itself included."""
    height_spread: float = 0.0
    """The share by which a rendering may be made lower or taller."""
    renderings: int = 0
    config: TrainConfig = field(default_factory=TrainConfig)
    one_object: bool = False
    """Whether a single mesh in a stated unit stands for that very object, and not for its kind."""
    length: float | None = None
    """As the user stated it."""

    @property
    def rounds_before_validation(self) -> tuple[Round, ...]:
        schedule = self.config.schedule
        return (schedule.staged_start if self.method.staged else schedule.start) + schedule.main


def resolve_setup(
    config: TrainConfig, label: str, objects: Objects, meshes: Sequence[Mesh], length: float | None = None
) -> ClassSetup:
    """`objects` are the class's usable objects in the photos."""
    renders = bool(meshes) and not config.photos_only
    method = _method(config, label, bool(np.isfinite(objects.azimuths).any()) or renders, bool(meshes))
    one_object = len(meshes) == 1 and config.mesh_unit is not None
    asks_meshes = meshes and None in (config.mirror, config.symmetry)
    of_meshes = find_symmetry(meshes, with_colours=one_object) if asks_meshes else Symmetry(True, 1)
    symmetry = config.symmetry or of_meshes.turns
    per_turn, parts = _views_per_turn(config, objects, renders), (_PARTS_2D, _PARTS_3D)
    if config.features == "deep":
        per_turn, parts = min(per_turn, config.deep.max_views), config.deep.parts
    views = config.views or (_ASPECT_VIEWS if method.init == "aspect" else max(round(per_turn / symmetry), 1))
    most_bands = 1 if method.init == "aspect" else max(limits.MAX_VIEWS // (2 * views), 1)
    elevations, augmentation = (
        _elevations(config, objects, bool(meshes), renders, most_bands),
        config.augmentation,
    )
    return ClassSetup(
        label,
        method,
        views=views,
        parts=parts[method.is_3d] if config.parts is None else config.parts,
        mirror=of_meshes.mirror if config.mirror is None else config.mirror,
        symmetry=symmetry,
        appearance=config.appearance or ("linear" if method.parts == "3d deformations" else "discrete"),
        elevations=elevations,
        copies=min(max(augmentation.target_objects // max(len(objects), 1), 1), augmentation.max_copies),
        height_spread=augmentation.height_spread if len(meshes) > 1 else 0.0,
        renderings=_rendering_count(config, objects) if renders else 0,
        config=config,
        one_object=one_object,
        length=length,
    )


def _method(config: TrainConfig, label: str, has_azimuths: bool, has_meshes: bool) -> Method:
    method = METHODS[config.method or ("3d2pm" if has_meshes else "voc-vp" if has_azimuths else "voc")]
    if method.is_3d and not has_meshes:
        raise InputError(f"the {method.name} method needs meshes; name them with --cad")
    if method.init == "viewpoint" and not has_azimuths:
        raise InputError(f"the {method.name} method needs azimuths, and no '{label}' has one")
    if method.is_3d and config.parts == 0:
        raise InputError(f"the {method.name} method needs at least one part; voc-vp works without")
    if config.appearance not in (None, "discrete") and method.parts != "3d deformations":
        raise InputError(f"{config.appearance} appearance needs the 3d2pm method, not {method.name}")
    if config.gamma is not None and method.gamma is None:
        raise InputError(f"gamma has no meaning for {method.name}, which uses the hinge loss")
    return method if config.gamma is None else replace(method, gamma=config.gamma)


def _views_per_turn(config: TrainConfig, objects: Objects, renders: bool) -> int:
    """As many as the labels can tell apart and fill."""
    if renders or np.count_nonzero(objects.exact_azimuths) >= config.data.exact_labels_for_16_views:
        return 16
    return 8 if (objects.azimuths % 90 > 0).any() else 4


def _elevations(
    config: TrainConfig, objects: Objects, has_meshes: bool, renders: bool, most_bands: int
) -> tuple[float | None, ...]:
    """The middles of equal bands, where renderings or many labels can fill them. Otherwise the mean."""
    labelled, (low, high) = objects.elevations[np.isfinite(objects.elevations)], config.elevation
    if not renders:
        are_many = len(labelled) >= config.data.exact_labels_for_16_views
        low, high = np.percentile(labelled, [5, 95]).tolist() if are_many else (0, 0)
    if (bands := min(math.ceil((high - low) / config.init.elevation_band), most_bands)) > 1:
        return tuple(low + (band + 0.5) * (high - low) / bands for band in range(bands))
    return (
        float(np.mean(labelled if len(labelled) else config.elevation))
        if len(labelled) or has_meshes
        else None,
    )


def _rendering_count(config: TrainConfig, objects: Objects) -> int:
    """The more photos there are, the less renderings add, above all if their azimuths are exact."""
    fewest, most = config.rendering.count
    return max(most - 2 * int(objects.exact_azimuths.sum()) - len(objects) // 2, fewest)
