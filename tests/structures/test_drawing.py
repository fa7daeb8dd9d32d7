import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.model.bundled import CLASSES
from dpm3d.structures import boxes
from dpm3d.structures.colours import class_colours, part_colour, track_colour
from dpm3d.structures.detections import Detections
from dpm3d.structures.drawing import label_texts
from dpm3d.structures.label_placement import place_labels
from dpm3d.structures.viewpoints import camera_axes

GREY = np.full((400, 600, 3), 90, np.uint8)
BOX = [[150, 80, 450, 280]]


def drawn(image=GREY, with_parts=False, **columns):
    return np.array(Detections(**columns).draw(image, parts=with_parts))


def count(picture, colour):
    return int((picture == colour).all(axis=2).sum())


def test_nothing_found_gives_the_picture_back():
    assert np.array_equal(drawn(), GREY)


@pytest.mark.parametrize(("azimuth", "way"), [(0, (0, 1)), (90, (-1, 0)), (180, (0, -1)), (270, (1, 0))])
def test_the_arrow_points_the_way_the_object_faces(azimuth, way):
    changed = (drawn(boxes=BOX, azimuths=azimuth) != drawn(boxes=BOX)).any(axis=2)
    changed[:150] = False  # the label
    rows, columns = np.nonzero(changed)
    along = np.column_stack([columns - 300, rows - 280]) @ way
    assert along.max() > -1.2 * along.min() > 0


def test_a_part_keeps_its_colour_when_an_earlier_one_is_hidden():
    picture = drawn(with_parts=True, boxes=BOX, parts=[[[np.nan] * 4, [200, 100, 260, 160]]])
    assert tuple(picture[130, 230]) == part_colour(1)
    assert not (picture == part_colour(0)).all(axis=2).any()


def test_part_colours_differ():
    assert len({part_colour(index) for index in range(64)}) == 64


def test_parts_are_drawn_only_on_request():
    assert np.array_equal(drawn(boxes=BOX, parts=[[[200, 100, 260, 160]]]), drawn(boxes=BOX))


@pytest.mark.parametrize("azimuth", [30, 120, 210, 300])
def test_a_3d_box_replaces_the_box_and_hides_its_far_corner(azimuth):
    across, down, depth = camera_axes(azimuth, 20) @ (150 * boxes.UNIT_CUBE).T
    corners = np.column_stack([across + 300, down + 180])
    picture, colour = drawn(boxes=BOX, labels="car", cuboids=[corners]), class_colours(["car"])["car"]
    shown = [count(picture[y - 2 : y + 3, x - 2 : x + 3], colour) > 0 for x, y in corners.astype(int)]
    assert shown == [at != depth.argmax() for at in range(8)]
    assert (picture[180, 150] == 90).all()


def test_an_unknown_3d_box_leaves_the_box():
    assert np.array_equal(drawn(boxes=BOX, cuboids=np.full((1, 8, 2), np.nan)), drawn(boxes=BOX))


def test_a_doubtful_arrow_is_hollow():
    sure, doubtful = (
        drawn(boxes=BOX, labels="car", azimuths=0, azimuth_confidences=each)[292:, 295:305]
        for each in (0.9, 0.4)
    )
    assert count(sure, class_colours(["car"])["car"]) > 3 * count(doubtful, class_colours(["car"])["car"])


def test_a_label_gives_the_track_the_angle_and_any_doubt():
    found = Detections(
        BOX * 3,
        ["car", "traffic\nlight", "bottle"],
        azimuths=[359.7, 134.6, np.nan],
        azimuth_confidences=[0.9, 0.3, np.nan],
        tracks=[-1, 0, 12],
    )
    assert label_texts(found) == ["car 0°", "#0 traffic light 135°?", "#12 bottle"]


def test_a_track_has_its_own_colour():
    picture = drawn(boxes=BOX, labels="car", tracks=3)
    assert count(picture, track_colour(3)) and not count(picture, class_colours(["car"])["car"])


@pytest.mark.parametrize("labels", [CLASSES, ["car", "person", *"abcdefghij"]])
def test_classes_differ_in_colour_and_known_ones_keep_theirs(labels):
    colours = class_colours(labels)
    assert len(set(colours.values())) == len(labels)
    assert colours["car"] == class_colours(["Car"])["Car"]


@given(st.integers(0, 2**32), st.integers(1, 60))
def test_labels_stay_in_the_picture_and_never_cover_each_other(seed, number):
    rng = np.random.default_rng(seed)
    crowd = boxes.from_centres(rng.uniform(0, (600, 200), (number, 2)), rng.uniform(5, 90, (number, 2)))
    sizes = rng.integers((30, 12), (90, 20), (number, 2))
    places = place_labels(boxes.clip(crowd, 600, 200), sizes, np.empty((0, 4)), (600, 200))
    assert np.isfinite(places[:10]).all()
    places = places[np.isfinite(places[:, 0])]
    assert np.array_equal(places, boxes.clip(places, 600, 200))
    assert not np.triu(boxes.intersections(places, places), 1).any()


@pytest.mark.parametrize("box", [[-50, -50, 5, 5], [900, 900, 950, 950], [3, 3, 3, 3], [np.nan] * 4])
@pytest.mark.parametrize("shape", [(1, 1, 3), (30, 101, 3)])
def test_odd_boxes_and_tiny_pictures_leave_the_input_alone(box, shape):
    image = np.zeros(shape, np.uint8)
    assert drawn(image, boxes=[box], labels="voiture\né", scores=0.5, azimuths=10).shape == shape
    assert not image.any()
