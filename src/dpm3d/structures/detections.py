"""What a detector finds in one image."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.errors import InputError
from dpm3d.io.images import ImageLike, read_image
from dpm3d.structures.drawing import draw_objects
from dpm3d.structures.objects import NO_TRACK, Objects, column

_NOTEBOOK_SIDE = 1024
_AZIMUTH_COLUMNS = ("azimuths", "azimuth_confidences", "azimuth_densities")


@dataclass(frozen=True, eq=False, repr=False)
class Detections(Objects):
    """Detected objects with their parts. Index it like an array: `found[found.scores > 0.5]`."""

    parts: Floats = column(np.nan, float, (0, 4))
    """(N, P, 4) part boxes, NaN where a view does not show the part. In a 3D model, index p is one place
    on the object in every view."""
    parts_3d: Floats = column(np.nan, float, (0, 3))
    """(N, P, 3) part centres in the object frame, in units of the object's largest extent. 3D models only."""
    cuboids: Floats = column(np.nan, float, (0, 2))
    """(N, 8, 2) projected corners of the 3D box, in the order of `itertools.product((-1, 1), repeat=3)`
    over x, y and z. Only where the model has a shape, or the object a rotation."""
    azimuth_densities: Floats = column(np.nan, np.float32, (0,))
    """(N, 120) probabilities of azimuths at equal steps from 0, over one period of the object's symmetry.
    Models with a refiner only."""
    image: ImageLike | None = None
    """The pixels that were searched, for drawing. After `main=True`, the image as it was given."""

    @property
    def parts_visible(self) -> Mask:
        """(N, P): whether the detection's view shows each part."""
        visible: Mask = np.isfinite(self.parts[..., 0])
        return visible

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {label}".strip() for label, count in Counter(self.labels).items())
        scores = self.scores[np.isfinite(self.scores)]
        return f"Detections({counts or 'none'}{f', best score {scores.max():.2f}' if len(scores) else ''})"

    def without_azimuths(self, labels: Sequence[str]) -> Detections:
        """With the azimuths of these labels left empty."""
        columns = {name: getattr(self, name).copy() for name in _AZIMUTH_COLUMNS}
        for values in columns.values():
            values[np.isin(self.labels, labels)] = np.nan
        return replace(self, **columns)

    def draw(self, image: ImageLike | None = None, *, parts: bool = False) -> Image.Image:
        """The detections drawn on a copy of `image`, by default the image that was searched.

        Each gets a box or 3D box, an arrow and a label, and with `parts` also its parts.
        """
        source = self.image if image is None else image
        if source is None:
            raise InputError("these detections did not keep their picture; pass it, as in draw(image)")
        return draw_objects(
            read_image(source), self, self.cuboids, self.parts if parts else self.parts[:, :0]
        )

    def to_table(self) -> Any:
        """A `pandas.DataFrame` with a row for each detection, and the columns of the CSV."""
        corners = dict(zip(("x1", "y1", "x2", "y2"), self.boxes.T, strict=True))
        columns = {"label": self.labels, **corners, "score": self.scores, **self._viewpoints()}
        return _optional("pandas").DataFrame(columns | ({"track": self.tracks} if self._has_tracks else {}))

    def to_supervision(self, class_names: Sequence[str] | None = None) -> Any:
        """A `supervision.Detections`, with viewpoints under `data`.

        Class ids are places in `class_names`, by default this image's labels in sorted order. Give the
        names to keep ids the same from frame to frame when there are several labels.
        """
        names = sorted(set(self.labels)) if class_names is None else list(class_names)
        if missing := set(self.labels).difference(names):
            raise InputError(f"class_names lacks {', '.join(sorted(missing))}")
        return _optional("supervision").Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=np.array([names.index(label) for label in self.labels], int),
            tracker_id=self.tracks.copy() if self._has_tracks else None,
            data={"class_name": self.labels.astype(str), **self._viewpoints()},
        )

    @property
    def _has_tracks(self) -> bool:
        return bool((self.tracks != NO_TRACK).any())

    def _viewpoints(self) -> dict[str, Array]:
        return {
            "azimuth": self.azimuths.copy(),
            "azimuth_confidence": self.azimuth_confidences.copy(),
            "elevation": self.elevations.copy(),
            "view": self.views.astype(str),
            "roll": self.rolls.copy(),
            **self.pose_fields(),
        }

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        if self.image is None:
            return None
        picture, stream = self.draw(), io.BytesIO()
        picture.thumbnail((_NOTEBOOK_SIDE, _NOTEBOOK_SIDE))
        picture.save(stream, "PNG")
        return stream.getvalue()


def _optional(package: str) -> ModuleType:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this conversion needs {package}: pip install {package}") from error
