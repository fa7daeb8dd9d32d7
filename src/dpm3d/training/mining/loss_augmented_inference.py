"""One labelled object's best placement, and the rivals to it (Pepik Algorithm 1, lines 5 and 10)."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.features.planar_image import PlanarImage
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import no_hits, window_boxes
from dpm3d.inference.local_search import crop_level, matching_levels, positions_around
from dpm3d.inference.scorer import ScoreMaps
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.loss import structured_loss

_LATENT_OVERLAP = 0.7
_LEAST_OVERLAP = 0.5
"""An object of unusual shape may overlap less than is usually asked, down to this."""
_FIT_BONUS = 0.5
"""Of two placements that score nearly the same, the one that fits the label better wins."""
_RIVAL_OVERLAP = 0.1
_ON_ANOTHER_OBJECT = 0.4
_RIVAL_SLACK = 0.3
"""A hypothesis this close to violating its margin may well do so once the weights move."""
_STEPS_AROUND = 6
_STEP_STRIDE = 2
_RIVAL_REACH = 0.4
"""Of the object's size, from its centre."""


class Placement(NamedTuple):
    level: Level
    hit: Array
    overlap: float
    merit: float
    """Its score, with what the search added: the bonus for fit, or the loss."""


class Contest(NamedTuple):
    """The structured loss, as it applies to one object."""

    image: TrainingImage
    gamma: float
    view_losses: Floats
    rivals: int


class Found(NamedTuple):
    best: Placement
    rivals: list[Placement]
    component_scores: Floats
    """Each star's best score where it fits the object."""


class _Probe(NamedTuple):
    step: int
    window: Window
    overlaps: Floats
    """(stars, height, width)."""

    def around(self, wanted: Mask) -> "_Probe":
        _, rows, columns = np.nonzero(wanted)
        top, left = int(rows.min()), int(columns.min())
        overlaps = self.overlaps[:, top : rows.max() + 1, left : columns.max() + 1]
        window = Window(self.window.x + left, self.window.y + top, overlaps.shape[2], overlaps.shape[1])
        return _Probe(self.step, window, overlaps)


def latent_search(
    miner: Miner,
    planar: PlanarImage,
    box: Floats,
    allowed: Mask,
    contest: Contest | None,
    scratch: Scratch,
) -> Found | None:
    """None if no allowed star can cover the box."""
    probes = _probes(miner, (planar.width, planar.height), box, allowed)
    attainable = max((probe.overlaps[allowed].max() for probe in probes), default=0)
    if attainable < _LEAST_OVERLAP:
        return None
    bar = min(_LATENT_OVERLAP, 0.9 * attainable)
    if not contest:
        fitting = [(probe, (probe.overlaps >= bar) & allowed[:, None, None]) for probe in probes]
        probes = [probe.around(fits) for probe, fits in fitting if fits.any()]

    best, rivals, component_scores = [], [], np.full(len(allowed), -np.inf)
    for probe in probes:
        level = crop_level(planar, miner.pyramid, miner.compiled, probe.step, probe.window, scratch)
        maps = miner.scorer.full_maps(level, probe.window, scratch)
        scores = np.where(probe.overlaps >= bar, maps.scores, -np.inf)
        component_scores = np.maximum(component_scores, scores.max(axis=(1, 2)))
        merits = np.where(allowed[:, None, None], scores + _FIT_BONUS * probe.overlaps, -np.inf)
        if merits.max() > -np.inf:
            best += _placements(miner, level, maps, probe, merits, np.array([merits.argmax()]), scratch)
        if contest:
            rivals += _rivals(miner, level, maps, probe, box, contest, scratch)
    winner = max(best, key=lambda placement: placement.merit)
    if contest:
        bar = winner.hit["score"] + contest.gamma * (1 - winner.overlap) - _RIVAL_SLACK
        rivals = sorted((rival for rival in rivals if rival.merit > bar), key=lambda rival: -rival.merit)
        rivals = rivals[: contest.rivals]
    return Found(winner, rivals, component_scores)


def _rivals(
    miner: Miner,
    level: Level,
    maps: ScoreMaps,
    probe: _Probe,
    box: Floats,
    contest: Contest,
    scratch: Scratch,
) -> list[Placement]:
    """Loss-augmented search: the highest peaks of score plus loss that lie on this object and no other."""
    losses = structured_loss(contest.gamma, probe.overlaps, contest.view_losses[:, None, None])
    merits = maps.scores + losses
    peaks = np.flatnonzero((merits == maximum_filter(merits, (1, 3, 3))) & (probe.overlaps > _RIVAL_OVERLAP))
    windows = window_boxes(miner.compiled, _hits(maps, peaks))
    peaks = peaks[contest.image.is_clear(windows, _ON_ANOTHER_OBJECT, besides=box)]
    worst = peaks[np.argsort(-merits.ravel()[peaks], kind="stable")[: contest.rivals]]
    return _placements(miner, level, maps, probe, merits, worst, scratch)


def _probes(miner: Miner, size: tuple[int, int], box: Floats, allowed: Mask) -> list[_Probe]:
    """The levels and positions near a box, with each star's overlap there."""
    fitting = round(float(np.median(matching_levels(miner.compiled, miner.pyramid, box)[allowed])))
    probes = []
    for step in range(max(fitting - _STEPS_AROUND, 0), fitting + _STEPS_AROUND + 1, _STEP_STRIDE):
        unit = miner.pyramid.stride(step)
        window = positions_around(boxes.centres(box), _RIVAL_REACH * boxes.sizes(box), unit)
        down, across = np.indices((window.height, window.width))
        corners = np.stack([across + window.x, down + window.y] * 2, axis=-1)
        windows = boxes.clip((corners + miner.compiled.components["box"][:, None, None]) * unit, *size)
        overlaps = boxes.pairwise_iou(windows.reshape(-1, 4), box[None]).reshape(windows.shape[:3])
        probes.append(_Probe(step, window, overlaps))
    return probes


def _hits(maps: ScoreMaps, flat_indices: Ints) -> Array:
    component, row, column = np.unravel_index(flat_indices, maps.scores.shape)
    hits = no_hits(len(component))
    hits["score"], hits["component"], hits["stride"] = (
        maps.scores[component, row, column],
        component,
        maps.stride,
    )
    hits["x"], hits["y"] = maps.window.x + column, maps.window.y + row
    return hits


def _placements(
    miner: Miner, level: Level, maps: ScoreMaps, probe: _Probe, merits: Floats, chosen: Ints, scratch: Scratch
) -> list[Placement]:
    hits = _hits(maps, chosen)
    miner.scorer.place_parts(maps, hits, scratch)
    rows = zip(hits, probe.overlaps.flat[chosen].tolist(), merits.flat[chosen].tolist(), strict=True)
    return [Placement(level, *row) for row in rows]
