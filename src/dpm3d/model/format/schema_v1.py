"""Version 1 of the model file's JSON body, which holds one class, and its migration to today's model."""

from typing import Any, Literal

import numpy as np
from msgspec.structs import astuple

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.features.extractor import Extractor
from dpm3d.model.format.schema import Record
from dpm3d.model.model import Cascade, Geometry3D, Model, NmsConfig, Part, View, Weights
from dpm3d.model.refiner_weights import OUTPUTS, ROLL, CropPca, Head, HeadCalibration, RefinerWeights
from dpm3d.model.validation import check_array


class PartV1(Record):
    identity: int
    filter: int
    spring: int
    flipped: bool
    anchor: tuple[int, int]


class ViewV1(Record):
    root: int
    mirrored: bool
    size: tuple[float, float]
    azimuth: float | None
    parts: tuple[PartV1, ...]

    def migrated(self, elevation: float | None) -> View:
        parts = tuple(Part(*astuple(part)) for part in self.parts)
        return View(self.root, self.mirrored, self.size, self.azimuth, parts, elevation)


class WeightsV1(Record):
    roots: tuple[Floats, ...]
    filters: Floats
    springs: Floats
    biases: Floats


class ShapeV1(Record):
    centres: Floats
    extents: Floats
    hull: Floats
    elevation: float
    origins: Floats
    appearance: Literal["discrete", "linear", "exp"]
    bulge: float

    def migrated(self) -> Geometry3D:
        return Geometry3D(self.centres, self.extents, self.hull, self.origins, self.appearance, self.bulge)


class CascadeV1(Record):
    gains: Floats
    merits: Floats
    slacks: Floats


class SuppressionV1(Record):
    overlap: float
    coverage: float


class EncodingV1(Record):
    kind: Literal["hog", "deep"]
    grid: tuple[int, int]
    mean: Floats
    axes: Floats
    scales: Floats


class HeadsV1(Record):
    hidden: Floats
    output: Floats


class TrustV1(Record):
    moves_boxes: bool
    score: Floats
    azimuth: Floats | None
    elevation: tuple[float, float] | None


class RefinementV1(Record):
    encoding: EncodingV1
    heads: HeadsV1
    trust: TrustV1
    mirror: bool
    network: str | None

    def migrated(self) -> RefinerWeights:
        """A deep head was fitted to the network's floating-point tokens, and sees every proposal."""
        kind, *pca = astuple(self.encoding)
        if self.network != ("facebook/dinov2-small" if kind == "deep" else None):
            raise InputError(f"its refiner needs an unknown network, {self.network!r}")
        check_array("the refiner's outputs", self.heads.output, (None, ROLL.start))
        output = np.pad(self.heads.output, [(0, 0), (0, OUTPUTS - ROLL.start)])
        head = Head(
            (CropPca("dinov2 float32" if kind == "deep" else "hog", *pca),), self.heads.hidden, output
        )
        moves_boxes, score, azimuth, line = astuple(self.trust)
        elevation = line if line and line[0] else None  # without a slope it is a constant, not a measurement
        return RefinerWeights(
            head, None, HeadCalibration(moves_boxes, score, azimuth, elevation), self.mirror
        )


class BodyV1(Record):
    label: str
    views: tuple[ViewV1, ...]
    weights: WeightsV1
    features: Extractor
    enlargement: float
    overhang: int
    symmetry: int
    shape: ShapeV1 | None
    box_weights: Floats | None
    suppression: SuppressionV1
    cascade: CascadeV1 | None
    refinement: RefinementV1 | None
    floor: float
    threshold: float
    card: dict[str, Any]

    def migrated(self) -> Model:
        return Model(
            self.label,
            tuple(view.migrated(self.shape.elevation if self.shape else None) for view in self.views),
            Weights(*astuple(self.weights)),
            self.features,
            max_scale=self.enlargement,
            padding=self.overhang,
            symmetry=self.symmetry,
            geometry=self.shape.migrated() if self.shape else None,
            box_weights=self.box_weights,
            nms=NmsConfig(*astuple(self.suppression)),
            cascade=Cascade(*astuple(self.cascade)) if self.cascade else None,
            refiner_weights=self.refinement.migrated() if self.refinement else None,
            min_score=self.floor,
            threshold=self.threshold,
            card=self.card,
        )
