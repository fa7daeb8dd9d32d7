"""Measure poses on real data, with models trained at the default settings. Run it from the project's root:

python -m benchmarks.pose --help
"""

import logging
import math
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import typer
from reproduce.lab import Lab
from reproduce.sources import MESH_ELEVATION, Meshes

import dpm3d
from dpm3d import Dataset, Detections, Objects, Picture
from dpm3d.datasets import load_split
from dpm3d.geometry.camera import PinholeCamera
from dpm3d.io.images import read_image
from dpm3d.metrics.results import LabelResult, figure_text
from dpm3d.pose.matching import relate, sight
from dpm3d.runtime.workers import open_workers
from dpm3d.structures import boxes, poses
from reproduce import matching

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
_BOP_TRAINING = {"mesh_up": "z", "mesh_front": "x", "mesh_unit": "mm", "elevation": (5, 85), "roll": 45}
_LARGELY_HIDDEN = 2
"""The occlusion level of a BOP object of which under 70% shows."""
_PAIRS = 40


def trained(model: Path, threads: int | None, **settings: object) -> dpm3d.Detector:
    """A model file that exists is used as it is."""
    return dpm3d.load(model) if model.exists() else dpm3d.train(output=model, threads=threads, **settings)


def pose_text(result: LabelResult) -> str:
    return ", ".join(f"{name} {figure_text(error)}" for name, error in result.pose_errors.medians().items())


def mostly_visible(data: Path, step: int) -> Dataset:
    """The other objects are ignored."""
    truth = load_split(data, "test")
    return replace(
        truth,
        pictures=tuple(
            replace(each, objects=replace(each.objects, difficult=each.objects.occlusions >= _LARGELY_HIDDEN))
            for each in truth.pictures[::step]
        ),
    )


@app.command()
def bop(
    data: Path, number: int, model: Path, threads: int | None = None, step: int = 1, sharpen: bool = True
) -> None:
    """One object of a BOP data set, from its mesh alone. Errors are medians, in degrees or percent."""
    label, truth = f"obj_{number:06d}", mostly_visible(data, step)
    detector = trained(model, threads, label=label, cad=data / "models" / f"{label}.ply", **_BOP_TRAINING)
    found = dpm3d.detect_dataset(detector, truth, threshold=-math.inf, threads=threads, sharpen=sharpen)
    result = dpm3d.evaluate(truth, found, label=label, symmetry=detector.model.symmetry)[label]
    figures = f"AP {result.ap:.1f}, recall {result.recall:.1f}, {pose_text(result)}"
    print(f"{label}: {result.objects} objects, {figures}")


@app.command()
def kitti(data: Path, model: str, threads: int | None = None, length: float | None = None) -> None:
    """Moderate cars of the val split: the error of depth, and of the 3D box's outline against the 2D box."""
    truth, detector = load_split(data, "test"), dpm3d.load(model)["car"]
    found = dpm3d.detect_dataset(detector, truth, threshold=-math.inf, threads=threads, length=length)
    result = dpm3d.evaluate(truth, found, label="car")["car"]
    matches = result.matches
    rows = zip(matches.found.pictures[matches.true], matches.found.rows[matches.true], strict=True)
    corners = np.array([found.pictures[picture].objects.cuboids[row] for picture, row in rows])
    cars = matches.truth.objects[matches.matched_gt[matches.true]]
    excess = 100 * (np.ptp(corners, axis=1) / boxes.sizes(cars.boxes) - 1)[cars.truncations == 0]
    depths = matches.found.objects.positions[matches.true, 2] / cars.positions[:, 2]
    print(f"{len(cars)} of {result.objects} cars, AP {result.ap:.1f}: {pose_text(result)}")
    print(f"depth, signed: {100 * np.median(depths - 1):+.1f}%")
    print(
        f"outline's width and height: {np.median(np.abs(excess), axis=0).round(1)}%, "
        f"signed {np.median(excess, axis=0).round(1)}%"
    )


