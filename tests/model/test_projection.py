import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from dpm3d.model.projection import project_deformation
from dpm3d.structures.viewpoints import camera_axes


def vectors(count, low, high):
    return st.tuples(*[st.floats(low, high)] * count).map(np.array)


deformations = st.tuples(vectors(3, -0.1, 0.1), vectors(3, 0.005, 0.2)).map(np.concatenate)
cameras = st.builds(camera_axes, st.floats(0, 360), st.floats(5, 80))


@given(deformations, cameras)
def test_a_projected_deformation_is_the_marginal_of_its_gaussian(deformation, camera):
    axes, covariance = camera[:2], np.diag(1 / (2 * deformation[3:]))
    u, v, uu, vv, uv = project_deformation(deformation, axes, np.zeros(2)).coefficients
    marginal = np.linalg.inv([[2 * uu, uv], [uv, 2 * vv]])
    np.testing.assert_allclose(marginal, axes @ covariance @ axes.T, atol=1e-9)
    np.testing.assert_allclose(-marginal @ (u, v), axes @ -covariance @ deformation[:3], atol=1e-9)


@given(deformations, cameras, vectors(2, -0.5, 0.5), vectors(2, -4, 4))
def test_a_2d_cost_is_the_minimum_over_depth_and_lifts_to_the_minimiser(
    deformation, camera, remainder, offset
):
    def displacement(depth):
        return np.append(offset + remainder, depth) @ camera

    least = minimize_scalar(lambda depth: deformation @ np.r_[displacement(depth), displacement(depth) ** 2])
    projected, (du, dv) = project_deformation(deformation, camera[:2], remainder), offset
    cost = projected.coefficients @ (du, dv, du * du, dv * dv, du * dv) + projected.constant
    assert cost == pytest.approx(least.fun, abs=1e-9)
    np.testing.assert_allclose(projected.lift @ (du, dv, 1), displacement(least.x), atol=1e-4)


def test_the_cross_term_needs_an_elevation():
    deformation = np.array([0, 0, 0, 0.01, 0.1, 0.05])
    level, raised = (project_deformation(deformation, camera_axes(40, up)[:2], np.zeros(2)) for up in (0, 30))
    assert level.coefficients[4] == pytest.approx(0) and abs(raised.coefficients[4]) > 0.01
