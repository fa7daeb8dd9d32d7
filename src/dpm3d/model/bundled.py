"""The models that ship with the package, and their names."""

from pathlib import Path

_FOLDER = Path(__file__).parents[1] / "assets" / "models"

ALL_PATH = _FOLDER / "all.safetensors"
CLASSES = (
    "aeroplane",
    "bicycle",
    "boat",
    "bottle",
    "bus",
    "car",
    "chair",
    "diningtable",
    "motorbike",
    "person",
    "sofa",
    "train",
    "tvmonitor",
)
"""Of the model `all`, as PASCAL VOC spells them."""
HOG_MODELS = ("bicycle-hog", "car-hog", "person-hog")
"""They need no network, and so no download."""

PATHS = {
    **dict.fromkeys(("all", *CLASSES), ALL_PATH),
    **{name: _FOLDER / f"{name}.safetensors" for name in HOG_MODELS},
}
