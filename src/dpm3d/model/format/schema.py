"""The JSON body of a model file, at the current version, and its conversion to and from the model.

The keys here are the format. A field that one side has and the other lacks is an error, never dropped.
"""

from dataclasses import fields
from typing import Any, Literal

from msgspec import Struct, structs

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.extractor import Extractor
from dpm3d.model import model, refiner_weights, shape

VERSION = 2


class Record(Struct, forbid_unknown_fields=True):
    """An unknown key is an error: ignoring it would load a model that is not the one saved."""


class PartRecord(Record):
    part_id: int
    filter: int
    deformation: int
    flipped: bool
    anchor: tuple[int, int]


class ViewRecord(Record):
    root: int
    mirrored: bool
    size: tuple[float, float]
    azimuth: float | None
    parts: tuple[PartRecord, ...]
    elevation: float | None


class WeightsRecord(Record):
    roots: tuple[Floats, ...]
    filters: Floats
    deformations: Floats
    biases: Floats


class GeometryRecord(Record):
    centres: Floats
    extents: Floats
    hull: Floats
    origins: Floats
    appearance: Literal["discrete", "linear", "exp"]
    interpolation_bias: float


class CascadeRecord(Record):
    mean_part_scores: Floats
    part_priorities: Floats
    stage_margins: Floats


class NmsRecord(Record):
    iou: float
    ioa: float


class DeepFeaturesRecord(Record):
    """As `DeepFeatures.describe` gives it, with its arrays still named."""

    name: Literal["deep"]
    cell: Literal[8]
    depth: int
    network_scale: float
    projection: str
    mirror_order: str


class CropPcaRecord(Record):
    source: Literal["hog", "pyramid", "dinov2 int8", "dinov2 float32"]
    grid: tuple[int, int]
    mean: Floats
    axes: Floats
    scales: Floats


class HeadRecord(Record):
    encodings: tuple[CropPcaRecord, ...]
    hidden: Floats
    output: Floats


class CalibrationRecord(Record):
    moves_boxes: bool
    score: Floats
    azimuth: Floats | None
    elevation: tuple[float, float] | None
    roll: bool


class RefinerRecord(Record):
    first: HeadRecord
    second: HeadRecord | None
    calibration: CalibrationRecord
    mirror: bool


class MeshRecord(Record):
    vertices: Floats
    faces: Ints
    colours: Array
    from_file: Floats


class ShapeRecord(Record):
    hull: Floats
    spread: float
    mesh: MeshRecord | None


class ModelRecord(Record):
    label: str
    views: tuple[ViewRecord, ...]
    weights: WeightsRecord
    features: Extractor
    max_scale: float
    padding: int
    symmetry: int
    geometry: GeometryRecord | None
    box_weights: Floats | None
    nms: NmsRecord
    cascade: CascadeRecord | None
    refiner_weights: RefinerRecord | None
    min_score: float
    threshold: float
    card: dict[str, Any]
    shape: ShapeRecord | None
    length: float | None


class Body(Record):
    networks: list[str]
    classes: tuple[ModelRecord, ...]


_CLASS_OF: dict[type, type] = {
    PartRecord: model.Part,
    ViewRecord: model.View,
    WeightsRecord: model.Weights,
    GeometryRecord: model.Geometry3D,
    CascadeRecord: model.Cascade,
    NmsRecord: model.NmsConfig,
    CropPcaRecord: refiner_weights.CropPca,
    HeadRecord: refiner_weights.Head,
    CalibrationRecord: refiner_weights.HeadCalibration,
    RefinerRecord: refiner_weights.RefinerWeights,
    MeshRecord: shape.StoredMesh,
    ShapeRecord: shape.Shape,
    ModelRecord: model.Model,
}
_RECORD_OF = {in_memory: stored for stored, in_memory in _CLASS_OF.items()}


def to_record(value: Any) -> Any:
    if record := _RECORD_OF.get(type(value)):
        return record(**{spec.name: to_record(getattr(value, spec.name)) for spec in fields(value)})
    return tuple(map(to_record, value)) if isinstance(value, tuple) else value


def from_record(value: Any) -> Any:
    if isinstance(value, Record):
        return _CLASS_OF[type(value)](
            **{name: from_record(each) for name, each in structs.asdict(value).items()}
        )
    return tuple(map(from_record, value)) if isinstance(value, tuple) else value
