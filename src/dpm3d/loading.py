"""From what a user calls a model to a detector."""

from pathlib import Path

from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.features.custom import Features
from dpm3d.files import PathLike
from dpm3d.model.file import load_model
from dpm3d.model.model import Model

_BUNDLED = Path(__file__).parent / "assets" / "models"


def load(model: PathLike, *others: PathLike, features: Features | None = None) -> Detector:
    """Open a model file, a bundled model such as "car", or a voc-release5 `.mat`.

    Several models, given apart or joined by commas, share one pyramid. `features` is needed only for a
    model that was trained on the user's own.
    """
    return Detector(*(_read(path, features) for name in (model, *others) for path in model_paths(name)))


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.safetensors"))


def model_paths(names: PathLike) -> list[Path]:
    if Path(names).is_file():
        return [Path(names)]
    if "," in str(names):
        return [path for name in str(names).split(",") for path in model_paths(name.strip())]
    if str(names).lower() in bundled_names():
        return [_BUNDLED / f"{str(names).lower()}.safetensors"]
    raise InputError(f"{names}: no such model file; the bundled models are {', '.join(bundled_names())}")


def _read(path: Path, features: Features | None) -> Model:
    if path.suffix.lower() == ".mat":
        from dpm3d.model.release5 import load_release5

        return load_release5(path)
    return load_model(path, features)
