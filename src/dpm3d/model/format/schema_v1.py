"""Version 1 of the model file's JSON body. Its keys are frozen, whatever the classes in memory are called.

An attribute is named as in memory; `field(name=...)` gives the stored key where that differs.
"""

from typing import Any, Literal

from msgspec import Struct, field

from dpm3d.features.extractor import Extractor
from dpm3d.structures.arrays import Floats


class Record(Struct, forbid_unknown_fields=True):
    """An unknown key is an error: ignoring it would load a model that is not the one saved."""


class Part(Record):
    identity: int = field(name="identity")
    filter: int
    spring: int = field(name="spring")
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
    springs: Floats = field(name="springs")
    biases: Floats


class Shape(Record):
    centres: Floats
    extents: Floats
    hull: Floats
    elevation: float
    origins: Floats
    appearance: Literal["discrete", "linear", "exp"]
    bulge: float = field(name="bulge")


class Cascade(Record):
    gains: Floats = field(name="gains")
    merits: Floats = field(name="merits")
    slacks: Floats = field(name="slacks")


class Suppression(Record):
    overlap: float = field(name="overlap")
    coverage: float = field(name="coverage")


class Encoding(Record):
    kind: Literal["hog", "deep"]
    grid: tuple[int, int]
    mean: Floats
    axes: Floats
    scales: Floats


class Heads(Record):
    hidden: Floats
    output: Floats


class Trust(Record):
    moves_boxes: bool
    score: Floats
    azimuth: Floats | None
    elevation: tuple[float, float] | None


class Refinement(Record):
    encoding: Encoding = field(name="encoding")
    heads: Heads
    trust: Trust = field(name="trust")
    mirror: bool
    network: str | None


class Model(Record):
    label: str
    views: tuple[View, ...]
    weights: Weights
    features: Extractor
    enlargement: float = field(name="enlargement")
    overhang: int = field(name="overhang")
    symmetry: int
    shape: Shape | None = field(name="shape")
    box_weights: Floats | None
    suppression: Suppression = field(name="suppression")
    cascade: Cascade | None
    refinement: Refinement | None = field(name="refinement")
    floor: float = field(name="floor")
    threshold: float
    card: dict[str, Any]
