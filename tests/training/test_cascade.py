from dataclasses import asdict, replace

import numpy as np
import pytest

from dpm3d import Dataset, Detector, InputError, Objects, Picture, calibrate, load, load_dataset
from dpm3d.features.input_image import InputImage
from dpm3d.inference.class_detector import DetectionFilter
from dpm3d.inference.pipeline import Pipeline
from dpm3d.model.validation import validate_model
from dpm3d.runtime.workers import Workers, open_workers
from dpm3d.training.postfit.cascade_thresholds import learn_cascade
from support.models import KINDS, random_2d_model, random_model
from support.photos import write_photos
from support.samples import texture


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 10, size=(160, 120))


def labelled(photos, label, box=(50, 40, 110, 90), **columns):
    return Dataset(tuple(Picture(path.name, path, Objects([box], label, **columns)) for path in photos))


def learned(model, photos):
    return learn_cascade(model, labelled(photos, model.label.upper()), workers=Workers())


def hits_of(model, fast):
    [hits] = Pipeline([model], fast).hits(InputImage.of(texture(99, 320, 240)), DetectionFilter())
    return hits


@pytest.mark.parametrize("model", [*map(random_model, KINDS), random_2d_model(parts=0)])
def test_every_kind_of_model_gets_a_cascade_that_finds_objects(model, photos):
    model = replace(model, cascade=learned(model, photos[:2]))
    validate_model(model)
    assert len(Detector(model).detect(photos[0], fast=True))


def test_the_strongest_hits_of_a_new_picture_survive_and_most_weak_ones_too(photos):
    model = random_2d_model(pairs=2, parts=6)
    scores = np.sort(hits_of(model, fast=False)["score"])[::-1]
    model = replace(model, min_score=float(scores[60]))
    exact, fast = (
        hits_of(model, fast=False),
        hits_of(replace(model, cascade=learned(model, photos)), fast=True),
    )
    same_level = exact["stride"][:, None] == fast["stride"]
    beside = np.maximum(abs(exact["x"][:, None] - fast["x"]), abs(exact["y"][:, None] - fast["y"])) <= 1
    survived = (same_level & beside).any(axis=1)[np.argsort(-exact["score"])]
    assert survived[:5].all() and survived.mean() > 0.5


def test_a_part_that_always_adds_the_same_has_that_mean_score_and_no_priority(photos):
    model = random_2d_model(parts=3)
    filters, deformations = model.weights.filters.copy(), model.weights.deformations.copy()
    filters[1], deformations[1] = (
        0,
        (-0.4, 0, 0.1, 0.1),
    )  # at its best, two cells across, the deformation adds 0.4
    cascade = learned(
        replace(model, weights=replace(model.weights, filters=filters, deformations=deformations)), photos[:3]
    )
    assert (cascade.mean_part_scores[1], cascade.part_priorities[1]) == pytest.approx((0.4, 0), abs=1e-6)


def test_the_result_does_not_depend_on_the_workers(photos):
    model = random_model("linear")
    with open_workers(3) as workers:
        threaded = learn_cascade(model, labelled(photos, model.label), workers=workers)
    np.testing.assert_equal(asdict(threaded), asdict(learned(model, photos)))


@pytest.mark.parametrize("box", [(0, 0, 7, 7), (-900, -900, 5000, 4000), (150, 0, 160, 120)])
def test_objects_of_odd_sizes_will_do(box, photos):
    model = random_2d_model()
    assert np.isfinite(
        calibrate(Detector(model), labelled(photos[:1], model.label, box)).model.cascade.stage_margins
    ).all()


@pytest.mark.parametrize(
    ("label", "difficult", "fault"), [("other", False, "no label"), ("thing", True, "usable")]
)
def test_data_with_nothing_to_learn_from_is_refused(label, difficult, fault, photos):
    with pytest.raises(InputError, match=fault):
        calibrate(Detector(random_2d_model()), labelled(photos, label, difficult=difficult))


def test_fast_search_keeps_the_confident_cars_of_real_photos(shared_data):
    car = calibrate(load(shared_data / "voc-release5/models/car_final.mat"), shared_data / "voc2007-sample")
    pictures = [
        p for p in load_dataset(shared_data / "voc2007-sample", "test") if p.objects.labelled("car").any()
    ]
    best = np.array(
        [
            [car.detect(p.path, fast=fast).scores.max(initial=-1) for fast in (False, True)]
            for p in pictures[:20]
        ]
    )
    confident = best[best[:, 0] > 0]
    assert len(confident) >= 5
    np.testing.assert_allclose(confident[:, 1], confident[:, 0], atol=0.15)
