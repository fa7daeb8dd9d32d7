"""The refiner as stored: its heads, each an MLP on crop features, and their calibration."""

from dataclasses import dataclass
from typing import Literal

from dpm3d.arrays import Floats

Kind = Literal["hog", "deep"]
CropSource = Literal["hog", "pyramid", "dinov2 int8", "dinov2 float32"]
"""HOG with colour, the model's deep feature map pooled over the box, or DINOv2's tokens of the crop."""

BOX_FEATURES = 5
"""Inputs that describe the box itself: its aspect, and which of its sides lie on the image's edge."""

HARMONICS = 12
BOX_DELTAS = slice(0, 4)
IOU_LOGITS = slice(4, 6)
ELEVATION = 6
AZIMUTH = slice(7, 7 + 2 * HARMONICS)
ROLL = slice(AZIMUTH.stop, AZIMUTH.stop + 2)
OUTPUTS = ROLL.stop
"""The MLP's outputs: a delta for each side of the box, the logits of passing a loose and a tight IoU
threshold, the elevation, the cosine then sine coefficients of the azimuth's log density, and the roll as a
point on a circle."""

SCORE_FEATURES = 4
AZIMUTH_FEATURES = 3


@dataclass(frozen=True, eq=False)
class CropPca:
    """Reduces a crop's feature cells to the MLP's inputs: each cell's PCA, and the mean over all cells."""

    source: CropSource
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
        return int(self.grid[0] * self.grid[1] * self.axes.shape[1] + len(self.mean))


@dataclass(frozen=True, eq=False)
class Head:
    """An MLP with one hidden ReLU layer. The last row of each matrix is its bias.

    Classes that were trained together hold the same `encodings` and `hidden` arrays, and so share each crop.
    """

    encodings: tuple[CropPca, ...]
    hidden: Floats
    """(inputs + 1, units)."""
    output: Floats
    """(units + 1, OUTPUTS)."""


def input_count(encodings: tuple[CropPca, ...]) -> int:
    return sum(encoding.inputs for encoding in encodings) + BOX_FEATURES


@dataclass(frozen=True, eq=False)
class HeadCalibration:
    """Whether each output is used, and with what weight, as cross-validation found."""

    moves_boxes: bool
    score: Floats
    """(SCORE_FEATURES,): the weights of 1, the raw score and the two IoU logits in a detection's logit."""
    azimuth: Floats | None
    """(AZIMUTH_FEATURES,): the weights of `azimuth_density.features` in the azimuth's log density."""
    elevation: tuple[float, float] | None
    """Degrees for each unit of the head's output, and degrees added. None if it is not measured."""
    roll: bool = False
    """Whether it is measured."""


@dataclass(frozen=True, eq=False)
class RefinerWeights:
    first: Head
    """Sees every proposal."""
    second: Head | None
    """A costly head, which sees only what the first one finds likely."""
    calibration: HeadCalibration
    mirror: bool
    """Whether a crop's mirror image shows the same kind of object."""

    @property
    def heads(self) -> tuple[Head, ...]:
        return (self.first, self.second) if self.second else (self.first,)

    @property
    def sources(self) -> list[CropSource]:
        return [encoding.source for head in self.heads for encoding in head.encodings]

    @property
    def kind(self) -> Kind:
        return "deep" if any(source.startswith("dinov2") for source in self.sources) else "hog"
