"""Checks a model before the kernels, which check no bounds, are run on it."""

from collections import Counter

import numpy as np

from dpm3d import limits
from dpm3d.arrays import Array
from dpm3d.errors import InputError
from dpm3d.features.colours import COLOUR_CHANNELS
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import CHANNELS as HOG_CHANNELS
from dpm3d.model import refiner_weights
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Geometry3D, Model, View
from dpm3d.model.shape import Shape
from dpm3d.networks import dinov2, resnet
from dpm3d.runtime.simd import MOST_LANES

_LARGEST_VALUE = 1e6
_MIN_QUADRATIC_COST = 1e-6


def validate_model(model: Model) -> None:
    if isinstance(model.features, DeepFeatures):
        _check_deep_features(model.features)
    weights, depth = model.weights, model.features.depth
    _require(1 <= len(model.views) <= limits.MAX_VIEWS, f"it must have 1 to {limits.MAX_VIEWS} views")
    if model.geometry:
        check_array("the part centres", model.geometry.centres, (None, 3))
    _require(model.part_count <= limits.MAX_PARTS, f"it has over {limits.MAX_PARTS} parts")
    for root in weights.roots:
        check_array("a root filter", root, (None, None, depth))
        sides_fit = 1 <= min(root.shape[:2]) <= max(root.shape[:2]) <= limits.MAX_FILTER_SIDE
        _require(sides_fit, f"a root filter must have 1 to {limits.MAX_FILTER_SIDE} cells a side")
    check_array("the part filters", weights.filters, (None, PART_SIZE, PART_SIZE, depth))
    check_array(
        "the deformation costs",
        weights.deformations,
        (None, 6 if weights.deformations.shape[1:] == (6,) else 4),
    )
    check_array("the biases", weights.biases, (len(weights.roots), 2))
    for view in model.views:
        _check_view(model, view)
    _require(
        _filter_count(model) <= limits.MAX_FILTERS,
        f"it needs over {limits.MAX_FILTERS:,} filters of 6×6 cells",
    )
    if model.geometry:
        _check_geometry(model, model.geometry)
    else:
        _require(not weights.deformations_are_3d, "it has 3D deformation costs and no 3D geometry")
    if model.box_weights is not None:
        check_array("the box weights", model.box_weights, (len(model.views), 2 * model.part_count + 3, 4))
    if model.cascade:
        check_array("the cascade's mean part scores", model.cascade.mean_part_scores, (len(weights.filters),))
        check_array("the cascade's part priorities", model.cascade.part_priorities, (len(weights.filters),))
        check_array("the cascade's stage margins", model.cascade.stage_margins, (1 + model.part_count,))
    if model.refiner_weights:
        _check_refiner(model.refiner_weights, model.features)
    if model.shape:
        _check_shape(model.shape)
    _require(
        model.length is None or limits.MIN_LENGTH <= model.length <= limits.MAX_LENGTH,
        "its length is out of range",
    )
    bands = Counter(view.elevation for view in model.views)
    _require(
        len(set(bands.values())) == 1 and (None not in bands or len(bands) == 1),
        "its elevations have unequal numbers of views",
    )
    _require(1 / 64 <= model.max_scale <= limits.MAX_SCALE, "its largest scale is out of range")
    _require(0 <= model.padding <= limits.MAX_FILTER_SIDE, "its padding is out of range")
    _require(1 <= model.symmetry <= limits.MAX_VIEWS, "its symmetry is out of range")
    _require(
        all(abs(value) < _LARGEST_VALUE for value in (model.min_score, model.threshold)),
        "a threshold is out of range",
    )
    _require(
        all(0 <= value <= 1 for value in (model.nms.iou, model.nms.ioa)), "an NMS threshold is out of range"
    )


def check_array(name: str, array: Array, shape: tuple[int | None, ...]) -> None:
    """None in `shape` stands for any length."""
    fits = array.ndim == len(shape) and all(
        expected in (None, n) for expected, n in zip(shape, array.shape, strict=True)
    )
    _require(fits, f"the shape of {name} is {array.shape}")
    finite = array.dtype.kind == "f" and _is_ordinary(array)
    _require(finite, f"a value in {name} is not a finite number of ordinary size")


def _is_ordinary(array: Array) -> bool:
    if array.dtype == np.float16:  # every finite value is, and NumPy compares them very slowly
        return bool(np.isfinite(array).all())
    return float(np.abs(array).max(initial=0)) < _LARGEST_VALUE


def _check_view(model: Model, view: View) -> None:
    weights, longest = model.weights, limits.MAX_FILTER_SIDE
    _require(0 <= view.root < len(weights.roots), "a view names a root filter that is not there")
    _require(all(0.1 <= side <= longest for side in view.size), "a view's size is out of range")
    _require(view.azimuth is None or 0 <= view.azimuth < 360, "a view's azimuth is out of range")
    _require(abs(view.elevation or 0) <= 90, "a view's elevation is out of range")
    part_ids = [part.part_id for part in view.parts]
    _require(len(set(part_ids)) == len(part_ids), "a view has one part twice")
    for part in view.parts:
        _require(0 <= part.part_id < model.part_count, "a part's id is out of range")
        _require(0 <= part.filter < len(weights.filters), "a part names a filter that is not there")
        _require(
            0 <= part.deformation < len(weights.deformations),
            "a part names a deformation cost that is not there",
        )
        _require(
            all(-longest <= at <= 2 * longest for at in part.anchor), "an anchor is far outside its root"
        )


