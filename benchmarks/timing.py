"""Clocks, and tables in Markdown."""

import math
import os
import pkgutil
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from subjects import TILE

from dpm3d import Detector
from dpm3d.arrays import Pixels

_STAGES = {
    "dpm3d.features.planar_image._resample": "resizing",
    "dpm3d.features.gradients._measure": "HOG",
    "dpm3d.features.hog._histograms": "HOG",
    "dpm3d.inference.kernels.correlation._correlate": "correlation",
    "dpm3d.inference.kernels.distance_transform.score_roots": "distance transform",
    "dpm3d.inference.kernels.distance_transform.add_parts": "distance transform",
    "dpm3d.inference.kernels.distance_transform.place_parts": "distance transform",
    "dpm3d.inference.kernels.sparse_scoring.add_parts_at": "sparse scoring",
}


def wall_seconds(work: Callable[[], object], runs: int = 3) -> float:
    """The quickest of a few runs."""
    return min(timeit.repeat(work, number=1, repeat=runs))


def process_seconds(*arguments: object, runs: int = 3, **environment: str) -> float:
    """Of the `dpm3d` command with these arguments, by the wall clock."""
    line = [sys.executable, "-m", "dpm3d", *map(str, arguments)]
    run = partial(subprocess.run, line, env=os.environ | environment, capture_output=True, check=True)
    return wall_seconds(run, runs)


def in_turns(timings: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """The median of each timing. They take turns, because a shared machine's speed drifts."""
    results = [[timing() for timing in timings] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*results, strict=True)]


def picture_seconds(detector: Detector, pictures: list[Pixels], runs: int = 3, **options: Any) -> float:
    """From an RGB array to the high-recall list, on one thread: the mean CPU time once warm."""
    detect = partial(detector.detect, threshold=-math.inf, threads=1, **options)
    detect(pictures[0][: TILE[1], : TILE[0]])
    start = time.process_time()
    for pixels in pictures * runs:
        detect(pixels)
    return (time.process_time() - start) / len(pictures * runs)


def stage_seconds(detector: Detector, pictures: list[Pixels], **options: Any) -> dict[str, float]:
    """A picture's CPU time in each kind of kernel, and in all the rest."""
    total, spent = picture_seconds(detector, pictures, **options), dict.fromkeys(_STAGES.values(), 0.0)

    def timed(kernel: Callable[..., Any], stage: str) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start = time.process_time()
            result = kernel(*arguments)
            spent[stage] += time.process_time() - start
            return result

        return run

    with ExitStack() as stack:
        for name, stage in _STAGES.items():
            stack.enter_context(mock.patch(name, timed(pkgutil.resolve_name(name), stage)))
        start = time.process_time()
        picture_seconds(detector, pictures, **options)
        scale = total / (time.process_time() - start)
    stages = {stage: seconds * scale for stage, seconds in spent.items()}
    return stages | {"the rest": total - sum(stages.values())}


def peak_megabytes() -> float:
    """The most memory that this process has held. Only Linux says."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"
