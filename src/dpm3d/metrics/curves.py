"""Precision against recall, and the two VOC rules that turn it into one figure."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Mask
from dpm3d.metrics.matches import Matches


class Curve(NamedTuple):
    """Shares from 0 to 1, by rising recall."""

    recall: Floats
    precision: Floats


def ranked_curve(
    matches: Matches, credit: Floats | Mask, recalled: Mask | None = None, among: Mask | None = None
) -> Curve:
    """Mean `credit` of the detections so far, against the share of objects `recalled` (default: found).

    `among` keeps part of the ground truth; the rest, and the detections matched to it, are ignored.
    """
    wanted = matches.counted_gt if among is None else matches.counted_gt & among
    counted = matches.false | matches.of_matched_gt(wanted, False)
    tp = (matches.true if recalled is None else recalled)[counted]
    precision = np.cumsum(credit[counted], dtype=np.float64) / np.arange(1, len(tp) + 1)
    return Curve(np.cumsum(tp) / max(int(wanted.sum()), 1), precision)


def non_increasing(precision: Floats) -> Floats:
    """The best precision at each recall or beyond."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def eleven_point_rule(curve: Curve) -> float:
    """VOC 2007's average precision, in percent."""
    steps = np.arange(11) / 10  # not 0.1 * k: 3 * 0.1 exceeds a recall of exactly 0.3
    best = np.append(non_increasing(curve.precision), 0)
    return 100 * float(best[np.searchsorted(curve.recall, steps)].mean())


def area_rule(curve: Curve) -> float:
    """The average precision of VOC 2010 and later, in percent."""
    return 100 * float((np.diff(curve.recall, prepend=0) * non_increasing(curve.precision)).sum())


def orientation_similarity(errors: Floats) -> Floats:
    """(1 + cos error) / 2 for errors in degrees, and 0 for an unknown one."""
    similarity: Floats = np.nan_to_num((1 + np.cos(np.radians(errors))) / 2)
    return similarity
