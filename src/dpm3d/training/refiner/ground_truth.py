"""What a picture's labels say of a box."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.datasets.rows import DONT_CARE
from dpm3d.datasets.usable import skip_reasons
from dpm3d.metrics.assignment import best_overlaps, match_greedily
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects

LOOSE_FIT = 0.5


class Truth(NamedTuple):
    objects: Objects
    """Those to learn."""
    excused: Objects
    """Those on which a detection is neither right nor wrong."""

    @classmethod
    def of(cls, labelled: Objects, label: str, size: tuple[int, int] | None) -> "Truth":
        own, usable = labelled.labelled(label), skip_reasons(labelled, size) == ""
        unnamed = labelled.crowd & (labelled.labelled(DONT_CARE) | labelled.labelled(""))
        finite = np.isfinite(labelled.boxes).all(axis=1)
        return cls(labelled[own & usable], labelled[(own | unnamed) & ~usable & finite])

    def nearest(self, windows: Floats) -> tuple[Ints, Floats]:
        """The object that each box overlaps most, or -1, and that overlap."""
        return best_overlaps(windows, self.objects.boxes)

    def excuses(self, windows: Floats) -> Mask:
        regions = self.excused.boxes
        shares = np.where(
            self.excused.crowd, boxes.pairwise_ioa(windows, regions), boxes.pairwise_iou(windows, regions)
        )
        excused: Mask = shares.max(axis=1, initial=0) >= LOOSE_FIT
        return excused

    def claims(self, windows: Floats, overlap: float) -> Ints:
        """For boxes in order of merit, the object that each is the first to find, or -1."""
        return match_greedily(windows, self.objects.boxes, overlap)
