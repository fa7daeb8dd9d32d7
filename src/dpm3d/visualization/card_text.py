"""What a model is and how it was made, as people read it."""

from typing import Any

from dpm3d.datasets.fingerprints import without_fingerprints
from dpm3d.features.deep import DeepFeatures
from dpm3d.model.model import Model


def describe_model(model: Model) -> dict[str, Any]:
    """The model's card, followed by a summary of its structure."""
    features = model.features.describe()
    structure: dict[str, Any] = {
        "views": len(model.views),
        "parts": model.part_count,
        "features": {name: features[name] for name in ("name", "cell", "depth")},
        "gives_azimuths": model.knows_azimuths and not model.is_round,
        "symmetry": model.symmetry,
        "has_fast_search": model.cascade is not None or isinstance(model.features, DeepFeatures),
        "has_refiner": model.refiner_weights is not None,
        "threshold": model.threshold,
    }
    if model.geometry:
        structure |= {"appearance": model.geometry.appearance}
    if model.elevations:
        structure["elevations"] = [round(each, 1) for each in model.elevations]
    if model.length:
        structure["length"] = round(model.length, 6)
    return {"label": model.label, **without_fingerprints(model.card), "model": structure}
