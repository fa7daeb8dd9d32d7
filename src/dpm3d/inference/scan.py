"""Sliding-window search of a whole image. Several searches share one pyramid, spread over threads."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from dpm3d.arrays import Array
from dpm3d.features.input_image import InputImage
from dpm3d.features.pyramid import Level, Pyramid, Window
from dpm3d.inference.hits import joined
from dpm3d.inference.searches import Search
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.workers import open_workers

_WINDOW_SIDE = 128
"""A larger level is searched in tiles, which bounds the memory for filter responses."""
_BYTES_PER_PIXEL = 22
"""What an octave group holds at its largest level."""
_MEMORY_FOR_GROUPS = 1.1e9


class ScanJob(NamedTuple):
    search: Search
    levels: range
    min_score: float
    padding: int
    first_octave_end: int
    """The first level without the scale prior. A shared pyramid may start above a model's own."""


class WindowHits(NamedTuple):
    """What one job found in one window of one level."""

    job_index: int
    level_index: int
    level: Level
    hits: Array


def scan(image: InputImage, pyramid: Pyramid, jobs: Sequence[ScanJob], threads: int) -> list[Array]:
    """Each job's hits, in an order that does not depend on the number of threads."""
    first = min(job.levels.start for job in jobs)
    stop = min(max(job.levels.stop for job in jobs), pyramid.last_level(image) + 1)
    groups = pyramid.octave_groups(range(first, stop))
    group_bytes = _BYTES_PER_PIXEL * image.width * image.height * pyramid.scale(first) ** 2
    with open_workers(max(1, min(threads, len(groups), int(_MEMORY_FOR_GROUPS / group_bytes)))) as workers:
        found = list(workers.map(partial(_hits_by_job, image, pyramid, jobs), groups, ahead=len(groups)))
    return [joined([hits for group in found for hits in group[index]]) for index in range(len(jobs))]


def walk_pyramid(
    image: InputImage, pyramid: Pyramid, jobs: Sequence[ScanJob], groups: Sequence[range]
) -> Iterator[WindowHits]:
    """Run the jobs on every window of the levels of some octave groups, computing each level once."""
    with borrowed_scratch() as scratch:
        for group in groups:
            for level_index, shared in zip(group, pyramid.levels(image, group, scratch), strict=True):
                for job_index, job in enumerate(jobs):
                    if level_index in job.levels:
                        level = shared._replace(is_first_octave=level_index < job.first_octave_end)
                        for window in _windows(image, level, job.padding):
                            hits = job.search(level, window, job.min_score, scratch)
                            yield WindowHits(job_index, level_index, level, hits)


def _hits_by_job(
    image: InputImage, pyramid: Pyramid, jobs: Sequence[ScanJob], group: range
) -> list[list[Array]]:
    by_job: list[list[Array]] = [[] for _ in jobs]
    for found in walk_pyramid(image, pyramid, jobs, [group]):
        by_job[found.job_index].append(found.hits)
    return by_job


def _windows(image: InputImage, level: Level, padding: int) -> Iterator[Window]:
    """Every root position of a level, in nearly equal tiles."""
    xs, ys = (_tile_edges(round(side / level.stride), padding) for side in image.size)
    for top, bottom in pairwise(ys):
        for left, right in pairwise(xs):
            yield Window(left, top, right - left, bottom - top)


def _tile_edges(cells: int, padding: int) -> list[int]:
    positions = cells + 1 + 2 * padding
    tiles = math.ceil(positions / _WINDOW_SIDE)
    return [tile * positions // tiles - padding for tile in range(tiles + 1)]
