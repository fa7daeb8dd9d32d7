"""Searches run over a whole picture, sharing one pyramid, with its chains spread over threads."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from dpm3d.arrays import Array
from dpm3d.features.planar_image import PlanarImage
from dpm3d.features.pyramid import Level, Pyramid, Window
from dpm3d.inference.hits import joined
from dpm3d.inference.searches import Search
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.workers import open_workers

_WINDOW_SIDE = 128
"""A larger level is searched in pieces, which bounds the memory for responses."""
_BYTES_PER_PIXEL = 22
"""What a chain holds at its largest level."""
_MEMORY_FOR_CHAINS = 1.1e9


class Job(NamedTuple):
    search: Search
    steps: range
    floor: float
    padding: int


def scan(planar: PlanarImage, pyramid: Pyramid, jobs: Sequence[Job], threads: int) -> list[Array]:
    """Each job's hits, in an order that does not depend on the number of threads."""
    first = min(job.steps.start for job in jobs)
    chains = pyramid.octave_groups(
        range(first, min(max(job.steps.stop for job in jobs), pyramid.last_level(planar) + 1))
    )
    chain_bytes = _BYTES_PER_PIXEL * planar.width * planar.height * pyramid.scale(first) ** 2
    with open_workers(max(1, min(threads, len(chains), int(_MEMORY_FOR_CHAINS / chain_bytes)))) as workers:
        found = list(workers.map(partial(_scan_chain, planar, pyramid, jobs), chains, ahead=len(chains)))
    return [joined([hits for chain in found for hits in chain[index]]) for index in range(len(jobs))]


def windows(planar: PlanarImage, level: Level, padding: int) -> Iterator[Window]:
    """Every position of a level, in nearly equal pieces."""
    across, down = (_cuts(round(side / level.stride), padding) for side in (planar.width, planar.height))
    for top, bottom in pairwise(down):
        for left, right in pairwise(across):
            yield Window(left, top, right - left, bottom - top)


def _cuts(cells: int, padding: int) -> list[int]:
    positions = cells + 1 + 2 * padding
    pieces = math.ceil(positions / _WINDOW_SIDE)
    return [piece * positions // pieces - padding for piece in range(pieces + 1)]


def _scan_chain(
    planar: PlanarImage, pyramid: Pyramid, jobs: Sequence[Job], steps: range
) -> list[list[Array]]:
    found: list[list[Array]] = [[] for _ in jobs]
    with borrowed_scratch() as scratch:
        for step, level in zip(steps, pyramid.levels(planar, steps, scratch), strict=True):
            for job, hits in zip(jobs, found, strict=True):
                if step in job.steps:
                    pieces = windows(planar, level, job.padding)
                    hits += [job.search(level, window, job.floor, scratch) for window in pieces]
    return found
