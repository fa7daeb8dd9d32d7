"""Files of format version 2, with random weights. Never write them again: users hold such files."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import dpm3d

FOLDER = Path(__file__).parent / "version_2"
PICTURE = FOLDER.with_name("version_1") / "picture.png"
EXPECTED = json.loads((FOLDER / "detections.json").read_text())
COLUMNS = {"scores": 0.01, "azimuths": 1, "elevations": 0.5, "rolls": 0.5, "positions": 0.05}
"""With their tolerances."""


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_opens_and_answers_the_same(name, request):
    if name == "deep-classes":
        request.getfixturevalue("networks")
    expected = EXPECTED[name]
    found = dpm3d.load(FOLDER / f"{name}.safetensors").detect(PICTURE, **expected["given"])
    for column, tolerance in COLUMNS.items():
        np.testing.assert_allclose(getattr(found, column), np.array(expected[column], float), atol=tolerance)


@pytest.mark.parametrize("name", EXPECTED)
def test_no_tensor_is_lost_on_opening(name, tmp_path):
    dpm3d.load(path := FOLDER / f"{name}.safetensors").save(copy := tmp_path / "copy.safetensors")
    before, after = (
        {tensor.tobytes() for tensor in safetensors.numpy.load_file(each).values()} for each in (path, copy)
    )
    assert before <= after
