import math
import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

import dpm3d
from dpm3d import Detector, InputError, limits
from dpm3d.features.custom import CustomFeatures
from dpm3d.features.hog import Hog
from dpm3d.features.planar_image import PlanarImage
from dpm3d.model.model import Model, View, Weights
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes
from dpm3d.structures.viewpoints import camera_axes
from support import oracles
from support.models import KINDS, random_2d_model, random_model, with_generous_cascade
from support.samples import Colours, texture

PICTURE = texture(0, 200, 150)
FLAT, SOLID = (Detector(with_generous_cascade(random_model(kind))) for kind in ("2d", "linear"))
EMBLEM = texture(7, 64, 48)
ODD_NUMBERS = st.sampled_from([-1e300, -1e9, -1, 0, 1e-300, 0.5, 30, 1e9, 1e300, math.inf, math.nan])


def assert_same(found, others):
    assert len(found)
    np.testing.assert_equal(found.columns(), others.columns())


def emblem_detector(features):
    """It faces 90° as drawn, and 270° when mirrored."""
    cells = features.grid(PlanarImage.of(EMBLEM), Scratch())
    root = cells - cells.mean(axis=(0, 1))
    weights = Weights(
        (root / np.vdot(root, cells),),
        np.zeros((0, 6, 6, features.depth)),
        np.zeros((0, 4)),
        np.zeros((1, 2)),
    )
    size = (64 / features.cell, 48 / features.cell)
    views = View(0, False, size, 90.0), View(0, True, size, 270.0)
    return Detector(Model("emblem", views, weights, features, min_score=0.2, threshold=0.5))


def scene(zoom, mirror=False):
    """A picture with the emblem in it, and its box."""
    picture, box = Image.new("RGB", (256, 192), "grey"), np.array([96, 64, 160, 112])
    picture.paste(Image.fromarray(EMBLEM[:, ::-1] if mirror else EMBLEM), box.tolist())
    return picture.resize((round(256 * zoom), round(192 * zoom))), box * zoom


@pytest.mark.parametrize("features", [Hog(), CustomFeatures(Colours())], ids=["hog", "custom"])
@pytest.mark.parametrize(("zoom", "mirror"), [(1, False), (2**0.3, True), (4, False)])
def test_an_object_is_found_where_it_is_and_as_it_faces(features, zoom, mirror):
    picture, box = scene(zoom, mirror)
    found = emblem_detector(features).detect(picture)
    assert found.boxes[0] == pytest.approx(box) and found.azimuths[0] == (270 if mirror else 90)
    assert found.labels[0] == "emblem"


def test_a_least_size_enlarges_the_picture():
    (picture, box), detector = scene(2**-0.5), emblem_detector(Hog())
    assert not len(detector.detect(picture))
    assert detector.detect(picture, min_size=40).boxes[0] == pytest.approx(box)


@pytest.mark.parametrize(("least", "most"), [(80, None), (None, 60), (70, 90)])
def test_boxes_keep_to_the_sizes_asked_for(least, most):
    sides = boxes.sizes(SOLID.detect(PICTURE, min_size=least, max_size=most).boxes).max(axis=1)
    assert (least or 0) <= sides.min() <= sides.max() <= (most or math.inf)


@pytest.mark.parametrize("kind", KINDS)
def test_detections_are_sorted_suppressed_and_inside_the_picture(kind):
    model = random_model(kind)
    found = Detector(model).detect(PICTURE)
    assert oracles.survivors(found.boxes, found.scores, model.nms) == list(range(len(found))) != []
    np.testing.assert_array_equal(boxes.clip(found.boxes, 200, 150), found.boxes)
    assert found.parts.shape == (len(found), model.part_count, 4)


def test_a_threshold_cuts_the_list_and_minus_infinity_gives_a_hundred_or_twice_the_confident_ones():
    picture = texture(0, 400, 300)
    everything = FLAT.detect(picture)
    assert len(everything) > 100
    assert_same(FLAT.detect(picture, threshold=everything.scores[5:7].mean()), everything[:6])
    for confident, listed in ((6, 100), (70, 140)):
        strict = Detector(replace(FLAT.model, threshold=everything.scores[confident - 1 :][:2].mean()))
        assert_same(strict.detect(picture, threshold=-math.inf), everything[:listed])


@pytest.mark.parametrize("kind", KINDS[2:])
def test_parts_in_3d_project_onto_their_boxes(kind):
    model = random_model(kind)
    for found in Detector(model).detect(PICTURE)[:10]:
        shown, axes = found.parts_visible[0], camera_axes(found.azimuths[0], model.elevations[0])[:2]
        fine_cell = boxes.sizes(found.parts[0, shown])[:1] / 6
        projected = found.parts_3d[0, shown] * model.geometry.extents.max() @ axes.T * fine_cell
        origins = boxes.centres(found.parts[0, shown]) - projected
        np.testing.assert_allclose(origins - origins[:1], 0, atol=1e-6)


