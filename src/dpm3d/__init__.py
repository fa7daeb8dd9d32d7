"""Find objects in photos and say which way they face, with multi-view and 3D deformable part models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpm3d.datasets import load_dataset as load_dataset
    from dpm3d.datasets import save_dataset as save_dataset
    from dpm3d.datasets.dataset import Dataset as Dataset
    from dpm3d.datasets.dataset import Picture as Picture
    from dpm3d.detector import Detector as Detector
    from dpm3d.detector import load as load
    from dpm3d.errors import InputError as InputError
    from dpm3d.features.custom import Features as Features
    from dpm3d.metrics import evaluate as evaluate
    from dpm3d.pose.matching import Match as Match
    from dpm3d.pose.matching import match as match
    from dpm3d.pose.matching import place_parts as place_parts
    from dpm3d.structures.detections import Detections as Detections
    from dpm3d.structures.objects import Objects as Objects
    from dpm3d.training import train as train
    from dpm3d.training.postfit.cascade_thresholds import calibrate as calibrate

# Names are imported on first use, so that `dpm3d --help` does not wait for Numba.
_HOMES = {
    "Dataset": "datasets.dataset",
    "Detections": "structures.detections",
    "Detector": "detector",
    "Features": "features.custom",
    "InputError": "errors",
    "Match": "pose.matching",
    "Objects": "structures.objects",
    "Picture": "datasets.dataset",
    "calibrate": "training.postfit.cascade_thresholds",
    "evaluate": "metrics",
    "load": "detector",
    "load_dataset": "datasets",
    "match": "pose.matching",
    "place_parts": "pose.matching",
    "save_dataset": "datasets",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpm3d' has no attribute '{name}'")
    return getattr(import_module(f"dpm3d.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
