"""Files that the first release wrote, with random weights. Never write them again: users hold such files."""

import json
from pathlib import Path

import numpy as np
import pytest

import dpm3d

FOLDER = Path(__file__).parent / "version_1"
EXPECTED = json.loads((FOLDER / "detections.json").read_text())
REFINED_TOLERANCES = (0.2, 0.2, 0.2, 0.2, 0.2, 0.005)
"""In pixels, degrees and probability. The first release ran the deep network in half precision."""


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_opens_and_finds_the_same(name, request):
    if name == "deep-refiner":
        request.getfixturevalue("networks")
    detector = dpm3d.load(FOLDER / f"{name}.safetensors")
    found = detector.detect(FOLDER / "picture.png", fast=name == "cascade")[: len(EXPECTED[name])]
    errors = np.abs(np.column_stack([found.boxes, found.azimuths, found.scores]) - EXPECTED[name])
    assert (errors <= (REFINED_TOLERANCES if detector.model.refiner_weights else 1e-3)).all(), errors
