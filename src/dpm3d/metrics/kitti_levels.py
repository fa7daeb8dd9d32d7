"""KITTI's AP and AOS at its three levels, by the two passes of its evaluator."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.metrics.assignment import Pairs, pairs_over
from dpm3d.metrics.curves import non_increasing, orientation_similarity
from dpm3d.metrics.matches import Matches
from dpm3d.structures import boxes, viewpoints

RECALL_POINTS = 41
NEIGHBOURS = {"car": "van", "pedestrian": "person_sitting"}
"""KITTI's neighbouring classes: a detection on one is ignored."""


class Difficulty(NamedTuple):
    min_height: float
    max_occlusion: int
    max_truncation: float


LEVELS = {"easy": Difficulty(40, 0, 0.15), "moderate": Difficulty(25, 1, 0.3), "hard": Difficulty(25, 2, 0.5)}


@dataclass(frozen=True, eq=False)
class LevelResult:
    matches: Matches
    """From the first pass, in which each object takes its best-scored detection."""
    precision: Floats
    """At recall 0, 1/40, ..., 1."""
    similarity: Floats | None
    """Orientation similarity at the same recalls, or None where azimuths are lacking."""

    def figures(self) -> dict[str, float | None]:
        """AP and AOS in percent, from 11 and from 40 recall points."""
        has_objects = self.matches.counted_gt.any()
        return {
            f"{name}_{points}": 100 * float(curve[slots].mean())
            if curve is not None and has_objects
            else None
            for points, slots in ((11, slice(0, None, 4)), (40, slice(1, None)))
            for name, curve in (("ap", self.precision), ("aos", self.similarity))
        }


def score_levels(
    found: ObjectTable,
    truth: ObjectTable,
    label: str,
    in_ignore_region: Mask,
    iou_threshold: float,
    symmetry: int,
) -> dict[str, LevelResult]:
    """`found` is sorted by falling score; `truth` holds the label and its neighbour, in file order."""
    pairs = pairs_over(found, truth, iou_threshold)
    objects = truth.objects
    results = {}
    for name, level in LEVELS.items():
        counted_gt = (
            objects.labelled(label)
            & ~objects.difficult
            & (boxes.sizes(objects.boxes)[:, 1] > level.min_height)
            & (objects.occlusions <= level.max_occlusion)
            & (objects.truncations <= level.max_truncation)
        )
        small = np.abs(boxes.sizes(found.objects.boxes)[:, 1]) < level.min_height
        matched_gt, ignored = _first_pass(pairs, counted_gt, small, in_ignore_region)
        matches = Matches(found, truth, counted_gt, matched_gt, ignored, symmetry)
        results[name] = _second_pass(pairs, matches, small, in_ignore_region)
    return results


def _first_pass(pairs: Pairs, counted_gt: Mask, small: Mask, in_ignore_region: Mask) -> tuple[Ints, Mask]:
    pairs = pairs.take(np.lexsort((pairs.found, pairs.truth)))
    won, _ = _assign(pairs, np.ones((len(small), 1), bool))
    taken = pairs.take(won[:, 0])
    tp = taken.take(counted_gt[taken.truth] & ~small[taken.found])
    matched_gt = np.full(len(small), -1)
    matched_gt[tp.found] = tp.truth
    ignored = small | in_ignore_region
    ignored[taken.found] = True
    return matched_gt, ignored & (matched_gt < 0)


def _second_pass(pairs: Pairs, first: Matches, small: Mask, in_ignore_region: Mask) -> LevelResult:
    thresholds = _thresholds(first.scores[first.true], int(first.counted_gt.sum()))
    pairs = pairs.take(
        np.lexsort((first.found.rows[pairs.found], -pairs.ious, small[pairs.found], pairs.truth))
    )
    won, left_over = _assign(pairs, first.scores[:, None] >= thresholds)
    tp = won & (first.counted_gt[pairs.truth] & ~small[pairs.found])[:, None]
    counted = np.maximum(tp.sum(axis=0) + left_over[~small & ~in_ignore_region].sum(axis=0), 1)

    def curve(credit: Floats) -> Floats:
        return non_increasing(np.pad(credit @ tp / counted, (0, RECALL_POINTS - len(thresholds))))

    found, truth = first.found.objects, first.truth.objects
    errors = viewpoints.distance(found.azimuths[pairs.found], truth.azimuths[pairs.truth], first.symmetry)
    has_views = first.has_views and first.exact[first.counted_gt].all()
    similarity = curve(orientation_similarity(errors)) if has_views else None
    return LevelResult(first, curve(np.ones(len(errors))), similarity)


def _assign(pairs: Pairs, present: Mask) -> tuple[Mask, Mask]:
    """Give each object its first free detection, at T thresholds at once. Pairs are sorted by object.

    `present` is (detections, T). Returns the pairs made, (pairs, T), and the detections left over.
    """
    free = present.copy()
    waiting = np.ones((pairs.truth.max(initial=0) + 1, present.shape[1]), bool)
    won = np.zeros((len(pairs.truth), present.shape[1]), bool)
    for pair, (detection, truth) in enumerate(zip(pairs.found.tolist(), pairs.truth.tolist(), strict=True)):
        won[pair] = free[detection] & waiting[truth]
        free[detection] ^= won[pair]
        waiting[truth] ^= won[pair]
    return won, free


def _thresholds(falling_scores: Floats, objects: int) -> Floats:
    """The scores of the true positives whose recall is nearest to 0, 1/40, ..., 1."""
    chosen = []
    target = 0.0
    for hits, score in enumerate(falling_scores, 1):
        next_is_nearer = (hits + 1) / objects - target < target - hits / objects
        if hits == len(falling_scores) or not next_is_nearer:
            chosen.append(score)
            target += 1 / (RECALL_POINTS - 1)
    return np.array(chosen, float)
