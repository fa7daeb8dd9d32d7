"""Mixtures of star-structured models from voc-release5's `.mat` files."""

from typing import Any

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.features.hog import CHANNELS, Hog
from dpm3d.io.files import PathLike, check_size
from dpm3d.io.mat_file import read_variable
from dpm3d.limits import MAX_MODEL_BYTES
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Model, NmsConfig, Part, View, Weights
from dpm3d.model.validation import validate_model

_RIGID = 100
"""A root whose quadratic deformation costs are at least this does not move."""
_PADDING = 2
"""voc-release5 lets a root leave the picture altogether. Stopping this far out keeps its published AP."""


def load_release5(path: PathLike) -> Model:
    check_size(path, MAX_MODEL_BYTES, "a model")
    try:
        model = _Importer(read_variable(path, "model")).run()
        validate_model(model)
    except InputError as error:
        raise InputError(f"{path}: cannot use this model: {error}") from error
    except Exception as error:  # a walk through a foreign structure can raise nearly anything
        raise InputError(f"{path}: is damaged, or is not a voc-release5 model ({error})") from error
    return model


class _Importer:
    def __init__(self, source: dict[str, Any]) -> None:
        self.source = source
        self.roots: dict[int, Floats] = {}
        self.biases: dict[int, tuple[float, float]] = {}
        self.filters: dict[int, Floats] = {}
        self.deformations: dict[int, Floats] = {}

    def run(self) -> Model:
        source, cell = self.source, int(self.source["sbin"])
        _require(source["type"] == "M")
        views = tuple(self._view(rule) for rule in self._rules(source["start"]))
        weights = Weights(
            tuple(self.roots.values()),
            np.reshape(list(self.filters.values()), (-1, PART_SIZE, PART_SIZE, CHANNELS)).astype(np.float32),
            np.reshape(list(self.deformations.values()), (-1, 4)),
            np.array(list(self.biases.values())),
        )
        return Model(
            str(source["class"]),
            views,
            weights,
            Hog(cell),
            # The extra octave puts roots at twice the picture's resolution, and takes the scale prior.
            max_scale=2.0 if source["features"].get("extra_octave") else 1.0,
            padding=_PADDING,
            box_weights=self._box_weights(),
            nms=NmsConfig(iou=1.0, ioa=0.5),
            threshold=max(float(source["thresh"]), -0.5),
            card={"method": "hinge", "imported_from": "voc-release5", "year": str(source.get("year", ""))},
        )

    def _view(self, rule: dict[str, Any]) -> View:
        symbols, anchors = np.atleast_1d(rule["rhs"]), np.reshape(rule["anchor"], (-1, 3)).astype(int)
        _require(rule["type"] == "S" and not anchors[0].any() and not np.any(rule["shiftwindow"]))
        root, root_deformation = self._deformable_filter(symbols[0])
        _require(root_deformation is None or self._block(root_deformation)[[0, 2]].min() >= _RIGID)
        _, small, other = self._block(rule["loc"])
        bias = float(self.source["features"]["bias"]) * self._block(rule["offset"]).item() + other
        index = _index_in(self.roots, root, self._filter(root))
        _require(self.biases.setdefault(index, (bias, small - other)) == (bias, small - other))
        parts = []
        for part_id, (symbol, (x, y, octaves)) in enumerate(
            zip(symbols[1:], anchors[1:].tolist(), strict=True)
        ):
            part_filter, deformation = self._deformable_filter(symbol)
            cells = self._filter(part_filter)
            _require(
                octaves == 1
                and cells.shape[:2] == (PART_SIZE, PART_SIZE)
                and part_filter["flip"] == root["flip"]
            )
            d0, d1, d2, d3 = self._block(deformation)
            indices = (
                _index_in(self.filters, part_filter, cells),
                _index_in(self.deformations, deformation, np.r_[-d1, -d3, d0, d2]),
            )
            parts.append(Part(part_id, *indices, bool(deformation["flip"]), (x, y)))
        height, width = map(float, rule["detwindow"])
        _require((height, width) == self._filter(root).shape[:2])
        return View(index, bool(root["flip"]), (width, height), parts=tuple(parts))

    def _deformable_filter(self, symbol: int) -> tuple[Any, Any]:
        """A symbol's filter and deformation cost, if it is a filter or one deformation rule over a filter."""
        deformation = None
        if self._symbol(symbol)["type"] != "T":
            rules = self._rules(symbol)
            _require(len(rules) == 1 and rules[0]["type"] == "D")
            _require(not self._block(rules[0]["offset"]).any() and not self._block(rules[0]["loc"]).any())
            symbol, deformation = rules[0]["rhs"], rules[0]["def"]
        _require(self._symbol(symbol)["type"] == "T")
        return _listed(self.source["filters"])[int(self._symbol(symbol)["filter"]) - 1], deformation

    def _box_weights(self) -> Floats | None:
        predictors = _listed(self.source.get("bboxpred", []))
        if not predictors:
            return None
        return np.array(
            [np.column_stack([one[key] for key in ("x1", "y1", "x2", "y2")]) for one in predictors], float
        )

    def _symbol(self, symbol: int) -> Any:
        return self.source["symbols"][int(symbol) - 1]

    def _rules(self, symbol: int) -> list[Any]:
        return _listed(self.source["rules"][int(symbol) - 1])

    def _block(self, pointer: dict[str, Any]) -> Floats:
        return np.asarray(self.source["blocks"][int(pointer["blocklabel"]) - 1]["w"], float).ravel()

    def _filter(self, pointer: dict[str, Any]) -> Floats:
        cells = self._block(pointer).reshape((*map(int, pointer["size"]), CHANNELS), order="F")
        return np.ascontiguousarray(cells, np.float32)


def _index_in(store: dict[int, Floats], pointer: dict[str, Any], values: Floats) -> int:
    """Keep a block once, however many mirrored views point at it."""
    store.setdefault(int(pointer["blocklabel"]), values)
    return list(store).index(int(pointer["blocklabel"]))


def _listed(value: Any) -> list[Any]:
    """A MATLAB array of one struct arrives as the struct itself."""
    return [value] if isinstance(value, dict) else list(value)


def _require(supported: Any) -> None:
    if not supported:
        raise InputError("only DPMs of roots with 6×6 parts can be imported, and this is another grammar")
