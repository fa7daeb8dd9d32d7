import json
from pathlib import Path

import pytest
import yaml
from PIL import Image

from dpm3d import Detector
from support.models import random_2d_model, random_deep_features
from support.photos import write_model


def test_the_card_is_printed_without_its_fingerprints(command):
    card = {"method": "3d2pm", "training_data": {"pictures": 2, "fingerprints": "0a" * 12}}
    write_model("nut.safetensors", label="écrou", card=card)
    printed = yaml.safe_load(command("show nut.safetensors").output)
    assert (printed["label"], printed["method"], printed["training_data"]) == (
        "écrou",
        "3d2pm",
        {"pictures": 2},
    )
    assert (printed["model"]["views"], printed["model"]["parts"]) == (4, 4)
    assert json.loads(command("show nut.safetensors --json").output) == printed


def test_a_3d_model_gets_a_sheet_and_a_turning_view(command):
    write_model("odd.safetensors", label=r"$\x$")
    assert command("show odd.safetensors -o out/sheet.svg").status == 0
    assert "270° deformations" in Path("out/sheet.svg").read_text("utf-8")
    assert Image.open("out/sheet.gif").n_frames == 36


def test_several_classes_are_all_printed_and_one_is_drawn(command):
    deep = random_2d_model(features=random_deep_features())
    Detector(write_model("nut.safetensors", label="nut").model, deep).save("two.safetensors")
    nut, thing = json.loads(command("show two.safetensors --json").output)["classes"]
    assert nut == yaml.safe_load(command("show nut.safetensors").output)
    assert thing["model"]["features"] == {"name": "deep", "cell": 8, "depth": 32}
    assert "--label" in command("show two.safetensors -o sheet.png").messages[0]
    assert yaml.safe_load(command("show two.safetensors --label thing -o sheet.png").output) == thing
    assert Image.open("sheet.png").width > 500


def test_an_imported_model_gets_only_a_sheet(command, shared_data):
    done = command(f"show '{shared_data}/voc-release5/models/car_final.mat' -o car.png")
    assert yaml.safe_load(done.output)["model"]["views"] == 6
    assert list(Path().glob("car.*")) == [Path("car.png")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("thing.gif -o thing.png", "is also an input"), ("thing.gif -o thing.bmp", "end the drawing's name")],
)
def test_a_refusal_is_one_line(command, thing, arguments, cause):
    thing.save("thing.gif")
    done = command(f"show {arguments}")
    [line] = done.messages
    assert done.status == 1 and cause in line
