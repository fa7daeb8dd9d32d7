import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.features.hog import Hog
from dpm3d.features.planar_image import PlanarImage
from dpm3d.features.pyramid import Pyramid, Window
from dpm3d.inference.local_search import crop_level, matching_levels, positions_around
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import support_views
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes
from support.models import flat_models, random_2d_model, solid_models
from support.samples import texture

PYRAMID = Pyramid(Hog())
positions = st.builds(Window, st.integers(-3, 24), st.integers(-3, 18), st.integers(1, 4), st.integers(1, 4))


@given(flat_models | solid_models, st.sampled_from([0, 10]), positions)
def test_stars_score_on_their_crop_as_on_the_whole_level(model, step, window):
    planar, scorer, scratch = (
        PlanarImage.of(texture(0, 384, 288)),
        Scorer(compile_model(model, support_views(model))),
        Scratch(),
    )
    *_, whole = PYRAMID.chain(planar, range(0, step + 1, 10), scratch)
    due = scorer.full_maps(whole, window, scratch).scores.copy()
    crop = crop_level(planar, PYRAMID, scorer.compiled, step, window, scratch)
    np.testing.assert_allclose(scorer.full_maps(crop, window, scratch).scores, due, atol=1e-4)


def test_at_its_fitting_step_a_star_has_the_area_of_the_box():
    model = random_2d_model()
    compiled = compile_model(model, support_views(model))
    units = PYRAMID.stride(0) * 2 ** (matching_levels(compiled, PYRAMID, np.array([5.0, 5, 105, 65])) / 10)
    assert boxes.areas(compiled.components["box"]) * units**2 == pytest.approx([6000] * len(compiled))


def test_positions_surround_the_centre():
    assert positions_around(np.array([20.0, -4]), np.zeros(2), 8) == (2, -1, 2, 2)
    assert positions_around(np.array([20.0, 20]), np.array([10, 0]), 8) == (1, 2, 4, 2)
