"""A model as immutable data. Every training method produces this form."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dpm3d.arrays import Floats
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import Hog
from dpm3d.features.patches import mirrored
from dpm3d.model.refiner_weights import RefinerWeights
from dpm3d.model.shape import Shape
from dpm3d.networks import dinov2, resnet
from dpm3d.structures.viewpoints import ROUND

Appearance = Literal["discrete", "linear", "exp"]


@dataclass(frozen=True)
class Part:
    part_id: int
    """In a 3D model, an id stands for the same place on the object in every view."""
    filter: int
    deformation: int
    flipped: bool
    """Whether this part uses the mirror image of its deformation cost."""
    anchor: tuple[int, int]
    """x and y of its corner, in part cells from the root's corner."""


@dataclass(frozen=True)
class View:
    """One mixture component as stored: a root filter and its parts."""

    root: int
    """The index of its root filter and biases."""
    mirrored: bool
    """Whether it uses the mirror image of its filters, which it then shares with another view."""
    size: tuple[float, float]
    """Width and height of its box in root cells, centred on the root."""
    azimuth: float | None = None
    parts: tuple[Part, ...] = ()
    elevation: float | None = None
    """The middle of the band of elevations that it learned. A 3D model projects its parts at it."""


@dataclass(frozen=True, eq=False)
class Weights:
    """The SVM's weight vector, in blocks."""

    roots: tuple[Floats, ...]
    """Each (rows, columns, depth)."""
    filters: Floats
    """(F, 6, 6, depth)."""
    deformations: Floats
    """(S, 4) costs of du, dv, du², dv²; or in 3D²PM (S, 6) costs of dx, dy, dz, dx², dy², dz²."""
    biases: Floats
    """(roots, 2): the bias, and the scale prior, which is added to it in the pyramid's first octave."""

    @property
    def deformations_are_3d(self) -> bool:
        return bool(self.deformations.shape[1] == 6)


@dataclass(frozen=True, eq=False)
class Geometry3D:
    """A 3D model's geometry, in part cells.

    Its views are the support views: at each of their elevations, evenly spaced from azimuth 0.
    """

    centres: Floats
    """(P, 3): the parts' anchors in the object frame."""
    extents: Floats
    """(3,): the object's length, width and height."""
    hull: Floats
    """(H, 3): the meshes' mean outermost point in each of many directions. Their projection spans the box."""
    origins: Floats
    """(views, 2): the projection of the object's centre, relative to the centre of its box."""
    appearance: Appearance = "discrete"
    interpolation_bias: float = 0.0
    """The bias added midway between support views. A linear mix alone scores highest at one of them."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """What `fast` search needs to prune, part by part, the hits that will not reach `min_score`."""

    mean_part_scores: Floats
    """(F,): each part filter's mean score on hits that score near `min_score`."""
    part_priorities: Floats
    """(F,): that mean minus the filter's mean on all peaks. Parts are scored in this order, highest first."""
    stage_margins: Floats
    """(1 + P,): the margin over their mean score that a component's last 0, 1, 2... parts are allowed."""


@dataclass(frozen=True)
class NmsConfig:
    """NMS drops a box whose IoU with a better one, or intersection over its own area, is over these."""

    iou: float = 0.4
    ioa: float = 0.7


@dataclass(frozen=True, eq=False)
class Model:
    label: str
    views: tuple[View, ...]
    weights: Weights
    features: Extractor = field(default_factory=Hog)
    max_scale: float = 1.0
    """The scale of the pyramid's top level."""
    padding: int = 0
    """How many cells outside the image a root's centre may lie."""
    symmetry: int = 1
    """The order of the object's rotational symmetry about its vertical axis."""
    geometry: Geometry3D | None = None
    box_weights: Floats | None = None
    """(views, 2 × (1 + P) + 1, 4): linear box regression from the root's and the parts' positions."""
    nms: NmsConfig = NmsConfig()
    cascade: Cascade | None = None
    refiner_weights: RefinerWeights | None = None
    min_score: float = -1.1
    """The pre-NMS threshold, on the DPM's raw score."""
    threshold: float = -0.5
    """The default threshold, on the reported score."""
    card: dict[str, Any] = field(default_factory=dict)
    shape: Shape | None = None
    length: float | None = None
    """The longest side of the object's 3D box, in metres."""

    @property
    def part_count(self) -> int:
        """The number of distinct part ids."""
        if self.geometry:
            return len(self.geometry.centres)
        return max((part.part_id + 1 for view in self.views for part in view.parts), default=0)

    @property
    def knows_azimuths(self) -> bool:
        return all(view.azimuth is not None for view in self.views)

    @property
    def elevations(self) -> list[float]:
        """Each of the views' once, lowest first."""
        return sorted({view.elevation for view in self.views if view.elevation is not None})

    @property
    def azimuth_spacing(self) -> float:
        """Degrees between evenly spaced views of one elevation."""
        return 360 / self.symmetry / len(self.views) * max(len(self.elevations), 1)

    @property
    def is_round(self) -> bool:
        return self.symmetry >= ROUND

    @property
    def networks(self) -> list[str]:
        """The pretrained networks that it runs, each with its revision and precision."""
        sources = self.refiner_weights.sources if self.refiner_weights else []
        crops = [source.replace("dinov2", dinov2.NAME) for source in sources if source.startswith("dinov2")]
        return [resnet.NAME] * isinstance(self.features, DeepFeatures) + crops

    def root_filter(self, view: View) -> Floats:
        """The root filter as this view applies it."""
        return self._oriented(view, self.weights.roots[view.root])

    def part_filter(self, view: View, part: Part) -> Floats:
        """A part's filter as this view applies it."""
        return self._oriented(view, self.weights.filters[part.filter])

    def _oriented(self, view: View, stored: Floats) -> Floats:
        return mirrored(stored, self.features.mirror_order) if view.mirrored else stored
