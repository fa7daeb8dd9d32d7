from pathlib import Path

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from dpm3d import Objects, TrainConfig
from dpm3d.runtime.workers import Workers
from dpm3d.training.data.holdout import choose_held_out
from dpm3d.training.data.training_image import TrainingImage
from support.samples import seeds


def image(instances, path=Path("unread"), azimuth=np.nan):
    objects = Objects([[0, 0, 9, 9]] * len(instances), instances=instances, azimuths=azimuth)
    return TrainingImage(path, (9, 9), objects, objects)


def held_of(images, share=0.2, seed=0):
    return choose_held_out(images, TrainConfig(holdout=share, seed=seed), Workers())


@example(4211, 0.203125)  # one large group, which must not be taken while small ones fit
@given(seeds, st.floats(0.1, 0.3))
def test_no_instance_is_on_both_sides_though_pictures_hold_several(seed, share):
    rng = np.random.default_rng(seed)
    names = [rng.integers(60, size=1 + (rng.random() < 0.1)).astype(str).tolist() for _ in range(150)]
    held = held_of([image(own) for own in names], share, seed)
    kept, out = ([name for at in np.flatnonzero(side) for name in names[at]] for side in (~held, held))
    assert not set(kept) & set(out)
    assert abs(len(out) / (len(out) + len(kept)) - share) < 0.03


def test_unnamed_pictures_go_with_their_lookalikes_and_empty_ones_give_their_share(tmp_path):
    colours, images = np.random.default_rng(0).integers(0, 250, (20, 3)), []
    for place, frame in np.ndindex(20, 3):
        Image.new("RGB", (9, 9), tuple(colours[place])).save(path := tmp_path / f"{place}-{frame}.png")
        images.append(image([""] * (place < 10), path))
    held = held_of(images).reshape(20, 3)
    assert (held == held[:, :1]).all() and (held[:10, 0].sum(), held[10:, 0].sum()) == (2, 2)


def test_nothing_is_held_out_of_few_objects_of_one_instance_or_at_a_share_of_zero():
    many = [image([str(at)]) for at in range(40)]
    assert held_of(many).sum() == 8
    assert not (held_of(many[:5]).any() or held_of([image(["one"])] * 40).any() or held_of(many, 0).any())


def test_the_only_azimuth_is_never_held_out():
    images = [image([str(at)], azimuth=90 if at == 0 else np.nan) for at in range(20)]
    held = np.array([held_of(images, 0.5, seed) for seed in range(10)])
    assert held.any() and not held[:, 0].any()
