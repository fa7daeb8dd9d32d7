"""Compiles a model to flat tables, with one mixture component for each (interpolated) view."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.model.compiled import COMPONENT, PART, PART_SIZE, TERM, CompiledModel
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model, Part, View
from dpm3d.model.projection import (
    ProjectedDeformation,
    deformation_of,
    image_axes,
    project_anchors,
    project_deformation,
)
from dpm3d.runtime.scratch import aligned, round_up


class ComponentPart(NamedTuple):
    """One part of one mixture component."""

    part_id: int
    anchor: tuple[int, int]
    """In part cells from the component's position."""
    deformation: ProjectedDeformation
    sources: list[tuple[View, Part, float]]
    """The views that show it, each with its version of the part and its interpolation weight."""

    @property
    def presence(self) -> float:
        """The total weight of the views that show the part. It scales the deformation cost too."""
        return sum(weight for _, _, weight in self.sources)


def root_corner(model: Model, view: View) -> tuple[int, int]:
    """In root cells from the component's position."""
    rows, columns, _ = model.weights.roots[view.root].shape
    return -(columns // 2), -(rows // 2)


def component_parts(model: Model, interpolated: InterpolatedView) -> list[ComponentPart]:
    sources: dict[int, list[tuple[View, Part, float]]] = {}
    for index, weight in interpolated.weights:
        for part in model.views[index].parts:
            sources.setdefault(part.part_id, []).append((model.views[index], part, weight))
    if model.geometry and model.weights.deformations_are_3d:
        axes = image_axes(interpolated)
        anchors, remainders = project_anchors(
            model.geometry, interpolated, interpolated.mix(model.geometry.origins)
        )
        return [
            ComponentPart(
                part_id,
                tuple(anchors[part_id].tolist()),
                project_deformation(deformation_of(model, part_sources[0][1]), axes, remainders[part_id]),
                part_sources,
            )
            for part_id, part_sources in sources.items()
        ]
    left, top = root_corner(model, model.views[interpolated.nearest])
    return [
        ComponentPart(
            part_id,
            (2 * left + part_sources[0][1].anchor[0], 2 * top + part_sources[0][1].anchor[1]),
            ProjectedDeformation(np.append(deformation_of(model, part_sources[0][1]), 0), 0.0, np.eye(2, 3)),
            part_sources,
        )
        for part_id, part_sources in sources.items()
    ]


def compile_model(model: Model, component_views: Sequence[InterpolatedView]) -> CompiledModel:
    """The banks hold only the filters that these views use."""
    root_bank, part_bank = _FilterBank(model), _FilterBank(model)
    components: list[tuple[object, ...]] = []
    parts: list[tuple[object, ...]] = []
    terms: list[tuple[int, int, int, float]] = []
    for interpolated in component_views:
        first_term, first_part = len(terms), len(parts)
        for index, weight in interpolated.weights:
            view = model.views[index]
            left, top = root_corner(model, view)
            blocks = root_bank.add(view.root, view.mirrored, model.root_filter(view))
            terms += [(block, left + x, top + y, weight) for block, x, y in blocks]
        root_terms = first_term, len(terms)
        bias, scale_prior = interpolated.mix([model.weights.biases[view.root] for view in model.views])
        for part in component_parts(model, interpolated):
            first_term = len(terms)
            for view, source, weight in part.sources:
                [(block, _, _)] = part_bank.add(source.filter, view.mirrored, model.part_filter(view, source))
                terms.append((block, 0, 0, weight))
            deformation = part.presence * part.deformation.coefficients
            parts.append((part.part_id, *part.anchor, (first_term, len(terms)), deformation))
            bias -= part.presence * part.deformation.constant
        biases = bias + interpolated.bias, bias + interpolated.bias + scale_prior
        azimuth = np.nan if interpolated.azimuth is None else interpolated.azimuth
        box, part_range = _box(model, interpolated), (first_part, len(parts))
        components.append((interpolated.nearest, azimuth, box, root_terms, part_range, biases))
    tables = np.array(components, COMPONENT), np.array(parts, PART), np.array(terms, TERM)
    return CompiledModel(*tables, root_bank.filters(), part_bank.filters(), np.array(part_bank.origins, int))


def _box(model: Model, interpolated: InterpolatedView) -> Floats:
    rows, columns, _ = model.weights.roots[model.views[interpolated.nearest].root].shape
    centre = np.array([columns % 2, rows % 2]) / 2
    half = interpolated.mix([view.size for view in model.views]) / 2
    return np.concatenate([centre - half, centre + half])


class _FilterBank:
    """Collects filters, each once and cut into 6×6 blocks."""

    def __init__(self, model: Model) -> None:
        self._depth = model.features.depth
        self._blocks: list[Floats] = []
        self._known: dict[tuple[int, bool], list[tuple[int, int, int]]] = {}
        self.origins: list[int] = []

    def add(self, index: int, mirror: bool, cells: Floats) -> list[tuple[int, int, int]]:
        """The bank index, x and y of each block of a filter, which `index` and `mirror` identify."""
        if (index, mirror) not in self._known:
            rows, columns, depth = cells.shape
            padded = np.zeros((round_up(rows, PART_SIZE), round_up(columns, PART_SIZE), depth), np.float32)
            padded[:rows, :columns] = cells
            corners = [(x, y) for y in range(0, rows, PART_SIZE) for x in range(0, columns, PART_SIZE)]
            self._known[index, mirror] = [(len(self._blocks) + at, x, y) for at, (x, y) in enumerate(corners)]
            self._blocks += [padded[y : y + PART_SIZE, x : x + PART_SIZE] for x, y in corners]
            self.origins += [index] * len(corners)
        return self._known[index, mirror]

    def filters(self) -> Floats:
        bank = aligned(len(self._blocks), PART_SIZE, PART_SIZE, self._depth)
        bank[:] = np.reshape(self._blocks, bank.shape)
        return bank
