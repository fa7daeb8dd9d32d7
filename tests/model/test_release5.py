import math

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import dpm3d
from dpm3d.errors import InputError
from dpm3d.model.format.release5 import load_release5
from support.mat_files import release5_struct, save_mat
from support.models import random_2d_model
from support.samples import seeds, texture

MODEL = random_2d_model(seed=3)
PICTURE = texture(0, 90, 70)
REFERENCE_FLOOR = -1.0
COUNTED_FROM_ONE = np.array([1, 1, 0, 0])


@pytest.mark.parametrize("model", [MODEL, random_2d_model(3, pairs=1, parts=0)])
def test_a_mixture_of_stars_is_imported_with_its_shared_blocks(model, tmp_path):
    imported = load_release5(save_mat(release5_struct(model), tmp_path / "thing.mat"))
    assert [(view.root, view.mirrored, view.size, view.parts) for view in imported.views] == [
        (view.root, view.mirrored, view.size, view.parts) for view in model.views
    ]
    for name in ("filters", "deformations", "biases"):
        np.testing.assert_allclose(getattr(imported.weights, name), getattr(model.weights, name))
    np.testing.assert_equal(imported.weights.roots, model.weights.roots)


@pytest.mark.parametrize(
    "change",
    [
        lambda struct: struct.update(type="G"),
        lambda struct: struct["rules"][0][0]["anchor"].__setitem__(1, (0, 0, 0)),
        lambda struct: struct["rules"][4].append(struct["rules"][6][0]),
        lambda struct: struct["blocks"][1]["w"].fill(0.1),
    ],
    ids=["grammar", "part beside the root", "part with alternatives", "root that moves"],
)
def test_other_grammars_are_refused(change, tmp_path):
    struct = release5_struct(MODEL)
    change(struct)
    with pytest.raises(InputError, match=r"other\.mat.*another grammar"):
        load_release5(save_mat(struct, tmp_path / "other.mat"))


@pytest.mark.parametrize(("extra_octave", "max_scale"), [(0, 1), (1, 2)])
def test_an_extra_octave_doubles_the_top_of_the_pyramid(tmp_path, extra_octave, max_scale):
    struct = release5_struct(MODEL)
    struct["features"]["extra_octave"] = extra_octave
    assert load_release5(save_mat(struct, tmp_path / "thing.mat")).max_scale == max_scale


def test_a_file_without_a_model_is_refused(tmp_path):
    scipy.io.savemat(tmp_path / "record.mat", {"record": 1})
    with pytest.raises(InputError, match=r"record\.mat.*no variable 'model'"):
        load_release5(tmp_path / "record.mat")


def test_an_unknown_data_type_on_which_scipy_crashes_is_refused(tmp_path):
    path = save_mat(release5_struct(MODEL), tmp_path / "damaged.mat", compressed=False)
    four_doubles = np.array([9, 32], "<u4").tobytes()
    path.write_bytes(path.read_bytes().replace(four_doubles, np.array([8, 32], "<u4").tobytes()))
    with pytest.raises(InputError, match="is damaged"):
        load_release5(path)


@settings(max_examples=6)
@given(seeds, st.booleans(), st.booleans())
def test_damaged_bytes_give_a_detector_or_one_line(tmp_path, seed, compressed, truncated):
    path, rng = (
        save_mat(release5_struct(MODEL), tmp_path / "damaged.mat", compressed),
        np.random.default_rng(seed),
    )
    content = np.fromfile(path, np.uint8)
    content[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
    content[: rng.integers(len(content)) if truncated else None].tofile(path)
    try:
        assert np.isfinite(dpm3d.load(path).detect(PICTURE).boxes).all()
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


@pytest.mark.parametrize("label", ["car", "bicycle", "person"])
def test_the_best_detections_are_those_of_voc_release5(shared_data, label):
    folder = shared_data / "voc-release5"
    detector = dpm3d.load(folder / f"models/{label}_final.mat")
    for photo in ("000034", "000061", "000084"):
        best = detector.detect(folder / f"images/{photo}.png", threshold=-math.inf)[:1]
        reference = np.load(folder / f"detections/{photo}_{label}.npz")
        if not len(reference["score"]):
            assert (best.scores < REFERENCE_FLOOR + 0.05).all()
            continue
        *box, score = reference["bboxpred_final"][0]
        assert best.scores[0] == pytest.approx(score, abs=0.05)
        assert best.boxes[0] == pytest.approx(box - COUNTED_FROM_ONE, abs=1)
        assert best.parts[0] == pytest.approx(reference["filter_boxes"][0, 1:] - COUNTED_FROM_ONE, abs=0.01)
