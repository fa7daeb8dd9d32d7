"""What became of each detection of one label, and the VOC challenge's way of deciding it."""

from dataclasses import dataclass

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.metrics.assignment import best_in_picture, without_duplicates
from dpm3d.structures import viewpoints


@dataclass(frozen=True, eq=False)
class Matches:
    """The detections of one label by falling score. Each is a true or false positive, or is ignored."""

    found: ObjectTable
    truth: ObjectTable
    counted_gt: Mask
    """For each ground-truth object, whether it counts for recall; the others are ignored."""
    matched_gt: Ints
    """For each true positive, its index into `truth`; -1 for the others."""
    ignored: Mask
    """Detections that count neither way, such as those in ignore regions."""
    symmetry: int = 1

    @property
    def true(self) -> Mask:
        """The true positives."""
        return self.matched_gt >= 0

    @property
    def false(self) -> Mask:
        """The false positives."""
        return ~self.true & ~self.ignored

    @property
    def scores(self) -> Floats:
        return self.found.objects.scores

    @property
    def missed(self) -> ObjectTable:
        return self.truth[self.counted_gt & ~np.isin(np.arange(len(self.truth)), self.matched_gt)]

    @property
    def has_views(self) -> bool:
        """False if the detector gives no azimuths. One that found nothing scores 0 in views too."""
        return not len(self.found) or bool(np.isfinite(self.found.objects.azimuths).any())

    @property
    def exact(self) -> Mask:
        """For each ground-truth object, whether its azimuth is known exactly."""
        return self.truth.objects.exact_azimuths

    @property
    def true_azimuths(self) -> Floats:
        return self.of_matched_gt(self.truth.objects.azimuths, np.nan)

    @property
    def angular_errors(self) -> Floats:
        """Degrees for each true positive on an object whose azimuth is exact; NaN for the others."""
        errors = viewpoints.distance(self.found.objects.azimuths, self.true_azimuths, self.symmetry)
        return np.where(self.of_matched_gt(self.exact, False), errors, np.nan)

    def of_matched_gt(self, values: Array, otherwise: object) -> Array:
        """For each detection, the value of its matched ground truth, or `otherwise`."""
        picked: Array = np.append(values, np.array(otherwise, values.dtype))[self.matched_gt]
        return picked


def match_as_voc(
    found: ObjectTable, truth: ObjectTable, in_ignore_region: Mask, iou_threshold: float, symmetry: int
) -> Matches:
    """Each detection looks only at the ground truth of highest IoU, and the best-scored one takes it."""
    best, ious = best_in_picture(found, truth)
    best[ious < iou_threshold] = -1
    on_difficult = np.append(truth.objects.difficult, False)[best]
    matched_gt = without_duplicates(np.where(on_difficult, -1, best))
    ignored = on_difficult | (in_ignore_region & (matched_gt < 0))
    return Matches(found, truth, ~truth.objects.difficult, matched_gt, ignored, symmetry)
