import numpy as np

from dpm3d.structures import boxes

BOX = np.array([[0.0, 0, 10, 10]])
OTHERS = np.array([[0.0, 0, 10, 10], [5, 0, 25, 10], [10, 0, 20, 10], [3, 3, 3, 3]])


def test_overlap_and_coverage():
    assert boxes.pairwise_iou(BOX, OTHERS).tolist() == [[1, 0.2, 0, 0]]
    assert boxes.pairwise_ioa(OTHERS, BOX).ravel().tolist() == [1, 0.25, 0, 0]
    assert boxes.pairwise_iou(BOX[:0], OTHERS).shape == (0, 4)


def test_centres_and_sizes_give_the_box_back():
    np.testing.assert_array_equal(boxes.from_centres(boxes.centres(OTHERS), boxes.sizes(OTHERS)), OTHERS)


def test_mirror_and_clip():
    assert boxes.mirror(BOX, 100).tolist() == [[90, 0, 100, 10]]
    assert boxes.clip(BOX - 2, 5, 20).tolist() == [[0, 0, 5, 8]]
