import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpm3d.errors import InputError
from dpm3d.features.planar_image import PlanarImage
from support import oracles
from support.samples import noise, seeds

sides = st.integers(1, 70)
ROUNDING = 0.51


@given(seeds, sides, sides)
def test_a_raster_gives_its_pixels_back(seed, width, height):
    pixels = noise(seed, width, height)
    np.testing.assert_array_equal(PlanarImage.of(pixels).pixels(), pixels)


@settings(max_examples=100)
@given(seeds, sides, sides, st.tuples(*[st.floats(-40, 110)] * 4), sides, sides)
def test_any_box_is_resampled_by_area(seed, width, height, box, new_width, new_height):
    pixels = noise(seed, width, height)
    result = PlanarImage.of(pixels).resampled(box, new_width, new_height).pixels()
    np.testing.assert_allclose(result, oracles.resampled(pixels, box, new_width, new_height), atol=ROUNDING)


@given(seeds, sides, sides, st.sampled_from([0.5, 2]) | st.floats(0.01, 4))
def test_scaling_covers_the_whole_picture(seed, width, height, scale):
    pixels = noise(seed, width, height)
    size = [max(int(side * scale + 0.5), 1) for side in (width, height)]
    due = oracles.resampled(pixels, (0, 0, width, height), *size)
    np.testing.assert_allclose(PlanarImage.of(pixels).scaled(scale).pixels(), due, atol=ROUNDING)


def test_a_reversed_box_mirrors():
    pixels = noise(0, 21, 13)
    np.testing.assert_array_equal(
        PlanarImage.of(pixels).resampled((21, 0, 0, 13), 21, 13).pixels(), pixels[:, ::-1]
    )


def test_a_vast_box_sees_only_the_corners():
    pixels = noise(0, 21, 13)
    result = PlanarImage.of(pixels).resampled((-1e15, -1e15, 1e15, 1e15), 2, 2).pixels()
    np.testing.assert_array_equal(result, pixels[::12, ::20])


@pytest.mark.parametrize(
    ("box", "width"), [((0, 0, np.nan, 1), 2), ((0, -np.inf, 1, 1), 2), ((0, 0, 1, 1), 0)]
)
def test_an_impossible_box_is_refused(box, width):
    with pytest.raises(InputError, match="cannot resample"):
        PlanarImage.of(noise(0, 4, 4)).resampled(box, width, 2)
