"""From each frame's detections to tracks with steady headings, in constant memory."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.inference.refiner.azimuth_density import soft_targets
from dpm3d.model.model import Model
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import NO_TRACK
from dpm3d.tracking.headings import HeadingFilter
from dpm3d.tracking.poses import with_pose
from dpm3d.tracking.positions import PositionSmoother

LOOKAHEAD = 100
"""The frames that a recording's results wait for."""
_MIN_FRAMES, _MIN_SECONDS = 3, 0.25
"""A track with less of both is a flicker."""
_REMEMBERED_GAPS = 5
"""Another tracker may bridge gaps this many times as long as ours."""
_AZIMUTH_TOLERANCE = 25.0
"""Of a model that gives an azimuth without a density."""


class _Frame(NamedTuple):
    step: int
    found: Detections
    identities: Ints


@dataclass
class _Track:
    positions: PositionSmoother
    first_step: int
    symmetry: int
    headings: HeadingFilter = field(default_factory=HeadingFilter)
    last_step: int = 0
    strong_frames: int = 0
    weak_frames: int = 0
    number: int = NO_TRACK


@dataclass
class Tracker:
    """Follows the objects of one sequence. A step is the time from one searched frame to the next."""

    rate: float
    """Steps in a second."""
    models: Sequence[Model] = ()
    """Those that made the detections, for their symmetries and thresholds."""
    lookahead: int = 0
    """With 0, a frame's result comes before the next frame is taken."""
    associates: bool = True
    """Otherwise the detections bring their own track numbers."""
    drops_flickers: bool = False
    """Needs a lookahead."""
    has_weak: bool = False
    """As in ByteTrack, detections under their model's threshold then prolong tracks, but make none."""
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    """Several sequences may share these."""

    def __post_init__(self) -> None:
        from dpm3d.tracking.association import Associator  # Norfair is slow to import

        self._associator = Associator(self.rate)
        self._tracks: dict[int, _Track] = {}
        self._first_step = self._last_step = -1

    def follow(self, frames: Iterable[tuple[int, Detections]]) -> Iterator[Detections]:
        """A result for each frame. Each comes with its step, counted from 0, which must rise."""
        window: list[_Frame] = []
        block = max(self.lookahead, 1)  # so each frame is in only two backward passes
        for step, found in frames:
            window.append(self._identified(step, found))
            if len(window) == block + self.lookahead:
                yield from self._smoothed(window, block)
                self._forget_before(window[block - 1].step - _REMEMBERED_GAPS * self._associator.max_gap)
                del window[:block]
        yield from self._smoothed(window, len(window))

    def _identified(self, step: int, found: Detections) -> _Frame:
        if self._first_step < 0:
            self._first_step = step
        identities, is_weak = found.tracks, np.zeros(len(found), bool)
        if self.has_weak:
            is_weak = ~np.any(
                [found.labelled(each.label) & (found.scores > each.threshold) for each in self.models], axis=0
            )
        if self.associates:
            identities = self._associator.update(found, is_weak, step - self._last_step)
        self._last_step = step
        for identity, label, weak in zip(identities, found.labels, is_weak, strict=True):
            if identity not in self._tracks:
                self._tracks[identity] = _Track(PositionSmoother(self.rate), step, self._symmetry(label))
            track = self._tracks[identity]
            track.last_step = step
            track.strong_frames += not weak
            track.weak_frames += weak
        return _Frame(step, found, identities)

    def _symmetry(self, label: str) -> int:
        """A given box may have a label that no model has."""
        own = [model for model in self.models if model.label.casefold() == label.casefold()]
        return min((model.symmetry for model in own or self.models), default=1)

    def _forget_before(self, step: int) -> None:
        self._tracks = {
            identity: track for identity, track in self._tracks.items() if track.last_step >= step
        }

    def _smoothed(self, window: list[_Frame], count: int) -> Iterator[Detections]:
        """The results of the window's first `count` frames."""
        if not window:
            return
        sizes = [len(frame.found) for frame in window]
        starts = np.cumsum([0, *sizes])
        steps = np.repeat([frame.step for frame in window], sizes)
        identities = np.concatenate([frame.identities for frame in window])
        found = Detections.concatenate([frame.found for frame in window])
        azimuths, positions = found.azimuths.copy(), found.positions.copy()
        for identity in dict.fromkeys(identities[: starts[count]]):
            track, own = self._tracks[identity], identities == identity
            if identity == NO_TRACK:
                continue
            if self.associates:
                found.tracks[own] = self._number(track)
            rows = np.flatnonzero(own & np.isfinite(azimuths))
            if len(due := rows[rows < starts[count]]):
                densities = _densities(found[rows], track.symmetry)
                phases, found.azimuth_confidences[due] = track.headings.advance(
                    steps[rows], densities, len(due)
                )
                azimuths[due] = phases / track.symmetry
            rows = np.flatnonzero(own & np.isfinite(positions).all(axis=1))
            if len(due := rows[rows < starts[count]]):
                positions[due] = track.positions.advance(steps[rows], positions[rows], len(due))
        found = with_pose(found, azimuths, positions)
        is_kept = (found.tracks != NO_TRACK) | (not self.associates)
        for frame, start, stop in zip(window[:count], starts, starts[1:], strict=False):
            yield replace(found[start + np.flatnonzero(is_kept[start:stop])], image=frame.found.image)

    def _number(self, track: _Track) -> int:
        is_cut_short = track.first_step == self._first_step or track.last_step == self._last_step
        is_exempt = not self.drops_flickers or (is_cut_short and not track.weak_frames)
        needed = 1 if is_exempt else min(_MIN_FRAMES, _MIN_SECONDS * self.rate)
        if track.number == NO_TRACK and track.strong_frames >= needed:
            track.number = next(self.numbers)
        return track.number


def _densities(found: Detections, symmetry: int) -> Floats:
    densities = soft_targets(found.azimuths, np.full(len(found), _AZIMUTH_TOLERANCE / symmetry), symmetry)
    if found.azimuth_densities.size:
        return np.where(np.isnan(found.azimuth_densities), densities, found.azimuth_densities)
    return densities
