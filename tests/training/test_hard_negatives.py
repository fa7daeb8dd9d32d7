import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dpm3d import Dataset, Objects
from dpm3d.features.hog import Hog
from dpm3d.structures import boxes
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.config import MiningConfig, Round
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.methods import METHODS
from dpm3d.training.mining.hard_negatives import LEVEL_SUBSETS, MiningTask, mine_negatives, report_unlabelled
from dpm3d.training.mining.miner import Miner
from dpm3d.training.rounds import batches_of
from support.toys import LABEL
from support.vectors import hypotheses_of, vector_of


def mine(toys, objects, ignore_above=math.inf, flipped=False):
    """The best score of any negative in a photo of the lorry's side with these labels, and the unlabelled."""
    model = toys.trained_by("voc-vp").model
    image, vector = (
        training_image_of(replace(toys.unseen.pictures[1], objects=objects), LABEL),
        vector_of(model.weights),
    )
    tasks = [
        MiningTask(image.mirrored() if flipped else image, subset, 50) for subset in range(LEVEL_SUBSETS)
    ]
    mined = [mine_negatives(Miner(model), MiningConfig(), ignore_above, task) for task in tasks]
    scores = [rows[1] @ vector for each in mined for _, rows in hypotheses_of(each.examples, len(vector))]
    return max(scores, default=-math.inf), np.concatenate([each.likely_unlabelled for each in mined])


@pytest.mark.parametrize("marks", [{}, {"difficult": True}, {"crowd": True, "labels": "DontCare"}])
def test_labelled_difficult_and_crowd_regions_are_not_background(toys, marks):
    best, unlabelled = mine(toys, replace(toys.unseen.pictures[1].objects, **marks), ignore_above=0.3)
    assert best < 0 and not len(unlabelled)


@pytest.mark.parametrize("flipped", [False, True])
def test_an_object_of_another_label_is_background_however_it_scores(toys, flipped):
    bus = replace(toys.unseen.pictures[1].objects, labels="bus")
    best, unlabelled = mine(toys, bus, ignore_above=0.3, flipped=flipped)
    assert best > 0.3 and not len(unlabelled)


@pytest.mark.parametrize("flipped", [False, True])
def test_a_confident_unlabelled_hit_is_named_and_not_learned(toys, caplog, flipped):
    picture = toys.unseen.pictures[1]
    best, unlabelled = mine(toys, Objects(), ignore_above=0.3, flipped=flipped)
    surest = unlabelled[unlabelled[:, -1].argmax(), 1:5]
    assert best < 0.31 and boxes.pairwise_iou(surest[None], picture.objects.boxes) > 0.6
    report_unlabelled(unlabelled, Dataset((picture,)), LABEL)
    assert f"in 1 of the pictures: 01.png at {surest[0]:.0f}, {surest[1]:.0f}," in caplog.text


@pytest.mark.parametrize(("split_evenly", "batches"), [(False, 1), (True, 4)])
def test_a_small_set_is_searched_again_after_new_objects_have_been_learned(split_evenly, batches):
    images = tuple(
        TrainingImage(Path(), (2000, 2000), Objects(), Objects(), number=number) for number in range(8)
    )
    training_set = TrainingSet(ClassSetup("toy", METHODS["hinge"], 2, 0), Hog(), images)
    made = list(
        batches_of(Round("last", 4, 80, split_evenly=split_evenly), training_set, max_scale=1, images_mined=0)
    )
    assert len(made) == batches
    assert sorted(image.number for batch in made for image, _ in batch) == list(range(8))
