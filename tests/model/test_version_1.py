"""Files that the first release wrote, with random weights. Never write them again: users hold such files."""

import json
from pathlib import Path

import numpy as np
import pytest

import dpm3d

FOLDER = Path(__file__).parent / "version_1"
EXPECTED = json.loads((FOLDER / "detections.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_opens_and_finds_the_same(name):
    found = dpm3d.load(FOLDER / f"{name}.safetensors").detect(FOLDER / "picture.png")[:3]
    np.testing.assert_allclose(
        np.column_stack([found.boxes, found.azimuths, found.scores]), EXPECTED[name], atol=1e-3
    )
