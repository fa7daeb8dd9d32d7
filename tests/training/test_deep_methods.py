# ruff: noqa: F811
"""The one trainer and engine on deep features."""

from functools import cache

import numpy as np
import pytest
from test_joint_features import assert_scores_are_products
from test_repeatable import interrupted

from dpm3d import TrainConfig
from dpm3d.features.input_image import InputImage
from dpm3d.features.pyramid import Window
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.inference.rigid_first import RigidFirstSearch
from dpm3d.inference.searches import ExactSearch
from dpm3d.io.images import read_image
from dpm3d.runtime.scratch import Scratch
from dpm3d.training.data import feature_cache
from dpm3d.training.methods import METHODS
from support.cluster import cluster, running_cluster  # noqa: F401
from support.remembered import network_calls  # noqa: F401
from support.toys import DEEP_CONFIG_FILE, SIDES, weights_of

pytestmark = pytest.mark.usefixtures("network_calls")
DEEP = {"features": "deep", "config": TrainConfig.read(DEEP_CONFIG_FILE)}
WHOLE = Window(0, 0, 15, 13)


@cache
def trained_by(toys, method):
    solid = {"cad": toys.mesh, "parts": 4, "mirror": True, "symmetry": 1} if METHODS[method].is_3d else {}
    return toys.train(toys.photos, method=method, **DEEP, **solid)


def levels_of(prepared, picture):
    image = InputImage.of(read_image(picture.path))
    return prepared.pyramid.levels(image, range(prepared.pyramid.last_level(image) + 1), Scratch())


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_object_and_scores_by_its_features(toys, method):
    """Latent views may take front for rear."""
    detector = trained_by(toys, method)
    assert (detector.card["method"], detector.card["settings"]["features"]) == (method, "deep")
    assert toys.sides_found(detector) >= set(SIDES if METHODS[method].views_given else ())
    assert toys.sides_found(detector, symmetry=2) == set(SIDES)
    level = next(levels_of(PreparedModel(detector.model), toys.unseen.pictures[1]))
    assert_scores_are_products(detector.model, level, WHOLE)


@pytest.mark.parametrize("method", ["voc-vp", "3d2pm"])
def test_rigid_first_search_gives_exact_scores_and_finds_the_best_hit(toys, method):
    prepared, scratch = PreparedModel(trained_by(toys, method).model), Scratch()
    rigid_first, exact = RigidFirstSearch([prepared.compiled]), ExactSearch(prepared.scorer)
    for picture in toys.unseen:
        best = np.full(2, -np.inf)
        for level in levels_of(prepared, picture):
            hits = rigid_first(level, WHOLE, -1.0, scratch)
            scores = prepared.scorer.full_maps(level, WHOLE, scratch).scores
            np.testing.assert_allclose(
                hits["score"], scores[hits["component"], hits["y"], hits["x"]], atol=1e-4
            )
            found = hits, exact(level, WHOLE, -1.0, scratch)
            best = np.maximum(best, [each["score"].max(initial=-np.inf) for each in found])
        assert best[0] == pytest.approx(best[1], abs=0.1) and best[1] > -0.5


def test_classes_searched_together_get_the_hits_that_each_gets_alone(toys):
    classes = [PreparedModel(trained_by(toys, method).model) for method in ("voc-vp", "hinge")]
    level, scratch = next(levels_of(classes[0], toys.unseen.pictures[1])), Scratch()
    together = RigidFirstSearch([each.compiled for each in classes])
    for each, hits in zip(classes, together.split(together(level, WHOLE, -0.5, scratch)), strict=True):
        alone = RigidFirstSearch([each.compiled])(level, WHOLE, -0.5, scratch)
        assert (
            len(alone) and hits[["component", "x", "y"]].tolist() == alone[["component", "x", "y"]].tolist()
        )
        np.testing.assert_allclose(hits["score"], alone["score"], atol=1e-4)


def test_the_network_sees_a_picture_for_the_projection_and_then_once(toys, network_calls):
    network_calls.clear()
    pictures = toys.train(toys.photos, method="voc-vp", **DEEP).card["training_data"]["pictures"]
    assert pictures < network_calls["resnet"] <= 2 * pictures


def test_threads_and_a_full_disk_leave_no_trace(toys, monkeypatch, network_calls):
    network_calls.clear()
    monkeypatch.setattr(feature_cache, "_MIN_FREE_BYTES", np.inf)
    uncached = toys.train(toys.photos, method="voc-vp", threads=3, **DEEP)
    assert network_calls["resnet"] > 4 * len(toys.photos)
    assert weights_of(uncached) == weights_of(trained_by(toys, "voc-vp"))


def test_a_cluster_gives_the_same_file_with_the_deep_refiner_too(toys, cluster, tmp_path):
    few_crops = {"scanned_megapixels": 0.03, "first": {"samples": 50}, "second": {"samples": 4}}
    settings = {"features": "deep", "refine": "deep", "config": DEEP["config"].replace(refiner=few_crops)}
    for name, address in (("local", None), ("spread", cluster.address)):
        toys.train(toys.few, cluster=address, output=tmp_path / name, **settings)
    assert (tmp_path / "spread").read_bytes() == (tmp_path / "local").read_bytes()


def test_a_run_resumes_from_a_checkpoint_with_damaged_features(toys, tmp_path):
    settings = DEEP | {"method": "voc-vp", "output": tmp_path / "lorry.safetensors"}
    for _ in range(3):
        interrupted(toys, toys.photos, **settings)
    cached = next(tmp_path.rglob("*.npy"))
    cached.write_bytes(cached.read_bytes()[:200])
    assert weights_of(toys.train(toys.photos, **settings)) == weights_of(trained_by(toys, "voc-vp"))
    assert list(tmp_path.iterdir()) == [settings["output"]]
