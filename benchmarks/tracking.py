"""Score a model's tracks and headings, and print the measurements behind docs/tracking.md."""

import math
import pickle
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Annotated, NamedTuple

import motmetrics
import numpy as np
import typer
from scipy.optimize import linear_sum_assignment
from timing import print_table
from traffic_clips import FPS, SCENES, render_clip

import dpm3d
from dpm3d import Detections, Objects
from dpm3d.arrays import Floats, Ints
from dpm3d.io.images import ImageLike
from dpm3d.model.model import Model
from dpm3d.structures import boxes, viewpoints
from dpm3d.tracking.tracker import LOOKAHEAD, Tracker

MIN_OVERLAP = 0.5
CARVANA_FPS = 25
REVERSED_SHARE, DRAWS = 0.2, 5


class Clip(NamedTuple):
    fps: float
    truth: list[Objects]
    found: list[Detections]
    seconds: float
    """Of CPU, for the detections."""
    plain_seconds: float = math.nan
    """Without the weak ones, where that was measured."""


def detected(
    detector: dpm3d.Detector, fps: float, frames: Iterable[tuple[ImageLike, Objects]], weak: bool = True
) -> Clip:
    truth, found, seconds = [], [], 0.0
    for image, objects in frames:
        start = time.process_time()
        cars = detector.detect(image, threads=1, weak=weak)
        seconds += time.process_time() - start
        truth.append(objects)
        found.append(replace(cars, image=None))
    return Clip(fps, truth, found, seconds)


def kitti_clips(detector: dpm3d.Detector, data: Path) -> Iterator[Clip]:
    def cars(objects: Objects) -> Objects:
        is_tall = boxes.sizes(objects.boxes)[:, 1] > 25
        counts = objects.labelled("car") & (objects.truncations == 0) & (objects.occlusions <= 1) & is_tall
        is_alike = objects.labelled("car") | objects.labelled("van") | objects.crowd
        return replace(objects, difficult=~counts)[is_alike]

    for sequence in dpm3d.datasets.list_splits(data / "kitti-tracking"):
        pictures = dpm3d.load_dataset(data / "kitti-tracking", sequence)
        frames = [(each.path, cars(each.objects)) for each in pictures if each.path]
        # In turns, so that a change in the machine's load falls on both.
        pairs = [[detected(detector, FPS, [frame], weak) for weak in (True, False)] for frame in frames]
        seconds = np.sum([[clip.seconds for clip in pair] for pair in pairs], axis=0)
        yield Clip(FPS, [truth for _, truth in frames], [clip.found[0] for clip, _ in pairs], *seconds)


def rendered_clips(detector: dpm3d.Detector, data: Path, tuning: bool) -> Iterator[Clip]:
    meshes = dpm3d.load_meshes(data / "meshes/car")[tuning::2]
    for seed in (0, 1) if tuning else (2,):
        for index, scene in enumerate(SCENES):
            rng = np.random.default_rng([seed, index])
            yield detected(detector, FPS, render_clip(scene(rng), meshes, rng))


def carvana_clips(detector: dpm3d.Detector, data: Path, tuning: bool, count: int) -> Iterator[Clip]:
    pictures = dpm3d.load_dataset(data / "carvana", "train" if tuning else "test")
    cars = [list(views) for _, views in groupby(pictures, lambda each: each.objects.instances[0])]
    for views in cars[:count]:
        yield detected(
            detector, CARVANA_FPS, ((each.path, replace(each.objects, tracks=0)) for each in views)
        )


def matches(found: Objects, truth: Objects) -> Ints:
    """For each detection, its row of the truth, or -1."""
    overlaps = boxes.pairwise_iou(found.boxes, truth.boxes) * ~truth.crowd
    overlaps *= overlaps >= MIN_OVERLAP
    rows, columns = linear_sum_assignment(-overlaps)
    matched = np.full(len(found), -1)
    matched[rows] = np.where(overlaps[rows, columns] > 0, columns, -1)
    return matched


@dataclass
class Score:
    """As KITTI does, it ignores detections of difficult cars, in DontCare regions or up to 25 pixels tall."""

    identities: list[motmetrics.MOTAccumulator] = field(default_factory=list)
    errors: list[Floats] = field(default_factory=list)
    """For each clip."""
    reversals: int = 0
    whole: int = 0
    """Clips whose cars are found in every frame, in one track and within 22.5°."""

    def add(self, results: Sequence[Detections], truths: Sequence[Objects]) -> None:
        accumulator, errors, tracks, last = motmetrics.MOTAccumulator(auto_id=True), [], set(), {}
        for found, truth in zip(results, truths, strict=True):
            matched = matches(found, truth)
            counts = np.append(~truth.difficult, False)[matched]
            in_region = boxes.intersections(found.boxes, truth.boxes[truth.crowd]).max(
                axis=1, initial=0
            ) > 0.5 * boxes.areas(found.boxes)
            is_false = (matched < 0) & ~in_region & (boxes.sizes(found.boxes)[:, 1] > 25)
            scored, wanted = found[counts | is_false], truth[~truth.difficult]
            overlaps = boxes.pairwise_iou(wanted.boxes, scored.boxes)
            if (scored.tracks >= 0).all():
                distances = np.where(overlaps >= MIN_OVERLAP, 1 - overlaps, np.nan)
                accumulator.update(wanted.tracks, scored.tracks, distances)
            errors += list(viewpoints.distance(found.azimuths[counts], truth.azimuths[matched[counts]]))
            tracks |= set(found.tracks[counts])
            for track, azimuth in zip(found.tracks, found.azimuths, strict=True):
                self.reversals += viewpoints.distance(azimuth, last.get(track, azimuth)) > 90
                last[track] = azimuth
        self.identities.append(accumulator)
        self.errors.append(np.array(errors))
        self.whole += len(tracks) == 1 and len(errors) == len(truths) and max(errors) <= 22.5

    def cells(self, is_tracked: bool) -> list[str]:
        errors = np.concatenate(self.errors)
        angles = [f"{each(errors):.2f}°" for each in (np.mean, np.median, np.max)]
        angles.append(f"{np.mean(errors > 135):.1%}")
        if not is_tracked:
            return ["", "", "", *angles]
        table = motmetrics.metrics.create().compute_many(
            self.identities, metrics=["idf1", "num_switches"], generate_overall=True
        )
        idf1, switches = table.loc["OVERALL"]
        return [f"{100 * idf1:.1f}", f"{switches:.0f}", str(self.reversals), *angles]


