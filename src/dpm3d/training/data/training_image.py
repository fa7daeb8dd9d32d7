"""A training image: a file, its labels, and the transform to apply on reading it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from dpm3d.arrays import Floats, Mask, Pixels
from dpm3d.features.input_image import InputImage
from dpm3d.io.images import read_image
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.training.data.feature_cache import CachedImage

_MAX_IOA_WITH_CROWD = 0.3
_CLOSE_UP_PERIOD = 5


@dataclass(frozen=True, eq=False)
class TrainingImage:
    path: Path
    size: tuple[int, int]
    targets: Objects
    """The objects to learn from."""
    non_background: Objects
    """The targets, and the ignored objects and regions, which are marked difficult."""
    other_boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """Of the objects with other labels, as in the stored image."""
    number: int = 0
    """Its index among the images of all classes."""
    held_out: bool = False
    is_negative: bool = False
    """Given as a picture without the object, so that no hit in it is taken for an unlabelled one."""
    rendered: bool = False
    turntable: int | None = None
    """Shared by renderings of one mesh from all sides, whose parts are placed jointly."""
    flipped: bool = False
    quarter_turns: int = 0
    warp: Floats | None = None
    """(2, 3): the affine map that is applied last."""
    feature_cache: Path | None = None
    """The folder for its deep feature maps."""

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def is_excerpt(self) -> bool:
        """Most renderings stand for a piece of a scene. The others teach close-ups, which have a frame."""
        return self.rendered and self.number % _CLOSE_UP_PERIOD != 0

    def load(self) -> InputImage:
        image = InputImage(self.size, self._read, self.is_excerpt)
        is_turned = self.quarter_turns or (self.warp is not None and self.warp[0, 1] != 0)
        if self.feature_cache is None or is_turned:
            return image
        return CachedImage(image, self.path, self.feature_cache / str(self.number), self.flipped)

    def _read(self) -> Pixels:
        pixels = np.rot90(read_image(self.path), self.quarter_turns)
        pixels = pixels[:, ::-1] if self.flipped else pixels
        if self.warp is not None:
            warped = cv2.warpAffine(pixels, self.warp, self.size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
            pixels = np.asarray(warped, np.uint8)
        return pixels

    def mirrored(self) -> Self:
        targets, non_background = (
            replace(
                objects,
                boxes=boxes.mirror(objects.boxes, self.size[0]),
                azimuths=viewpoints.mirror(objects.azimuths),
                rolls=-objects.rolls,
            )
            for objects in (self.targets, self.non_background)
        )
        return replace(self, targets=targets, non_background=non_background, flipped=not self.flipped)

    def distorted(self, tilt: float, across: float, down: float) -> Self:
        """Tilted by so many degrees, then stretched. Boxes move and stretch, and stay upright."""
        stretch = np.array([across, down])
        warp = stretch[:, None] * cv2.getRotationMatrix2D((self.size[0] / 2, self.size[1] / 2), tilt, 1)
        width, height = np.rint(stretch * self.size).astype(int).tolist()

        def moved(objects: Objects) -> Objects:
            centres = boxes.centres(objects.boxes) @ warp[:, :2].T + warp[:, 2]
            placed = boxes.from_centres(centres, boxes.sizes(objects.boxes) * stretch)
            return replace(objects, boxes=boxes.clip(placed, width, height))

        return replace(
            self,
            size=(width, height),
            targets=moved(self.targets),
            non_background=moved(self.non_background),
            warp=warp,
        )

    def rotated(self, quarters: int) -> Self:
        """A negative image turned by quarters, which gives new negatives. Other images stay upright.

        So do those with cached features, which a turn would have to compute again.
        """
        if not self.is_negative or self.feature_cache:
            return self
        width, height = self.size
        return replace(self, size=(height, width) if quarters % 2 else self.size, quarter_turns=quarters % 4)

    def is_clear(self, windows: Floats, iou: float, besides: Floats | None = None) -> Mask:
        """Which windows lie outside crowds, and have less than this IoU with every object `besides` one."""
        crowd = self.non_background.crowd
        others = self.non_background.boxes[~crowd]
        if besides is not None:
            others = others[~np.isclose(others, besides).all(axis=1)]
        on_object = boxes.pairwise_iou(windows, others) >= iou
        in_crowd = boxes.pairwise_ioa(windows, self.non_background.boxes[crowd]) >= _MAX_IOA_WITH_CROWD
        return np.asarray(~np.hstack([on_object, in_crowd]).any(axis=1))
