from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dpm3d import Objects
from dpm3d.structures import boxes
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.init.components import choose_suppression
from dpm3d.training.methods import METHODS
from dpm3d.training.mining.latent_positives import Lesson
from dpm3d.training.mining.view_assignment import with_distortions

BOX = (150, 20, 190, 50)
RECIPE = TrainConfig("patch", METHODS["hinge"], 2, 0, copies=3, height_spread=0.1)


@pytest.fixture
def image(tmp_path):
    picture, objects = Image.new("RGB", (240, 160)), Objects([BOX])
    picture.paste("white", BOX)
    picture.save(tmp_path / "patch.png")
    return TrainingImage(tmp_path / "patch.png", picture.size, objects, objects)


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("distortion", [(6, 1, 1), (-5, 1.1, 0.9), (0, 1, 1.14)])
def test_a_box_follows_its_object(image, flipped, distortion):
    moved = (image.mirrored() if flipped else image).distorted(*distortion)
    rows, columns = np.nonzero(moved.planar().pixels()[..., 0] > 127)
    [box] = moved.targets.boxes
    np.testing.assert_allclose(boxes.centres(box), (columns.mean() + 0.5, rows.mean() + 0.5), atol=0.5)
    assert boxes.areas(box) == pytest.approx(len(rows), rel=0.03)


@pytest.mark.parametrize(
    ("kind", "copies", "distorted"),
    [({}, 3, 2), ({"rendered": True}, 1, 1), ({"rendered": True, "turntable": 0}, 1, 0)],
)
def test_copies_share_their_objects_cost_and_turntables_stay_rigid(image, kind, copies, distorted):
    lessons = with_distortions(RECIPE, [Lesson(replace(image, **kind), np.ones((1, 2), bool), np.ones(1))])
    assert (len(lessons), sum(each.image.warp is not None for each in lessons)) == (copies, distorted)
    assert sum(each.shares for each in lessons) == pytest.approx(1)


@pytest.mark.parametrize(("shift", "overlap"), [(100, 0.3), (40, 60 / 140), (5, 0.5)])
def test_suppression_spares_objects_as_close_as_the_labelled_ones(image, shift, overlap):
    pair = Objects([[0, 0, 100, 50], [shift, 0, 100 + shift, 50]])
    assert choose_suppression([replace(image, targets=pair)] * 10).iou == pytest.approx(overlap)
