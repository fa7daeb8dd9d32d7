import json
import math
import shutil
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import dpm3d
from dpm3d import limits
from dpm3d.errors import InputError
from dpm3d.features.custom import CustomFeatures
from dpm3d.features.hog import Hog
from dpm3d.model.format import model_file, schema
from dpm3d.model.format.model_file import load_models, save_models, save_record
from support.models import KINDS, random_2d_model, random_model, with_generous_cascade
from support.samples import Colours, seeds, texture

PICTURE = texture(0, 70, 50)
ODD_NUMBERS = [-1, 0, 1, 2, 63, 64, 128, 129, 359, 2**31, -(2**63), 0.1, 1e-30, 9e5, -9e5, 1e30, math.nan]


def complete_model(kind):
    model = with_generous_cascade(random_model(kind))
    box_weights = np.random.default_rng(0).normal(0, 0.01, (len(model.views), 2 * model.part_count + 3, 4))
    return replace(model, box_weights=box_weights, card={"data": 'é "x"\n', "settings": {"c": 0.001}})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "thing.safetensors"


@pytest.mark.parametrize("model", [*map(complete_model, KINDS), random_2d_model(parts=0, features=Hog(4))])
def test_a_model_comes_back_as_it_was_saved(model, path):
    save_models([model], path)
    np.testing.assert_equal(asdict(dpm3d.load(path).model), asdict(model))


def test_the_card_may_hold_numpy_values_and_paths(path):
    card = {"ap": np.float32(0.5), "sizes": np.array([3, 4]), "data": path}
    save_models([replace(random_2d_model(), card=card)], path)
    assert dpm3d.load(path).model.card == {"ap": 0.5, "sizes": [3, 4], "data": str(path)}


def test_a_model_on_custom_features_asks_for_them(path):
    detector = dpm3d.Detector(random_2d_model(features=CustomFeatures(Colours())))
    detector.save(path)
    with pytest.raises(InputError, match=r"needs the features.*Colours"):
        dpm3d.load(path)
    found = dpm3d.load(path, features=Colours()).detect(PICTURE)
    assert len(found) and found.scores.tolist() == detector.detect(PICTURE).scores.tolist()


def test_a_faulty_model_does_not_replace_a_good_file(path):
    save_models([random_2d_model()], path)
    with pytest.raises(InputError):
        save_models([replace(random_2d_model(), views=())], path)
    assert len(dpm3d.load(path).model.views) == 4 and list(path.parent.iterdir()) == [path]


def test_another_format_version_is_named(path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(schema, "VERSION", 99)
        save_models([random_2d_model()], path)
    with pytest.raises(InputError, match="format version is 99"):
        load_models(path)


@pytest.mark.parametrize(
    ("version", "key", "other", "fault"),
    [
        (1, "refinement", "refiner", "unknown field `refiner`"),
        (1, "floor", None, "missing required field `floor`"),
        (2, "refiner_weights", "refiner", "unknown field `refiner`"),
        (2, "min_score", None, "missing required field `min_score`"),
    ],
)
def test_an_unknown_or_missing_key_is_named(path, version, key, other, fault):
    if version == 1:
        shutil.copy(Path(__file__).parent / "version_1" / "2d.safetensors", path)
    else:
        save_models([random_2d_model()], path)
    with safetensors.safe_open(path, "numpy") as stored:
        body = json.loads(stored.metadata()["dpm3d"])["body"]
    model = body if version == 1 else body["classes"][0]
    value = model.pop(key)
    tensors = safetensors.numpy.load_file(path)
    model.update({other: value} if other else {})
    checksum = model_file._checksum(json.dumps(body).encode(), tensors)
    header = json.dumps({"version": version, "checksum": checksum, "body": body})
    safetensors.numpy.save_file(tensors, path, {"dpm3d": header})
    with pytest.raises(InputError, match=fault):
        load_models(path)


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}, {"dpm3d": "[]"}, {"dpm3d": '{"version": 1}'}])
def test_other_safetensors_files_are_refused(path, metadata):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path, metadata)
    with pytest.raises(InputError, match="cannot use this model"):
        load_models(path)


@pytest.mark.parametrize(("dtype", "size"), [("BF16", 2), ("F8_E4M3", 1), ("BOOL", 1), ("C64", 8)])
def test_tensors_of_other_types_are_refused(path, dtype, size):
    tensor = {"dtype": dtype, "shape": [1], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"dpm3d": '{"version": 1}'}, "0": tensor}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + bytes(size))
    with pytest.raises(InputError, match="damaged"):
        load_models(path)


