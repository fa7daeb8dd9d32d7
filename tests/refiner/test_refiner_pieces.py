from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import huber, log_expit, log_softmax

from dpm3d import Picture
from dpm3d.features.hog import Hog
from dpm3d.features.input_image import InputImage
from dpm3d.inference.hits import no_hits
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE, Cropper, quantised
from dpm3d.inference.refiner.heads import decode_deltas, encode_deltas, mirrored_deltas
from dpm3d.inference.refiner.proposals import TOP_K, Proposals, select_proposals
from dpm3d.io.images import image_size
from dpm3d.model.refiner_weights import (
    AZIMUTH,
    BOX_DELTAS,
    BOX_FEATURES,
    ELEVATION,
    HARMONICS,
    IOU_LOGITS,
    OUTPUTS,
    ROLL,
    CropPca,
)
from dpm3d.networks import dinov2
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.training.config import DegradationConfig, HeadConfig, RefinerConfig
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.data.holdout import lookalike_groups
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.refiner.crop_pca import fit_crop_pca
from dpm3d.training.refiner.crop_projection import narrowed
from dpm3d.training.refiner.folds import folds_of, training_images_for
from dpm3d.training.refiner.ground_truth import GroundTruth
from dpm3d.training.refiner.mean_token_units import with_front_rear_terms, with_prototype_prior
from dpm3d.training.refiner.optimizer import Mlp, gradients, output_layers
from dpm3d.training.refiner.samples import Sampler, refiner_images, target_dtype
from support.samples import noise, texture

GRID = (6, 5)
UPRIGHT, FLIPPED = np.array([[False]]), np.array([[True]])


def cropper(pixels):
    return Cropper(InputImage.of(pixels), Hog())


@pytest.fixture(scope="module")
def encoding(tmp_path_factory):
    Image.fromarray(texture(0, 99, 99)).save(path := tmp_path_factory.mktemp("crops") / "a.png")
    objects = Objects([[9, 9, 80, 80]])
    return fit_crop_pca("hog", Hog(), [TrainingImage(path, (99, 99), objects, objects)], Workers())


@pytest.mark.parametrize("classes", [1, 3])
def test_gradients_are_those_of_the_loss(classes):
    random, config = np.random.default_rng(0), HeadConfig(huber_delta=0.3, azimuth_loss_weight=0.5)
    inputs = random.normal(size=(6, 5))
    layers = [random.normal(0, 0.4, size) for size in ((6, 4), (5, (1 + classes) * OUTPUTS))]
    targets = np.zeros(6, target_dtype(classes))
    for name in ("deltas", "iou_labels", "elevation", "roll", "phase", "tolerance"):
        targets[name] = random.random(targets[name].shape) * {"phase": 720, "tolerance": 40}.get(name, 1)
    targets["deltas"][0] = targets["iou_labels"][1, 0] = targets["elevation"][2] = targets["phase"][3] = (
        np.nan
    )
    targets["label"] = np.arange(6) % classes

    def loss(hidden, output):
        units = np.maximum(inputs @ hidden[:-1] + hidden[-1], 0)
        by_class = np.stack(
            [units @ own[:-1] + own[-1] for own in output_layers(Mlp(hidden, output))], axis=1
        )
        out, logits = by_class[np.arange(6), targets["label"]], by_class[..., IOU_LOGITS]
        errors = np.c_[
            out[:, BOX_DELTAS] - targets["deltas"],
            out[:, ELEVATION] - targets["elevation"],
            out[:, ROLL] - targets["roll"],
        ]
        fits = targets["iou_labels"] * log_expit(logits) + (1 - targets["iou_labels"]) * log_expit(-logits)
        bells = azimuth_density.soft_targets(targets["phase"], targets["tolerance"], 1)
        log_densities = log_softmax(out[:, AZIMUTH] @ azimuth_density.FOURIER_BASIS, axis=1)
        turns = bells / bells.sum(axis=1)[:, None] * log_densities
        return (np.nansum(huber(0.3, errors)) / 0.6 - np.nansum(fits) - np.nansum(turns) / 2) / len(inputs)

    for layer, slopes in enumerate(gradients(Mlp(*layers), inputs, targets, config)):
        step = random.normal(0, 1e-6, slopes.shape)
        moved = [own + step if at == layer else own for at, own in enumerate(layers)]
        assert loss(*moved) - loss(*layers) == pytest.approx((slopes * step).sum(), rel=1e-3)


@given(st.floats(0, 359.9), st.integers(1, 6))
def test_a_peak_is_located_between_the_samples(azimuth, symmetry):
    density = 60 * np.cos(np.radians(azimuth_density.PHASES - symmetry * azimuth))
    [estimate], [confidence] = azimuth_density.estimate(density[None], symmetry)
    assert viewpoints.distance(estimate, azimuth, symmetry) < 0.1
    assert 0 <= estimate < 360 / symmetry
    assert confidence > 0.99


