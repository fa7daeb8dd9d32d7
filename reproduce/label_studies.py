"""Studies that change the labels: AP by occlusion (Pepik §4.3), clean views (López §5.5), unseen views."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dpm3d import Dataset, InputError, Objects
from dpm3d.structures import viewpoints
from reproduce.experiment import Experiment
from reproduce.lab import score
from reproduce.printing import Row, cells, figures_of
from reproduce.sources import Photos, relabelled

OCCLUSIONS = ("visible", "partly hidden", "largely hidden")
"""KITTI's levels 0, 1 and 2."""
MIXTURES = {"none": (0, 0), "2": (1, 1), "2 at the ends, 4 at the sides": (1, 2)}
"""How many of 16 views join on either hand of the front and rear, and of the left and right."""


def ap_by_occlusion(experiment: Experiment) -> Iterator[Row]:
    for run, material, *_ in experiment.entries():
        found = experiment.lab.detections(run, material, experiment.test)
        for level, name in enumerate(OCCLUSIONS):
            result = score(
                experiment.table, run, relabelled(experiment.test, partial(only_occlusion, level)), found
            )
            counted = run.settings | {"occlusion": name, "objects": result.objects}
            yield counted | cells(figures_of(result, ("ap", "recall")), {})


def only_occlusion(level: int, objects: Objects) -> Objects:
    """The other objects count neither way, and the protocol's own limit on occlusion is lifted."""
    difficult = objects.difficult | (objects.occlusions != level)
    return replace(objects, difficult=difficult, occlusions=np.zeros(len(objects)))


def mixing_views(experiment: Experiment) -> Iterator[Row]:
    for run, material, *_ in experiment.entries():
        if material.photos is None:
            raise InputError("mixing views needs labelled photos")
        for name, reaches in MIXTURES.items():
            train, test = (as_four_views(data, reaches) for data in (material.photos, experiment.test))
            result = experiment.lab.result(experiment.table, run, replace(material, photos=train), test)
            yield (
                run.settings
                | {"adjacent views": name}
                | cells(figures_of(result, experiment.table.figures), {})
            )


def as_four_views(data: Dataset, reaches: tuple[int, int]) -> Dataset:
    """Objects within reach of the front, a side or the rear get that azimuth. Pictures of others go."""

    def snapped(objects: Objects) -> Objects:
        sixteenths = 22.5 * viewpoints.bin_of(np.nan_to_num(objects.azimuths), 16)
        azimuths = np.full(len(objects), np.nan)
        for azimuth, reach in zip((0, 90, 180, 270), reaches * 2, strict=True):
            azimuths[viewpoints.distance(sixteenths, azimuth) <= 22.5 * reach] = azimuth
        return replace(objects, azimuths=np.where(np.isnan(objects.azimuths), np.nan, azimuths))

    kept = (picture for picture in relabelled(data, snapped) if np.isfinite(picture.objects.azimuths).all())
    return replace(data, pictures=tuple(kept))


def unseen_views(experiment: Experiment) -> Iterator[Row]:
    for run, material, *_ in experiment.entries():
        assert run.views
        if material.photos is None:
            raise InputError("leaving out views needs labelled photos")
        train = replace(material, photos=at_support_views(material.photos, run.views))
        result = experiment.lab.result(experiment.table, run, train, experiment.test)
        yield run.settings | cells(figures_of(result, experiment.table.figures), {})


def at_support_views(data: Dataset, views: int) -> Dataset:
    """The pictures whose objects all lie nearer to a support view than to the middle between two."""
    kept = (
        each for each in data if (viewpoints.distance(each.objects.azimuths, 0, views) < 90 / views).all()
    )
    return replace(data, pictures=tuple(kept))


def transfer(experiment: Experiment) -> Iterator[Row]:
    if not isinstance(experiment.source, Photos) or not experiment.others:
        raise InputError("name the data to test on, and clean data sets by --train-on")
    teachers = dict(pair for source in (experiment.source, *experiment.others) for pair in _teachers(source))
    for run, material, *_ in experiment.entries():
        for name, train in teachers.items():
            result = experiment.lab.result(
                experiment.table, run, replace(material, photos=train), experiment.test
            )
            yield (
                run.settings | {"trained on": name} | cells(figures_of(result, experiment.table.figures), {})
            )


def _teachers(source: Photos) -> Iterator[tuple[str, Dataset]]:
    yield str(source.path), source.train
    if source.train.format == "3d-object-classes":
        level = tuple(picture for picture in source.train if "_H1_" in picture.name)
        yield f"{source.path}, one height", replace(source.train, pictures=level)
