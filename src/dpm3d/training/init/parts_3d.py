"""A 3D model's initial parts: cubes on the meshes, chosen by root energy summed over views (Pepik §3.4)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.simplification import mean_hull
from dpm3d.geometry.visibility import cube_visibility, surface_points
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Geometry3D, Model, Part, View
from dpm3d.model.projection import image_axes, project_anchors
from dpm3d.structures import boxes
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.init.parts import (
    at_part_resolution,
    energy_of,
    initial_filter,
    window_sums,
)

CUBE = 0.1
"""A part's side, as a share of the object's largest extent."""
_MIN_VISIBILITY = 0.1
_MIN_OCCUPANCY = 0.3
_LEFT_UNDER_A_PART = 0.25
"""Of a view's energy. Cubes that are apart in 3D may still hide one another."""
_CANDIDATES = 600
_MIRROR_Y = np.array([1, -1, 1])


def add_parts_3d(model: Model, setup: ClassSetup, meshes: Sequence[Mesh]) -> Model:
    azimuths, elevations = np.array([(view.azimuth, view.elevation) for view in model.views], float).T
    points = surface_points(meshes, _CANDIDATES, setup.config.seed)
    if setup.mirror:
        points[:, 1] = np.where(np.abs(points[:, 1]) < CUBE / 2, 0, np.abs(points[:, 1]))
        points = np.concatenate([points, points * _MIRROR_Y])
    # Visibility is a mean over meshes, so its maximum over views estimates how many have surface there.
    visibility = cube_visibility(meshes, points, CUBE, azimuths, elevations)
    occupancy = visibility.max(axis=0)
    shown = visibility > _MIN_VISIBILITY * occupancy
    geometry = _fitted_geometry(model, setup, meshes, points)
    corners = np.array([_corners(model, geometry, index) for index in range(len(model.views))])
    chosen, twins = _choose_cubes(model, setup, points, shown & (occupancy > _MIN_OCCUPANCY), corners)
    return _with_parts(
        model, setup, replace(geometry, centres=geometry.centres[chosen]), shown[:, chosen], twins
    )


def _fitted_geometry(model: Model, setup: ClassSetup, meshes: Sequence[Mesh], points: Floats) -> Geometry3D:
    """The meshes stretched to the views' boxes: real objects may be lower or longer than the meshes are."""
    hull = mean_hull(meshes)
    extents = np.ptp(hull, axis=0)
    axes = np.array([image_axes(view) for view in model.views])

    def outlines(stretch: Floats) -> Floats:
        """(views, 4): the hull's box in each view."""
        seen = axes @ (hull * stretch).T
        return np.hstack([seen.min(axis=2), seen.max(axis=2)])

    stretch, wanted = np.ones(3), 2 * np.array([view.size for view in model.views])
    for _ in range(3):
        across, down = np.median(wanted / boxes.sizes(outlines(stretch)).clip(1e-3), axis=0)
        stretch = np.minimum(stretch * (across, across, down), wanted.max() / extents.clip(1e-3))
    origins = -boxes.centres(outlines(stretch))
    return Geometry3D(points * stretch, extents * stretch, hull * stretch, origins, setup.appearance)


def _corners(model: Model, geometry: Geometry3D, index: int) -> Ints:
    """(parts, 2): the anchors in one view, in part cells from its root's corner."""
    rows, columns, _ = model.weights.roots[model.views[index].root].shape
    anchors, _ = project_anchors(geometry, model.views[index], geometry.origins[index])
    corners: Ints = anchors + np.array([columns, rows])
    return corners


def _fine_root(model: Model, view: View) -> Floats:
    return at_part_resolution(model.root_filter(view))


def _choose_cubes(
    model: Model, setup: ClassSetup, points: Floats, shown: Mask, corners: Ints
) -> tuple[list[int], list[int]]:
    """Greedily. Returns the chosen points, and for each the place of its mirror twin among them."""
    energies = [np.pad(energy_of(_fine_root(model, view)), PART_SIZE) for view in model.views]
    energies = [energy / max(float(energy.sum()), 1e-12) for energy in energies]
    corners = np.array(
        [
            (in_view + PART_SIZE).clip(0, np.subtract(energy.shape[::-1], PART_SIZE))
            for in_view, energy in zip(corners, energies, strict=True)
        ]
    )
    twin_of = (np.arange(len(points)) + _CANDIDATES) % len(points)
    paired = (points[:, 1] != 0) & setup.mirror
    free = np.ones(len(points), bool)
    chosen: list[int] = []
    twins: list[int] = []
    while len(chosen) < setup.parts:
        fits = free & ~(paired & (len(chosen) + 2 > setup.parts))
        if not fits.any():
            break
        gains = sum(
            window_sums(energy)[in_view[:, 1], in_view[:, 0]] * seen
            for energy, in_view, seen in zip(energies, corners, shown, strict=True)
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
    model: Model, setup: ClassSetup, geometry: Geometry3D, shown: Mask, twins: list[int]
) -> Model:
    """A part at azimuth a shares its filter with its twin at 360 − a, and in 3D²PM its deformation too."""
    pairs = [min(pair) for pair in enumerate(twins)]
    deformations_3d = sorted(set(pairs)) if setup.method.parts == "3d deformations" else []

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
            filters += [
                initial_filter(fine, corners[part_id], setup.config.init.part_strength) for part_id in visible
            ]
        parts = (part_of(view, at, shared, corners[at]) for at, shared in sorted(filter_of.items()))
        views.append(replace(view, parts=tuple(parts)))
    count, axes = (len(deformations_3d), 3) if deformations_3d else (len(filters), 2)
    weights = replace(
        model.weights,
        filters=np.reshape(filters, (-1, *model.weights.filters.shape[1:])).astype(np.float32),
        deformations=np.tile(np.repeat([0, setup.config.init.deformation], axes), (count, 1)),
    )
    return replace(model, views=tuple(views), geometry=geometry, weights=weights)
