"""Boxes that the user already has, matched to the pictures to search."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dpm3d.datasets import Dataset, load_results
from dpm3d.datasets.pairing import pair_pictures
from dpm3d.errors import InputError
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

_log = logging.getLogger(__name__)


def with_boxes(inputs: Dataset, boxes_file: Path) -> Dataset:
    """The inputs that the file names, in the file's order, each holding its boxes but no crowd region."""
    given = load_results(boxes_file, inputs)
    partners = pair_pictures(inputs, given)
    paired = tuple(
        replace(inputs.pictures[partner], objects=picture.objects[~picture.objects.crowd])
        for partner, picture in zip(partners, given, strict=True)
        if partner is not None
    )
    if not paired:
        raise InputError(f"{boxes_file}: names none of the input pictures")
    if len(paired) < len(given):
        _log.warning("%s: left out %d pictures that are not inputs", boxes_file, len(given) - len(paired))
    return Dataset(paired)


def warn_of_other_labels(given: Dataset, known: Iterable[str]) -> None:
    own = {label.casefold() for label in known}
    if others := [label for label in given.labels if label.casefold() not in own]:
        _log.warning("Boxes labelled %s get azimuths from a model of another label.", ", ".join(others))


def keeping_given(found: Detections, given: Objects) -> Detections:
    """Labels and scores stay the other detector's, so that its ranking is not changed."""
    return replace(
        found, labels=given.labels, scores=np.where(np.isnan(given.scores), found.scores, given.scores)
    )
