"""Train the bundled model `all`.

    python scripts/bundle_model.py VOC2007 DATA src/dpm3d/assets/models/all.safetensors --threads 16

DATA holds `pascal3d/` (`train.csv`, its pictures, and `cad/` with a folder of meshes for each class) and
`meshes/` (a folder of open meshes for each class). After an interruption, the same command resumes.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

import dpm3d
from dpm3d.model.bundled import CLASSES
from dpm3d.structures.viewpoints import ROUND

CONFIG = dpm3d.TrainConfig(
    mirror=True,
    symmetry=1,
    rendering={"count": (300, 300)},
    refiner={"second": {"samples": 450}},
    postfit={"probability_threshold": (0.35, 0.5)},  # some classes have too few held-out objects to choose
)
SETTINGS: dict[str, dict[str, Any]] = {
    # The elevations span most of those in PASCAL3D+'s training photos. Over 40° would double the views.
    "aeroplane": {"elevation": (-25, 15)},
    "bicycle": {"elevation": (-10, 30)},
    "boat": {"elevation": (-5, 25)},
    "bottle": {"elevation": (-10, 30), "symmetry": ROUND, "rendering": {"count": (80, 80)}},
    "bus": {"elevation": (-8, 12)},
    "car": {"elevation": (-3, 25), "rendering": {"count": (600, 600)}},
    "chair": {"elevation": (2, 42)},
    "diningtable": {"elevation": (10, 50), "symmetry": 2, "rendering": {"count": (150, 150)}},
    "motorbike": {"elevation": (-10, 30)},
    "sofa": {"elevation": (-5, 30)},
    "train": {"elevation": (-5, 15), "rendering": {"count": (150, 150)}},
    "tvmonitor": {"elevation": (-15, 25), "rendering": {"count": (150, 150)}},
}
LENGTHS = {"bicycle": 1.75, "bus": 12.0, "car": 4.3, "motorbike": 2.1, "sofa": 2.0}
"""Metres. The other classes vary too much to have a usual length."""
OPEN_MESHES = ("bicycle", "car", "motorbike")
"""The open chairs are left out: loungers and a legless chair would distort the class's 3D box."""

TERMS = (
    "PASCAL VOC2007 is by Everingham et al. PASCAL3D+ is by Xiang, Mottaghi and Savarese, and its labels and "
    "meshes are for research use. The photos of both are under Flickr's terms. The other meshes are "
    "CC BY 3.0; CREDITS.md, beside this model, names their makers."
)
"""The classes share their features and their refiner, so the terms of all the data hold for each."""
COMMAND = "python scripts/bundle_model.py VOC2007 DATA all.safetensors"


def main(voc: Path, data: Path, output: Path, threads: int | None = None, memory: str | None = None) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("dpm3d").setLevel(logging.INFO)
    # PASCAL3D+'s photos are of VOC2008 and later, so none is in VOC2007. It does not label people.
    pascal3d = replace(dpm3d.load_dataset(data / "pascal3d" / "train.csv"), source="PASCAL3D+", split="train")
    trained = dpm3d.train(
        [dpm3d.load_dataset(voc, "trainval"), pascal3d],
        label=CLASSES,
        cad=[data / "pascal3d" / "cad", *(data / "meshes" / label for label in OPEN_MESHES)],
        mesh_up=["z", *["y"] * len(OPEN_MESHES)],
        mesh_front=["-y", *["z"] * len(OPEN_MESHES)],
        length=LENGTHS,
        classes=SETTINGS,
        config=CONFIG,
        output=output,
        threads=threads,
        memory=memory,
    )
    credited = (
        replace(model, card={**model.card, "terms": TERMS, "command": COMMAND}) for model in trained.models
    )
    dpm3d.Detector(*credited).save(output)


if __name__ == "__main__":
    typer.run(main)
