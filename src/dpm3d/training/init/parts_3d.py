"""A 3D model's first parts: cubes on the meshes, placed by appearance summed over the views (Pepik §3.4)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.visibility import cube_visibility, surface_points
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Geometry3D, Model, Part, View
from dpm3d.model.projection import project_anchors
from dpm3d.structures import boxes
from dpm3d.structures.viewpoints import camera_axes
from dpm3d.training.config import TrainConfig
from dpm3d.training.init.parts import (
    FIRST_STIFFNESS,
    at_part_resolution,
    energy_of,
    first_filter,
    window_sums,
)

CUBE = 0.1
"""A part's side, as a share of the object's largest extent."""
_LEAST_SHOWN = 0.1
_LEAST_REACHED = 0.3
_LEFT_UNDER_A_PART = 0.25
"""Of a view's energy. Cubes that are apart in 3D may still hide one another."""
_CANDIDATES = 600
_WAYS = np.array([way for way in product(range(-2, 3), repeat=3) if any(way)])
_TWIN = np.array([1, -1, 1])


def add_parts_3d(model: Model, config: TrainConfig, meshes: Sequence[Mesh]) -> Model:
    azimuths = [view.azimuth or 0.0 for view in model.views]
    points = surface_points(meshes, _CANDIDATES, config.seed)
    if config.mirror:
        points[:, 1] = np.where(np.abs(points[:, 1]) < CUBE / 2, 0, np.abs(points[:, 1]))
        points = np.concatenate([points, points * _TWIN])
    # Shares are averaged over all meshes, so a cube's best view tells how many of them reach it.
    shares = cube_visibility(meshes, points, CUBE, azimuths, config.elevation)
    reached = shares.max(axis=0)
    shown = shares > _LEAST_SHOWN * reached
    geometry = _fitted_shape(model, config, meshes, points)
    corners = np.array([_corners(model, geometry, index) for index in range(len(model.views))])
    chosen, twins = _choose_cubes(model, config, points, shown & (reached > _LEAST_REACHED), corners)
    return _with_parts(
        model, config, replace(geometry, centres=geometry.centres[chosen]), shown[:, chosen], twins
    )


def _fitted_shape(model: Model, config: TrainConfig, meshes: Sequence[Mesh], points: Floats) -> Geometry3D:
    """The meshes stretched to the views' boxes: real objects may be lower or longer than the meshes are."""
    hull = np.mean(
        [[mesh.vertices[(mesh.vertices @ way).argmax()] for way in _WAYS] for mesh in meshes], axis=0
    )
    extents = np.ptp(hull, axis=0)
    axes = np.array([camera_axes(view.azimuth or 0, config.elevation)[:2] for view in model.views])

    def outlines(stretch: Floats) -> Floats:
        """(views, 4): the hull's box in each view."""
        seen = axes @ (hull * stretch).T
        return np.hstack([seen.min(axis=2), seen.max(axis=2)])

    stretch, wanted = np.ones(3), 2 * np.array([view.size for view in model.views])
    for _ in range(3):
        across, down = np.median(wanted / boxes.sizes(outlines(stretch)).clip(1e-3), axis=0)
        stretch = np.minimum(stretch * (across, across, down), wanted.max() / extents.clip(1e-3))
    origins = -boxes.centres(outlines(stretch))
    return Geometry3D(
        points * stretch, extents * stretch, hull * stretch, config.elevation, origins, config.appearance
    )


def _corners(model: Model, geometry: Geometry3D, index: int) -> Ints:
    """(parts, 2): the anchors in one view, in fine cells from its root's corner."""
    rows, columns, _ = model.weights.roots[model.views[index].root].shape
    anchors, _ = project_anchors(geometry, model.views[index].azimuth or 0, geometry.origins[index])
    corners: Ints = anchors + np.array([columns, rows])
    return corners


def _fine_root(model: Model, view: View) -> Floats:
    return at_part_resolution(model.root_filter(view))


def _choose_cubes(
    model: Model, config: TrainConfig, points: Floats, shown: Mask, corners: Ints
) -> tuple[list[int], list[int]]:
    """Greedily. Returns the chosen points, and for each the place of its mirror twin among them."""
    energies = [np.pad(energy_of(_fine_root(model, view)), PART_SIZE) for view in model.views]
    energies = [energy / max(energy.sum(), 1e-12) for energy in energies]
    corners = np.array(
        [
            (own + PART_SIZE).clip(0, np.subtract(energy.shape[::-1], PART_SIZE))
            for own, energy in zip(corners, energies, strict=True)
        ]
    )
    twin_of = (np.arange(len(points)) + _CANDIDATES) % len(points)
    paired = (points[:, 1] != 0) & config.mirror
    free = np.ones(len(points), bool)
    chosen: list[int] = []
    twins: list[int] = []
    while len(chosen) < config.parts:
        fits = free & ~(paired & (len(chosen) + 2 > config.parts))
        if not fits.any():
            break
        gains = sum(
            window_sums(energy)[own[:, 1], own[:, 0]] * seen
            for energy, own, seen in zip(energies, corners, shown, strict=True)
        )
        best = int(np.where(fits, gains, -1).argmax())
        cubes = [best, int(twin_of[best])] if paired[best] else [best]
        twins += reversed(range(len(chosen), len(chosen) + len(cubes)))
        chosen += cubes
        for cube in cubes:
            free &= np.abs(points - points[cube]).max(axis=1) >= CUBE
            for energy, (x, y), seen in zip(energies, corners[:, cube], shown[:, cube], strict=True):
                energy[y : y + PART_SIZE, x : x + PART_SIZE] *= _LEFT_UNDER_A_PART if seen else 1
    return chosen, twins


def _with_parts(
    model: Model, config: TrainConfig, geometry: Geometry3D, shown: Mask, twins: list[int]
) -> Model:
    """A part at azimuth a shares its filter with its twin at 360 − a. In 3D²PM twins share a spring too."""
    pairs = [min(pair) for pair in enumerate(twins)]
    deformations_3d = sorted(set(pairs)) if config.method.parts == "3d springs" else []

    def part_of(view: View, part_id: int, shared: int, corner: list[int]) -> Part:
        if not deformations_3d:
            return Part(part_id, shared, shared, view.mirrored, (corner[0], corner[1]))
        flipped = view.mirrored if twins[part_id] == part_id else twins[part_id] < part_id
        return Part(part_id, shared, deformations_3d.index(pairs[part_id]), flipped, (corner[0], corner[1]))

    filters: list[Floats] = []
    views: list[View] = []
    for index, view in enumerate(model.views):
        fine = _fine_root(model, view)
        corners = _corners(model, geometry, index).clip(-PART_SIZE, fine.shape[1::-1]).tolist()
        if view.mirrored:
            filter_of = {twins[part.part_id]: part.filter for part in views[view.root].parts}
        else:
            visible = np.flatnonzero(shown[index]).tolist()
            filter_of = {part_id: at for at, part_id in enumerate(visible, len(filters))}
            filters += [first_filter(fine, *corners[part_id]) for part_id in visible]
        parts = (part_of(view, at, shared, corners[at]) for at, shared in sorted(filter_of.items()))
        views.append(replace(view, parts=tuple(parts)))
    count, axes = (len(deformations_3d), 3) if deformations_3d else (len(filters), 2)
    weights = replace(
        model.weights,
        filters=np.reshape(filters, (-1, *model.weights.filters.shape[1:])).astype(np.float32),
        deformations=np.tile(np.repeat([0, FIRST_STIFFNESS], axes), (count, 1)),
    )
    return replace(model, views=tuple(views), geometry=geometry, weights=weights)
