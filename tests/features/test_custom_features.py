import numpy as np
import pytest

from dpm3d.errors import InputError
from dpm3d.features.custom import CustomFeatures
from dpm3d.features.patches import mirrored
from dpm3d.features.planar_image import PlanarImage
from dpm3d.runtime.scratch import Scratch
from support.samples import Colours, noise

PIXELS = noise(0, 40, 24)


def grid(features, pixels=PIXELS):
    return CustomFeatures(features).grid(PlanarImage.of(pixels), Scratch())


def colours_with(**changes):
    return type("Changed", (Colours,), changes)()


def test_inner_cells_are_kept_and_filled_out_with_zeros():
    cells = grid(Colours())
    np.testing.assert_allclose(cells[..., :6], Colours()(PIXELS)[1:-1, 1:-1], atol=1e-6)
    assert cells.shape[2] > 6 and not cells[..., 6:].any()


def test_the_outermost_cells_may_be_left_out():
    inner = colours_with(__call__=lambda _, picture: Colours()(picture)[1:-1, 1:-1])
    np.testing.assert_array_equal(grid(inner), grid(Colours()))


def test_the_mirror_rule_gives_the_mirrored_picture():
    turned = mirrored(grid(Colours()), CustomFeatures(Colours()).mirror_order)
    np.testing.assert_array_equal(turned, grid(Colours(), PIXELS[:, ::-1]))


@pytest.mark.parametrize(
    ("features", "fault"),
    [
        (object(), "lack cell, channels, mirror"),
        (colours_with(cell=1), "need a cell"),
        (colours_with(channels=5000), "need a cell"),
        (colours_with(mirror=(0, 1, 2)), "every channel once"),
        (colours_with(mirror=(1, 2, 0, 3, 4, 5)), "swapped in pairs"),
        (colours_with(__call__=lambda *_: np.zeros((6, 10))), "gave shape"),
        (colours_with(__call__=lambda *_: np.zeros((6, 10, 5))), "gave shape"),
        (colours_with(__call__=lambda *_: np.zeros((2, 10, 6))), "gave shape"),
        (colours_with(__call__=lambda *_: np.full((6, 10, 6), np.nan)), "not finite"),
    ],
)
def test_faulty_features_are_refused(features, fault):
    with pytest.raises(InputError, match=fault):
        grid(features)
