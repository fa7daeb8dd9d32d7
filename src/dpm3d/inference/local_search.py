"""Search around one known box, computing features only for the crops of the levels that it needs.

`latent_search` finds the best hypothesis that overlaps the box (Pepik Algorithm 1, line 5). `best_hit_at`
is a cheaper search that stays at the box's centre and size.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.features.input_image import InputImage
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import best_first, joined, no_hits
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.inference.scorer import ScoreMaps
from dpm3d.model.compiled import PART_SIZE
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes

_LATENT_IOU = 0.7
"""The IoU with the box that a latent positive needs, as in voc-release5."""
_MIN_ATTAINABLE_IOU = 0.5
"""A box of unusual aspect gets a lower IoU threshold, but some window must reach this."""
_IOU_WEIGHT = 0.5
"""Times the IoU, added to the score: of two hypotheses that score alike, the better localised one wins."""
_OCTAVE_RADIUS, _OCTAVE_STEP = 0.6, 0.2
_SHARED_LEVEL_OCTAVES = 0.3
_POSITION_RADIUS = 0.4
"""From the box's centre, as a fraction of its size."""


class Hypothesis(NamedTuple):
    """A component and its parts, placed near a known box."""

    level: Level
    hit: Array
    iou: float
    augmented_score: float
    """The score plus what the search added to it: the IoU term, or the loss."""


class LatentResult(NamedTuple):
    best: Hypothesis
    competitors: list[Hypothesis]
    component_scores: Floats
    """Each component's best score among its windows that reach the IoU threshold."""


class _Region(NamedTuple):
    """The positions to search on one level."""

    level_index: int
    window: Window
    ious: Floats
    """(components, height, width): each root window's IoU with the box."""

    def cropped_to(self, mask: Mask) -> _Region:
        _, rows, columns = np.nonzero(mask)
        top, left = int(rows.min()), int(columns.min())
        ious = self.ious[:, top : rows.max() + 1, left : columns.max() + 1]
        window = Window(self.window.x + left, self.window.y + top, ious.shape[2], ious.shape[1])
        return _Region(self.level_index, window, ious)


class ScoredRegion(NamedTuple):
    """Scores and IoUs near the box on one level. It is valid until the next level is scored."""

    prepared: PreparedModel
    level: Level
    maps: ScoreMaps
    ious: Floats
    scratch: Scratch

    def hypotheses(self, augmented_scores: Floats, flat_indices: Ints) -> list[Hypothesis]:
        """The hypotheses at these indices into (components, height, width), with their parts placed."""
        hits = self.maps.hits_at(flat_indices)
        self.prepared.scorer.place_parts(self.maps, hits, self.scratch)
        ious, scores = self.ious.flat[flat_indices].tolist(), augmented_scores.flat[flat_indices].tolist()
        return [Hypothesis(self.level, *row) for row in zip(hits, ious, scores, strict=True)]


def latent_search(
    prepared: PreparedModel,
    image: InputImage,
    box: Floats,
    allowed: Mask,
    scratch: Scratch,
    find_competitors: Callable[[ScoredRegion], list[Hypothesis]] | None = None,
) -> LatentResult | None:
    """The best hypothesis of an `allowed` component that overlaps the box, or None if none can overlap it.

    `find_competitors` sees every level's scores, including those of windows that overlap the box less.
    """
    regions = _regions_near(prepared, image.size, box, allowed)
    attainable = max((region.ious[allowed].max() for region in regions), default=0)
    if attainable < _MIN_ATTAINABLE_IOU:
        return None
    min_iou = min(_LATENT_IOU, 0.9 * attainable)
    if not find_competitors:
        masks = [(region.ious >= min_iou) & allowed[:, None, None] for region in regions]
        regions = [region.cropped_to(mask) for region, mask in zip(regions, masks, strict=True) if mask.any()]

    best, competitors, component_scores = [], [], np.full(len(allowed), -np.inf)
    for level_index, window, ious in regions:
        level = crop_level(prepared, image, level_index, window, scratch)
        scored = ScoredRegion(
            prepared, level, prepared.scorer.full_maps(level, window, scratch), ious, scratch
        )
        scores = np.where(ious >= min_iou, scored.maps.scores, -np.inf)
        component_scores = np.maximum(component_scores, scores.max(axis=(1, 2)))
        augmented = np.where(allowed[:, None, None], scores + _IOU_WEIGHT * ious, -np.inf)
        if augmented.max() > -np.inf:
            best += scored.hypotheses(augmented, np.array([augmented.argmax()]))
        if find_competitors:
            competitors += find_competitors(scored)
    return LatentResult(max(best, key=lambda each: each.augmented_score), competitors, component_scores)


