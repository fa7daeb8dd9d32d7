import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dpm3d import Dataset, Objects
from dpm3d.features.hog import Hog
from dpm3d.structures import boxes
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.data.unlabelled import report_suspects
from dpm3d.training.methods import METHODS
from dpm3d.training.mining.hard_negatives import PHASES, Visit, mine_negatives
from dpm3d.training.mining.miner import Miner
from dpm3d.training.rounds import Round, batches_of
from support.toys import LABEL
from support.vectors import hypotheses_of, vector_of


def mine(toys, objects, too_good=math.inf, flipped=False):
    """The best score of any negative in a photo of the lorry's side with these labels, and the suspects."""
    model = toys.trained_by("voc-vp").model
    image, vector = (
        training_image_of(replace(toys.unseen.pictures[1], objects=objects), LABEL),
        vector_of(model.weights),
    )
    visits = [Visit(image.mirrored() if flipped else image, phase, 50) for phase in range(PHASES)]
    mined = [mine_negatives(Miner(model), too_good, visit) for visit in visits]
    scores = [rows[1] @ vector for each in mined for _, rows in hypotheses_of(each.examples, len(vector))]
    return max(scores, default=-math.inf), np.concatenate([each.suspects for each in mined])


@pytest.mark.parametrize("marks", [{}, {"difficult": True}, {"crowd": True, "labels": "DontCare"}])
def test_labelled_difficult_and_crowd_regions_are_not_background(toys, marks):
    best, suspects = mine(toys, replace(toys.unseen.pictures[1].objects, **marks), too_good=0.3)
    assert best < 0 and not len(suspects)


def test_an_object_of_another_label_is_background(toys):
    best, _ = mine(toys, replace(toys.unseen.pictures[1].objects, labels="bus"))
    assert best > 0.3


@pytest.mark.parametrize("flipped", [False, True])
def test_a_confident_unlabelled_hit_is_named_and_not_learned(toys, caplog, flipped):
    picture = toys.unseen.pictures[1]
    best, suspects = mine(toys, Objects(), too_good=0.3, flipped=flipped)
    surest = suspects[suspects[:, -1].argmax(), 1:5]
    assert best < 0.31 and boxes.pairwise_iou(surest[None], picture.objects.boxes) > 0.6
    report_suspects(suspects, Dataset((picture,)), LABEL)
    assert f"in 1 of the pictures: 01.png at {surest[0]:.0f}, {surest[1]:.0f}," in caplog.text


@pytest.mark.parametrize(("thorough", "batches"), [(False, 1), (True, 4)])
def test_a_small_set_is_searched_again_after_new_objects_have_been_learned(thorough, batches):
    images = tuple(TrainingImage(Path(), (2000, 2000), Objects(), Objects(), number) for number in range(8))
    training_set = TrainingSet(TrainConfig("toy", METHODS["hinge"], 2, 0), Hog(), images)
    made = list(batches_of(Round("last", 4, 80, thorough=thorough), training_set, max_scale=1, visits=0))
    assert len(made) == batches
    assert sorted(image.number for batch in made for image, _ in batch) == list(range(8))
