import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from dials import HEIGHT, WIDTH, dial_model, dial_pictures, fit, proposals_of

from dpm3d.detector import Detector, load
from dpm3d.errors import InputError
from dpm3d.features.input_image import InputImage
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.refiner import Refiner
from dpm3d.io.images import read_image
from dpm3d.networks import dinov2
from dpm3d.runtime.workers import open_workers
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects
from support.models import random_model

SMALL = 3_000_000
"""Bytes that hold about 1,500 examples."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dials")


@pytest.fixture(scope="module")
def training(folder):
    return dial_pictures(folder, 120)


@pytest.fixture(scope="module")
def unseen(folder):
    return dial_pictures(folder, 60, seed=1000)


@pytest.fixture(scope="module")
def model(training):
    return fit(*training, held=40)[0]


def refine_all(model, pictures, found):
    weights, results = model.refiner_weights, []
    refiner = Refiner([weights.first], weights.heads[1:], weights.mirror)
    for picture, own in zip(pictures, found, strict=True):
        cropper = Cropper(InputImage.of(read_image(picture.path)), model.features)
        outputs = refiner.forward(cropper, proposals_of(own), weights.calibration.moves_boxes)
        results.append(
            outputs.refine(own[outputs.proposals.hits["component"]], weights.calibration, model.symmetry)
        )
    return results


def best_of(groups):
    return Detections.concatenate([group[group.scores.argmax()] for group in groups])


def truth_of(pictures):
    return Objects.concatenate([picture.objects for picture in pictures])


def overlaps(found, truth):
    return boxes.pairwise_iou(found.boxes, truth.boxes).diagonal()


def test_every_head_improves_on_the_search(model, unseen):
    truth, refined = truth_of(unseen[0]), best_of(refine_all(model, *unseen))
    raw = Detections.concatenate([own[0] for own in unseen[1]])
    assert overlaps(raw, truth).mean() < 0.75 < 0.9 < overlaps(refined, truth).mean()
    errors = [np.median(viewpoints.distance(each.azimuths, truth.azimuths)) for each in (refined, raw)]
    assert errors[0] < 4 < 8 < errors[1]
    assert np.abs(refined.elevations - truth.elevations).mean() < 4
    assert np.median(refined.azimuth_confidences) > 0.9


def test_scores_are_probabilities_even_when_the_heads_can_see_nothing(folder):
    blind, _ = fit(*dial_pictures(folder, 300, seed=2000, visible=False), held=250, memory=SMALL)
    pictures, found = dial_pictures(folder, 200, seed=3000, visible=False)
    refined = refine_all(blind, pictures, found)
    scores = np.concatenate([own.scores for own in refined])
    right = np.concatenate(
        [
            boxes.pairwise_iou(own.boxes, picture.objects.boxes)[:, 0] >= 0.5
            for own, picture in zip(refined, pictures, strict=True)
        ]
    )
    for band in (scores < 0.3, (scores > 0.3) & (scores < 0.7), scores > 0.7):
        assert right[band].mean() == pytest.approx(scores[band].mean(), abs=0.12)


def test_heads_that_learn_nothing_change_nothing(folder, unseen):
    pictures, found = dial_pictures(folder, 10, seed=4000, visible=False)
    exact = [
        replace(own, boxes=np.vstack([picture.objects.boxes, own.boxes[1:]]))
        for picture, own in zip(pictures, found, strict=True)
    ]
    timid, _ = fit(pictures, exact, memory=SMALL)
    for before, after in zip(unseen[1], refine_all(timid, *unseen), strict=True):
        np.testing.assert_array_equal(after.boxes, before.boxes)
        np.testing.assert_array_equal(after.azimuths, before.azimuths)
        np.testing.assert_array_equal(after.scores.argsort(), before.scores.argsort())
        assert ((after.scores > 0) & (after.scores < 1)).all()


@pytest.mark.parametrize("scanned", [None, Detections()], ids=["not scanned", "nothing found"])
def test_one_object_and_no_proposals_are_enough(training, unseen, scanned):
    lone, _ = fit(training[0][:1], [scanned], memory=SMALL)
    [after] = refine_all(lone, unseen[0][:1], unseen[1][:1])
    np.testing.assert_array_equal(after.boxes, unseen[1][0].boxes)
    assert np.isnan([after.elevations, after.rolls]).all()


def test_coarse_labels_give_azimuths_to_a_model_without_views(training, unseen):
    def coarse(objects):
        sides = viewpoints.bin_of(objects.azimuths, 4) * 90
        return replace(objects, azimuths=sides, azimuth_tolerances=45, elevations=np.nan)

    pictures = [replace(picture, objects=coarse(picture.objects)) for picture in training[0]]
    viewless = replace(dial_model(), views=tuple(replace(view, azimuth=None) for view in dial_model().views))
    found = [replace(own, azimuths=np.nan) for own in training[1]]
    fitted, held = fit(pictures, found, held=40, model=viewless, memory=3 * SMALL)
    errors = viewpoints.distance(best_of(held).azimuths, truth_of(training[0][-40:]).azimuths)
    assert np.median(errors) < 30
    assert fitted.refiner_weights.calibration.elevation is None


def test_only_labels_that_can_measure_an_azimuth_weight_move_it_from_its_prior(training, model):
    def weights(pictures, **options):
        return fit(pictures, training[1], held=40, memory=SMALL, **options)[
            0
        ].refiner_weights.calibration.azimuth

    coarse = [replace(each, objects=replace(each.objects, azimuth_tolerances=45)) for each in training[0]]
    prior, from_coarse = weights(training[0], rendered=True), weights(coarse)
    np.testing.assert_allclose(prior[:2], 1, atol=1e-3)
    assert from_coarse[2] == prior[2] != model.refiner_weights.calibration.azimuth[2]
    assert abs(from_coarse[1] - prior[1]) > 0.05


def test_workers_do_not_change_the_result(training, tmp_path):
    for threads in (1, 3):
        with open_workers(threads) as workers:
            fitted, _ = fit(training[0][:40], training[1][:40], held=20, workers=workers, memory=SMALL)
        Detector(fitted).save(tmp_path / f"{threads}.safetensors")
    assert (tmp_path / "1.safetensors").read_bytes() == (tmp_path / "3.safetensors").read_bytes()


def test_examples_stay_within_the_memory_given(model, training):
    tracemalloc.start()
    fit(*training, held=40, memory=SMALL)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < SMALL + 50e6  # the layers and one batch; all the examples would be 66 MB more


def test_a_saved_refiner_is_small_and_answers_the_same(model, unseen, tmp_path):
    Detector(model).save(tmp_path / "m.safetensors")
    assert (tmp_path / "m.safetensors").stat().st_size < 1.1e6
    before, after = (
        best_of(refine_all(each, *unseen)) for each in (model, load(tmp_path / "m.safetensors").model)
    )
    for name in ("boxes", "scores", "azimuths", "elevations"):
        np.testing.assert_array_equal(getattr(after, name), getattr(before, name))


def with_encoding(weights, **changes):
    [encoding] = weights.first.encodings
    return replace(weights, first=replace(weights.first, encodings=(replace(encoding, **changes),)))


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda own: replace(own, first=replace(own.first, hidden=own.first.hidden[1:])), "hidden layer"),
        (
            lambda own: replace(own, calibration=replace(own.calibration, score=np.full(4, np.nan))),
            "score weights",
        ),
        (lambda own: with_encoding(own, grid=(0, 5)), "crops"),
        (lambda own: with_encoding(own, source="pyramid"), "refiner's mean"),
        (lambda own: replace(own, second=replace(own.first, output=own.first.output[1:])), "outputs"),
    ],
)
def test_a_damaged_refiner_is_refused(model, damage, fault):
    with pytest.raises(InputError, match=fault):
        Detector(replace(model, refiner_weights=damage(model.refiner_weights)))


def test_given_boxes_are_kept_in_order_whatever_they_are(model, unseen):
    picture = unseen[0][0]
    given = np.vstack([[5, 5, 5, 5], picture.objects.boxes, [-1e9, -1e9, 1e9, 1e9], [900, 900, 950, 950]])
    found = Detector(model).detect(picture.path, boxes=given)
    np.testing.assert_array_equal(found.boxes, given)
    assert np.isfinite([found.scores, found.azimuths, found.azimuth_confidences]).all()
    assert viewpoints.distance(found.azimuths[1], picture.objects.azimuths[0]) < 10
    assert not len(Detector(model).detect(picture.path, boxes=np.empty((0, 4))))


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (1, 1), (300, 2)])
def test_detection_reports_probabilities_inside_the_picture(model, unseen, size):
    pixels = np.resize(read_image(unseen[0][0].path), (size[1], size[0], 3))
    detector = Detector(
        replace(random_model("linear"), refiner_weights=model.refiner_weights, min_score=-100)
    )
    found = detector.detect(pixels, threshold=-np.inf)
    assert len(found) or min(size) < 9
    assert ((found.scores >= 0) & (found.scores <= 1)).all()
    np.testing.assert_array_equal(found.boxes, boxes.clip(found.boxes, *size))


def test_hog_loads_no_network_library():
    script = (
        "import sys, dpm3d.training.api; sys.exit(bool({'torch', 'onnx', 'onnxruntime'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_real_network_learns_the_dials(networks, training, unseen, tmp_path):
    fitted, _ = fit(training[0][:55], training[1][:55], held=15, kind="deep", memory=1_000_000)
    Detector(fitted).save(tmp_path / "deep.safetensors")
    loaded, pictures, found = load(tmp_path / "deep.safetensors").model, unseen[0][:10], unseen[1][:10]
    assert loaded.networks == [f"{dinov2.NAME} int8"]
    raw = Detections.concatenate([own[0] for own in found])
    refined = best_of(refine_all(loaded, pictures, found))
    assert overlaps(refined, truth_of(pictures)).mean() > overlaps(raw, truth_of(pictures)).mean() + 0.05
