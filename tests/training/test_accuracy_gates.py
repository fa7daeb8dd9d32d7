"""The shipped schedules and hyperparameters, on a few real photos. A change that harms them fails here."""

import math
from dataclasses import replace

import dpm3d

NO_BACKGROUNDS = dpm3d.TrainConfig(data={"min_images": 0})


def showing(label, path, split=None, part=slice(None)):
    data = dpm3d.load_dataset(path, split)
    return replace(data, pictures=tuple(each for each in data if each.objects.labelled(label).any())[part])


def result_of(label, train, test, **settings):
    detector = dpm3d.train(train, label=label, config=NO_BACKGROUNDS, holdout=0, threads=1, **settings)
    found = dpm3d.detect_dataset(detector, test, threshold=-math.inf, threads=1)
    return dpm3d.evaluate(test, found, label=label)[label]


def test_ap_of_hog_on_voc_cars(shared_data):
    voc = shared_data / "voc2007-sample" / "VOC2007"
    train, test = (showing("car", voc, split, slice(40)) for split in ("trainval", "test"))
    assert result_of("car", train, test, method="voc", views=4, parts=4).ap > 47  # 53.1 when written


def test_direction_of_deep_features_on_toy_cows(networks, shared_data):
    train = showing("cow", shared_data / "eth80" / "train.csv", part=slice(None, None, 5))
    test = showing("cow", shared_data / "eth80" / "test.csv", part=slice(None, None, 3))
    result = result_of("cow", train, test, refine="none")
    assert result.ap > 95 and result.median_error < 25 and result.mean_error < 42  # 18° and 30° when written
