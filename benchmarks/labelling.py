"""Measure `dpm3d label`: how fast its head learns from true labels, and how soon the next crop shows.

`latency` borrows the tests' browser, so it needs `PYTHONPATH=tests`.
"""

import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from timing import print_table

import dpm3d
from dpm3d.arrays import Floats
from dpm3d.io.images import read_image
from dpm3d.labelling.azimuth_head import crop_features, fit_and_predict
from dpm3d.structures import viewpoints
from dpm3d.structures.objects import Objects

_SUBSET_SHARE = 0.9
_MEASURE = """() => {
  window.waits = [];
  const stage = document.getElementById("stage");
  addEventListener("keydown", ({ timeStamp }) => {
    const before = stage.dataset.shown;
    const check = () => stage.dataset.shown && stage.dataset.shown !== before
      ? setTimeout(() => waits.push(performance.now() - timeStamp)) // after the frame is rendered
      : requestAnimationFrame(check);
    requestAnimationFrame(check);
  });
}"""
app = typer.Typer()


def _objects(picture: dpm3d.Picture, label: str) -> Objects:
    """Those that the page asks about."""
    objects = picture.objects
    return objects[objects.labelled(label) & ~objects.difficult & np.isfinite(objects.azimuths)]


def share_right(features: Floats, truth: Floats, answers: int, order: list[int] | None = None) -> float:
    """The percentage of the other proposals within 45°, after answers in `order`, or else as the head asks.

    As on the page, each question is chosen before the head has learned the last answer.
    """
    known, exact = np.full(len(truth), np.nan), np.zeros(len(truth))
    questions = order or fit_and_predict(features, known, exact).questions
    for _ in range(answers):
        asked = next(at for at in questions if np.isnan(known[at]))
        questions = order or fit_and_predict(features, known, exact).questions
        known[asked] = truth[asked]
    errors = viewpoints.distance(fit_and_predict(features, known, exact).azimuths, truth)
    return 100 * float(np.mean(errors[np.isnan(known)] <= 45))


@app.command()
def learning(
    data: Path, labels: Annotated[list[str], typer.Option("--label")], answers: int = 40, runs: int = 10
) -> None:
    """Answer from the true labels. The head's order is fixed, so it is also tried on random subsets."""
    rows, dataset = [], dpm3d.load_dataset(data)
    for label in labels:
        shown = [(picture.path, objects) for picture in dataset if len(objects := _objects(picture, label))]
        features = np.concatenate([crop_features(read_image(path), objects.boxes) for path, objects in shown])
        truth = np.concatenate([objects.azimuths for _, objects in shown])
        random = np.random.default_rng(0)
        orders = [random.permutation(len(truth)).tolist() for _ in range(runs)]
        subsets = [order[: round(_SUBSET_SHARE * len(truth))] for order in orders]
        shares = (
            [share_right(features, truth, answers, order) for order in orders],
            [share_right(features[own], truth[own], answers) for own in subsets],
            [share_right(features[own], truth[own], answers, list(range(answers))) for own in subsets],
        )
        spreads = [f"{np.mean(each):.1f} ± {np.std(each):.1f}" for each in shares]
        rows.append([label, str(len(truth)), f"{share_right(features, truth, answers):.1f}", *spreads])
    titles = ["label", "objects", "as asked", "random order", "subsets, as asked", "subsets, random order"]
    print_table(f"Other proposals within 45° after {answers} answers, %", titles, rows)


@app.command()
def latency(
    data: Path, label: str = "car", photos: int = 5000, answers: int = 60, pause: float = 0.5
) -> None:
    """From a key to the frame with the next crop, while features are still being computed.

    The photos are links to those of the data, each with one box and no azimuth.
    """
    from support.browser import chromium, label_command

    shown = [(each.path, own) for each in dpm3d.load_dataset(data) if len(own := _objects(each, label))]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        pictures = []
        for number, (path, objects) in zip(range(photos), itertools.cycle(shown)):
            (link := Path(folder, f"{number}{path.suffix}")).symlink_to(path.resolve())
            pictures.append(dpm3d.Picture(link.name, link, replace(objects[0], azimuths=np.nan)))
        dpm3d.save_dataset(dpm3d.Dataset(tuple(pictures)), boxes := Path(folder, "boxes.csv"))
        start = time.perf_counter()
        with label_command(boxes, "-o", Path(folder, "labels.csv")) as (_, address):
            page = browser.new_page()
            page.goto(address)
            page.wait_for_selector("#stage[data-shown^=crops]", timeout=120_000)
            print(f"The first crop showed after {time.perf_counter() - start:.1f} s.")
            page.evaluate(_MEASURE)
            for key in itertools.islice(itertools.cycle("xzaqwedc"), answers):
                page.wait_for_timeout(1000 * pause)
                page.keyboard.press(key)
            page.wait_for_timeout(1000 * pause)
            waits = page.evaluate("waits")
    figures = [f"{value:.0f}" for value in np.percentile(waits, (50, 95, 100))]
    print_table(
        "From a key to the next crop",
        ["photos", "answers", "median ms", "95% ms", "most ms"],
        [[str(photos), str(len(waits)), *figures]],
    )


if __name__ == "__main__":
    app()
