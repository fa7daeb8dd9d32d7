import numpy as np
import pytest

from dpm3d.visualization.deformation_ellipses import COST, deformation_ellipse
from dpm3d.visualization.hog_glyphs import edge_strengths, glyphs


@pytest.mark.parametrize("deformation", [(0, 0, 0.1, 0.02, 0), (0.03, -0.05, 0.04, 0.1, -0.08)])
def test_an_ellipse_joins_the_shifts_that_cost_the_same(deformation):
    def cost(points):
        du, dv = (np.reshape(points, (-1, 2)) - (3, 7)).T
        return np.dot(deformation, [du, dv, du**2, dv**2, du * dv])

    ellipse = deformation_ellipse(np.array(deformation), np.array([3, 7]), part_id=0)
    turns = np.arange(7)
    edge = ellipse.get_patch_transform().transform(np.column_stack([np.cos(turns), np.sin(turns)]))
    assert cost(edge) - cost(ellipse.center) == pytest.approx(COST)


@pytest.mark.parametrize("channel", [0, 9, 18])
def test_a_horizontal_gradient_is_a_vertical_stroke_in_its_cell(channel):
    cells = np.full((2, 3, 32), -1.0)
    cells[1, 2, channel] = 1
    [stroke] = glyphs(edge_strengths(cells), np.array([10, 20]), cell_side=2, brightest=1).get_segments()
    assert stroke == pytest.approx(np.array([(15, 22), (15, 24)]), abs=0.05)
