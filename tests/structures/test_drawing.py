import numpy as np
import pytest

from dpm3d.structures.detections import Detections
from dpm3d.structures.drawing import part_colour

GREY = np.full((400, 600, 3), 90, np.uint8)
BOX = [[150, 80, 450, 280]]


def drawn(image=GREY, **columns):
    return np.array(Detections(**columns).draw(image))


def test_nothing_found_gives_the_picture_back():
    assert np.array_equal(drawn(), GREY)


@pytest.mark.parametrize(("azimuth", "way"), [(0, (0, 1)), (90, (-1, 0)), (180, (0, -1)), (270, (1, 0))])
def test_the_arrow_points_the_way_the_object_faces(azimuth, way):
    rows, columns = np.nonzero((drawn(boxes=BOX, azimuths=azimuth) != drawn(boxes=BOX)).any(axis=2))
    along = np.column_stack([columns - 300, rows - 280]) @ way
    assert along.max() > -1.2 * along.min() > 0


def test_a_part_keeps_its_colour_when_an_earlier_one_is_hidden():
    picture = drawn(boxes=BOX, parts=[[[np.nan] * 4, [200, 100, 260, 160]]])
    assert tuple(picture[130, 230]) == part_colour(1)
    assert not (picture == part_colour(0)).all(axis=2).any()


def test_part_colours_differ():
    assert len({part_colour(index) for index in range(64)}) == 64


def test_a_cuboid_is_drawn_only_where_it_is_known():
    corners = [[(100 + 300 * y + 60 * x, 330 - 250 * z + 30 * x) for x, y, z in np.ndindex(2, 2, 2)]]
    assert (drawn(boxes=BOX, cuboids=corners)[200, 100] > 120).all()
    assert np.array_equal(drawn(boxes=BOX, cuboids=np.full((1, 8, 2), np.nan)), drawn(boxes=BOX))


@pytest.mark.parametrize("box", [[-50, -50, 5, 5], [900, 900, 950, 950], [3, 3, 3, 3], [np.nan] * 4])
@pytest.mark.parametrize("shape", [(1, 1, 3), (30, 101, 3)])
def test_odd_boxes_and_tiny_pictures_leave_the_input_alone(box, shape):
    image = np.zeros(shape, np.uint8)
    assert drawn(image, boxes=[box], labels="voiture\né", scores=0.5, azimuths=10).shape == shape
    assert not image.any()
