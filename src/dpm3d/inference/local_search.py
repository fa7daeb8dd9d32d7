"""Search around one known box, on crops of the levels that it needs."""

import math

import numpy as np

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.features.planar_image import PlanarImage
from dpm3d.features.pyramid import Level, Pyramid, Window
from dpm3d.inference.hits import best_first, joined, no_hits
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiled import PART_SIZE, CompiledModel
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes


def clamp_box(planar: PlanarImage, box: Floats) -> Floats:
    """A finite box, made neither empty, nor vastly larger than the picture, nor vastly far from it."""
    longest = 4 * max(planar.width, planar.height)
    centre = np.clip(boxes.centres(box), -longest, longest)
    return boxes.from_centres(centre, np.clip(boxes.sizes(box), 1, longest))


def matching_levels(compiled: CompiledModel, pyramid: Pyramid, box: Floats) -> Floats:
    """For each star, the fractional step at which it has the box's area."""
    units = np.sqrt(boxes.areas(box) / boxes.areas(compiled.components["box"]))
    steps: Floats = pyramid.level_of(1) + pyramid.interval * np.log2(units)
    return steps


def positions_around(centre: Floats, reach: Floats, unit: float) -> Window:
    """The positions within `reach` pixels of a centre, and at least the four nearest."""
    left, top = (math.floor(at) for at in (centre - reach) / unit)
    right, bottom = (math.floor(at) + 1 for at in (centre + reach) / unit)
    return Window(left, top, right - left + 1, bottom - top + 1)


def crop_level(
    planar: PlanarImage,
    pyramid: Pyramid,
    compiled: CompiledModel,
    step: int,
    positions: Window,
    scratch: Scratch,
) -> Level:
    """As much of a level as the stars can see from these positions."""
    roots, parts = compiled.root_span, compiled.part_span
    left, top = (min(roots[axis], parts[axis] // 2) for axis in (0, 1))
    right, bottom = (max(roots[axis] + PART_SIZE - 1, (parts[axis] + PART_SIZE) // 2) for axis in (2, 3))
    x, y, width, height = positions
    return pyramid.crop(
        planar, step, Window(x + left, y + top, width + right - left, height + bottom - top), scratch
    )


def best_hit_at(
    planar: PlanarImage,
    pyramid: Pyramid,
    scorer: Scorer,
    box: Floats,
    scratch: Scratch,
    among: Mask | None = None,
) -> Array:
    """The best star, of all or `among` some, for a finite box. Each is tried at the box's size."""
    sized = clamp_box(planar, box)
    centre = boxes.centres(sized)
    # Stars of nearly one size share a level.
    fitting = matching_levels(scorer.compiled, pyramid, sized)
    steps = (round(fitting.min()) + 3 * np.rint((fitting - fitting.min()) / 3)).astype(int)
    found = []
    tried = np.ones(len(steps), bool) if among is None else among
    for step in np.unique(steps[tried]).tolist():
        window = positions_around(centre, np.zeros(2), pyramid.stride(step))
        components = np.flatnonzero(tried & (steps == step))
        level = crop_level(planar, pyramid, scorer.compiled, step, window, scratch)
        hits = no_hits(4 * len(components))
        index, down, across = np.indices((len(components), 2, 2)).reshape(3, -1)
        hits["component"], hits["x"], hits["y"], hits["stride"] = (
            components[index],
            window.x + across,
            window.y + down,
            level.stride,
        )
        scorer.score_roots_at(level, hits, scratch)
        hits = hits.take(4 * np.arange(len(components)) + hits["score"].reshape(-1, 4).argmax(axis=1))
        scorer.add_parts_at(level, hits, scratch)
        found.append(hits)
    return best_first(joined(found), 1)
