import tracemalloc

import numpy as np
import pytest
from scenes import found, scene

from dpm3d.datasets import Dataset, Picture
from dpm3d.metrics import evaluate
from dpm3d.metrics.assignment import best_overlaps, match_greedily
from dpm3d.structures.boxes import pairwise_iou
from dpm3d.structures.objects import Objects


def random_boxes(count, seed):
    corners = np.random.default_rng(seed).uniform(0, 3000, (count, 2))
    return np.hstack([corners, corners + 50])


def test_blocks_give_what_the_whole_matrix_does():
    detections, truth = random_boxes(900, 0), random_boxes(700, 1)
    ious = pairwise_iou(detections, truth)
    best, overlaps = best_overlaps(detections, truth)
    assert overlaps.tolist() == ious.max(axis=1).tolist()
    assert best.tolist() == np.where(ious.any(axis=1), ious.argmax(axis=1), -1).tolist()


def test_a_duplicate_is_a_false_positive():
    detections, truth = (scene(places).pictures[0].objects.boxes for places in ([1, 1, 5, 0], [0, 1]))
    assert match_greedily(detections, truth, 0.5).tolist() == [1, -1, -1, 0]
    assert match_greedily(detections, truth[:0], 0.5).tolist() == [-1] * 4


@pytest.mark.parametrize("protocol", ["voc12", "kitti"])
def test_a_crowded_picture_takes_less_memory_than_a_byte_per_pair(protocol):
    boxes = random_boxes(3000, 0)
    truth = Dataset((Picture("a", None, Objects(boxes, "car")),))
    results = Dataset((Picture("a", None, Objects(np.tile(boxes, (10, 1)), "car", -np.arange(30_000))),))
    tracemalloc.start()
    try:
        assert evaluate(truth, results, protocol=protocol)["car"].recall == 100
        assert tracemalloc.get_traced_memory()[1] < 30_000 * 3000
    finally:
        tracemalloc.stop()


def test_precision_and_recall_at_a_threshold():
    evaluation = evaluate(scene([0, 1, 2, 3]), found([0, 9, 1, 2]), threshold=-1.5)
    assert (evaluation["car"].recall, evaluation["car"].operating_point) == (75, (-1.5, 50, 25))
    assert "car at threshold -1.5: precision 50.0, recall 25.0" in evaluation.table()
