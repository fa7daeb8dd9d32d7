# ruff: noqa: F811
import numpy as np
import pytest

import dpm3d
from dpm3d import InputError
from dpm3d.pose.two_views import epipolar_distances
from dpm3d.structures import boxes
from support.toys import SIDES, toys  # noqa: F401

pytestmark = pytest.mark.parametrize("method", ["3d-constraints", "3d2pm"])


def true_pixels(toys, side, points):
    return toys.unseen_cameras[SIDES.index(side)].project(points)


def path_of(toys, side):
    return toys.unseen.pictures[SIDES.index(side)].path


@pytest.mark.parametrize("sides", [(0, 90), (90, 270), (90, 90)])
def test_a_part_is_one_place_on_the_object_and_the_matrix_fits_the_true_cameras(toys, method, sides):
    """The object is 62 pixels long, and a part 24 wide."""
    detector = toys.trained_by(method)
    geometry, found = detector.model.geometry, dpm3d.match(detector, *(path_of(toys, side) for side in sides))
    anchors = geometry.centres / geometry.extents.max()
    due = np.array([true_pixels(toys, side, anchors) for side in sides])
    assert np.linalg.norm(found.points - due, axis=2).mean() < 8
    for own, points, visible in zip(found.detections, found.points, found.visible, strict=True):
        np.testing.assert_allclose(points[visible], boxes.centres(own.parts[0, visible]))
    corners = np.random.default_rng(0).uniform(-0.3, 0.3, (30, 3))
    pairs = [true_pixels(toys, side, corners) for side in sides]
    assert epipolar_distances(found.fundamental, *pairs).mean() < 5


def test_parts_placed_in_known_views_share_their_3d_places(toys, method):
    known = np.concatenate([picture.objects.boxes for picture in toys.unseen])
    placed = dpm3d.place_parts(toys.trained_by(method), [each.path for each in toys.unseen], known, SIDES)
    np.testing.assert_equal((placed.boxes, placed.azimuths), (known, SIDES))
    assert (placed.parts_3d == placed.parts_3d[0]).all() and placed.parts_visible.any(axis=1).all()
    due = np.array([true_pixels(toys, side, placed.parts_3d[0]) for side in SIDES])
    assert np.linalg.norm(boxes.centres(placed.parts) - due, axis=2)[placed.parts_visible].mean() < 8


def test_a_picture_without_the_object_is_named(toys, method):
    with pytest.raises(InputError, match="no 'lorry' was found in the second picture"):
        dpm3d.match(toys.trained_by(method), path_of(toys, 90), np.zeros((20, 20, 3), np.uint8))


@pytest.mark.parametrize(
    ("known", "azimuths", "message"),
    [
        ([], [], "one finite box"),
        ([[20, 20, 80, 70]] * 2, [0, 90], "one finite box"),
        ([[20, 20, np.inf, 70]], [90], "one finite box"),
        ([[20, 20, 80, 70]], [np.nan], "one azimuth"),
        ([[20, 20, 80]], [90], "shape"),
        ([[80, 70, 20, 20]], [90], "box 1"),
        ([[20, 20, 23, 23]], [90], "box 1"),
        ([[900, 900, 960, 950]], [90], "box 1"),
        ([[0, 0, 1e300, 8]], [90], "box 1"),
    ],
)
def test_unusable_known_views_are_refused(toys, method, known, azimuths, message):
    with pytest.raises(InputError, match=message):
        dpm3d.place_parts(toys.trained_by(method), [path_of(toys, 90)], known, azimuths)
