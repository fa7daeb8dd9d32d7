from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dpm3d import Objects
from dpm3d.structures import boxes
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.config import InitConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.init.components import choose_nms
from dpm3d.training.methods import METHODS
from dpm3d.training.mining.latent_positives import PositiveAssignment
from dpm3d.training.mining.view_assignment import augment

BOX = (150, 20, 190, 50)
SETUP = ClassSetup("patch", METHODS["hinge"], 2, 0, copies=3, height_spread=0.1)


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
    rows, columns = np.nonzero(moved.load().pixels()[..., 0] > 127)
    [box] = moved.targets.boxes
    np.testing.assert_allclose(boxes.centres(box), (columns.mean() + 0.5, rows.mean() + 0.5), atol=0.5)
    assert boxes.areas(box) == pytest.approx(len(rows), rel=0.03)


@pytest.mark.parametrize(
    ("kind", "copies", "distorted"),
    [({}, 3, 2), ({"rendered": True}, 1, 1), ({"rendered": True, "turntable": 0}, 1, 0)],
)
def test_copies_share_their_objects_cost_and_turntables_stay_rigid(image, kind, copies, distorted):
    assignments = augment(
        SETUP, [PositiveAssignment(replace(image, **kind), np.ones((1, 2), bool), np.ones(1))]
    )
    assert (len(assignments), sum(each.image.warp is not None for each in assignments)) == (copies, distorted)
    assert sum(each.sample_weights for each in assignments) == pytest.approx(1)


@pytest.mark.parametrize(("shift", "overlap"), [(100, 0.3), (40, 60 / 140), (5, 0.5)])
def test_nms_spares_objects_as_close_as_the_labelled_ones(image, shift, overlap):
    pair = Objects([[0, 0, 100, 50], [shift, 0, 100 + shift, 50]])
    assert choose_nms(InitConfig(), [replace(image, targets=pair)] * 10).iou == pytest.approx(overlap)


def test_a_copy_that_a_tilt_carries_out_of_a_large_photo_is_not_learned():
    objects = Objects([[0, 0, 60, 40], [4000, 3000, 4060, 3040]])
    photo = TrainingImage(Path("unread"), (8000, 6000), objects, objects)
    copies = augment(replace(SETUP, copies=6), [PositiveAssignment(photo, np.ones((2, 2), bool), np.ones(2))])
    learned = np.array([each.allowed.any(axis=1) for each in copies])
    areas = np.array([boxes.areas(each.image.targets.boxes) for each in copies])
    assert not areas[:, 0].all() and areas[learned].min() > 1000 and learned[:, 1].all()
    np.testing.assert_allclose(sum(each.sample_weights for each in copies) / 6 * learned.sum(axis=0), 1)
