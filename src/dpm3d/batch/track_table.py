"""A row for each track of a batch, and their counts by label and view."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.formats.csv_headers import track_name
from dpm3d.datasets.rows import number_text
from dpm3d.datasets.spreadsheet import as_text_cell, csv_line
from dpm3d.datasets.writing import path_from
from dpm3d.io.files import atomic_write
from dpm3d.structures import viewpoints
from dpm3d.structures.objects import NO_TRACK


class _Sighting(NamedTuple):
    frame: int | None
    time: float | None
    azimuth: float


@dataclass
class _Track:
    first: _Sighting
    last: _Sighting
    labels: Counter[str] = field(default_factory=Counter)
    degrees: Counter[int] = field(default_factory=Counter)
    """How often it had each azimuth, which stays small however long the track."""

    @property
    def label(self) -> str:
        return self.labels.most_common(1)[0][0]

    @property
    def azimuth(self) -> float:
        """The circular median."""
        if not self.degrees:
            return math.nan
        degrees, counts = np.array(list(self.degrees.items())).T
        return float(degrees[(viewpoints.distance(degrees[:, None], degrees) @ counts).argmin()])

    @property
    def view(self) -> str:
        return str(viewpoints.names_of(np.array([self.azimuth]))[0])


class TrackTable:
    def __init__(self) -> None:
        self._tracks: dict[tuple[Path, str], _Track] = {}

    def add(self, source: Path, picture: Picture) -> None:
        """Take the next frame of a video or folder."""
        objects = picture.objects
        for row in np.flatnonzero(objects.tracks != NO_TRACK):
            now = _Sighting(picture.frame, picture.time, round(objects.azimuths.item(row), 1) % 360)
            name = track_name(objects.extras[row]) or str(objects.tracks[row])
            track = self._tracks.setdefault((source, name), _Track(now, now))
            track.last = now
            track.labels[objects.labels[row]] += 1
            if math.isfinite(now.azimuth):
                track.degrees[round(now.azimuth) % 360] += 1

    def counts(self) -> list[str]:
        """A line for each label, such as "car: 3 tracks (2 rear, 1 front-left)"."""
        views_of: dict[str, Counter[str]] = {}
        for track in self._tracks.values():
            views_of.setdefault(track.label, Counter())[track.view] += 1
        lines = []
        for label, views in sorted(views_of.items()):
            listed = ", ".join(f"{count} {view}" for view, count in views.most_common() if view)
            total = f"{views.total()} track{'s' * (views.total() != 1)}"
            lines.append(f"{label}: {total} ({listed})" if listed else f"{label}: {total}")
        return lines or ["No tracks."]

    def save(self, path: Path) -> None:
        ends = [f"{end}_{name}" for name in _Sighting._fields for end in ("first", "last")]
        with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
            stream.write(csv_line(["source", "track", "label", "frames", *ends, "azimuth", "view"]))
            for (source, name), track in self._tracks.items():
                texts = path_from(path.parent.resolve(), source), name, track.label
                at_ends = (value for pair in zip(track.first, track.last, strict=True) for value in pair)
                numbers = track.labels.total(), *at_ends, track.azimuth
                stream.write(csv_line([*map(as_text_cell, texts), *map(_cell, numbers), track.view]))


def _cell(number: float | None) -> str:
    return "" if number is None or math.isnan(number) else number_text(number)
