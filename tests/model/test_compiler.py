"""A model's compiled components score as the model's definition says."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.errors import InputError
from dpm3d.features.patches import mirrored
from dpm3d.features.pyramid import Grid, Window
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views, support_views
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures.viewpoints import camera_axes
from support import oracles
from support.models import flat_models, random_2d_model, random_3d_model, random_model, solid_models
from support.samples import levels, random_level, seeds

WINDOW = Window(0, 0, 9, 7)


def scores(model, component_views, level, window=WINDOW):
    return Scorer(compile_model(model, component_views)).full_maps(level, window, Scratch()).scores


def with_geometry(model, **changes):
    return replace(model, geometry=replace(model.geometry, **changes))


def defined_scores(model, interpolated, level):
    """Pepik's eq. 3, 9 and 10, straight from the stored weights."""
    weights, total, parts = model.weights, 0, {}
    for index, weight in interpolated.weights:
        view = model.views[index]
        root, filters = (
            mirrored(cells, model.features.mirror_order) if view.mirrored else cells
            for cells in (weights.roots[view.root], weights.filters)
        )
        corner = -(np.array(root.shape[1::-1]) // 2)
        bias = weights.biases[view.root] @ (1, level.is_first_octave)
        total += weight * (bias + oracles.responses(level.root_features, root, *corner, *WINDOW[2:]))
        for part in view.parts:
            anchor, costs = anchor_and_costs(model, interpolated, part, corner)
            moved = oracles.displacement_scores(
                level.part_features, filters[part.filter], anchor, costs, WINDOW
            )
            parts[part.part_id] = parts.get(part.part_id, 0) + weight * moved
    return total + sum(moved.max(axis=(2, 3)) for moved in parts.values())


def anchor_and_costs(model, interpolated, part, corner):
    deformation, side = model.weights.deformations[part.deformation], -1 if part.flipped else 1
    if not model.weights.deformations_are_3d:
        return 2 * corner + part.anchor, oracles.displacement_costs(deformation * (side, 1, 1, 1))
    camera = camera_axes(interpolated.azimuth, model.elevations[0])
    exact = camera[:2] @ model.geometry.centres[part.part_id] + interpolated.mix(model.geometry.origins) - 3
    anchor = np.rint(exact).astype(int)
    displacements = np.dstack([oracles.DU, oracles.DV]) + anchor - exact
    moves = (displacements @ camera[:2] + np.linspace(-30, 30, 601)[:, None, None, None] * camera[2]) * (
        1,
        side,
        1,
    )
    return anchor, (moves @ deformation[:3] + moves**2 @ deformation[3:]).min(axis=0)


@given(flat_models | solid_models, levels, st.data())
def test_a_component_scores_as_defined(model, level, data):
    interpolated = data.draw(st.sampled_from(interpolated_views(model)))
    np.testing.assert_allclose(
        scores(model, [interpolated], level)[0], defined_scores(model, interpolated, level), atol=1e-3
    )


@given(seeds)
def test_linear_appearance_at_a_support_view_equals_discrete(seed):
    linear, level = with_geometry(random_3d_model(seed), interpolation_bias=0.3), random_level(seed)
    discrete = with_geometry(linear, appearance="discrete")
    np.testing.assert_allclose(
        scores(linear, interpolated_views(linear, 15), level)[::3],
        scores(discrete, support_views(discrete), level),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("kind", "step", "view", "twin"),
    [
        ("2d", None, 0, 1),
        ("2d", None, 3, 2),
        ("3d-constraints", None, 1, 7),
        ("discrete", None, 3, 5),
        ("linear", 20, 4, 14),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_mirrored_view_scores_the_mirrored_picture_the_same(kind, step, view, twin, seed):
    model, level, order = (
        random_model(kind, seed),
        random_level(seed, 14),
        random_model(kind).features.mirror_order,
    )
    # The picture is 16 cells wide, so its fine grid starts two cells in if it is to be symmetric.
    level = level._replace(part_features=level.part_features._replace(x=2))
    coarse, fine = (
        Grid(mirrored(grid.cells, order), grid.x, grid.y)
        for grid in (level.root_features, level.part_features)
    )
    component_views = interpolated_views(model, step)
    odd = model.weights.roots[model.views[component_views[view].nearest].root].shape[1] % 2
    window = Window(0, 0, 17 - odd, 12)
    turned = scores(model, component_views, level._replace(root_features=coarse, part_features=fine), window)[
        twin
    ]
    np.testing.assert_allclose(
        turned[:, ::-1], scores(model, component_views, level, window)[view], atol=1e-4
    )


def test_linear_weights_follow_the_angle_and_wrap_around():
    component_views = interpolated_views(with_geometry(random_3d_model(), interpolation_bias=0.3), 15)
    assert [interpolated.azimuth for interpolated in component_views] == list(range(0, 360, 15))
    assert dict(component_views[23].weights) == pytest.approx({0: 2 / 3, 7: 1 / 3})
    assert (component_views[3].bias, component_views[4].bias) == pytest.approx((0, 0.3 * 8 / 9))


def test_exponential_weights_fall_with_the_squared_angle():
    weights = np.exp([0, -1, -1])
    due = dict(zip((0, 1, 7), weights / weights.sum(), strict=True))
    assert dict(support_views(random_model("exp"))[0].weights) == pytest.approx(due)


@pytest.mark.parametrize("step", [0, -5, 0.5, 200, np.nan])
def test_an_angle_step_out_of_range_is_refused(step):
    with pytest.raises(InputError, match="angle step must be"):
        interpolated_views(random_3d_model(), step)


def test_fixed_views_take_no_angle_step():
    with pytest.raises(InputError, match="fixed views"):
        interpolated_views(random_2d_model(), 10)
