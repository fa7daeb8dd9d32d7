"""A toy task for the refiner: dials whose needle is the azimuth and whose hub grows with the elevation."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from dpm3d.datasets.dataset import Picture
from dpm3d.inference.hits import no_hits
from dpm3d.inference.refiner.proposals import Proposals
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.refiner.fitting import RefinerClass, fit_refiner
from dpm3d.training.refiner.samples import refiner_images
from support.models import random_2d_model
from support.samples import texture

WIDTH, HEIGHT = 200, 90


def dial_pictures(folder, count, seed=0, visible=True):
    """Pictures of one dial each, with a search's proposals: a loose one on the dial, and two strays."""
    random, pictures, found = np.random.default_rng(seed), [], []
    for number in range(count):
        centre, radius = random.integers((35, 35), (65, 55)), int(random.integers(20, 30))
        azimuth, elevation = random.uniform(0, 360), random.uniform(0, 40)
        pixels = np.ascontiguousarray(texture(seed + number, WIDTH, HEIGHT) // 3)
        if visible:
            tip = centre + 0.9 * radius * np.array([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))])
            cv2.circle(pixels, centre.tolist(), radius, (230, 230, 230), -1, cv2.LINE_AA)
            cv2.line(pixels, centre.tolist(), np.rint(tip).astype(int).tolist(), (0, 0, 0), 4, cv2.LINE_AA)
            cv2.circle(pixels, centre.tolist(), round(radius * (0.1 + elevation / 100)), (220, 0, 0), -1)
        path = folder / f"{seed}-{number}.png"
        Image.fromarray(pixels).save(path, compress_level=0)
        box = np.r_[centre - radius, centre + radius][None]
        pictures.append(
            Picture(
                path.name, path, Objects(box, "dial", azimuths=azimuth, elevations=elevation), (WIDTH, HEIGHT)
            )
        )
        windows = box + np.array([[0], [65], [105]]) * (1, 0, 1, 0) + random.normal(0, 0.2 * radius, (3, 4))
        scores, view = random.normal((0, -0.6, -0.6), 0.4), round(azimuth / 45) % 8 * 45
        found.append(Detections(boxes.clip(windows, WIDTH, HEIGHT), "dial", scores, view))
    return pictures, found


def dial_model():
    model = random_2d_model()
    return replace(model, label="dial", views=tuple(replace(view, azimuth=0.0) for view in model.views))


def proposals_of(found):
    """Each hit's component is its row in `found`."""
    hits = no_hits(len(found))
    hits["score"], hits["component"] = found.scores, np.arange(len(found))
    return Proposals(hits, found.boxes, found.azimuths, np.zeros(len(found), int))


def fit(pictures, found, held=0, kind="hog", model=None, rendered=False, **options):
    """The model with its refiner, and the detections on the last `held` pictures."""
    model = model or dial_model()
    options = {"mirror": True, "workers": Workers(), "memory": 10**8} | options
    images = [
        replace(
            training_image_of(picture, "dial"),
            number=at,
            held_out=at >= len(pictures) - held,
            rendered=rendered,
        )
        for at, picture in enumerate(pictures)
    ]
    proposals = {at: proposals_of(own) for at, own in enumerate(found) if own is not None}
    config = TrainConfig(features="hog", refine=kind)
    [weights], refined = fit_refiner(
        [RefinerClass(model)], refiner_images([images], proposals), config, **options
    )
    return replace(model, refiner_weights=weights), list(refined.values())
