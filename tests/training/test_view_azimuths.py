from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dpm3d import Objects
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.methods import METHODS
from dpm3d.training.postfit.view_azimuths import with_median_azimuths
from support.models import random_3d_model


@pytest.mark.parametrize(
    ("method", "mirror", "tolerance", "due"),
    [
        ("voc-vp", True, 0, [0, 70, 180, 290]),
        ("voc-vp", False, 0, [350, 70, 180, 270]),
        ("voc-vp", True, 45, [0, 90, 180, 270]),
        ("3d-constraints", True, 0, [0, 90, 180, 270]),
    ],
)
def test_a_flat_view_reports_the_median_of_its_exact_labels_if_it_has_enough(method, mirror, tolerance, due):
    azimuths = [350] * 9 + [70] * 9 + [200]
    objects = Objects(np.tile([0, 0, 9, 9], (19, 1)), azimuths=azimuths, azimuth_tolerances=tolerance)
    model, image = (
        replace(random_3d_model(views=4), geometry=None),
        TrainingImage(Path(), (9, 9), objects, objects),
    )
    training_set = TrainingSet(ClassSetup("toy", METHODS[method], 4, 0, mirror), model.features, (image,))
    assert [view.azimuth for view in with_median_azimuths(model, training_set).views] == due
