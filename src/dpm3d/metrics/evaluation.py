"""Scoring a set of results against the truth."""

import logging
from dataclasses import replace

import numpy as np

from dpm3d.arrays import Ints
from dpm3d.datasets import Dataset, default_split, load_dataset, load_results
from dpm3d.datasets.pairing import pair_pictures
from dpm3d.datasets.pool import Pool
from dpm3d.datasets.rows import DONT_CARE
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike
from dpm3d.limits import MAX_VIEWS
from dpm3d.metrics.kitti_levels import NEIGHBOURS, score_levels
from dpm3d.metrics.matches import match_as_voc
from dpm3d.metrics.notes import notes_on_inputs, notes_on_results
from dpm3d.metrics.pairs import lie_in
from dpm3d.metrics.protocols import Protocol, named_protocol, usual_protocol
from dpm3d.metrics.results import LabelResult
from dpm3d.metrics.summary import Evaluation
from dpm3d.metrics.view_bins import ViewBins

log = logging.getLogger(__name__)


def evaluate(
    truth: Dataset | PathLike,
    detections: Dataset | PathLike,
    *,
    protocol: str | None = None,
    label: str | None = None,
    bins: int = 8,
    symmetry: int = 1,
    overlap: float | None = None,
) -> Evaluation:
    """Score each label of the truth, or one. A truth given as a path is read at its standard test split.

    `protocol` is voc07, voc12, pascal3d or kitti, and by default follows the truth's format. `overlap`
    replaces the protocol's own. With `symmetry` N, azimuths 360/N apart are the same view.
    Whatever casts doubt on the figures is logged as a warning and kept in the result's `notes`.
    """
    check_settings(protocol, bins, symmetry, overlap)
    if not isinstance(truth, Dataset):
        truth = load_dataset(truth, default_split(truth, "test"))
    if not isinstance(detections, Dataset):
        detections = load_results(detections, truth)
    chosen = named_protocol(protocol) if protocol else usual_protocol(truth)
    if label is not None:
        truth.require_label(label)
    elif not truth.labels:
        raise InputError(f"{truth.source or 'the truth'} has no labelled objects to score against")

    partners = pair_pictures(truth, detections)
    paired = [
        (at, picture.objects) for at, picture in zip(partners, detections, strict=True) if at is not None
    ]
    scorer = _Scorer(Pool.of(list(enumerate(picture.objects for picture in truth))), Pool.of(paired))
    results = tuple(
        scorer.score(name, chosen, overlap or chosen.overlap(name), bins, symmetry)
        for name in (truth.labels if label is None else [label])
    )
    notes = (*notes_on_inputs(truth, detections, partners), *notes_on_results(results))
    for note in notes:
        log.warning("%s", note)
    return Evaluation(results, truth, detections.source, notes)


def check_settings(protocol: str | None, bins: int, symmetry: int, overlap: float | None) -> None:
    if protocol:
        named_protocol(protocol)
    for name, value in (("bins", bins), ("symmetry", symmetry)):
        if not 1 <= value <= MAX_VIEWS:
            raise InputError(f"{name} must be from 1 to {MAX_VIEWS}, not {value}")
    if overlap is not None and not 0 < overlap <= 1:
        raise InputError(f"overlap must be over 0 and at most 1, not {overlap:g}")


class _Scorer:
    """All truths and detections, indexed so that scoring a label touches only its own."""

    def __init__(self, truth: Pool, found: Pool) -> None:
        found = found[~found.objects.crowd]
        scores = np.where(np.isnan(found.objects.scores), -np.inf, found.objects.scores)
        found = replace(found, objects=replace(found.objects, scores=scores))
        self._found = found[np.argsort(-scores, kind="stable")]
        self._truth = truth
        self._found_by_label = self._found.by_label()
        self._truth_by_label = truth.by_label()

    def score(self, label: str, protocol: Protocol, overlap: float, bins: int, symmetry: int) -> LabelResult:
        key = label.casefold()
        found = self._found[_with_labels(self._found_by_label, key)]
        crowds = self._truth[_with_labels(self._truth_by_label, key, DONT_CARE.casefold(), "")]
        forgiven = lie_in(found, crowds[crowds.objects.crowd], overlap)

        neighbour = NEIGHBOURS.get(key, key) if protocol.has_levels else key
        truth = self._truth[_with_labels(self._truth_by_label, key, neighbour)]
        truth = truth[~truth.objects.crowd & ~(truth.objects.difficult & protocol.deletes_difficult)]
        levels = score_levels(found, truth, label, forgiven, overlap, symmetry) if protocol.has_levels else {}
        matches = (
            levels["moderate"].matches if levels else match_as_voc(found, truth, forgiven, overlap, symmetry)
        )
        return LabelResult(label, protocol, overlap, matches, ViewBins.of(matches, bins), levels)


def _with_labels(by_label: dict[str, Ints], *labels: str) -> Ints:
    """The members that carry any of the labels, in their order."""
    return np.unique(np.concatenate([by_label.get(label, np.empty(0, int)) for label in labels]))
