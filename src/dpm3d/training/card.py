"""What a model says of how it was made."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from dpm3d.datasets.dataset import Dataset
from dpm3d.model.model import Model
from dpm3d.training.data.checking import Intake
from dpm3d.training.data.training_set import Course


def card_of(model: Model, course: Course, dataset: Dataset, intake: Intake) -> dict[str, Any]:
    """It names the data, and holds no folder of the user's machine."""
    recipe, refinement = course.recipe, model.refinement
    settings = {
        "views": len(model.views),
        "parts": model.part_count,
        "gamma": recipe.method.gamma,
        "mirror": recipe.mirror,
        "symmetry": recipe.symmetry,
        "appearance": recipe.appearance,
        "features": model.features.name,
        "refine": refinement.kind if refinement else "none",
        "network": refinement and refinement.network,
        "rivals": recipe.rivals,
        "seed": recipe.seed,
    }
    data = {
        "source": Path(dataset.source).name,
        "split": dataset.split,
        "pictures": len(intake.scenes),
        "objects": sum(len(scene.targets) for scene in intake.scenes),
        "skipped": intake.skipped,
        "meshes": [Path(mesh.name).name for mesh in course.meshes],
        "renderings": sum(scene.rendered for scene in course.scenes),
        "fingerprints": "".join(intake.fingerprints),
    }
    return {
        "method": recipe.method.name,
        "settings": {name: value for name, value in settings.items() if value is not None},
        "training_data": {name: value for name, value in data.items() if value},
        **model.card,
        "made_by": f"dpm3d {version('dpm3d')}",
    }