def _regions_near(
    prepared: PreparedModel, size: tuple[int, int], box: Floats, allowed: Mask
) -> list[_Region]:
    middle = round(float(np.median(matching_levels(prepared, box)[allowed])))
    radius, step = (_levels_in(prepared, octaves) for octaves in (_OCTAVE_RADIUS, _OCTAVE_STEP))
    regions = []
    for level_index in range(max(middle - radius, 0), middle + radius + 1, step):
        stride = prepared.pyramid.stride(level_index)
        window = positions_around(boxes.centres(box), _POSITION_RADIUS * boxes.sizes(box), stride)
        rows, columns = np.indices((window.height, window.width))
        positions = np.stack([columns + window.x, rows + window.y] * 2, axis=-1)
        windows = boxes.clip((positions + prepared.compiled.components["box"][:, None, None]) * stride, *size)
        ious = boxes.pairwise_iou(windows.reshape(-1, 4), box[None]).reshape(windows.shape[:3])
        regions.append(_Region(level_index, window, ious))
    return regions


def _levels_in(prepared: PreparedModel, octaves: float) -> int:
    return max(math.floor(octaves * prepared.pyramid.interval), 1)


def best_hit_at(
    prepared: PreparedModel, image: InputImage, box: Floats, scratch: Scratch, allowed: Mask | None = None
) -> Array:
    """The best hit for a finite box. Each `allowed` component is tried at the box's centre and size."""
    box = clamp_box(image, box)
    # Components of nearly one size share a level.
    exact, step = matching_levels(prepared, box), _levels_in(prepared, _SHARED_LEVEL_OCTAVES)
    level_indices = (round(exact.min()) + step * np.rint((exact - exact.min()) / step)).astype(int)
    allowed = np.ones(len(level_indices), bool) if allowed is None else allowed
    found = []
    for level_index in np.unique(level_indices[allowed]).tolist():
        window = positions_around(boxes.centres(box), np.zeros(2), prepared.pyramid.stride(level_index))
        components = np.flatnonzero(allowed & (level_indices == level_index))
        level = crop_level(prepared, image, level_index, window, scratch)
        # The root alone picks one of the four nearest positions, and only there are the parts scored.
        hits = no_hits(4 * len(components))
        index, rows, columns = np.indices((len(components), 2, 2)).reshape(3, -1)
        hits["component"], hits["stride"] = components[index], level.stride
        hits["x"], hits["y"] = window.x + columns, window.y + rows
        prepared.scorer.score_roots_at(level, hits, scratch)
        hits = hits.take(4 * np.arange(len(components)) + hits["score"].reshape(-1, 4).argmax(axis=1))
        prepared.scorer.add_parts_at(level, hits, scratch)
        found.append(hits)
    return best_first(joined(found), 1)


def clamp_box(image: InputImage, box: Floats) -> Floats:
    """A finite box, made neither empty, nor vastly larger than the image, nor vastly far from it."""
    longest = 4 * max(image.size)
    centre = np.clip(boxes.centres(box), -longest, longest)
    return boxes.from_centres(centre, np.clip(boxes.sizes(box), 1, longest))


def matching_levels(prepared: PreparedModel, box: Floats) -> Floats:
    """For each component, the fractional level index at which its window has the box's area."""
    strides = np.sqrt(boxes.areas(box) / boxes.areas(prepared.compiled.components["box"]))
    indices: Floats = prepared.pyramid.level_of(1) + prepared.pyramid.interval * np.log2(strides)
    return indices


def positions_around(centre: Floats, radius: Floats, stride: float) -> Window:
    """The root positions within `radius` pixels of a centre, and at least the four nearest."""
    left, top = (math.floor(at) for at in (centre - radius) / stride)
    right, bottom = (math.floor(at) + 1 for at in (centre + radius) / stride)
    return Window(left, top, right - left + 1, bottom - top + 1)


def crop_level(
    prepared: PreparedModel, image: InputImage, level_index: int, positions: Window, scratch: Scratch
) -> Level:
    """The cells of one level that any root or part can cover from these root positions."""
    roots, parts = prepared.compiled.root_span, prepared.compiled.part_span
    left, top = (min(roots[axis], parts[axis] // 2) for axis in (0, 1))
    right, bottom = (max(roots[axis] + PART_SIZE - 1, (parts[axis] + PART_SIZE) // 2) for axis in (2, 3))
    x, y, width, height = positions
    cells = Window(x + left, y + top, width + right - left, height + bottom - top)
    return prepared.pyramid.crop(image, level_index, cells, scratch)