def _filter_count(model: Model) -> int:
    """As compiled: a mirrored filter counts separately, and a root once for each 6×6 block."""
    roots = {(view.root, view.mirrored) for view in model.views}
    parts = {(part.filter, view.mirrored) for view in model.views for part in view.parts}
    blocks = (np.ceil(np.divide(model.weights.roots[root].shape[:2], PART_SIZE)).prod() for root, _ in roots)
    return len(parts) + int(sum(blocks))


def _check_geometry(model: Model, geometry: Geometry3D) -> None:
    check_array("the extents", geometry.extents, (3,))
    check_array("the hull", geometry.hull, (None, 3))
    _require(len(geometry.hull) > 0, "its hull is empty")
    check_array("the origins", geometry.origins, (len(model.views), 2))
    places = geometry.centres, geometry.extents / 2, geometry.hull, geometry.origins
    largest = max(np.abs(array).max(initial=0) for array in places)
    _require(
        largest <= limits.MAX_FILTER_SIDE and geometry.extents.max() > 0, "its 3D geometry is out of range"
    )
    _require(abs(geometry.interpolation_bias) < 100, "its interpolation bias is out of range")
    _require(
        model.knows_azimuths and bool(model.elevations), "a view of a 3D model lacks its azimuth or elevation"
    )
    if model.weights.deformations_are_3d:
        _require(
            bool((model.weights.deformations[:, 3:] >= _MIN_QUADRATIC_COST).all()),
            "a 3D deformation cost has no positive quadratic term",
        )
    else:
        _require(geometry.appearance == "discrete", "continuous appearance needs 3D deformation costs")


def _check_shape(shape: Shape) -> None:
    check_array("its shape", shape.hull, (None, 3))
    is_unit = len(shape.hull) > 0 and np.abs(shape.hull).max() <= 1 and shape.extents.max() > 0.5
    _require(is_unit and 0 <= shape.spread <= 10, "its shape is out of range")
    if mesh := shape.mesh:
        check_array("its mesh's vertices", mesh.vertices, (None, 3))
        check_array("its mesh's origin", mesh.from_file, (4, 4))
        fits = mesh.faces.shape[1:] == (3,) and mesh.colours.shape == mesh.faces.shape and mesh.faces.size > 0
        _require(
            fits and mesh.faces.dtype.kind == "i" and mesh.colours.dtype == np.uint8, "its mesh is damaged"
        )
        _require(mesh.faces.min() >= 0 and mesh.faces.max() < len(mesh.vertices), "its mesh is damaged")


def _check_deep_features(features: DeepFeatures) -> None:
    order = features.map_mirror_order
    _require(
        order.dtype.kind == "i" and order.ndim == 1, "its features' mirror order is not a list of channels"
    )
    check_array("the features' projection", features.projection, (sum(resnet.CHANNELS), len(order)))
    for channels in (order, features.mirror_order):
        fits = 0 < len(channels) <= limits.MAX_CHANNELS and len(channels) % MOST_LANES == 0
        _require(
            fits and sorted(channels) == list(range(len(channels))), "its features' channels are out of range"
        )
    _require(1 / 64 <= features.network_scale <= limits.MAX_SCALE, "its network's scale is out of range")


def _check_head(head: refiner_weights.Head, features: Extractor) -> None:
    _require(len(head.encodings) > 0, "its refiner has no features")
    for encoding in head.encodings:
        _require(
            all(1 <= side <= limits.MAX_FILTER_SIDE for side in encoding.grid), "its crops are out of range"
        )
        channels = HOG_CHANNELS + COLOUR_CHANNELS if encoding.source == "hog" else dinov2.CHANNELS
        if encoding.source == "pyramid":
            channels = len(features.map_mirror_order) if isinstance(features, DeepFeatures) else -1
        check_array("the refiner's mean", encoding.mean, (channels,))
        check_array("the refiner's axes", encoding.axes, (channels, None))
        check_array("the refiner's scales", encoding.scales, (channels,))
    check_array(
        "the refiner's hidden layer", head.hidden, (refiner_weights.input_count(head.encodings) + 1, None)
    )
    check_array("the refiner's outputs", head.output, (head.hidden.shape[1] + 1, refiner_weights.OUTPUTS))


def _check_refiner(stored: refiner_weights.RefinerWeights, features: Extractor) -> None:
    for head in stored.heads:
        _check_head(head, features)
    calibration = stored.calibration
    check_array("the refiner's score weights", calibration.score, (refiner_weights.SCORE_FEATURES,))
    if calibration.azimuth is not None:
        check_array("the refiner's azimuth weights", calibration.azimuth, (refiner_weights.AZIMUTH_FEATURES,))
    _require(
        all(abs(term) <= 90 for term in calibration.elevation or ()),
        "its refiner's elevation is out of range",
    )


def _require(condition: bool | np.bool, fault: str) -> None:
    if not condition:
        raise InputError(fault)
