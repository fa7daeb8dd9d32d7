"""Giving a finished model, such as an imported one, the cascade that `fast` search needs."""

from dataclasses import replace

from dpm3d.datasets import Dataset, default_split, load_dataset
from dpm3d.detector import Detector
from dpm3d.files import PathLike
from dpm3d.learning.cascade import learn_cascade
from dpm3d.workers import open_workers


def calibrate(
    detector: Detector, data: Dataset | PathLike, *, seed: int = 0, threads: int | None = None
) -> Detector:
    """A detector with the same exact search, and a cascade learned from the objects with its label.

    Data given as a path is read at its standard training split.
    """
    dataset = data if isinstance(data, Dataset) else load_dataset(data, default_split(data, "train"))
    with open_workers(threads) as workers:
        cascades = [learn_cascade(model, dataset, workers=workers, seed=seed) for model in detector.models]
    return Detector(
        *(replace(model, cascade=own) for model, own in zip(detector.models, cascades, strict=True))
    )
