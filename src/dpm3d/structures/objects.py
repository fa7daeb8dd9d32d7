"""The objects of one image, labelled or detected, as columns of equal length."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.errors import InputError
from dpm3d.structures import poses, viewpoints

POSE_FIELDS = {
    "positions": ("x", "y", "z"),
    "rotations": ("qw", "qx", "qy", "qz"),
    "dimensions": ("size_x", "size_y", "size_z"),
}
"""The names under which tables hold these columns, a number to each."""

NO_TRACK = -1


def column(missing: object, dtype: type, shape: tuple[int, ...] = ()) -> Any:
    """A column that may be left out, or given as one value for every row. A 0 in `shape` is any length."""
    return field(default=None, metadata={"missing": missing, "dtype": dtype, "shape": shape})


@dataclass(frozen=True, eq=False)
class Objects:
    """N boxes and what is known of each. Unknown numbers are NaN. Index it like an array."""

    boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """(N, 4): x1, y1, x2, y2 in pixels."""
    labels: Array = column("", object)
    scores: Floats = column(np.nan, float)
    azimuths: Floats = column(np.nan, float)
    azimuth_tolerances: Floats = column(0.0, float)
    """How far the true azimuth may lie from `azimuths`: 0 for an exact label."""
    azimuth_confidences: Floats = column(np.nan, float)
    elevations: Floats = column(np.nan, float)
    difficult: Mask = column(False, bool)
    """Ignored in evaluation: a miss is no false negative, and a detection no false positive."""
    crowd: Mask = column(False, bool)
    """Regions of unlabelled objects: COCO's `iscrowd` and KITTI's `DontCare`."""
    truncations: Floats = column(0.0, float)
    """The fraction outside the image; VOC's yes-or-no flag is 1 or 0."""
    occlusions: Floats = column(0.0, float)
    """KITTI's levels: 0 visible, 1 partly hidden, 2 largely hidden, 3 unknown."""
    tracks: Ints = column(NO_TRACK, int)
    """A number from 0 up that one object keeps from frame to frame, or -1 (`NO_TRACK`) for none."""
    instances: Array = column("", object)
    """A name shared by all images of one physical object, or empty."""
    rolls: Floats = column(np.nan, float)
    """Degrees by which the object is turned clockwise about the line of sight."""
    positions: Floats = column(np.nan, float, (3,))
    """(N, 3): the centre of the 3D box in the camera frame (x right, y down, z ahead), in metres."""
    rotations: Floats = column(np.nan, float, (3, 3))
    """(N, 3, 3): from the object frame (x forward, y left, z up) to the camera frame."""
    dimensions: Floats = column(np.nan, float, (3,))
    """(N, 3): the 3D box's sides along the object's x, y and z, in metres."""
    mesh_poses: Floats = column(np.nan, float, (4, 4))
    """(N, 4, 4): from the axes and origin of the object's own mesh file to the camera frame, in metres."""
    extras: Array = column(None, object)
    """A CSV row's cells besides its box, label, score and viewpoint, as a dict of texts; or None."""

    def __post_init__(self) -> None:
        boxes = np.asarray(self.boxes, float)
        if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
            raise InputError(f"boxes must have shape (N, 4), not {boxes.shape}")
        object.__setattr__(self, "boxes", boxes.reshape(-1, 4))
        for spec in fields(self):
            if spec.metadata:
                object.__setattr__(self, spec.name, self._filled(spec.name, **spec.metadata))

    def _filled(self, name: str, missing: object, dtype: type, shape: tuple[int, ...]) -> Array:
        given = getattr(self, name)
        values: Array = np.asarray(missing if given is None else given, dtype)
        if values.ndim == 0:
            return np.full((len(self), *shape), values, dtype)
        fits = values.ndim == 1 + len(shape) and (0 in shape or values.shape[1:] == shape)
        if len(values) != len(self) or not fits:
            raise InputError(f"{name} has shape {values.shape}, which does not fit {len(self)} boxes")
        return values

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: ArrayLike | slice) -> Self:
        chosen = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        return replace(self, **{name: values[chosen] for name, values in self.columns().items()})

    def columns(self) -> dict[str, Any]:
        names = ["boxes", *(spec.name for spec in fields(self) if spec.metadata)]
        return {name: getattr(self, name) for name in names}

    @property
    def exact_azimuths(self) -> Mask:
        """Which rows have an azimuth that is neither missing nor coarse."""
        exact: Mask = np.isfinite(self.azimuths) & (self.azimuth_tolerances == 0)
        return exact

    @property
    def views(self) -> Array:
        """The side that the camera sees of each, such as "front-left", or "" without an azimuth."""
        return viewpoints.names_of(self.azimuths)

    def pose_fields(self) -> dict[str, Floats]:
        """The `POSE_FIELDS`, each (N,). A rotation becomes a quaternion."""
        numbers = np.hstack([self.positions, poses.quaternions_of(self.rotations), self.dimensions])
        return dict(zip(chain(*POSE_FIELDS.values()), numbers.T, strict=True))

    def labelled(self, label: str) -> Mask:
        """Which rows carry this label, whatever its case."""
        folded = label.casefold()
        return np.array([each.casefold() == folded for each in self.labels], bool)

    @classmethod
    def concatenate(cls, groups: Sequence[Self]) -> Self:
        """All rows of all groups. Per-part columns are filled out to the longest."""
        if not groups:
            return cls()
        joined = {"boxes": np.concatenate([group.boxes for group in groups])}
        for spec in fields(cls):
            if spec.metadata:
                pieces = [getattr(group, spec.name) for group in groups]
                if 0 in spec.metadata["shape"]:
                    pieces = _widened(pieces, spec.metadata["missing"])
                joined[spec.name] = np.concatenate(pieces)
        return replace(groups[0], **joined)


def _widened(pieces: list[Array], missing: float) -> list[Array]:
    width = max(piece.shape[1] for piece in pieces)
    kept = [(0, 0)] * (pieces[0].ndim - 2)
    return [
        piece
        if piece.shape[1] == width
        else np.pad(piece, [(0, 0), (0, width - piece.shape[1]), *kept], constant_values=missing)
        for piece in pieces
    ]
