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
    setup, refiner_weights, dataset = training_set.setup, model.refiner_weights, checked.sources.dataset
    settings = {
        "views": len(model.views),
        "parts": model.part_count,
        "gamma": setup.method.gamma,
        "mirror": setup.mirror,
        "symmetry": setup.symmetry,
        "appearance": setup.appearance,
        "features": model.features.name,
        "refine": refiner_weights.kind if refiner_weights else "none",
        "network": refiner_weights and refiner_weights.network,
        "seed": setup.config.seed,
    }
    data = {
        "source": Path(dataset.source).name,
        "split": dataset.split,
        "pictures": len(checked.images),
        "objects": sum(len(image.targets) for image in checked.images),
        "skipped": checked.skipped,
        "meshes": [Path(mesh.name).name for mesh in training_set.meshes],
        "renderings": sum(image.rendered for image in training_set.images),
        "fingerprints": "".join(checked.fingerprints),
    }
    return {
        "method": setup.method.name,
        "settings": {name: value for name, value in settings.items() if value is not None},
        "training_data": {name: value for name, value in data.items() if value},
        "config": msgspec.json.decode(msgspec.json.encode(setup.config)),
        **model.card,
        "made_by": f"dpm3d {version('dpm3d')}",
    }
