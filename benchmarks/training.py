"""Train dpm3d and FFLD2 on a VOC folder, one thread each, and compare their CPU time and AP."""

import math
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from stopwatch import Stopwatch
from timing import print_table

import dpm3d
from dpm3d import Dataset
from dpm3d.batch.whole_dataset import detect_dataset
from dpm3d.datasets import default_split
from dpm3d.metrics.results import figure_text

_FFLD2_SEARCH = ("--interval", "10", "--threshold", " -1.5")  # without the space it reads as an option
"""As many levels as dpm3d searches, and a threshold low enough not to cost recall."""


def ours(train: Dataset, test: Dataset, label: str, method: str | None) -> tuple[float, Dataset]:
    with Stopwatch() as watch:
        detector = dpm3d.train(train, label=label, method=method, threads=1)
    return watch.cpu, detect_dataset(detector, test, threshold=-math.inf, threads=1)


def ffld2(
    program: Path, train: Dataset, test: Dataset, label: str, options: list[str]
) -> tuple[float, Dataset]:
    """Its `test` program lies beside `train`. Both keep FFTW's plans in the folder that they run in."""

    def run(program: Path, data: Dataset, *arguments: object) -> None:
        listing = Path(data.source, "ImageSets", "Main", f"{data.split}.txt")
        command = [program, "--name", label, *map(str, arguments), listing]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(command, cwd=program.parent, env=environment, stdout=subprocess.DEVNULL, check=True)

    with tempfile.TemporaryDirectory() as folder:
        model, listed, results = (
            Path(folder, name) for name in ("model.txt", "found.txt", f"comp3_det_test_{label}.txt")
        )
        with Stopwatch() as watch:
            run(program, train, "--seed", 0, *options, "--result", model)
        run(program.with_name("test"), test, "--model", model, *_FFLD2_SEARCH, "--result", listed)
        # Its lines are VOC's, with a last word that says whether the detection is right.
        results.write_text(
            "".join(f"{line.rsplit(maxsplit=1)[0]}\n" for line in listed.read_text().splitlines())
        )
        return watch.cpu, dpm3d.load_dataset(results)


def main(
    voc: Annotated[Path, typer.Argument(exists=True, resolve_path=True, help="A folder such as VOC2007.")],
    program: Annotated[
        Path | None, typer.Option("--ffld2", exists=True, resolve_path=True, help="FFLD2's `train` program.")
    ] = None,
    ffld2_options: Annotated[str, typer.Option(help="Passed to it, in place of its defaults.")] = "",
    label: str = "car",
    methods: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="dpm3d's, where `default` names none, and is on deep features. Empty for FFLD2 alone.",
        ),
    ] = "hinge,default",
) -> None:
    """Train on the standard split and test on the other. Train once before, so that Numba has compiled."""
    train, test = (dpm3d.load_dataset(voc, default_split(voc, purpose)) for purpose in ("train", "test"))
    runs = {
        f"dpm3d, {method}": ours(train, test, label, None if method == "default" else method)
        for method in filter(None, methods.split(","))
    }
    peer = f"FFLD2 {ffld2_options}".strip()
    if program:
        runs[peer] = ffld2(program, train, test, label, shlex.split(ffld2_options))
    rows = [
        [
            name,
            f"{seconds:,.0f} s",
            f"{runs[peer][0] / seconds:.1f}×" if program else "-",
            figure_text(dpm3d.evaluate(test, found, label=label)[label].ap),
        ]
        for name, (seconds, found) in runs.items()
    ]
    title = f"Training '{label}' on {len(train)} pictures, tested on {len(test)}"
    print_table(title, ["Trainer", "CPU time", "Speed against FFLD2", "AP"], rows)


if __name__ == "__main__":
    typer.run(main)
