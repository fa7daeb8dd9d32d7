"""The refiner as stored: the PCA of crop features, the MLP, and the calibration of its heads."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, TypeAlias

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.features.hog import CHANNELS

Kind: TypeAlias = Literal["hog", "deep"]

NETWORK = "facebook/dinov2-small"
CROP_CHANNELS = {"hog": CHANNELS + 4, "deep": 3 * 384}
"""HOG and four colour channels; or three layers of the network."""
BOX_FEATURES = 5
"""Inputs that describe the box itself: its aspect, and which of its sides lie on the image's edge."""

HARMONICS = 12
BOX_DELTAS = slice(0, 4)
IOU_LOGITS = slice(4, 6)
ELEVATION = 6
AZIMUTH = slice(7, 7 + 2 * HARMONICS)
OUTPUTS = AZIMUTH.stop
"""The MLP's outputs: a delta for each side of the box, the logits of passing a loose and a tight IoU
threshold, the elevation, and the cosine then sine coefficients of the azimuth's log density."""

SCORE_FEATURES = 4
AZIMUTH_FEATURES = 3


@dataclass(frozen=True, eq=False)
class CropPca:
    """Reduces a crop's feature cells to the MLP's inputs: each cell's PCA, and the mean over all cells."""

    kind: Kind
    grid: tuple[int, int]
    """Columns and rows of cells."""
    mean: Floats
    """(channels,)."""
    axes: Floats
    """(channels, kept): the principal axes, partly whitened."""
    scales: Floats
    """(channels,): the scale of the mean over all cells."""

    @property
    def inputs(self) -> int:
        return int(self.grid[0] * self.grid[1] * self.axes.shape[1] + len(self.mean) + BOX_FEATURES)


@dataclass(frozen=True, eq=False)
class Mlp:
    """One hidden ReLU layer, shared by the linear heads. The last row of each matrix is its bias."""

    hidden: Floats
    """(inputs + 1, units)."""
    output: Floats
    """(units + 1, OUTPUTS)."""


@dataclass(frozen=True, eq=False)
class HeadCalibration:
    """Whether each head is used, and with what weight, as cross-validation found."""

    moves_boxes: bool
    score: Floats
    """(SCORE_FEATURES,): the weights of 1, the raw score and the two IoU logits in a detection's logit."""
    azimuth: Floats | None
    """(AZIMUTH_FEATURES,): the weights of `azimuth_density.features` in the azimuth's log density."""
    elevation: tuple[float, float] | None
    """Degrees for each unit of the head's output, and degrees added. None if no label had an elevation."""


@dataclass(frozen=True, eq=False)
class RefinerWeights:
    encoding: CropPca
    heads: Mlp
    calibration: HeadCalibration
    mirror: bool
    """Whether a crop's mirror image shows the same kind of object."""
    network: str | None = None
    """The Hugging Face name of the network behind `deep`."""

    @property
    def kind(self) -> Kind:
        return self.encoding.kind


def check_available(kind: Kind) -> None:
    if kind == "deep" and not all(map(find_spec, ("torch", "transformers"))):
        raise InputError("the deep refiner needs PyTorch and Transformers: pip install 'dpm3d[deep]'")