def test_several_models_find_what_each_finds_alone():
    finer = replace(random_2d_model(1, features=Hog(4)), label="finer")
    together = Detector(FLAT.model, finer, SOLID.model).detect(PICTURE)
    assert (np.diff(together.scores) <= 0).all()
    for model in (FLAT.model, finer, SOLID.model):
        own, alone = together[together.labelled(model.label)], Detector(model).detect(PICTURE)
        np.testing.assert_equal((own.boxes, own.scores), (alone.boxes, alone.scores))


def test_models_are_loaded_apart_or_joined_by_commas(tmp_path):
    FLAT.save(flat := tmp_path / "flat.safetensors")
    SOLID.save(solid := tmp_path / "solid.safetensors")
    assert [model.label for model in dpm3d.load(f"{flat},{solid}", flat).models] == [
        "thing",
        "solid",
        "thing",
    ]
    with pytest.raises(InputError, match="absent: no such model file"):
        dpm3d.load(f"{flat},absent")


def test_given_boxes_are_kept_in_order_and_get_a_view():
    (picture, box), detector = scene(2, mirror=True), emblem_detector(Hog())
    given = np.array([[0, 0, 50, 40], box + 3])
    found = detector.detect(picture, boxes=given)
    np.testing.assert_array_equal(found.boxes, given)
    assert found.azimuths[1] == 270 and found.scores == pytest.approx(
        [0, detector.detect(picture).scores[0]], abs=1e-4
    )
    assert not len(SOLID.detect(picture, boxes=[]))


def test_each_given_box_goes_to_the_model_that_scores_it_best():
    picture, box = scene(1)
    emblem = emblem_detector(Hog()).model
    blank = replace(emblem.weights, roots=(0 * emblem.weights.roots[0],), biases=np.array([[0.5, 0]]))
    found = Detector(emblem, replace(emblem, label="blank", weights=blank)).detect(
        picture, boxes=[[0, 0, 64, 48], box]
    )
    assert found.labels.tolist() == ["blank", "emblem"]


@pytest.mark.parametrize("options", [{}, {"fast": True}, {"coarse_to_fine": True}])
def test_results_are_identical_for_any_number_of_threads(options):
    one, *others = (SOLID.detect(PICTURE[:70, :90], threads=count, **options) for count in (1, 2, 7))
    for found in others:
        assert_same(found, one)


def test_one_detector_serves_several_threads_at_once():
    pictures = [texture(seed, 90 + 11 * seed, 200 - 9 * seed) for seed in range(12)]
    due = [SOLID.detect(picture) for picture in pictures]
    with ThreadPoolExecutor(6) as pool:
        for results in (
            pool.map(Detector(SOLID.model).detect, pictures),
            SOLID.detect_many(pictures, threads=3),
        ):
            for found, alone in zip(results, due, strict=True):
                assert_same(found, alone)


def detect_with_the_modules_detector():
    return SOLID.detect(PICTURE, threads=2)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_detector_that_has_been_used_works_in_a_child_process(method):
    due = detect_with_the_modules_detector()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as child:
        assert_same(child.submit(detect_with_the_modules_detector).result(), due)
        assert_same(child.submit(SOLID.detect, PICTURE).result(), due)


@pytest.mark.parametrize(
    "options", [{}, {"fast": True}, {"min_size": 1}, {"boxes": [[0, 0, 1, 1]]}, {"boxes": [[0, 0, 1e4, 1e4]]}]
)
@pytest.mark.parametrize(("width", "height"), [(1, 1), (2, 2), (10000, 3), (3, 10000), (10, 10), (41, 40)])
def test_pictures_of_any_shape_give_a_result(width, height, options):
    found = FLAT.detect(texture(0, width, height), **options)
    assert np.isfinite(found.scores).all() and len(found) >= len(options.get("boxes", []))


def test_the_layout_of_an_array_does_not_matter():
    due, frozen = FLAT.detect(PICTURE), np.frombuffer(PICTURE.tobytes(), np.uint8).reshape(PICTURE.shape)
    backwards, spaced = PICTURE[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1], PICTURE.repeat(2, axis=1)[:, ::2]
    opaque = np.dstack([PICTURE, np.full((150, 200), 255, np.uint8)])
    for array in (
        frozen,
        backwards,
        spaced,
        opaque,
        np.asfortranarray(PICTURE),
        PICTURE / 255,
        PICTURE.astype(">u2"),
    ):
        assert_same(FLAT.detect(array), due)


