"""Sentences on what casts doubt on an evaluation's figures."""

from collections.abc import Iterator

import numpy as np

from dpm3d import boxes
from dpm3d.datasets import Dataset
from dpm3d.metrics.conventions import convention_fault
from dpm3d.metrics.kitti_levels import SLOTS
from dpm3d.metrics.results import LabelResult


def notes_on_inputs(truth: Dataset, detections: Dataset, partners: list[int | None]) -> Iterator[str]:
    strays = [picture for picture, partner in zip(detections, partners, strict=True) if partner is None]
    if strays:
        yield (
            f"{sum(len(picture.objects) for picture in strays)} detections in {len(strays)} pictures "
            f"that the truth does not have were not scored, such as {strays[0].name!r}."
        )
    absent = sorted(set(range(len(truth))).difference(partners))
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


def notes_on_result(result: LabelResult) -> Iterator[str]:
    matches, label = result.matches, repr(result.label)
    if not len(matches.found):
        return
    if unscored := np.isneginf(matches.scores).sum():
        yield f"{unscored} detections of {label} have no score, and rank last in the order given."
    if result.levels and 0 < result.objects < SLOTS:
        yield (
            f"KITTI's AP and AOS cannot reach 100 with under {SLOTS} objects, and {label} has "
            f"{result.objects}; the protocol voc12 suits small sets."
        )
    coarse = matches.demanded & np.isfinite(matches.truth.objects.azimuths) & ~result.views.judged
    if matches.has_views and coarse.any():
        yield (
            f"{coarse.sum()} azimuths of {label} are too coarse for {len(result.bin_counts)} bins, and are "
            "left out of the view figures. Front, left, rear and right need 4 bins."
        )
    if fault := convention_fault(matches.true_azimuths, matches.found.objects.azimuths, matches.symmetry):
        yield f"The azimuths of {label} seem to {fault}. Ours is 0 at the front and 90 at the left side."
