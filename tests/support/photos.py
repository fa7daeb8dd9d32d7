"""Files for the commands to work on."""

from dataclasses import replace

from PIL import Image

from dpm3d import Detector
from support.models import random_3d_model
from support.samples import texture


def write_model(path, seed=0, label="thing", **settings):
    """Save a continuous 3D model of four views, and return its detector."""
    detector = Detector(replace(random_3d_model(seed, views=4), label=label, **settings))
    detector.save(path)
    return detector


def write_photos(folder, count, size=(96, 72)):
    """Write `00.png` and so on, all different, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:02d}.png" for number in range(count)]
    for number, path in enumerate(paths):
        Image.fromarray(texture(number, *size)).save(path)
    return paths