@settings(max_examples=150)
@given(
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, max_dims=4, min_side=0)
        | st.tuples(st.just(45), st.just(50), st.integers(0, 5)),
    )
)
def test_any_array_gives_a_result_or_one_line(array):
    try:
        assert np.isfinite(FLAT.detect(array, threads=1).scores).all()
    except InputError as error:
        assert "picture" in str(error) and "\n" not in str(error)


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    st.dictionaries(
        st.sampled_from(["threshold", "min_size", "max_size", "angle_step"]), ODD_NUMBERS, max_size=2
    )
    | st.fixed_dictionaries(
        {"boxes": st.lists(ODD_NUMBERS, min_size=4, max_size=4).map(lambda box: [sorted(box)])}
    )
)
def test_any_setting_gives_a_result_or_one_line(options):
    try:
        assert np.isfinite(SOLID.detect(PICTURE[:45, :50], threads=1, **options).scores).all()
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"threshold": math.nan}, "threshold"),
        ({"min_size": 0}, "positive"),
        ({"min_size": 1e300}, "positive"),
        ({"min_size": 50, "max_size": 40}, "over the maximum"),
        ({"threads": 0}, "threads"),
        ({"boxes": [[9, 0, 5, 5]]}, "x1 ≤ x2"),
        ({"boxes": [[0, 0, 5]]}, "shape"),
    ],
)
def test_impossible_settings_are_named(options, fault):
    with pytest.raises(InputError, match=fault):
        FLAT.detect(PICTURE, **options)


def test_an_array_over_the_limit_is_refused_before_it_is_copied():
    with pytest.raises(InputError, match="pixels"):
        FLAT.detect(np.broadcast_to(0.5, (10**6, 10**6, 3)))


@pytest.mark.parametrize("vast", ["model.safetensors", "model.mat", "photo.ppm"])
def test_a_file_over_its_limit_is_refused_within_two_gigabytes(vast, dpm3d_command, tmp_path):
    FLAT.save(tmp_path / "flat.safetensors")
    Image.fromarray(PICTURE).save(tmp_path / "small.png")
    (tmp_path / vast).write_bytes(b"P6 30000 30000 255\n")
    os.truncate(tmp_path / vast, 6 * limits.MAX_MODEL_BYTES)
    result = dpm3d_command(
        "detect",
        *((vast, "small.png") if vast.startswith("model") else ("flat.safetensors", vast)),
        "--threads=1",
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert any(vast in line and "limit" in line for line in result.stderr.splitlines())


@pytest.mark.parametrize("zoom", [1, 9])
def test_the_main_object_is_the_larger_one_and_is_given_in_the_pictures_pixels(zoom, tmp_path):
    picture, box = Image.new("RGB", (384, 288), "grey"), np.array([176, 112, 304, 208])
    picture.paste(Image.fromarray(EMBLEM), (32, 32))
    picture.paste(Image.fromarray(EMBLEM[:, ::-1]).resize((128, 96)), box.tolist())
    picture.resize((384 * zoom, 288 * zoom)).save(tmp_path / "a.jpg", quality=95)
    detector = Detector(replace(emblem_detector(Hog()).model, threshold=0.3))
    assert detector.detect(picture).views[0] == "left"
    found = detector.detect(tmp_path / "a.jpg", main=True)
    assert list(found.views) == ["right"] and boxes.pairwise_iou(found.boxes, zoom * box[None]) > 0.8
    assert found.draw().size == (384 * zoom, 288 * zoom)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (200, 300)])
def test_a_picture_of_nothing_has_a_main_object_too(shape):
    blank = np.zeros(shape, np.uint8)
    for detector in (emblem_detector(Hog()), Detector(FLAT.model, SOLID.model)):
        found = detector.detect(blank, main=True)
        assert len(found) == 1 and found.views[0] and np.isfinite(found.scores[0])


@pytest.mark.parametrize("limit", [{"threshold": 0.5}, {"min_size": 50}, {"boxes": [[0, 0, 9, 9]]}])
def test_the_main_object_takes_no_limits(limit):
    with pytest.raises(InputError, match="the main object is"):
        FLAT.detect(PICTURE, main=True, **limit)


def test_a_round_object_has_no_azimuth():
    plain = emblem_detector(Hog()).model
    found = Detector(plain, replace(plain, label="vase", symmetry=36)).detect(scene(1)[0])
    assert dict(zip(found.labels, found.views, strict=True)) == {"emblem": "left", "vase": ""}
