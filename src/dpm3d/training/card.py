"""What a model says of how it was made."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from dpm3d.datasets.dataset import Dataset
from dpm3d.model.model import Model
from dpm3d.training.data.checking import Intake
from dpm3d.training.data.training_set import TrainingSet


def card_of(model: Model, training_set: TrainingSet, dataset: Dataset, intake: Intake) -> dict[str, Any]:
    """It names the data, and holds no folder of the user's machine."""
    config, refiner_weights = training_set.config, model.refiner_weights
    settings = {
        "views": len(model.views),
        "parts": model.part_count,
        "gamma": config.method.gamma,
        "mirror": config.mirror,
        "symmetry": config.symmetry,
        "appearance": config.appearance,
        "features": model.features.name,
        "refine": refiner_weights.kind if refiner_weights else "none",
        "network": refiner_weights and refiner_weights.network,
        "rivals": config.rivals,
        "seed": config.seed,
    }
    data = {
        "source": Path(dataset.source).name,
        "split": dataset.split,
        "pictures": len(intake.images),
        "objects": sum(len(image.targets) for image in intake.images),
        "skipped": intake.skipped,
        "meshes": [Path(mesh.name).name for mesh in training_set.meshes],
        "renderings": sum(image.rendered for image in training_set.images),
        "fingerprints": "".join(intake.fingerprints),
    }
    return {
        "method": config.method.name,
        "settings": {name: value for name, value in settings.items() if value is not None},
        "training_data": {name: value for name, value in data.items() if value},
        **model.card,
        "made_by": f"dpm3d {version('dpm3d')}",
    }
