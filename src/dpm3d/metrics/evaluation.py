"""Scoring a set of results against the ground truth."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.datasets import Dataset, load_results, load_split
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.datasets.pairing import pair_pictures
from dpm3d.datasets.plausibility import require_stated_sizes
from dpm3d.datasets.rows import DONT_CARE
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike
from dpm3d.limits import MAX_VIEWS
from dpm3d.metrics.assignment import best_in_picture
from dpm3d.metrics.kitti_levels import NEIGHBOURS, score_levels
from dpm3d.metrics.matches import match_as_voc
from dpm3d.metrics.notes import notes_on_inputs, notes_on_results
from dpm3d.metrics.protocols import Protocol, ProtocolName, named_protocol, usual_protocol
from dpm3d.metrics.results import LabelResult
from dpm3d.metrics.summary import Evaluation
from dpm3d.metrics.view_bins import ViewBins
from dpm3d.structures import boxes

log = logging.getLogger(__name__)


def evaluate(
    truth: Dataset | PathLike,
    detections: Dataset | PathLike,
    *,
    protocol: ProtocolName | None = None,
    label: str | Sequence[str] | None = None,
    bins: int = 8,
    symmetry: int | Mapping[str, int] = 1,
    overlap: float | None = None,
    threshold: float | Mapping[str, float] | None = None,
) -> Evaluation:
    """Score each label of the truth, or some. A truth given as a path is read at its standard test split.

    `protocol` is voc07, voc12, pascal3d or kitti, and by default follows the truth's format. `overlap`
    replaces the protocol's IoU threshold. With `symmetry` N, azimuths 360/N apart are the same view.
    With a score `threshold`, such as a model's default, precision and recall are also given there.
    `symmetry` and `threshold` may each be a mapping from labels.
    Whatever casts doubt on the figures is logged as a warning and kept in the result's `notes`.
    """
    check_settings(protocol, bins, symmetry, overlap)
    truth = load_split(truth, "test")
    require_stated_sizes(truth)
    if not isinstance(detections, Dataset):
        detections = load_results(detections, truth)
    chosen = named_protocol(protocol) if protocol else usual_protocol(truth)
    labels = truth.labels if label is None else [label] if isinstance(label, str) else label
    for name in labels if label is not None else ():
        truth.require_label(name)
    if not labels:
        raise InputError(f"{truth.source or 'the truth'} has no labelled objects to score against")

    truth_indices = pair_pictures(truth, detections)
    paired = [
        (at, picture.objects) for at, picture in zip(truth_indices, detections, strict=True) if at is not None
    ]
    evaluator = _Evaluator(
        ObjectTable.of(list(enumerate(picture.objects for picture in truth))), ObjectTable.of(paired)
    )
    results = tuple(
        replace(
            evaluator.score(name, chosen, overlap or chosen.overlap(name), bins, _of(name, symmetry) or 1),
            threshold=_of(name, threshold),
            symmetries=_of(name, truth.pictures[0].symmetries),
        )
        for name in labels
    )
    notes = (*notes_on_inputs(truth, detections, truth_indices), *notes_on_results(results))
    for note in notes:
        log.warning("%s", note)
    return Evaluation(results, truth, detections.source, notes)


def _of[Value: (int, float, Floats)](label: str, setting: Value | Mapping[str, Value] | None) -> Value | None:
    if not isinstance(setting, Mapping):
        return setting
    return {name.casefold(): value for name, value in setting.items()}.get(label.casefold())


def check_settings(
    protocol: str | None, bins: int, symmetry: int | Mapping[str, int], overlap: float | None
) -> None:
    if protocol:
        named_protocol(protocol)
    symmetries = symmetry.values() if isinstance(symmetry, Mapping) else [symmetry]
    for name, value in (("bins", bins), *(("symmetry", each) for each in symmetries)):
        if not 1 <= value <= MAX_VIEWS:
            raise InputError(f"{name} must be from 1 to {MAX_VIEWS}, not {value}")
    if overlap is not None and not 0 < overlap <= 1:
        raise InputError(f"overlap must be over 0 and at most 1, not {overlap:g}")


class _Evaluator:
    """All ground truth and detections, indexed so that scoring a label touches only its own."""

    def __init__(self, truth: ObjectTable, found: ObjectTable) -> None:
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
        in_ignore_region = (
            best_in_picture(found, crowds[crowds.objects.crowd], boxes.pairwise_ioa)[1] > overlap
        )

        neighbour = NEIGHBOURS.get(key, key) if protocol.has_levels else key
        truth = self._truth[_with_labels(self._truth_by_label, key, neighbour)]
        truth = truth[~truth.objects.crowd & ~(truth.objects.difficult & protocol.deletes_difficult)]
        levels = (
            score_levels(found, truth, label, in_ignore_region, overlap, symmetry)
            if protocol.has_levels
            else {}
        )
        matches = (
            levels["moderate"].matches
            if levels
            else match_as_voc(found, truth, in_ignore_region, overlap, symmetry)
        )
        return LabelResult(label, protocol, overlap, matches, ViewBins.of(matches, bins), levels)


def _with_labels(by_label: dict[str, Ints], *labels: str) -> Ints:
    """The members that carry any of the labels, in their order."""
    return np.unique(np.concatenate([by_label.get(label, np.empty(0, int)) for label in labels]))
