import numpy as np
import pytest

from dpm3d.errors import InputError
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

BOXES = np.arange(12).reshape(3, 4)


def test_columns_are_filled_and_indexed_together():
    objects = Objects(BOXES, ["car", "Bus", "CAR"], [3, 2, 1], difficult=True)
    cars = objects[objects.labelled("Car")]
    assert (cars.scores.tolist(), cars.difficult.tolist()) == ([3, 1], [True, True])
    assert np.isnan(cars.azimuths).all()
    assert objects[-1].boxes.tolist() == [[8, 9, 10, 11]] and len(objects[:0]) == len(Objects()) == 0


@pytest.mark.parametrize("columns", [{"boxes": [1, 2, 3, 4]}, {"boxes": BOXES, "scores": [1, 2]}])
def test_columns_that_do_not_fit_are_refused(columns):
    with pytest.raises(InputError, match="shape"):
        Objects(**columns)


def test_joined_detections_keep_their_own_parts():
    joined = Detections.concatenate([Detections(BOXES[:1], parts=np.ones((1, count, 4))) for count in (1, 2)])
    assert joined.parts_visible.tolist() == [[True, False], [True, True]]