@settings(max_examples=100)
@given(seeds, st.sampled_from([8, 4000, None]), st.booleans())
def test_any_changed_or_missing_byte_is_noticed(path, seed, within, truncated):
    save_models([random_2d_model()], path)
    content, rng = np.fromfile(path, np.uint8), np.random.default_rng(seed)
    at = rng.integers(within or len(content))
    content[at] ^= rng.integers(1, 256, dtype=np.uint8)
    content[: at if truncated else None].tofile(path)
    with pytest.raises(InputError, match=r"^[^\n]*thing\.safetensors: cannot use this model: [^\n]*$"):
        load_models(path)


def damaged(value, rng):
    """A copy with one thing in it changed."""
    if is_dataclass(value):
        name = rng.choice(
            [field.name for field in fields(value)] + ["views", "weights"] * 3 * hasattr(value, "views")
        )
        return replace(value, **{name: damaged(getattr(value, name), rng)})
    if isinstance(value, tuple) and value:
        at = rng.integers(len(value))
        return (*value[:at], *([damaged(value[at], rng)] if rng.random() < 0.9 else []), *value[at + 1 :])
    odd = ODD_NUMBERS[rng.integers(len(ODD_NUMBERS))]
    if isinstance(value, np.ndarray):
        spotted = np.where(rng.random(value.shape) < 0.5, float(odd), value)
        reshaped = value[1:], value[:0], value[..., 1:], value[None], value.ravel(), value.T
        choices = *reshaped, value.astype(int), value.astype(np.float16), *[spotted] * 6
        return choices[rng.integers(len(choices))]
    return odd if rng.random() < 0.9 else None


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(st.sampled_from(KINDS).map(complete_model), seeds, st.booleans())
def test_a_model_damaged_before_saving_is_refused_or_works(path, model, seed, fast):
    save_record(schema.Body([], schema.to_record((damaged(model, np.random.default_rng(seed)),))), path)
    try:
        detector = dpm3d.load(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return
    searched = detector.detect(PICTURE, threads=1, fast=fast and bool(detector.model.cascade))
    for found in (searched, detector.detect(PICTURE, boxes=[[5, 5, 50, 40]])):
        assert np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()


def with_part(model, **changes):
    view = model.views[0]
    return replace(model, views=(replace(view, parts=(replace(view.parts[0], **changes), *view.parts[1:])),))


def with_weights(model, **changes):
    return replace(model, weights=replace(model.weights, **changes))


FLAT, SOLID = random_model("2d"), random_model("linear")
VAST_ROOT = np.zeros((limits.MAX_FILTER_SIDE, limits.MAX_FILTER_SIDE, 32), np.float16)
VAST = replace(
    with_weights(FLAT, roots=(VAST_ROOT,) * 21, biases=np.zeros((21, 2))),
    views=tuple(replace(view, root=root) for root in range(21) for view in FLAT.views),
)


@pytest.mark.parametrize(
    ("fault", "model"),
    [
        ("1 to 360 views", replace(FLAT, views=FLAT.views * 91)),
        ("over 64 parts", with_part(FLAT, part_id=limits.MAX_PARTS)),
        ("over 5,000 filters", VAST),
        ("id is out of range", with_part(FLAT, part_id=-1)),
        ("one part twice", with_part(FLAT, part_id=1)),
        ("filter that is not there", with_part(FLAT, filter=6)),
        ("deformation cost that is not there", with_part(FLAT, deformation=-1)),
        ("anchor is far outside", with_part(FLAT, anchor=(0, 10**6))),
        ("1 to 64 cells", with_weights(FLAT, roots=(np.zeros((65, 1, 32)),) * 2)),
        ("shape of the part filters", with_weights(FLAT, filters=FLAT.weights.filters[..., :31])),
        ("not a finite number", with_weights(FLAT, biases=np.full((2, 2), np.nan))),
        ("no positive quadratic term", with_weights(SOLID, deformations=np.zeros((2, 6)))),
        ("no 3D geometry", replace(SOLID, geometry=None)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_named(fault, model):
    with pytest.raises(InputError, match=fault):
        dpm3d.Detector(model)
