"""Train a detector with no photo: model a toy truck, learn it from renderings, and test it on new ones."""

import logging
import math
from pathlib import Path

import trimesh

import dpm3d
from dpm3d.batch import detect_dataset
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.synthetic import render_dataset

OUT = Path("out/demo-train")


def toy_truck() -> trimesh.Trimesh:
    """Facing +z with y up, as an OBJ file should."""
    box, place = trimesh.creation.box, trimesh.transformations.translation_matrix
    sideways = trimesh.transformations.rotation_matrix(math.pi / 2, (0, 1, 0))
    body = [
        box((1.0, 0.35, 2.6), place((0, 0.45, 0))),
        box((0.95, 0.45, 0.6), place((0, 0.85, 0.5))),
        box((1.05, 0.9, 1.4), place((0, 1.05, -0.6))),
    ]
    wheels = [
        trimesh.creation.cylinder(0.28, 0.2, transform=place((x, 0.28, z)) @ sideways)
        for x in (-0.5, 0.5)
        for z in (-0.8, 0.85)
    ]
    return trimesh.util.concatenate(body + wheels)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dpm3d").setLevel(logging.INFO)
    OUT.mkdir(parents=True, exist_ok=True)
    toy_truck().export(OUT / "truck.obj")
    detector = dpm3d.train(cad=OUT / "truck.obj", label="truck", views=8, output=OUT / "truck.safetensors")

    test = render_dataset(
        load_meshes(OUT / "truck.obj"), OUT / "test", label="truck", azimuths=60, seed=99
    ).dataset
    print(dpm3d.evaluate(test, detect_dataset(detector, test, threshold=-math.inf)).table())
    detector.detect(test.pictures[8].path).draw().save(OUT / "found.jpg")
    print(f"A drawn result is in {OUT / 'found.jpg'}.")


if __name__ == "__main__":
    main()
