import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.structures import viewpoints

angles = st.floats(-1000, 1000)


def test_wrap_and_mirror():
    assert viewpoints.wrap([-30, 390, 360, -1e-20]).tolist() == [330, 30, 0, 0]
    assert viewpoints.mirror([0, 90, 180]).tolist() == [0, 270, 180]


@given(angles, angles, st.integers(1, 4))
def test_difference_is_the_shortest_turn_to_an_equal_view(first, second, symmetry):
    turn = viewpoints.difference(first, second, symmetry)
    assert abs(turn) <= 180 / symmetry
    assert np.cos(np.radians((second + turn - first) * symmetry)) == pytest.approx(1)


def test_bins_are_centred_on_zero():
    assert viewpoints.bin_of([0, 44.9, 45, 314.9, 315, -10], 4).tolist() == [0, 0, 1, 3, 0, 0]


def test_at_90_the_nose_points_left_and_at_0_to_the_camera():
    forward = np.array([1, 0, 0])
    np.testing.assert_allclose(viewpoints.camera_axes(90, 0) @ forward, [-1, 0, 0], atol=1e-12)
    np.testing.assert_allclose(viewpoints.camera_axes(0, 0) @ forward, [0, 0, -1], atol=1e-12)
