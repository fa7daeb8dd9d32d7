"""Find objects in photos and say which way they face, with multi-view and 3D deformable part models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpm3d.batch import detect_dataset as detect_dataset
    from dpm3d.datasets import load_dataset as load_dataset
    from dpm3d.datasets import save_dataset as save_dataset
    from dpm3d.datasets.dataset import Dataset as Dataset
    from dpm3d.datasets.dataset import Picture as Picture
    from dpm3d.detector import Detector as Detector
    from dpm3d.detector import load as load
    from dpm3d.errors import InputError as InputError
    from dpm3d.features.custom import Features as Features
    from dpm3d.geometry.camera import Camera as Camera
    from dpm3d.geometry.mesh import Mesh as Mesh
    from dpm3d.geometry.mesh import load_meshes as load_meshes
    from dpm3d.geometry.renderer import render_depth as render_depth
    from dpm3d.geometry.renderer import render_edges as render_edges
    from dpm3d.geometry.renderer import render_shaded as render_shaded
    from dpm3d.geometry.synthetic import render_dataset as render_dataset
    from dpm3d.geometry.visibility import cube_visibility as cube_visibility
    from dpm3d.metrics import Evaluation as Evaluation
    from dpm3d.metrics import evaluate as evaluate
    from dpm3d.networks.download import download as download
    from dpm3d.pose.matching import Match as Match
    from dpm3d.pose.matching import match as match
    from dpm3d.pose.matching import place_parts as place_parts
    from dpm3d.structures.detections import Detections as Detections
    from dpm3d.structures.objects import Objects as Objects
    from dpm3d.training.api import train as train
    from dpm3d.training.config import TrainConfig as TrainConfig
    from dpm3d.training.postfit.cascade_thresholds import calibrate as calibrate

    __version__: str

# Names are imported on first use, so that `dpm3d --help` does not wait for Numba.
_HOMES = {
    "Camera": "geometry.camera",
    "Dataset": "datasets.dataset",
    "Detections": "structures.detections",
    "Detector": "detector",
    "Evaluation": "metrics",
    "Features": "features.custom",
    "InputError": "errors",
    "Match": "pose.matching",
    "Mesh": "geometry.mesh",
    "Objects": "structures.objects",
    "Picture": "datasets.dataset",
    "TrainConfig": "training.config",
    "calibrate": "training.postfit.cascade_thresholds",
    "cube_visibility": "geometry.visibility",
    "detect_dataset": "batch",
    "download": "networks.download",
    "evaluate": "metrics",
    "load": "detector",
    "load_dataset": "datasets",
    "load_meshes": "geometry.mesh",
    "match": "pose.matching",
    "place_parts": "pose.matching",
    "render_dataset": "geometry.synthetic",
    "render_depth": "geometry.renderer",
    "render_edges": "geometry.renderer",
    "render_shaded": "geometry.renderer",
    "save_dataset": "datasets",
    "train": "training.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("dpm3d")
    if name not in _HOMES:
        raise AttributeError(f"module 'dpm3d' has no attribute '{name}'")
    return getattr(import_module(f"dpm3d.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
