"""The model card: how a model was trained, and on what."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from dpm3d.model.model import Model
from dpm3d.training.data.checking import CheckedData
from dpm3d.training.data.training_set import TrainingSet


def card_of(model: Model, training_set: TrainingSet, checked: CheckedData) -> dict[str, Any]:
    """`settings` is what was resolved from the data. No path of the user's machine is recorded."""
    setup, refiner_weights = training_set.setup, model.refiner_weights
    datasets, images = checked.sources.teaching(setup.label), checked.images[setup.label]
    settings = {
        "views": len(model.views),
        "parts": model.part_count,
        "gamma": setup.method.gamma,
        "mirror": setup.mirror,
        "symmetry": setup.symmetry,
        "appearance": setup.appearance,
        "features": model.features.name,
        "refine": refiner_weights.kind if refiner_weights else "none",
        "networks": model.networks or None,
        "seed": setup.config.seed,
    }
    data = {
        "source": ", ".join(Path(dataset.source).name for dataset in datasets),
        "split": ", ".join(dataset.split for dataset in datasets if dataset.split),
        "pictures": len(images),
        "objects": sum(len(image.targets) for image in images),
        "skipped": checked.skipped[setup.label],
        "meshes": [Path(mesh.name).name for mesh in training_set.meshes],
        "renderings": sum(image.rendered for image in training_set.images),
        "fingerprints": "".join(checked.fingerprints[image.number] for image in images),
    }
    return {
        "method": setup.method.name,
        "settings": {name: value for name, value in settings.items() if value is not None},
        "training_data": {name: value for name, value in data.items() if value},
        "config": msgspec.json.decode(msgspec.json.encode(setup.config)),
        **model.card,
        "made_by": f"dpm3d {version('dpm3d')}",
    }