@app.command()
def elevation(data: Path, model: str, threads: int | None = None) -> None:
    """On the true boxes of DATA/val.csv, beside each class's median in DATA/train.csv."""
    detector, pictures = dpm3d.load(model), dpm3d.load_dataset(data / "val.csv")
    taught = Objects.concatenate([each.objects for each in dpm3d.load_dataset(data / "train.csv")])

    def at_boxes(picture: Picture) -> Detections:
        return detector.detect(
            picture.path, boxes=picture.objects.boxes, labels=picture.objects.labels, threads=1
        )

    with open_workers(threads, None) as workers:
        found = Detections.concatenate(list(workers.map(at_boxes, pictures)))
    truth = Objects.concatenate([each.objects for each in pictures])
    for name in ("elevations", "rolls"):
        usual = np.array(
            [np.nanmedian(getattr(taught, name)[taught.labelled(each)]) for each in truth.labels]
        )
        errors = np.abs([getattr(found, name), usual] - getattr(truth, name))
        print(f"median error of {name}: objects, measured, model, constant")
        for label in [*pictures.labels, "all"]:
            own = errors[:, (truth.labelled(label) | (label == "all")) & np.isfinite(errors[1])]
            medians = np.median(np.where(np.isnan(own), own[1], own), axis=1)  # the constant stands in
            print(f"{label:12} {own.shape[1]:4} {np.isfinite(own[0]).sum():4} {medians.round(2)}")


@app.command()
def match_meshes(meshes: Path, backgrounds: Path, model: Path, threads: int | None = None) -> None:
    """The pairs of `python -m reproduce pepik-10`, with the default model."""
    source = Meshes(meshes, Lab(model.parent), backgrounds, None)
    detector = trained(
        model, threads, label=meshes.name, cad=source.meshes(meshes.name), elevation=MESH_ELEVATION
    )
    print(matching.shares_by_parts(detector, list(matching.walks_round(source)), threads))


@app.command()
def match_bop(data: Path, number: int, model: Path, threads: int | None = None, step: int = 1) -> None:
    """Pairs of a BOP object's photos, by the nearest baseline to the angle between their rotations."""
    label, detector = f"obj_{number:06d}", dpm3d.load(model)
    [mesh] = dpm3d.load_meshes(data / "models" / f"{label}.ply", "z", "x")
    seen = [
        replace(each, objects=each.objects[own])
        for each in mostly_visible(data, step)
        if (own := each.objects.labelled(label) & ~each.objects.difficult).sum() == 1
    ]
    shots = [bop_shot(each, mesh) for each in seen]
    pairs = np.random.default_rng(0).permutation(list(combinations(range(len(seen)), 2)))
    angles = poses.angles_between(*np.array([each.objects.rotations[0] for each in seen])[pairs.T])
    groups = {angle: pairs[np.abs(angles - angle) < 22.5][:_PAIRS] for angle in matching.BASELINES}

    def report(name: str, estimate) -> None:
        right = {
            angle: [matching.is_right(estimate(a, b), shots[a], shots[b]) for a, b in group]
            for angle, group in groups.items()
        }
        print(
            f"{label}, {name}:", ", ".join(f"{angle}° {sum(own)}/{len(own)}" for angle, own in right.items())
        )

    for name, calibrated in (("with the camera", True), ("without", False)):

        def sighted(picture: Picture, calibrated: bool = calibrated):
            camera = picture.calibration if calibrated else None
            return sight(detector, picture.path, camera=camera, threshold=-math.inf, threads=1)

        with open_workers(threads, None) as workers:
            found = list(workers.map(sighted, seen))
        report(
            name,
            lambda a, b, found=found: (
                found[a] and found[b] and relate(detector, found[a], found[b]).fundamental
            ),
        )
    report("SIFT and RANSAC", lambda a, b: matching.from_sift(shots[a], shots[b]))


def bop_shot(picture: Picture, mesh: dpm3d.Mesh) -> matching.Shot:
    one, pixels = picture.objects, read_image(picture.path)
    camera = PinholeCamera(picture.calibration.intrinsics, one.rotations[0], one.positions[0])
    points, silhouette = (
        camera.project(mesh.vertices * one.dimensions.max()),
        np.zeros(pixels.shape[:2], np.uint8),
    )
    for triangle in points.astype(np.int32)[mesh.faces]:
        cv2.fillConvexPoly(silhouette, triangle, 1)
    return matching.Shot(pixels, points, silhouette)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("dpm3d").setLevel(logging.INFO)
    app()
