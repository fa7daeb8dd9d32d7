"""Assigning detections to ground-truth boxes by IoU, in memory that grows with their sum, not product."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.structures import boxes

type _Measure = Callable[[Floats, Floats], Floats]
_PAIRS_PER_BLOCK = 2**18


def best_overlaps(
    found: Floats, truth: Floats, measure: _Measure = boxes.pairwise_iou
) -> tuple[Ints, Floats]:
    """For each found box, the ground-truth box that it overlaps most (-1 for none), and that overlap."""
    best, overlaps = np.full(len(found), -1), np.zeros(len(found))
    for rows in _blocks(len(found), len(truth)):
        block = np.nan_to_num(measure(found[rows], truth), copy=False)
        best[rows], overlaps[rows] = block.argmax(axis=1), block.max(axis=1)
    return np.where(overlaps > 0, best, -1), overlaps


def match_greedily(found: Floats, truth: Floats, iou_threshold: float) -> Ints:
    """VOC's rule for boxes by falling score: the ground truth of each true positive, and -1 for the rest."""
    best, ious = best_overlaps(found, truth)
    return without_duplicates(np.where(ious >= iou_threshold, best, -1))


def without_duplicates(best: Ints) -> Ints:
    """Each ground-truth index stays with the first detection that has it; later ones get -1."""
    matched = np.full(len(best), -1)
    indices, firsts = np.unique(best, return_index=True)
    matched[firsts] = indices
    return matched


def best_in_picture(
    found: ObjectTable, truth: ObjectTable, measure: _Measure = boxes.pairwise_iou
) -> tuple[Ints, Floats]:
    """`best_overlaps` within each picture, as indices into `truth`."""
    best, overlaps = np.full(len(found), -1), np.zeros(len(found))
    for rows, columns in _by_picture(found, truth):
        local, overlaps[rows] = best_overlaps(
            found.objects.boxes[rows], truth.objects.boxes[columns], measure
        )
        best[rows] = np.where(local >= 0, columns[local], -1)
    return best, overlaps


class Pairs(NamedTuple):
    """Detections and ground-truth boxes of the same picture, as indices into their tables."""

    found: Ints
    truth: Ints
    ious: Floats

    def take(self, chosen: Mask | Ints) -> Pairs:
        return Pairs(self.found[chosen], self.truth[chosen], self.ious[chosen])


def pairs_over(found: ObjectTable, truth: ObjectTable, iou_threshold: float) -> Pairs:
    pieces = [Pairs(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for rows, columns in _by_picture(found, truth):
        for block in _blocks(len(rows), len(columns)):
            ious = boxes.pairwise_iou(found.objects.boxes[rows[block]], truth.objects.boxes[columns])
            row, column = np.nonzero(ious > iou_threshold)
            pieces.append(Pairs(rows[block][row], columns[column], ious[row, column]))
    return Pairs(*map(np.concatenate, zip(*pieces, strict=True)))


def _by_picture(found: ObjectTable, truth: ObjectTable) -> Iterator[tuple[Ints, Ints]]:
    truth_of = truth.by_picture()
    return ((rows, truth_of[picture]) for picture, rows in found.by_picture().items() if picture in truth_of)


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    if columns:
        step = max(_PAIRS_PER_BLOCK // columns, 1)
        yield from (slice(start, start + step) for start in range(0, rows, step))
