"""Which detections touch which truths."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.datasets.pool import Pool
from dpm3d.structures import boxes


class Pairs(NamedTuple):
    """Detections and truths of one picture that touch, as indices into their pools."""

    found: Ints
    truth: Ints
    overlaps: Floats

    def take(self, chosen: Mask | Ints) -> "Pairs":
        return Pairs(self.found[chosen], self.truth[chosen], self.overlaps[chosen])


def touching_pairs(
    found: Pool, truth: Pool, measure: Callable[[Floats, Floats], Floats] = boxes.pairwise_iou
) -> Pairs:
    pieces = [Pairs(np.empty(0, int), np.empty(0, int), np.empty(0))]
    truths_of = truth.by_picture()
    for picture, detections in found.by_picture().items():
        if (truths := truths_of.get(picture)) is not None:
            overlaps = measure(found.objects.boxes[detections], truth.objects.boxes[truths])
            rows, columns = np.nonzero(overlaps > 0)
            pieces.append(Pairs(detections[rows], truths[columns], overlaps[rows, columns]))
    return Pairs(*map(np.concatenate, zip(*pieces, strict=True)))


def lie_in(found: Pool, regions: Pool, overlap: float) -> Mask:
    """Which detections have more than `overlap` of their own area inside one of the regions."""
    pairs = touching_pairs(found, regions, boxes.pairwise_ioa)
    return np.isin(np.arange(len(found)), pairs.found[pairs.overlaps > overlap])
