# ruff: noqa: F811
"""The default model, on the real networks: a lorry from photos, and a chair from other photos and a mesh."""

import json
import logging
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from test_repeatable import first_step, interrupted
from typer.testing import CliRunner

import dpm3d
from dpm3d import Dataset, Objects, TrainConfig
from dpm3d.cli import app
from dpm3d.networks import dinov2, resnet
from dpm3d.structures import boxes, viewpoints
from dpm3d.training.data.checking import check_data
from dpm3d.training.data.sources import gather_sources, meshes_by_label
from support.remembered import network_calls  # noqa: F401
from support.toys import DEEP_CONFIG_FILE, SIDES, write_photos

LABELS = ["lorry", "chair"]


@pytest.fixture(scope="module")
def chairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chairs")
    legs = [((x, 0, z), (x + 1, 4, z + 1)) for x in (0, 4) for z in (0, 4)]
    blocks = [((0, 4, 0), (5, 5, 5)), ((0, 5, 0), (5, 10, 1)), *legs]
    chair = trimesh.util.concatenate([trimesh.creation.box(bounds=each) for each in blocks])
    chair.visual.vertex_colors = (30, 60, 220)
    (folder / "meshes/chair").mkdir(parents=True)
    chair.export(mesh := folder / "meshes/chair/plain.glb")
    photos = write_photos(folder / "photos", mesh, np.arange(0, 360, 45), seed=4, label="chair")
    dpm3d.save_dataset(photos, labels := folder / "photos/chairs.csv")
    unseen = write_photos(folder / "unseen", mesh, [90, 270], seed=5, label="chair")
    return SimpleNamespace(cad=folder / "meshes", labels=labels, photos=photos, unseen=unseen)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.fixture(scope="module")
def trained(network_calls, toys, chairs, tmp_path_factory):
    path = tmp_path_factory.mktemp("two") / "two.safetensors"
    settings = (
        "--label lorry --label chair --views 4 --parts 4 --symmetry 1 --mirror --memory 4GB --threads 1"
    )
    files = ["--cad", chairs.cad, "--negatives", toys.backgrounds, "--config", DEEP_CONFIG_FILE, "-o", path]
    run("train", toys.labels, chairs.labels, *files, *settings.split())
    return path


def test_the_default_is_deep_and_each_class_has_its_own_method_and_data(trained):
    cards = dpm3d.load(trained).card["classes"]
    assert [(card["label"], card["method"], card["training_data"]["source"]) for card in cards] == [
        ("lorry", "voc-vp", "labels.csv"),
        ("chair", "3d2pm", "chairs.csv"),
    ]
    for card in cards:
        assert (card["settings"]["features"], card["settings"]["refine"]) == ("deep", "deep")
        assert card["settings"]["networks"] == [resnet.NAME, f"{dinov2.NAME} int8"]


def test_each_class_is_found_facing_the_right_way_and_much_the_same_alone(trained, toys, chairs):
    both = dpm3d.load(trained)
    for picture in (*toys.unseen, *chairs.unseen):
        truth = picture.objects
        best, alone = (each.detect(picture.path, threads=1)[:1] for each in (both, both[truth.labels[0]]))
        assert list(best.labels) == list(truth.labels) and boxes.pairwise_iou(best.boxes, truth.boxes) > 0.5
        assert viewpoints.distance(best.azimuths, truth.azimuths) < 45
        # Classes share a budget of proposals, which vote for the box.
        assert boxes.pairwise_iou(alone.boxes, best.boxes) > 0.7
        assert viewpoints.distance(alone.azimuths, best.azimuths) < 20


def test_a_given_box_gets_the_same_answer_from_its_class_alone(trained, chairs):
    both, picture = dpm3d.load(trained), chairs.unseen.pictures[0]
    together, alone = (
        each.detect(picture.path, boxes=picture.objects.boxes, labels=["chair"])
        for each in (both, both["chair"])
    )
    for column in ("scores", "azimuths", "azimuth_confidences"):
        np.testing.assert_allclose(getattr(alone, column), getattr(together, column), atol=1e-3)


