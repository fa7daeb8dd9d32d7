"""A detector's results on a data set, in the form that `evaluate` and `save_dataset` take."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any, Unpack

from dpm3d.datasets.dataset import Dataset, Picture, path_of
from dpm3d.detector import Detector, SearchOptions
from dpm3d.errors import InputError


def detect_dataset(
    detector: Detector,
    dataset: Dataset,
    *,
    threads: int | None = None,
    cluster: Any = None,
    **options: Unpack[SearchOptions],
) -> Dataset:
    """The same pictures, holding detections. For AP, pass `threshold=-math.inf`."""
    return Dataset(tuple(detect_pictures(detector, dataset, threads=threads, cluster=cluster, **options)))


def detect_pictures(
    detector: Detector,
    dataset: Dataset,
    *,
    threads: int | None = None,
    cluster: Any = None,
    **options: Unpack[SearchOptions],
) -> Generator[Picture]:
    """The pictures of `detect_dataset`, each as soon as it is done."""
    paths = [path_of(picture) for picture in dataset]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(f"{missing[0]}: no such file; {len(missing)} of {len(paths)} pictures are missing")
    results = detector.detect_many(dataset, threads=threads, cluster=cluster, **options)
    for picture, found in zip(dataset, results, strict=True):
        yield replace(picture, objects=found)
