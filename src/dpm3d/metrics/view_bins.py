"""Viewpoints judged by bin: which detections name the right one, and the confusion matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.metrics.matches import Matches
from dpm3d.structures import viewpoints


@dataclass(frozen=True, eq=False)
class ViewBins:
    centres: Floats
    """Each bin's azimuth. For an object with a symmetry, the bins share one period of it."""
    judged: Mask
    """For each ground-truth object, whether every azimuth that its label allows lies in one bin."""
    right: Mask
    """For each detection, whether it is a true positive in its object's bin."""
    confusion: Ints
    """True positives by true bin (rows) and predicted bin (columns)."""
    counts: Ints
    """True positives by true bin, with those that predict no azimuth."""

    @classmethod
    def of(cls, matches: Matches, bins: int) -> Self:
        def bin_of(azimuths: Floats, tolerances: ArrayLike = 0) -> Ints:
            return _bin_holding(azimuths * matches.symmetry, np.multiply(tolerances, matches.symmetry), bins)

        truth_bins = bin_of(matches.truth.objects.azimuths, matches.truth.objects.azimuth_tolerances)
        wanted, predicted = matches.of_matched_gt(truth_bins, -1), bin_of(matches.found.objects.azimuths)
        both = (wanted >= 0) & (predicted >= 0)
        confusion = np.bincount(wanted[both] * bins + predicted[both], minlength=bins**2).reshape(bins, bins)
        centres = np.arange(bins) * 360 / (bins * matches.symmetry)
        counts = np.bincount(wanted[wanted >= 0], minlength=bins)
        return cls(centres, truth_bins >= 0, both & (wanted == predicted), confusion, counts)

    @property
    def mppe(self) -> float | None:
        """Mean precision in pose estimation: the mean share right per true bin, skipping empty bins."""
        used = self.counts > 0
        if not self.confusion.any():
            return None
        return 100 * float(np.mean(self.confusion.diagonal()[used] / self.counts[used]))

    @property
    def accuracy(self) -> float | None:
        return 100 * float(self.confusion.trace() / self.counts.sum()) if self.confusion.any() else None


def _bin_holding(azimuths: Floats, tolerances: Floats, bins: int) -> Ints:
    """The bin that holds all of azimuth ± tolerance, or -1."""
    index = viewpoints.bin_of(np.nan_to_num(azimuths), bins)
    reach = viewpoints.distance(azimuths, index * 360 / bins) + tolerances
    return np.where(reach <= 180 / bins + 1e-9, index, -1)