def test_classes_share_one_pass_of_the_network_and_the_weights_on_disk(
    trained, toys, tmp_path, network_calls
):
    network_calls.clear()
    dpm3d.load(trained).detect(toys.unseen.pictures[0].path, threads=2)
    assert network_calls["resnet"] == 1
    dpm3d.load(trained)["chair"].save(tmp_path / "chair.safetensors")
    assert trained.stat().st_size < 1.3 * (tmp_path / "chair.safetensors").stat().st_size


def test_the_commands_take_the_model(trained, toys, chairs, tmp_path):
    dpm3d.save_dataset(Dataset((toys.unseen.pictures[0], chairs.unseen.pictures[1])), tmp_path / "test.csv")
    figures = json.loads(run("eval", tmp_path / "test.csv", trained, "--json"))
    assert [figures[label]["ap"] for label in LABELS] == [100, 100]
    pair = json.loads(run("match", trained, *(each.path for each in chairs.unseen), "--label", "chair"))
    assert viewpoints.distance(pair["a"]["azimuth"], pair["b"]["azimuth"]) > 120


def test_threads_and_an_interruption_give_the_same_file(trained, toys, chairs, tmp_path, caplog):
    caplog.set_level(logging.INFO, "dpm3d")
    data, output = [toys.labels, chairs.labels], tmp_path / "again.safetensors"
    settings = {"label": LABELS, "cad": chairs.cad, "parts": 4, "symmetry": 1, "mirror": True, "refine": None}
    settings |= {"config": TrainConfig.read(DEEP_CONFIG_FILE), "output": output}
    interrupted(toys, data, **settings)
    caplog.clear()
    detector = toys.train(data, threads=3, **settings)
    assert first_step(caplog) == 2 and output.read_bytes() == trained.read_bytes()
    before, after = (each.detect(chairs.unseen.pictures[0].path) for each in (detector, dpm3d.load(output)))
    np.testing.assert_equal(after.columns(), before.columns())


def test_a_data_set_teaches_only_the_classes_that_it_labels(toys, chairs):
    labelled, unlabelled = (
        Dataset((*chairs.photos, replace(toys.photos.pictures[0], objects=objects)))
        for objects in (toys.photos.pictures[0].objects, Objects())
    )

    def pictures_for(chair_set):
        meshes = meshes_by_label(LABELS, None, None, None)
        sources = gather_sources(
            TrainConfig(data={"min_images": 0}), LABELS, [toys.few, chair_set], meshes, None
        )
        images = check_data(sources, lambda _: 1.0, 10**10, 1, None).images
        return [len(images[label]) for label in LABELS]

    assert pictures_for(unlabelled) == [len(SIDES), len(unlabelled)]
    assert pictures_for(labelled) == [len(SIDES) + len(labelled), len(labelled)]


def test_bundled_backgrounds_that_show_a_class_are_no_negatives_for_it(toys, chairs):
    meshes = meshes_by_label(LABELS, None, None, None)
    backgrounds = gather_sources(TrainConfig(), LABELS, [toys.few, chairs.photos], meshes, None).backgrounds
    assert set() < set(backgrounds["chair"]) < set(backgrounds["lorry"])


def test_each_mesh_path_has_its_own_axes(toys, chairs):
    meshes = meshes_by_label(LABELS, [toys.mesh, chairs.cad], ["y", "z"], ["z", "-y"])
    for label, path, axes in (("lorry", toys.mesh, ("y", "z")), ("chair", chairs.cad, ("z", "-y"))):
        np.testing.assert_array_equal(meshes[label][0].vertices, dpm3d.load_meshes(path, *axes)[0].vertices)
    with pytest.raises(dpm3d.InputError, match="a folder for each"):
        meshes_by_label(["bus", "van"], chairs.cad, None, None)
