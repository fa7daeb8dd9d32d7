"""Training and testing, with every model and its detections kept in a work folder for the next time."""

import hashlib
import logging
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import dpm3d
from dpm3d import Dataset, InputError, Picture, TrainConfig
from dpm3d.arrays import Ints
from dpm3d.batch.whole_dataset import detect_dataset
from dpm3d.datasets.fingerprints import fingerprint
from dpm3d.metrics.results import LabelResult
from dpm3d.model.interpolation import is_continuous
from dpm3d.structures import viewpoints
from reproduce.runs import Run
from reproduce.tables import Table

_USUAL_BINS = 8
log = logging.getLogger("dpm3d.reproduce")


@dataclass(frozen=True)
class Material:
    """What the models of one label learn from."""

    photos: Dataset | None
    meshes: tuple[Path, ...]
    elevation: tuple[float, float]
    spread_over: int | None = None
    """The number of view bins from which a choice of the photos is taken evenly."""


@dataclass(frozen=True)
class Lab:
    work: Path
    threads: int | None = None
    negatives: Path | None = None
    mesh_up: str | None = None
    mesh_front: str | None = None
    seed: int = 0
    config: TrainConfig | None = None

    def model(self, run: Run, material: Material) -> Path:
        """The model's file. Runs that come to the same training share one, whatever their recipes."""
        data = material.photos if run.photos is None else self.some_photos(material, run)
        options = self._training_options(run, material)
        path = self.work / f"{run.label}-{run.method}-{digest(data, sorted(options.items()))}.safetensors"
        if not path.exists():
            log.info("Training %s.", run)
            self.work.mkdir(parents=True, exist_ok=True)
            dpm3d.train(data, **options, output=path, threads=self.threads)
        return path

    def detections(
        self, run: Run, material: Material, test: Dataset, angle_step: float | None = None
    ) -> Dataset:
        """The high-recall list. Only a continuous model takes the angle step."""
        model = self.model(run, material)
        detector = dpm3d.load(model)
        angle_step = angle_step if is_continuous(detector.model) else None
        path = self.work / f"{model.stem}-{digest(test, fingerprint(model), angle_step)}.csv"
        if not path.exists():
            log.info("Testing %s on %d pictures.", run, len(test))
            found = detect_dataset(
                detector, test, threshold=-math.inf, angle_step=angle_step, threads=self.threads
            )
            dpm3d.save_dataset(found, path)
        return dpm3d.load_dataset(path)

    def result(self, table: Table, run: Run, material: Material, test: Dataset) -> LabelResult:
        return score(table, run, test, self.detections(run, material, test, table.angle_step))

    def _training_options(self, run: Run, material: Material) -> dict[str, Any]:
        options = {"features": "hog"} | {
            name: value for name, value in run.settings.items() if name not in ("training", "photos")
        }
        options |= {"refine": "none", "seed": self.seed, "negatives": self.negatives, "config": self.config}
        if run.needs_meshes or material.photos is None:
            options |= {"cad": material.meshes, "mesh_up": self.mesh_up, "mesh_front": self.mesh_front}
            options |= {"elevation": material.elevation, "photos_only": run.training == "real"}
        return options

    def some_photos(self, material: Material, run: Run) -> Dataset | None:
        """A larger choice holds every smaller one."""
        if not run.photos:
            return None
        data = material.photos
        showing = [picture for picture in data or () if picture.objects.labelled(run.label).any()]
        if data is None or len(showing) < run.photos:
            raise InputError(
                f"{len(showing)} training photos show a '{run.label}', not {run.photos}; see --photos"
            )
        order = np.random.default_rng(self.seed).permutation(len(showing))
        if material.spread_over:
            order = order[_in_turns([showing[index] for index in order], run.label, material.spread_over)]
        chosen = order[: run.photos]
        return replace(data, pictures=tuple(showing[index] for index in sorted(chosen)))


def _in_turns(pictures: list[Picture], label: str, bins: int) -> Ints:
    """An order that takes one picture from each bin in turn, by its first object with an azimuth."""
    taken, turns = Counter[int](), []
    for picture in pictures:
        azimuths = picture.objects.azimuths[picture.objects.labelled(label)]
        if np.isfinite(azimuths).any():
            taken[view := int(viewpoints.bin_of(azimuths[np.isfinite(azimuths)], bins)[0])] += 1
            turns.append(taken[view])
        else:
            turns.append(len(pictures))
    return np.argsort(turns, kind="stable")


def score(table: Table, run: Run, truth: Dataset, found: Dataset) -> LabelResult:
    bins = table.bins or run.views or _USUAL_BINS
    return dpm3d.evaluate(truth, found, label=run.label, protocol=table.protocol, bins=bins)[run.label]


def digest(data: Dataset | None, *settings: object) -> str:
    """Of the settings, and of the pictures' paths and labels."""
    mark = hashlib.sha256(repr(settings).encode())
    for picture in data or ():
        columns = [values.tolist() for values in picture.objects.columns().values()]
        mark.update(repr((picture.path, columns)).encode())
    return mark.hexdigest()[:10]
