"""Wide-baseline matching (Pepik's Table 10) on rendered pairs, whose true correspondences are known."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

import dpm3d
from dpm3d import InputError
from dpm3d.arrays import Array, Floats, Pixels
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.domain_randomization import DomainRandomizer
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.renderer import render_depth
from dpm3d.io.images import read_image
from dpm3d.pose.matching import relate, sight
from dpm3d.pose.two_views import epipolar_distances
from dpm3d.runtime.workers import open_workers
from dpm3d.structures import boxes
from reproduce.experiment import Experiment
from reproduce.printing import Row, cells
from reproduce.sources import MESH_ELEVATION, Meshes

BASELINES = (45, 90, 135, 180)
TOLERANCE = 0.05
"""Of the box's diagonal."""
_PICTURE_SIZE = (400, 300)
_OBJECT_LENGTHS = (180, 260)
"""In pixels."""
_DISTANCES = (2.0, 5.0)
_OFF_CENTRE = 25
_LOWE_RATIO = 0.8
_FEWEST_MATCHES = 8


class Shot(NamedTuple):
    pixels: Pixels
    points: Floats
    """(V, 2): where the mesh's vertices lie in it."""
    silhouette: Array

    @classmethod
    def rendered(cls, mesh: Mesh, camera: Camera, pixels: Pixels) -> Shot:
        return cls(
            pixels, camera.project(mesh.vertices), np.isfinite(render_depth(mesh, camera)).astype(np.uint8)
        )

    @property
    def box(self) -> Floats:
        return np.r_[self.points.min(axis=0), self.points.max(axis=0)]


type Estimator = Callable[[Shot, Shot], Floats | None]
"""A pair's fundamental matrix, or None for a failure."""


def wide_baselines(experiment: Experiment) -> Iterator[Row]:
    if not isinstance(experiment.source, Meshes):
        raise InputError("matching is scored on renderings: name a folder of meshes")
    entries, rounds = experiment.entries(), list(walks_round(experiment.source))
    pairs: Row = {"pairs": len(rounds)}
    for entry in entries:
        detector = dpm3d.load(experiment.lab.model(entry.run, entry.material))
        shares = shares_by_parts(detector, rounds, experiment.lab.threads)
        yield entry.run.settings | pairs | cells(shares, entry.published)
    for name, estimator in (("SIFT + RANSAC", from_sift), ("true boxes alone", from_boxes)):
        yield {"method": name} | pairs | cells(right_shares(estimator, rounds), {})


def walks_round(source: Meshes) -> Iterator[list[Shot]]:
    """A picture, then one at each baseline from it. They share paint and sun, and nothing else."""
    rng, count = np.random.default_rng(0), math.ceil(source.pictures_per_mesh / (1 + len(BASELINES)))
    for mesh in source.held_out:
        randomizer = DomainRandomizer(mesh)
        for start in (np.arange(count) + rng.random(count)) * 360 / count:
            look, shots = rng.integers(2**63), []
            for turn in rng.choice([-1, 1]) * np.array([0, *BASELINES]):
                camera = _random_camera(start + turn, rng)
                background = read_image(source.backgrounds[rng.integers(len(source.backgrounds))])
                shots.append(
                    Shot.rendered(
                        mesh, camera, randomizer.render(camera, background, np.random.default_rng(look))
                    )
                )
            yield shots


def _random_camera(azimuth: float, rng: np.random.Generator) -> Camera:
    elevation, distance, scale = (
        rng.uniform(*ends) for ends in (MESH_ELEVATION, _DISTANCES, _OBJECT_LENGTHS)
    )
    x, y = np.divide(_PICTURE_SIZE, 2) + rng.uniform(-_OFF_CENTRE, _OFF_CENTRE, 2)
    return Camera(azimuth, elevation, distance, scale, (x, y), _PICTURE_SIZE)


def right_shares(estimate: Estimator, rounds: list[list[Shot]]) -> dict[str, float | None]:
    right = [
        [is_right(estimate(first, other), first, other) for other in others] for first, *others in rounds
    ]
    shares = 100 * np.mean(right, axis=0)
    return {f"{angle}°": share for angle, share in zip(BASELINES, shares, strict=True)} | {
        "mean": shares.mean()
    }


def is_right(fundamental: Floats | None, first: Shot, second: Shot) -> bool:
    """Whether the mesh's vertices lie near their epipolar lines, on average."""
    if fundamental is None:
        return False
    diagonal = np.mean([np.hypot(*boxes.sizes(shot.box)) for shot in (first, second)])
    return bool(epipolar_distances(fundamental, first.points, second.points).mean() < TOLERANCE * diagonal)


def shares_by_parts(
    detector: dpm3d.Detector, rounds: list[list[Shot]], threads: int | None
) -> dict[str, float | None]:
    """`dpm3d.match` without a calibration, with each picture searched once."""
    shots, search = (
        [shot for each in rounds for shot in each],
        partial(sight, detector, threshold=-math.inf, threads=1),
    )
    with open_workers(threads, None) as workers:
        seen = dict(zip(map(id, shots), workers.map(search, [shot.pixels for shot in shots]), strict=True))

    def estimate(first: Shot, second: Shot) -> Floats | None:
        one, other = seen[id(first)], seen[id(second)]
        return relate(detector, one, other).fundamental if one and other else None

    return right_shares(estimate, rounds)


def from_sift(first: Shot, second: Shot) -> Floats | None:
    """SIFT is given the true silhouettes, so that no background can mislead it."""
    (points, descriptors), (other_points, other_descriptors) = map(_keypoints, (first, second))
    if min(len(points), len(other_points)) < _FEWEST_MATCHES:
        return None
    nearest = cv2.BFMatcher().knnMatch(descriptors, other_descriptors, k=2)
    pairs = [
        (best.queryIdx, best.trainIdx)
        for best, next in nearest
        if best.distance < _LOWE_RATIO * next.distance
    ]
    if len(pairs) < _FEWEST_MATCHES:
        return None
    own, other = np.transpose(pairs)
    fundamental: Array | None = cv2.findFundamentalMat(points[own], other_points[other], cv2.FM_RANSAC)[0]
    return fundamental


def _keypoints(shot: Shot) -> tuple[Floats, Array]:
    keypoints, descriptors = cv2.SIFT.create().detectAndCompute(
        cv2.cvtColor(shot.pixels, cv2.COLOR_RGB2GRAY), shot.silhouette
    )
    return np.array([keypoint.pt for keypoint in keypoints]) + 0.5, descriptors


def from_boxes(first: Shot, second: Shot) -> Floats:
    """A point lies as far down its box in both pictures, which is exact for level, distant cameras."""
    (_, top, _, bottom), (_, other_top, _, other_bottom) = first.box, second.box
    stretch = (other_bottom - other_top) / (bottom - top)
    return np.array([[0, 0, 0], [0, 0, 1], [0, -stretch, stretch * top - other_top]])
