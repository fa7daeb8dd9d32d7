import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dpm3d.inference.nms import non_max_suppression
from dpm3d.model.model import NmsConfig
from support import oracles
from support.samples import seeds

thresholds = st.sampled_from([0, 0.25, 0.5, 0.75, 1])


@settings(max_examples=100)
@given(seeds, st.integers(0, 80), st.builds(NmsConfig, thresholds, thresholds), st.none() | st.integers(0, 9))
def test_the_best_boxes_survive_in_order(seed, count, config, limit):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 30, (count, 2))
    found = np.hstack([corners, corners + rng.integers(-1, 20, (count, 2))]).astype(float)
    scores = rng.integers(0, 20, count).astype(float)
    assert (
        non_max_suppression(found, scores, config, limit).tolist()
        == oracles.survivors(found, scores, config)[:limit]
    )
