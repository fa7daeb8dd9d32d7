"""What finer angle steps gain (Pepik's Fig. 7), and what they cost (Table 9)."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import dpm3d
from dpm3d.arrays import Array
from dpm3d.datasets.dataset import path_of
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.scorer import Scorer
from dpm3d.io.images import read_image
from dpm3d.runtime.scratch import Scratch
from reproduce.experiment import Experiment
from reproduce.lab import score
from reproduce.printing import Row, cells, figures_of

STEPS = (45, 30, 22.5, 20, 10, 8, 5)


def errors_by_step(experiment: Experiment) -> Iterator[Row]:
    for run, material, published, _ in experiment.entries():
        assert run.views
        steps = {"support views": 360 / run.views} | {f"{step:g}°": float(step) for step in STEPS}
        results = {
            name: experiment.lab.result(
                replace(experiment.table, angle_step=step), run, material, experiment.test
            )
            for name, step in steps.items()
        }
        errors = {name: result.median_error for name, result in results.items()}
        yield run.settings | cells(errors | {"AP at 5°": results["5°"].ap}, published)


def search_costs(experiment: Experiment) -> Iterator[Row]:
    table = experiment.table
    for run, material, published, _ in experiment.entries():
        assert run.views
        detector = dpm3d.load(experiment.lab.model(run, material))
        searches = {
            "discrete": measure(detector, experiment.test, angle_step=360 / run.views),
            "full": measure(detector, experiment.test, angle_step=table.angle_step),
            "coarse-to-fine": measure(
                detector, experiment.test, angle_step=table.angle_step, coarse_to_fine=True
            ),
        }
        for name, search in searches.items():
            figures = figures_of(
                score(table, run, experiment.test, search.found), ("ap", "median_error", "mean_error")
            )
            own = {figure.removeprefix(f"{name} "): text for figure, text in published.items()}
            yield (
                run.settings
                | {"search": name}
                | cells(figures, own)
                | {
                    "CPU ms a picture": f"{1000 * search.seconds / len(experiment.test):.1f}",
                    "× discrete": f"{search.seconds / searches['discrete'].seconds:.2f}",
                    "evaluations": f"{search.evaluations:,}",
                    "× fewer than full": f"{searches['full'].evaluations / search.evaluations:.2f}",
                }
            )


class Search(NamedTuple):
    found: dpm3d.Dataset
    seconds: float
    evaluations: int
    """Of one view at one position."""


def measure(detector: dpm3d.Detector, test: dpm3d.Dataset, **options: Any) -> Search:
    """On one thread, once warm, and without decoding."""
    options |= {"threshold": -math.inf, "threads": 1}
    detector.detect(path_of(test.pictures[0]), **options)
    pictures, seconds = [], 0.0
    with _counting_evaluations() as counts:
        for picture in test:
            pixels, start = read_image(path_of(picture)), time.process_time()
            found = detector.detect(pixels, **options)
            seconds += time.process_time() - start
            pictures.append(replace(picture, objects=replace(found, image=None)))
    return Search(dpm3d.Dataset(tuple(pictures)), seconds, sum(counts))


@contextmanager
def _counting_evaluations() -> Iterator[list[int]]:
    """Every evaluation starts with its root, in one of two methods."""
    root_maps, score_roots_at, counts = Scorer.root_maps, Scorer.score_roots_at, []

    def in_window(scorer: Scorer, level: Level, window: Window, scratch: Scratch) -> Any:
        counts.append(window.width * window.height * len(scorer.compiled))
        return root_maps(scorer, level, window, scratch)

    def at_hits(scorer: Scorer, level: Level, hits: Array, scratch: Scratch) -> None:
        counts.append(len(hits))
        score_roots_at(scorer, level, hits, scratch)

    with mock.patch.multiple(Scorer, root_maps=in_window, score_roots_at=at_hits):
        yield counts
