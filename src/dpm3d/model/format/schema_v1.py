"""Version 1 of the model file's JSON body. Its keys are frozen, whatever the classes in memory are called.

An attribute is named as in memory; `field(name=...)` gives the stored key where that differs.
"""

from typing import Any, Literal

from msgspec import Struct, field

from dpm3d.arrays import Floats
from dpm3d.features.extractor import Extractor


class Record(Struct, forbid_unknown_fields=True):
    """An unknown key is an error: ignoring it would load a model that is not the one saved."""


class Part(Record):
    part_id: int = field(name="identity")
    filter: int
    deformation: int = field(name="spring")
    flipped: bool
    anchor: tuple[int, int]


class View(Record):
    root: int
    mirrored: bool
    size: tuple[float, float]
    azimuth: float | None
    parts: tuple[Part, ...]


class Weights(Record):
    roots: tuple[Floats, ...]
    filters: Floats
    deformations: Floats = field(name="springs")
    biases: Floats


class Geometry3D(Record):
    centres: Floats
    extents: Floats
    hull: Floats
    elevation: float
    origins: Floats
    appearance: Literal["discrete", "linear", "exp"]
    interpolation_bias: float = field(name="bulge")


class Cascade(Record):
    mean_part_scores: Floats = field(name="gains")
    part_priorities: Floats = field(name="merits")
    stage_margins: Floats = field(name="slacks")


class NmsConfig(Record):
    iou: float = field(name="overlap")
    ioa: float = field(name="coverage")


class CropPca(Record):
    kind: Literal["hog", "deep"]
    grid: tuple[int, int]
    mean: Floats
    axes: Floats
    scales: Floats


class Mlp(Record):
    hidden: Floats
    output: Floats


class HeadCalibration(Record):
    moves_boxes: bool
    score: Floats
    azimuth: Floats | None
    elevation: tuple[float, float] | None


class RefinerWeights(Record):
    encoding: CropPca
    heads: Mlp
    calibration: HeadCalibration = field(name="trust")
    mirror: bool
    network: str | None


class Model(Record):
    label: str
    views: tuple[View, ...]
    weights: Weights
    features: Extractor
    max_scale: float = field(name="enlargement")
    padding: int = field(name="overhang")
    symmetry: int
    geometry: Geometry3D | None = field(name="shape")
    box_weights: Floats | None
    nms: NmsConfig = field(name="suppression")
    cascade: Cascade | None
    refiner_weights: RefinerWeights | None = field(name="refinement")
    min_score: float = field(name="floor")
    threshold: float
    card: dict[str, Any]