def some_reversed(clip: Clip, rng: np.random.Generator) -> Clip:
    found = list(clip.found)
    for frame in rng.choice(len(found), round(REVERSED_SHARE * len(found)), replace=False):
        azimuths, densities = found[frame].azimuths, found[frame].azimuth_densities
        turned = np.roll(densities, densities.shape[1] // 2, axis=1)
        found[frame] = replace(
            found[frame], azimuths=viewpoints.wrap(azimuths + 180), azimuth_densities=turned
        )
    return clip._replace(found=found)


def report(model: Model, title: str, clips: Sequence[Clip], target: str) -> None:
    """The rows with reversed frames add up `DRAWS` random choices of them."""
    rng = np.random.default_rng(0)
    spoilt = [some_reversed(clip, rng) for clip in clips for _ in range(DRAWS)]
    runs = {
        "single frames": (clips, None),
        "the command": (clips, LOOKAHEAD),
        "the stream": (clips, 0),
        "the command, a fifth reversed": (spoilt, LOOKAHEAD),
        "the stream, a fifth reversed": (spoilt, 0),
    }
    rows, single_error = [], None
    for name, (inputs, lookahead) in runs.items():
        score, seconds = Score(), 0.0
        for clip in inputs:
            start, results = (
                time.process_time(),
                [found[found.scores > model.threshold] for found in clip.found],
            )
            if lookahead is not None:
                tracker = Tracker(clip.fps, [model], lookahead, drops_flickers=bool(lookahead), has_weak=True)
                results = list(tracker.follow(enumerate(clip.found)))
            seconds += time.process_time() - start
            score.add(results, clip.truth)
        error = np.concatenate(score.errors).mean()
        single_error = single_error or error
        added = (seconds + sum(clip.seconds for clip in inputs)) / sum(
            clip.plain_seconds for clip in inputs
        ) - 1
        added = f"{added:.1%}" if lookahead is not None and math.isfinite(added) else ""
        whole = f"{score.whole} of {len(inputs)}" if title == "Carvana" else ""
        rows.append([name, *score.cells(lookahead is not None), f"{error / single_error:.2f}", added, whole])
    frames = sum(len(clip.found) for clip in clips)
    columns = [
        "",
        "IDF1",
        "Switches",
        "Reversals",
        "Mean",
        "Median",
        "Worst",
        "Reversed",
        "Mean ratio",
        "Added time",
        "Whole",
    ]
    print_table(f"{title}, {frames} frames. Aims: {target}", columns, rows)


def main(
    model: Annotated[str, typer.Argument(help="A model of cars, by name or file.")],
    data: Annotated[
        Path, typer.Argument(envvar="DPM3D_DATA", help="Holds kitti-tracking/, carvana/ and meshes/car/.")
    ],
    cars: Annotated[int, typer.Option(help="How many of Carvana's cars, at 16 frames each.")] = 10,
    tuning: Annotated[bool, typer.Option(help="Score the clips on which settings are chosen.")] = False,
    cache: Annotated[Path | None, typer.Option(help="A folder that keeps this model's detections.")] = None,
) -> None:
    detector = dpm3d.load(model)["car"]
    # Neither loading nor compiling is to be timed.
    list(detector.track([Path(__file__).parents[1] / "examples/showroom.jpg"]))
    sets = {
        "KITTI": (
            [] if tuning else kitti_clips(detector, data),
            "IDF1 from 80, no reversal, mean ratio to 0.7, added time to 5%",
        ),
        "Rendered": (
            rendered_clips(detector, data, tuning),
            "with a fifth reversed, up to 1% stay so, and the median is that of single frames or better",
        ),
        "Carvana": (carvana_clips(detector, data, tuning, cars), "every car whole: one track, within 22.5°"),
    }
    for title, (pending, target) in sets.items():
        file = cache and cache / f"{Path(model).stem}-{title}-{cars}{'-tuning' * tuning}.pickle"
        clips = pickle.loads(file.read_bytes()) if file and file.exists() else list(pending)
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(clips))
        if clips:
            report(detector.model, title, clips, target)


if __name__ == "__main__":
    typer.run(main)
