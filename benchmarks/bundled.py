"""The accuracy of the bundled model `all`, or of another with its classes, on photos that it never saw.

An azimuth is "right" within 22.5°, the span that its confidence speaks of, or within a coarse label's 45°.
It is "reversed" beyond 135°. Both are counted on the true detections that the default threshold lets through.
"""

import logging
import math
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
from PIL import Image

import dpm3d
from dpm3d import Dataset, Detections, Detector, Picture
from dpm3d.inference.refiner.azimuth_density import NEAR
from dpm3d.io.images import read_image
from dpm3d.metrics.results import LabelResult, figure_text
from dpm3d.runtime.workers import open_workers
from dpm3d.structures import boxes, viewpoints

EXAMPLES = Path(__file__).parents[1] / "examples"
DEMO_AZIMUTHS = {"forest": 262, "highway": 22, "showroom": 38}
"""Model-labelled."""
SURE, REVERSED = 0.9, 135

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)
Every = Annotated[int, typer.Option(help="Use only every Nth picture.")]


class Answers(NamedTuple):
    """For each object with a labelled azimuth."""

    errors: np.ndarray
    tolerances: np.ndarray
    confidences: np.ndarray

    @classmethod
    def of(cls, found: dpm3d.Objects, azimuths: np.ndarray, tolerances: np.ndarray, symmetry: int = 1):
        errors = viewpoints.distance(found.azimuths, azimuths, symmetry)
        return cls(*(each[np.isfinite(errors)] for each in (errors, tolerances, found.azimuth_confidences)))

    @classmethod
    def reported(cls, result: LabelResult, threshold: float):
        matches = result.matches
        kept = matches.scores >= threshold
        tolerances = matches.of_matched_gt(matches.truth.objects.azimuth_tolerances, 0)
        found = matches.found.objects[kept]
        return cls.of(found, matches.true_azimuths[kept], tolerances[kept], matches.symmetry)

    @classmethod
    def joined(cls, groups):
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    def __str__(self) -> str:
        exact, sure = self.errors[self.tolerances == 0], self.confidences > SURE
        right = self.errors <= np.maximum(self.tolerances, NEAR)
        angles = f"median {np.median(exact):.1f}°, within 30° {share(exact <= 30)}, " if len(exact) else ""
        return (
            f"{len(right)} azimuths: {angles}reversed {share(self.errors > REVERSED)}; "
            f"right {share(right[sure])} of the {sure.sum()} over {SURE}"
        )


def share(flags: np.ndarray) -> str:
    return f"{100 * flags.mean():.1f}%" if len(flags) else "-"


def load(path: Path, split: str | None, every: int) -> Dataset:
    dataset = dpm3d.load_dataset(path, split)
    return replace(dataset, pictures=dataset.pictures[::every])


def load_classes(model: str, labels: list[str]) -> Detector:
    """As the bundled names do: the other classes take no part in the search."""
    return Detector(*(each for each in dpm3d.load(model).models if each.label in labels))


def search(detector: Detector, truth: Dataset, threads: int | None, **options) -> Dataset:
    return dpm3d.detect_dataset(detector, truth, threshold=-math.inf, threads=threads, **options)


def report(name: str, result: LabelResult, threshold: float, *figures: str) -> Answers:
    point, answers = replace(result, threshold=threshold).operating_point, Answers.reported(result, threshold)
    listed = ", ".join(f"{each.upper()} {figure_text(getattr(result, each))}" for each in figures)
    at_default = f"precision {figure_text(point.precision)}, recall {figure_text(point.recall)}"
    print(f"{name:12} {listed}; at {threshold:.2f}: {at_default}; {answers}")
    return answers


def score_classes(detector: Detector, truth: Dataset, found: Dataset, figures: list[str], **settings) -> None:
    results, answers = [], []
    for model in detector.models:
        if model.label in truth.labels:
            scored = dpm3d.evaluate(truth, found, label=model.label, symmetry=model.symmetry, **settings)
            results.append(scored[model.label])
            answers.append(report(model.label, results[-1], model.threshold, *figures))
    for name in figures:
        known = [value for each in results if (value := getattr(each, name)) is not None]
        print(f"mean {name.upper()} {np.mean(known):.1f} over {len(known)} classes")
    print(f"together, {Answers.joined(answers)}")


@app.command()
def demo(model: str, threads: int | None = None) -> None:
    """The three cars of examples/, and whatever else is found beside them."""
    detector = dpm3d.load(model)
    for name, azimuth in DEMO_AZIMUTHS.items():
        found = detector.detect(EXAMPLES / f"{name}.jpg", threads=threads)
        cars = found[found.labelled("car")]
        car = cars[np.argsort(-boxes.areas(cars.boxes))[:1]]
        answer = Answers.of(car, np.full(len(car), azimuth), np.zeros(len(car)))
        print(f"{name:9} {car.azimuths.round(1)} for {azimuth}°; {answer}; {found}")


