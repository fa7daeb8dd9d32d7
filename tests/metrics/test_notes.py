from dataclasses import replace

import numpy as np
import pytest
from scenes import found, scene

from dpm3d.datasets import Dataset, Picture
from dpm3d.metrics import evaluate
from dpm3d.metrics.notes import convention_fault
from dpm3d.structures.objects import Objects

RANDOM = np.random.default_rng(0)
TRUE = RANDOM.uniform(0, 360, 200)
NOISE = RANDOM.normal(0, 6, 200) + 180 * (RANDOM.random(200) < 0.15)


@pytest.mark.parametrize(
    ("predicted", "fault"),
    [
        (TRUE + 90, "have a constant offset of about +90° from the truth"),
        (TRUE - 20, "have a constant offset of about -20° from the truth"),
        (-TRUE, "be mirrored: about 0° minus the truth"),
        (90 - TRUE, "be mirrored: about 90° minus the truth"),
    ],
)
def test_a_wrong_convention_is_named(predicted, fault):
    assert convention_fault(TRUE, predicted) == fault
    assert convention_fault(TRUE, predicted + NOISE).startswith(fault[:10])


@pytest.mark.parametrize("predicted", [TRUE + NOISE, np.round(TRUE / 90) * 90, TRUE[::-1], 0 * TRUE])
def test_a_noisy_binned_or_poor_detector_is_not_blamed_on_conventions(predicted):
    assert convention_fault(TRUE, predicted) is None


@pytest.mark.parametrize(
    ("truth", "results", "note"),
    [
        (
            scene([0]),
            Dataset((*found([0]), replace(found([0, 1]).pictures[0], name="b"))),
            "2 detections in 1",
        ),
        (Dataset((*scene([0]), Picture("b"))), found([0]), "1 of the truth's 2 pictures"),
        (scene([0]), found([0], "cars"), "not scored: 'cars'"),
        (scene([0]), scene([0]), "have no score"),
        (scene([0]), Dataset((Picture("a", None, Objects([[9, 9, 5, 5]], "car", 1)),)), "inverted box"),
        (scene([0], azimuths=0, azimuth_tolerances=45), found([0], azimuths=0), "too coarse for 8 bins"),
        (scene(range(200), azimuths=TRUE), found(range(200), azimuths=-TRUE), "mirrored"),
    ],
)
def test_doubts_are_kept_and_logged(truth, results, note, caplog):
    (only,) = evaluate(truth, results).notes
    assert note in only and caplog.messages == [only]
