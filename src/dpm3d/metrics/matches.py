"""What became of each detection of one label, and the VOC challenge's way of deciding it."""

from dataclasses import dataclass

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.datasets.pool import Pool
from dpm3d.metrics.pairs import touching_pairs
from dpm3d.structures import viewpoints


@dataclass(frozen=True, eq=False)
class Matches:
    """The detections of one label by falling score. Each is true, false or neutral."""

    found: Pool
    truth: Pool
    demanded: Mask
    """For each truth, whether missing it costs recall."""
    partners: Ints
    """For each true detection, its index into `truth`; -1 for the others."""
    neutral: Mask
    """Detections that count neither way."""
    symmetry: int = 1

    @property
    def true(self) -> Mask:
        return self.partners >= 0

    @property
    def false(self) -> Mask:
        return ~self.true & ~self.neutral

    @property
    def scores(self) -> Floats:
        return self.found.objects.scores

    @property
    def missed(self) -> Pool:
        return self.truth[self.demanded & ~np.isin(np.arange(len(self.truth)), self.partners)]

    @property
    def has_views(self) -> bool:
        """False if the detector gives no azimuths. One that found nothing scores 0 in views too."""
        return not len(self.found) or bool(np.isfinite(self.found.objects.azimuths).any())

    @property
    def exact(self) -> Mask:
        """For each truth, whether its azimuth is known exactly."""
        return self.truth.objects.exact_azimuths

    @property
    def true_azimuths(self) -> Floats:
        return self.of_partners(self.truth.objects.azimuths, np.nan)

    @property
    def angular_errors(self) -> Floats:
        """Degrees for each true detection of an object whose azimuth is exact; NaN for the others."""
        errors = viewpoints.distance(self.found.objects.azimuths, self.true_azimuths, self.symmetry)
        return np.where(self.of_partners(self.exact, False), errors, np.nan)

    def of_partners(self, values: Array, otherwise: object) -> Array:
        """Turn a value per truth into a value per detection: its partner's, or `otherwise`."""
        picked: Array = np.append(values, np.array(otherwise, values.dtype))[self.partners]
        return picked


def match_as_voc(found: Pool, truth: Pool, forgiven: Mask, overlap: float, symmetry: int) -> Matches:
    """Each detection looks only at the truth that it overlaps most, and the best-scored one takes it."""
    pairs = touching_pairs(found, truth)
    pairs = pairs.take(pairs.overlaps >= overlap)
    pairs = pairs.take(np.lexsort((-pairs.overlaps, pairs.found)))
    nearest = pairs.take(_firsts(pairs.found))
    on_difficult = truth.objects.difficult[nearest.truth]
    claims = nearest.take(~on_difficult)
    winners = claims.take(_firsts(claims.truth))

    partners = np.full(len(found), -1)
    partners[winners.found] = winners.truth
    neutral = forgiven & (partners < 0)
    neutral[nearest.found[on_difficult]] = True
    return Matches(found, truth, ~truth.objects.difficult, partners, neutral, symmetry)


def _firsts(values: Ints) -> Ints:
    return np.unique(values, return_index=True)[1]