def test_doubt_between_front_and_rear_halves_the_confidence_and_is_not_averaged():
    turns = np.radians(azimuth_density.PHASES - 30)
    [estimate], [confidence] = azimuth_density.estimate(
        (20 * np.cos(2 * turns) + 0.05 * np.cos(turns))[None], 1
    )
    assert estimate == pytest.approx(30, abs=0.1)
    assert confidence == pytest.approx(0.52, abs=0.02)


def test_box_deltas_lead_to_their_target_in_the_mirror_too():
    window, target = np.array([[10.0, 20, 60, 50]]), np.array([[14.0, 17, 70, 52]])
    shifts = encode_deltas(window, target)
    np.testing.assert_allclose(decode_deltas(window, shifts), target)
    np.testing.assert_allclose(
        decode_deltas(boxes.mirror(window, 99), mirrored_deltas(shifts)), boxes.mirror(target, 99)
    )


@pytest.mark.parametrize("box", [(0, 12, 50, 60), (20, 10, 230, 150)], ids=["at the edge", "halved"])
def test_a_flipped_crop_is_the_crop_of_the_flipped_picture(encoding, box):
    pixels, window = texture(1, 256, 160), np.array([box], float)
    plain, flipped = cropper(pixels).inputs((encoding,), window, np.c_[UPRIGHT, FLIPPED]).astype(float)
    [expected] = cropper(pixels[:, ::-1]).inputs((encoding,), boxes.mirror(window, 256), UPRIGHT)
    assert np.abs(flipped - expected).mean() < 0.1 * np.abs(plain - expected).mean()
    np.testing.assert_array_equal(flipped[-5:], expected[-5:])


def test_a_red_lamp_shows_in_its_own_cell():
    pixels = np.full((90, 90, 3), 100, np.uint8)
    pixels[24:28, 58:62] = (250, 30, 30)
    [cells] = cropper(pixels).cells("hog", GRID, np.array([[19.0, 19, 71, 63]]), UPRIGHT)
    assert divmod(cells[:, -1].argmax(), GRID[0]) == (0, 4)
    assert np.median(cells[:, -3:], axis=0).tolist() == [0, 0, 0]


def selected(windows, scores, classes=0):
    hits, classes = no_hits(len(windows)), np.broadcast_to(classes, len(windows))
    hits["score"], hits["x"] = scores, np.arange(len(windows))
    candidates = Proposals(hits, windows, np.zeros(len(windows)), classes)
    return select_proposals(candidates, classes.max(initial=0) + 1).hits["x"].tolist()


def test_proposals_are_few_unless_the_picture_is_crowded():
    apart = np.arange(300.0)[:, None] * (20, 0, 20, 0) + (0, 0, 10, 10)
    sparse, crowded = (
        np.r_[np.linspace(1, 0.5, count), np.linspace(-1, -1.1, 300 - count)] for count in (3, 150)
    )
    assert selected(apart, sparse) == list(range(TOP_K))
    assert selected(apart, crowded) == list(range(150))
    assert selected(apart[[0, 0, 1]], sparse[:3]) == [0, 2]
    assert not selected(apart[:0], sparse[:0])


def test_a_proposal_does_not_suppress_one_of_another_class():
    assert selected(np.array([[0.0, 0, 9, 9]] * 3), [3, 2, 1], classes=[0, 0, 1]) == [0, 2]


def test_difficult_objects_and_crowds_are_excused_and_other_labels_are_not():
    spots = np.arange(4.0)[:, None] * (100, 0, 100, 0) + (0, 0, 60, 60)
    labelled = Objects(spots, ["Car", "car", "DontCare", "bus"], difficult=[0, 1, 0, 0], crowd=[0, 0, 1, 0])
    truth = GroundTruth.of(training_image_of(Picture("a", Path("unread"), labelled, (400, 60)), "car"))
    windows = np.vstack([spots, spots[:1], [210, 10, 220, 20]])
    assert truth.match(windows, 0.5).tolist() == [0, -1, -1, -1, -1, -1]
    assert truth.ignores(windows).tolist() == [False, True, True, False, False, True]


@pytest.mark.parametrize(("mirror", "taught"), [(False, {70}), (True, {70, -70})])
def test_flipped_examples_are_made_only_when_allowed(tmp_path, encoding, mirror, taught):
    Image.fromarray(noise(0, 80, 80)).save(tmp_path / "a.png")
    objects = Objects([[20, 20, 60, 60]], azimuths=70)
    image = TrainingImage(tmp_path / "a.png", image_size(tmp_path / "a.png"), objects, objects)
    sampler = Sampler((encoding,), Hog(), (1,), HeadConfig(samples=60), DegradationConfig(), mirror, seed=0)
    _, targets = sampler.draw(refiner_images([[image]], {}), [np.empty((0, 4))], 10**8, Workers())
    assert set(targets["phase"][np.isfinite(targets["phase"])]) == taught


