"""One image's ground truth, and how boxes are matched to it."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.metrics.assignment import best_overlaps, match_greedily
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects
from dpm3d.training.data.training_image import TrainingImage

MATCH_IOU = 0.5


class GroundTruth(NamedTuple):
    objects: Objects
    ignored: Objects
    """A detection on one of these is neither a true nor a false positive."""

    @classmethod
    def of(cls, image: TrainingImage) -> GroundTruth:
        return cls(image.targets, image.non_background[image.non_background.difficult])

    def nearest(self, windows: Floats) -> tuple[Ints, Floats]:
        """The object that each box overlaps most, or -1, and that IoU."""
        return best_overlaps(windows, self.objects.boxes)

    def ignores(self, windows: Floats) -> Mask:
        regions = self.ignored.boxes
        overlaps = np.where(
            self.ignored.crowd, boxes.pairwise_ioa(windows, regions), boxes.pairwise_iou(windows, regions)
        )
        ignored: Mask = overlaps.max(axis=1, initial=0) >= MATCH_IOU
        return ignored

    def match(self, windows: Floats, iou_threshold: float) -> Ints:
        """For boxes in order of score, the object that each is the first to find, or -1."""
        return match_greedily(windows, self.objects.boxes, iou_threshold)
