"""Boxes that the user already has, matched to the pictures and frames to search."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from dpm3d.batch.frame_names import split_frame_name
from dpm3d.datasets import Dataset, Picture, load_results
from dpm3d.datasets.dataset import path_of
from dpm3d.datasets.formats.csv_headers import track_name
from dpm3d.datasets.pairing import pair_pictures
from dpm3d.errors import InputError
from dpm3d.io.video import is_video
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import NO_TRACK, POSE_FIELDS, Objects

_ESTIMATED = ("scores", "azimuths", "azimuth_confidences", "elevations", "rolls", *POSE_FIELDS, "mesh_poses")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GivenBoxes:
    inputs: Dataset
    """The inputs that the file names, in the file's order, each holding its boxes but no crowd region."""
    frames: dict[Path, dict[int, Objects]]
    """For each video, the boxes by frame number."""

    @classmethod
    def read(cls, file: Path, inputs: Dataset) -> Self:
        given = _with_track_numbers(load_results(file, inputs))
        by_source: dict[tuple[str, Path | None], list[tuple[Picture, int | None]]] = {}
        for picture, number in map(split_frame_name, given):
            boxes = replace(picture, objects=picture.objects[~picture.objects.crowd])
            by_source.setdefault((picture.name, picture.path), []).append((boxes, number))
        sources = replace(given, pictures=tuple(group[0][0] for group in by_source.values()))
        paired, frames = [], {}
        for partner, group in zip(pair_pictures(inputs, sources), by_source.values(), strict=True):
            if partner is None:
                continue
            source = inputs.pictures[partner]
            if is_video(path_of(source)):
                frames[path_of(source)] = _by_frame(file, group)
            paired.append(replace(source, objects=Objects.concatenate([each.objects for each, _ in group])))
        if not paired:
            raise InputError(f"{file}: names none of the input pictures")
        if len(paired) < len(sources):
            _log.warning("%s: left out %d pictures that are not inputs", file, len(sources) - len(paired))
        stills = (picture.objects for picture in paired if picture.path not in frames)
        for objects in itertools.chain(stills, *(each.values() for each in frames.values())):
            _check_tracks(file, objects)
        return cls(replace(inputs, pictures=tuple(paired)), frames)

    @property
    def has_tracks(self) -> bool:
        return any((picture.objects.tracks != NO_TRACK).any() for picture in self.inputs)

    def among(self, inputs: Dataset) -> Dataset:
        """Those of the inputs that have boxes, holding them, in the inputs' own order."""
        boxes = {picture.path: picture.objects for picture in self.inputs}
        named = (replace(picture, objects=boxes[picture.path]) for picture in inputs if picture.path in boxes)
        return replace(inputs, pictures=tuple(named))

    def warn_of_other_labels(self, known: Iterable[str]) -> None:
        own = {label.casefold() for label in known}
        if others := [label for label in self.inputs.labels if label.casefold() not in own]:
            _log.warning("Boxes labelled %s get azimuths from a model of another label.", ", ".join(others))


def _with_track_numbers(given: Dataset) -> Dataset:
    """Tracks that have names are numbered after those that have numbers."""
    highest = max((picture.objects.tracks.max(initial=0) for picture in given), default=0)
    numbers: dict[str, int] = defaultdict(itertools.count(highest + 1).__next__)

    def numbered(objects: Objects) -> Objects:
        names = zip(map(track_name, objects.extras), objects.tracks, strict=True)
        return replace(objects, tracks=np.array([numbers[name] if name else track for name, track in names]))

    return replace(given, pictures=tuple(replace(each, objects=numbered(each.objects)) for each in given))


def _check_tracks(file: Path, objects: Objects) -> None:
    tracked = objects[objects.tracks != NO_TRACK]
    _, rows, counts = np.unique(tracked.tracks, return_index=True, return_counts=True)
    for row in rows[counts > 1]:
        name = track_name(tracked.extras[row]) or tracked.tracks[row]
        raise InputError(
            f"{file}: track {name} has two boxes in one frame; "
            "give each object a track of its own, or rename the column"
        )


def _by_frame(file: Path, group: Sequence[tuple[Picture, int | None]]) -> dict[int, Objects]:
    """A box's frame is in its picture's name, or else in a `frame` column."""
    rows_of: dict[int, list[Objects]] = {}
    for picture, number in group:
        if number is not None:
            rows_of.setdefault(number, []).append(picture.objects)
            continue
        for row, extras in enumerate(picture.objects.extras):
            cell = (extras or {}).get("frame", "").removesuffix(".0")
            if not cell.isdecimal():
                raise InputError(
                    f"{file}: a box in {picture.name} has no frame number; "
                    f"add a 'frame' column that counts from 0, or name it like {picture.name}#000012"
                )
            rows_of.setdefault(int(cell), []).append(picture.objects[row])
    return {number: Objects.concatenate(rows) for number, rows in rows_of.items()}


def keeping_given(found: Detections, given: Objects) -> Detections:
    """All that was given, with the model's viewpoints. Given scores stay, so their ranking is unchanged."""
    # Given numbers are written in full, so the estimates are rounded here.
    estimates = {name: getattr(found, name).round(6) for name in _ESTIMATED}
    columns = given.columns()
    for name, estimate in estimates.items():
        first, second = (columns[name], estimate) if name == "scores" else (estimate, columns[name])
        columns[name] = np.where(np.isnan(first), second, first)
    columns["azimuth_tolerances"] = np.where(np.isnan(found.azimuths), given.azimuth_tolerances, 0)
    return replace(found, **columns)
