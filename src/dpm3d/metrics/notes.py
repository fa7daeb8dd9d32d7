"""Sentences on what casts doubt on an evaluation's figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.datasets import Dataset
from dpm3d.metrics.kitti_levels import RECALL_POINTS
from dpm3d.metrics.results import LabelResult
from dpm3d.structures import boxes, viewpoints

_MIN_PAIRS = 8
_MAX_PAIRS = 2000
_OUTLIER = 45.0
"""Errors are capped here, so that a few front-rear mix-ups do not hide the pattern of the rest."""


def notes_on_inputs(truth: Dataset, detections: Dataset, truth_indices: list[int | None]) -> Iterator[str]:
    strays = [picture for picture, index in zip(detections, truth_indices, strict=True) if index is None]
    if strays:
        yield (
            f"{sum(len(picture.objects) for picture in strays)} detections in {len(strays)} pictures "
            f"that the truth does not have were not scored, such as {strays[0].name!r}."
        )
    absent = sorted(set(range(len(truth))).difference(truth_indices))
    if absent and detections.format != "voc-results":  # that format cannot list a picture with no detection
        yield (
            f"{len(absent)} of the truth's {len(truth)} pictures are not in the results, such as "
            f"{truth.pictures[absent[0]].name!r}; their objects count as missed."
        )
    known = {label.casefold() for label in truth.labels}
    if unknown := [label for label in detections.labels if label.casefold() not in known]:
        yield f"Labels that the truth does not have were not scored: {', '.join(map(repr, unknown))}."
    for dataset, role in ((truth, "the truth"), (detections, "the results")):
        if inverted := [picture for picture in dataset if (boxes.sizes(picture.objects.boxes) < 0).any()]:
            yield (
                f"{len(inverted)} pictures of {role} have an inverted box, which matches nothing, such as "
                f"{inverted[0].name!r}. A box is x1, y1, x2, y2, not a corner and a size."
            )


def notes_on_results(results: Sequence[LabelResult]) -> Iterator[str]:
    attempted = [result for result in results if len(result.matches.found)]
    if unscored := sum(np.isneginf(result.matches.scores).sum() for result in attempted):
        yield f"{unscored} detections have no score, and rank last in the order given."
    if few := [
        repr(result.label) for result in attempted if result.levels and 0 < result.objects < RECALL_POINTS
    ]:
        yield (
            f"KITTI's AP and AOS cannot reach 100 with under {RECALL_POINTS} objects, "
            f"as for {', '.join(few)}; the protocol voc12 suits small sets."
        )
    if coarse := sum(_too_coarse(result) for result in attempted if result.matches.has_views):
        yield (
            f"{coarse} azimuths of the truth are too coarse for {len(results[0].bin_counts)} bins, and are "
            "left out of the view figures. Front, left, rear and right need 4 bins."
        )
    for result in attempted:
        matches = result.matches
        if fault := convention_fault(matches.true_azimuths, matches.found.objects.azimuths, matches.symmetry):
            yield (
                f"The azimuths of {result.label!r} seem to {fault}. "
                "Azimuth 0 must see the front, and 90 the left side."
            )


def _too_coarse(result: LabelResult) -> int:
    labelled = result.matches.counted_gt & np.isfinite(result.matches.truth.objects.azimuths)
    return int(np.sum(labelled & ~result.views.judged))


def convention_fault(true: Floats, predicted: Floats, symmetry: int = 1) -> str | None:
    """Describe the constant offset or mirrored sign that would explain most of the error, if one does."""
    known = np.flatnonzero(np.isfinite(true) & np.isfinite(predicted))
    known = known[:: 1 + len(known) // _MAX_PAIRS]
    true, predicted = true[known], predicted[known]
    if len(known) < _MIN_PAIRS or np.ptp(predicted) == 0:
        return None
    offsets = np.arange(-180 / symmetry, 180 / symmetry) + 1
    shifted = _capped_error(predicted, true + offsets[:, None], symmetry)
    mirrored = _capped_error(predicted, offsets[:, None] - true, symmetry)
    error = float(_capped_error(predicted, true, symmetry))
    best = min(shifted.min(), mirrored.min())
    if best > 0.6 * error or error - best < 5:
        return None
    if shifted.min() <= mirrored.min():
        return f"have a constant offset of about {offsets[shifted.argmin()]:+.0f}° from the truth"
    return f"be mirrored: about {offsets[mirrored.argmin()]:.0f}° minus the truth"


def _capped_error(predicted: Floats, expected: Floats, symmetry: int) -> Floats:
    error: Floats = np.minimum(viewpoints.distance(predicted, expected, symmetry), _OUTLIER).mean(axis=-1)
    return error
