import io
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dpm3d import Detections, InputError

FOUND = Detections(
    boxes=[[10, 20, 50, 60], [0, 5, 30, 40]],
    labels=["person", "car"],
    scores=[0.75, -0.25],
    azimuths=[np.nan, 90],
    parts=[[[12, 22, 20, 30]], [[np.nan] * 4]],
)


def test_a_mask_keeps_every_column_in_step():
    kept = FOUND[FOUND.scores < 0]
    assert (kept.labels.tolist(), kept.azimuths.tolist()) == (["car"], [90])
    assert kept.parts_visible.tolist() == [[False]]
    assert repr(FOUND) == "Detections(1 person, 1 car, best score 0.75)"
    assert repr(FOUND[:0]) == "Detections(none)"


def test_a_table_has_a_row_for_each_detection():
    table = FOUND.to_table()
    assert list(table.columns[:7]) == ["label", "x1", "y1", "x2", "y2", "score", "azimuth"]
    assert table.iloc[1, :7].tolist() == ["car", 0, 5, 30, 40, -0.25, 90]
    assert list(FOUND[:0].to_table().columns) == list(table.columns)


def test_supervision_can_filter_and_draw_the_conversion():
    supervision = pytest.importorskip("supervision")
    converted = FOUND.to_supervision()
    car = converted[converted.class_id == 0]
    assert (car.xyxy.tolist(), car.confidence.tolist()) == ([[0, 5, 30, 40]], [-0.25])
    assert (car["class_name"].tolist(), car["azimuth"].tolist()) == (["car"], [90])
    assert supervision.BoxAnnotator().annotate(np.zeros((80, 80, 3), np.uint8), converted)[20, 45].any()
    assert len(FOUND[:0].to_supervision()) == 0


def test_class_names_fix_the_ids():
    assert FOUND.to_supervision(["bus", "person", "car"]).class_id.tolist() == [1, 2]
    with pytest.raises(InputError, match="lacks person"):
        FOUND.to_supervision(["car"])


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        FOUND.to_table()


def test_a_notebook_shows_the_drawing_at_a_modest_size():
    black = np.zeros((100, 2048, 3), np.uint8)
    shown = Image.open(io.BytesIO(replace(FOUND, image=black)[:1]._repr_png_()))
    assert shown.size == (1024, 50) and np.any(shown)


def test_detections_without_their_picture_ask_for_it():
    assert FOUND._repr_png_() is None
    with pytest.raises(InputError, match="did not keep their picture"):
        FOUND.draw()
    assert np.any(FOUND.draw(np.zeros((80, 80), np.uint8)))
