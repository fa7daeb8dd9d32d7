"""Which crops the second head sees, and how its training crops are degraded."""

import numpy as np

from dpm3d.features.hog import Hog
from dpm3d.features.input_image import InputImage
from dpm3d.inference.hits import no_hits
from dpm3d.inference.refiner.proposals import Proposals
from dpm3d.inference.refiner.refiner import HeadOutputs
from dpm3d.model.refiner_weights import IOU_LOGITS, OUTPUTS
from dpm3d.training.config import DegradationConfig
from dpm3d.training.refiner.degradation import DegradingCropper

CROP = np.random.default_rng(0).integers(0, 256, (98, 98, 3), np.uint8)
LARGE, SMALL = np.array([0.0, 0, 300, 200]), np.array([0.0, 0, 24, 16])


def degraded(roi, seed=0, **changes):
    config = DegradationConfig(share=1, occluded_share=0, gain=(1, 1), gamma=(1, 1)).replace(**changes)
    return DegradingCropper(InputImage.of(CROP), Hog(), config, np.random.default_rng(seed)).network_input(
        CROP, roi
    )


def test_a_large_object_is_blurred_and_a_small_one_is_not():
    assert degraded(LARGE, object_size=(30, 30)).std() < CROP.std() / 2
    np.testing.assert_array_equal(degraded(SMALL), CROP)
    np.testing.assert_array_equal(degraded(LARGE, share=0), CROP)


def test_exposure_follows_the_gain_and_the_gamma():
    expected = 255 * np.minimum(1.5 * CROP / 255, 1) ** 2
    np.testing.assert_allclose(degraded(SMALL, gain=(1.5, 1.5), gamma=(2, 2)), expected, atol=0.51)


def test_an_occluder_hides_part_of_either_side():
    hidden = np.array([(degraded(SMALL, seed, occluded_share=1) != CROP).any(axis=2) for seed in range(20)])
    shares = hidden.mean(axis=(1, 2))
    assert shares.min() > 0.02 and shares.max() < 0.55
    assert hidden[..., 0].any() and hidden[..., -1].any() and not hidden[..., 0].any(axis=1).all()


def test_only_a_far_weaker_rival_of_the_same_class_is_dropped():
    rows = [
        ([0, 0, 100, 50], 0, 4),
        ([10, 10, 50, 40], 0, 0),  # inside the first, and far weaker
        ([38, 0, 138, 50], 0, 3),  # overlaps it, and is nearly as strong
        ([10, 10, 50, 40], 1, 0),
        ([200, 0, 300, 50], 0, -4),
    ]
    boxes, classes, logits = map(np.array, zip(*rows, strict=True))
    outputs = np.zeros((len(rows), OUTPUTS))
    outputs[:, IOU_LOGITS] = logits[:, None]
    proposals = Proposals(no_hits(len(rows)), boxes, np.arange(len(rows)), classes)
    assert sorted(HeadOutputs(proposals, boxes, outputs).distinct().proposals.azimuths) == [0, 2, 3, 4]
