import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpm3d.features.hog import Hog
from dpm3d.features.input_image import InputImage
from dpm3d.features.patches import patch
from dpm3d.features.planar_image import PlanarImage
from dpm3d.features.pyramid import ImagePyramid, Window
from dpm3d.runtime.scratch import Scratch
from support import oracles
from support.fences import FencedScratch
from support.samples import levels, texture, windows

PYRAMID = ImagePyramid(Hog())
PIXELS = texture(0, 256, 192)


def whole_level(pyramid, image, step):
    *_, level = pyramid.levels(image, range(min(step % 10, step), step + 1, 10), Scratch())
    return level


def cells_under(level, window):
    """Every value of both grids in a window of coarse cells."""
    coarse, fine = (
        oracles.patch(level.root_features, *window),
        oracles.patch(level.part_features, *(2 * at for at in window)),
    )
    return np.concatenate([coarse.ravel(), fine.ravel()])


@given(levels, windows)
def test_a_patch_is_padded_outside_its_grid(level, window):
    np.testing.assert_array_equal(
        patch(level.root_features, *window), oracles.patch(level.root_features, *window)
    )


@given(st.integers(-20, 20), st.integers(0, 45), st.integers(1, 12))
def test_chains_hold_every_step_once(first, count, interval):
    steps = range(first, first + count)
    assert sorted(
        step for chain in ImagePyramid(Hog(), interval=interval).octave_groups(steps) for step in chain
    ) == [*steps]


def test_steps_and_units_are_inverse():
    pyramid = ImagePyramid(Hog(), max_scale=2, interval=5)
    assert [pyramid.stride(step) for step in (0, 5, 10)] == [4, 8, 16]
    assert pyramid.level_of(pyramid.stride(7)) == pytest.approx(7)
    assert pyramid.last_level(InputImage.of(PIXELS[:80])) == 10


def test_parts_see_halved_cells_in_the_top_octave_and_the_octave_above_elsewhere():
    top, second = (whole_level(PYRAMID, InputImage.of(PIXELS), step) for step in (0, 10))
    assert (top.is_first_octave, top.stride, second.is_first_octave, second.stride) == (True, 8, False, 16)
    np.testing.assert_allclose(top.part_features.cells, oracles.hog(PIXELS, 4), atol=1e-5)
    np.testing.assert_allclose(second.part_features.cells, oracles.hog(PIXELS, 8), atol=1e-5)
    np.testing.assert_array_equal(
        second.root_features.cells, Hog().grid(PlanarImage.of(PIXELS).scaled(0.5), Scratch())
    )


@settings(max_examples=60)
@given(st.sampled_from([(1, 0), (1, 10), (1, 20), (1, -10), (0.625, 0), (0.625, 10), (1.5, 0)]), windows)
def test_a_crop_equals_the_whole_level_where_the_scale_gives_whole_pixels(scale, window):
    image, pyramid, step = InputImage.of(PIXELS), ImagePyramid(Hog(), scale[0]), scale[1]
    crop, whole = pyramid.crop(image, step, window, FencedScratch()), whole_level(pyramid, image, step)
    assert (crop.stride, crop.is_first_octave) == (whole.stride, whole.is_first_octave)
    np.testing.assert_allclose(cells_under(crop, window), cells_under(whole, window), atol=1e-5)


@pytest.mark.parametrize("step", [-4, 3, 7, 13, 17])
def test_a_crop_is_near_the_whole_level_at_other_scales(step):
    """A whole level's picture is stretched by up to half a pixel, to whole pixels. A crop's is not."""
    image, window = InputImage.of(PIXELS), Window(2, 1, 5, 4)
    crop = cells_under(PYRAMID.crop(image, step, window, FencedScratch()), window)
    assert np.corrcoef(crop, cells_under(whole_level(PYRAMID, image, step), window))[0, 1] > 0.9


@given(st.integers(0, 19), st.integers(150, 256), st.integers(150, 192))
def test_a_crop_ends_where_the_whole_level_ends(step, width, height):
    image = InputImage.of(PIXELS[:height, :width])
    crop, whole = (
        PYRAMID.crop(image, step, Window(-3, -3, 50, 50), Scratch()),
        whole_level(PYRAMID, image, step),
    )
    assert (crop.root_features.cells.shape, crop.part_features.cells.shape) == (
        whole.root_features.cells.shape,
        whole.part_features.cells.shape,
    )
