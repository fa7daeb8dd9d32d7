import msgspec
import numpy as np
import pytest

from dpm3d import InputError, TrainConfig, load, train
from dpm3d.training.config import Round, SvmConfig
from support.toys import CONFIG, weights_of


def test_a_file_a_dict_and_a_group_give_the_same_configuration(tmp_path):
    (path := tmp_path / "own.toml").write_bytes(b"\xef\xbb\xbfviews = 4\r\n[svm]\r\nc = 1\r\n")
    by_dict = TrainConfig(views=np.int64(4), svm={"c": np.float32(1)})
    assert TrainConfig.read(path) == by_dict == TrainConfig(views=4, svm=SvmConfig(c=1.0)) != TrainConfig()
    with pytest.raises(AttributeError):
        by_dict.svm.c = 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"svm": {"cost": 1}}, "svm: .*unknown field `cost`"),
        ({"svm": {"c": 0}}, "svm: .*> 0"),
        ({"svm": {"c": np.nan}}, "svm: "),
        ({"mining": {"max_violators": 2.5}}, "max_violators"),
        ({"augmentation": {"tilt": (6, 1)}}, "tilt: write the lowest first"),
        ({"schedule": {"main": [Round("roots only", 1, 8)]}}, "adds_parts"),
        ({"schedule": {"final": [{"title": "idle", "batches": 0, "megapixels": 8}]}}, "'idle' needs batches"),
    ],
)
def test_a_bad_value_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        TrainConfig(**fields)


def test_the_card_holds_all_that_is_needed_to_train_the_model_again(toys, tmp_path):
    config = CONFIG.replace(method="hinge", seed=3, svm={"c": 0.05})
    first = toys.train(toys.few, config=config, seed=5, parts=0, output=tmp_path / "first.safetensors")
    recorded = msgspec.convert(load(tmp_path / "first.safetensors").card["config"], TrainConfig)
    assert (recorded.method, recorded.seed, recorded.svm.c) == ("hinge", 5, 0.05)
    again, other = (
        toys.train(toys.few, config=each, parts=None) for each in (recorded, recorded.replace(svm={}))
    )
    assert weights_of(again) == weights_of(first) != weights_of(other)


def test_a_class_keeps_the_shared_settings_that_it_does_not_replace(tmp_path):
    (path := tmp_path / "own.toml").write_text(
        "views = 4\nsymmetry = 1\nrendering.object_size = [50, 60]\n"
        "[classes.Table]\nsymmetry = 2\nelevation = [5, 50]\nrendering.count = [9, 9]\n"
    )
    config = TrainConfig.read(path)
    table = config.for_class("table")
    assert (table.views, table.symmetry, table.elevation) == (4, 2, (5, 50))
    assert (table.rendering.count, table.rendering.object_size) == ((9, 9), (50, 60))
    assert config.for_class("chair") == config.replace(classes={})


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ({"lorry": {"seed": 1}}, "classes.lorry: a class has no 'seed'"),
        ({"lorry": {"symmetry": 0}}, "classes.lorry: symmetry must be"),
        ({"lorry": {"elevation": 10}}, "classes.lorry: elevation"),
        ({"lory": {"symmetry": 2}}, "classes.lory: no such label"),
    ],
)
def test_a_bad_setting_of_a_class_is_named(classes, message):
    with pytest.raises(InputError, match=message):
        train("never-read.csv", label="lorry", classes=classes)


def test_training_follows_the_settings_of_a_class(toys):
    trained = toys.train(toys.few, method="hinge-vp", parts=0, classes={"Lorry": {"symmetry": 2, "views": 2}})
    assert (trained.model.symmetry, len(trained.model.views)) == (2, 2)