def test_no_physical_object_is_on_both_sides_of_a_fold():
    one = Objects([[0, 0, 9, 9]])
    truths = [GroundTruth(replace(one, instances=name), Objects()) for name in "abcdabcdabcd"]
    folds = folds_of(truths, np.ones(12, bool), np.zeros(12, bool))
    assert (np.sum(folds, axis=0) == 1).all()
    for fold in folds:
        judged, taught = (set(np.flatnonzero(side) % 4) for side in (fold, training_images_for(fold, truths)))
        assert taught == {0, 1, 2, 3} - judged
        assert len(taught) >= 2


def test_shuffled_frames_of_one_scene_are_grouped(tmp_path):
    scenes = np.random.default_rng(0).permutation(24) % 3
    paths = [tmp_path / f"{number}.png" for number in range(24)]
    for number, (scene, path) in enumerate(zip(scenes, paths, strict=True)):
        view = np.kron(noise(int(scene), 4, 3), np.ones((20, 20, 1), np.uint8))
        Image.fromarray(np.roll(view, number % 4, axis=1)).save(path)
    groups = lookalike_groups(paths, 3, Workers())
    np.testing.assert_array_equal(groups[:, None] == groups, scenes[:, None] == scenes)


@pytest.mark.parametrize(("azimuth", "is_corrected"), [(90, False), (65, False), (270, True)])
def test_a_coarse_label_beside_exact_ones_corrects_only_the_side(azimuth, is_corrected):
    output, angle = np.zeros((2, 2 * OUTPUTS)), np.radians(azimuth)
    output[-1, [AZIMUTH.start, AZIMUTH.start + HARMONICS]] = 60 * np.cos(angle), 60 * np.sin(angle)
    targets = np.zeros(1, target_dtype(1))
    targets["phase"], targets["tolerance"], targets["side_only"] = 90, 45, True
    gradient = gradients(Mlp(np.zeros((2, 1)), output), np.zeros((1, 1)), targets, HeadConfig())
    assert (np.abs(gradient.output[-1, AZIMUTH]).max() > 0.01) == is_corrected


def test_narrowing_keeps_a_faint_channel_that_tells_the_azimuth():
    random, count, width = np.random.default_rng(0), 600, 100
    targets = np.zeros(count, target_dtype(1))
    targets["phase"] = random.uniform(0, 360, count)
    cells = random.normal(size=(count, width)) * np.linspace(0.4, 1.3, width)  # weakest first, as from PCA
    cells[:, 0] = (signal := 0.5 * np.cos(np.radians(targets["phase"])))
    wide = CropPca("dinov2 int8", (1, 1), np.zeros(width), np.eye(width), np.ones(width))
    encoding, inputs = narrowed(wide, quantised(cells), targets, np.arange(count))
    assert inputs.shape == (count, 64)
    assert np.abs(np.corrcoef(signal, inputs.T)[0, 1:]).max() > 0.7
    np.testing.assert_allclose(inputs, quantised(cells @ encoding.axes), atol=3)


@pytest.mark.parametrize("has_photos", [False, True])
def test_only_a_class_without_photos_penalises_crops_far_from_its_mean(has_photos):
    inputs, targets = np.zeros((3, dinov2.WIDTH + BOX_FEATURES), np.int8), np.zeros(3, target_dtype(1))
    inputs[1:, 0], targets["iou_labels"][1:] = QUANTIZATION_SCALE, 1
    mlp = Mlp(np.zeros((inputs.shape[1] + 1, 1)), np.zeros((2, 2 * OUTPUTS)))
    config = RefinerConfig(prototype_margin=0.8, prototype_weight=10)
    mlp = with_prototype_prior(mlp, inputs, targets, np.array([False, True, not has_photos]), [0], config)
    units = np.maximum(np.outer([0, 0.5, 1], mlp.hidden[0]) + mlp.hidden[-1], 0)
    logits = units @ output_layers(mlp)[0][:-1, IOU_LOGITS.start]
    np.testing.assert_allclose(logits, [0, 0, 0] if has_photos else [-8, -3, 0])


def test_the_mean_token_votes_for_front_or_rear_in_its_own_class_alone():
    rng, targets = np.random.default_rng(0), np.zeros(400, target_dtype(2))
    targets["phase"], targets["label"] = rng.uniform(0, 360, 400), 1
    cosines, features = np.cos(np.radians(targets["phase"])), np.zeros((400, dinov2.CHANNELS + BOX_FEATURES))
    features[:, 7] = 2 + cosines
    mlp = Mlp(np.zeros((features.shape[1] + 1, 1)), np.zeros((2, 3 * OUTPUTS)))
    config = RefinerConfig(front_rear_weight=3)
    mlp = with_front_rear_terms(mlp, quantised(features), targets, np.arange(300), [0, 1], config)
    units = np.column_stack([np.maximum(features @ mlp.hidden[:-1] + mlp.hidden[-1], 0), np.ones(400)])
    other, own = (units @ layer for layer in output_layers(mlp))
    np.testing.assert_allclose(own[:, AZIMUTH.start], 3 * (cosines - cosines[:300].mean()), atol=0.05)
    assert not other.any() and not np.delete(own, AZIMUTH.start, axis=1).any()