@app.command()
def voc(model: str, folder: Path, threads: int | None = None, every: Every = 1) -> None:
    """VOC2007 test: AP, and MPPE over its four poses."""
    detector, truth = dpm3d.load(model), load(folder, "test", every)
    score_classes(detector, truth, search(detector, truth, threads), ["ap", "mppe"], bins=4)


@app.command()
def voc_cars(model: str, folder: Path, threads: int | None = None, every: Every = 1) -> None:
    """MPPE of `car` alone, on the pictures of VOC2007 test that show a car with a pose."""
    detector, whole = load_classes(model, ["car"]), load(folder, "test", 1)
    posed = [each for each in whole if np.isfinite(each.objects.azimuths[each.objects.labelled("car")]).any()]
    truth = replace(whole, pictures=tuple(posed[::every]))
    score_classes(detector, truth, search(detector, truth, threads), ["mppe"], bins=4)


@app.command()
def pascal3d(model: str, labels: Path, threads: int | None = None, every: Every = 1) -> None:
    """PASCAL3D+'s val.csv: azimuths at the true boxes that are not difficult, then AVP over eight bins."""
    detector, truth = dpm3d.load(model), load(labels, None, every)
    with open_workers(threads) as workers:
        found = Detections.concatenate(list(workers.map(partial(_at_true_boxes, detector), truth)))
    objects = dpm3d.Objects.concatenate([picture.objects for picture in truth])
    lenient, strict = [], []
    for each in detector.models:
        own = objects.labelled(each.label) & ~objects.difficult
        if own.any() and each.label != "bottle":
            answers = partial(Answers.of, found[own], objects.azimuths[own], objects.azimuth_tolerances[own])
            lenient.append(answers(each.symmetry))
            strict.append(answers(1))
            print(f"{each.label:12} {lenient[-1]}")
    print(f"true boxes, a table's two ends alike: {Answers.joined(lenient)}")
    print(f"true boxes, its ends told apart: {Answers.joined(strict)}\n")
    score_classes(detector, truth, search(detector, truth, threads), ["ap", "avp"], protocol="pascal3d")


def _at_true_boxes(detector: Detector, picture: Picture) -> Detections:
    given = picture.objects
    return replace(
        detector.detect(picture.path, boxes=given.boxes, labels=given.labels, threads=1), image=None
    )


@app.command()
def carvana(model: str, labels: Path, threads: int | None = None, every: Every = 1) -> None:
    """The main object of each turntable photo and of its mirror image, by `car` and by all classes."""
    truth = load(labels, None, every)
    azimuths = np.concatenate([picture.objects.azimuths for picture in truth])
    with tempfile.TemporaryDirectory() as folder:
        photos = [picture.path for picture in truth]
        mirrored = [Path(folder, f"{number}.bmp") for number in range(len(truth))]
        for source, target in zip(photos, mirrored, strict=True):
            Image.fromarray(read_image(source)[:, ::-1]).save(target)
        for name, detector in (("car", load_classes(model, ["car"])), ("all", dpm3d.load(model))):
            for kind, paths, true in (("photos", photos, azimuths), ("mirrored", mirrored, -azimuths)):
                found = Detections.concatenate(list(detector.detect_many(paths, main=True, threads=threads)))
                answers = Answers.of(found, true, np.zeros(len(true)))
                named = (found.views == viewpoints.names_of(viewpoints.wrap(true)))[true % 45 == 0]
                print(f"{name}, {kind}: a car in {found.labelled('car').sum()} of {len(paths)}; {answers}")
                print(f"    the view's name is right for {share(named)} of the {len(named)} at its centre")


@app.command()
def kitti(
    model: str, folder: Path, threads: int | None = None, every: Every = 1, min_size: float | None = None
) -> None:
    """KITTI val, moderate level, at an overlap of 0.5. `person` stands for its pedestrians."""
    detector, truth = load_classes(model, ["car", "person"]), load(folder, "val", every)
    found = search(detector, truth, threads, min_size=min_size)
    for each in detector.models:
        label = {"person": "pedestrian"}.get(each.label, each.label)
        own = (picture.objects[picture.objects.labelled(each.label)] for picture in found)
        renamed = Dataset(
            tuple(
                replace(picture, objects=replace(objects, labels=label))
                for picture, objects in zip(found, own, strict=True)
            )
        )
        report(
            label,
            dpm3d.evaluate(truth, renamed, label=label, overlap=0.5)[label],
            each.threshold,
            "ap",
            "aos",
        )


if __name__ == "__main__":
    logging.getLogger("dpm3d.metrics").setLevel(logging.ERROR)  # each class would repeat the same notes
    app()
