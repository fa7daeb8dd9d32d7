"""Put a trained model into the package, with its terms, accuracy and training command on its card.

python scripts/bundle_model.py car.safetensors "KITTI val=kitti.json" "VOC2007 test=voc.json"

Each JSON file is the output of `dpm3d eval --json`.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import dpm3d
from dpm3d.metrics.results import HEADLINES

BUNDLED = Path(dpm3d.__file__).parent / "assets" / "models"
OPTIONS = {
    "car": "--cad meshes/car",
    "bicycle": "--method voc --refine hog",
    "person": "--method voc --refine hog --memory 2GB",
}
PHOTO_TERMS = "PASCAL VOC2007 is by Everingham et al., and its photos are under Flickr's terms."
MESH_TERMS = "The meshes are CC BY 3.0; CREDITS.md, beside this model, names their makers."


def main(path: str, *scores: str) -> None:
    model = dpm3d.load(path).model
    accuracy = {}
    for name, _, file in (each.rpartition("=") for each in scores):
        figures = json.loads(Path(file).read_text(encoding="utf-8"))[model.label]
        accuracy[name] = {key: round(figures[key], 1) for key in HEADLINES if figures[key] is not None}
    terms = f"{PHOTO_TERMS} {MESH_TERMS}" if model.geometry else PHOTO_TERMS
    command = f"dpm3d train VOC2007 --label {model.label} {OPTIONS[model.label]} -o {model.label}.safetensors"
    card = {**model.card, "accuracy": accuracy, "terms": terms, "command": command}
    dpm3d.Detector(replace(model, card=card)).save(BUNDLED / f"{model.label}.safetensors")


if __name__ == "__main__":
    main(*sys.argv[1:])
