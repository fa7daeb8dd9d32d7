import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.features.hog import Hog
from dpm3d.features.input_image import InputImage
from dpm3d.features.pyramid import ImagePyramid, Window
from dpm3d.inference.local_search import crop_level, matching_levels, positions_around
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes
from support.models import flat_models, random_2d_model, solid_models
from support.samples import texture

PYRAMID = ImagePyramid(Hog())
positions = st.builds(Window, st.integers(-3, 24), st.integers(-3, 18), st.integers(1, 4), st.integers(1, 4))


@given(flat_models | solid_models, st.sampled_from([0, 10]), positions)
def test_components_score_on_their_crop_as_on_the_whole_level(model, index, window):
    image, prepared, scratch = InputImage.of(texture(0, 384, 288)), PreparedModel(model), Scratch()
    scorer = prepared.scorer
    *_, whole = PYRAMID.levels(image, range(0, index + 1, 10), scratch)
    due = scorer.full_maps(whole, window, scratch).scores.copy()
    crop = crop_level(prepared, image, index, window, scratch)
    np.testing.assert_allclose(scorer.full_maps(crop, window, scratch).scores, due, atol=1e-4)


def test_at_its_matching_level_a_component_has_the_area_of_the_box():
    prepared = PreparedModel(random_2d_model())
    compiled = prepared.compiled
    strides = PYRAMID.stride(0) * 2 ** (matching_levels(prepared, np.array([5.0, 5, 105, 65])) / 10)
    assert boxes.areas(compiled.components["box"]) * strides**2 == pytest.approx([6000] * len(compiled))


def test_positions_surround_the_centre():
    assert positions_around(np.array([20.0, -4]), np.zeros(2), 8) == (2, -1, 2, 2)
    assert positions_around(np.array([20.0, 20]), np.array([10, 0]), 8) == (1, 2, 4, 2)
