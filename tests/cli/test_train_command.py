# ruff: noqa: F811
import json
import re
import shutil
from pathlib import Path

import pytest

import dpm3d
from support.toys import (
    CONFIG_FILE,
    toys,  # noqa: F401
)


@pytest.fixture(autouse=True)
def files(toys, tmp_path):
    shutil.copytree(toys.labels.parent, tmp_path / "photos")
    shutil.copy(toys.mesh, tmp_path)
    shutil.copy(CONFIG_FILE, tmp_path / "short.toml")
    shutil.copytree(toys.backgrounds, tmp_path / "empty")


def test_train_says_what_it_will_cost_and_writes_a_model_that_eval_reads(command):
    line = "train photos/labels.csv --label lorry -o lorry.safetensors --method voc-vp --views 4 --parts 2"
    status, output, messages = command(f"{line} --config short.toml --negatives empty")
    assert (status, output, messages[-1]) == (0, "", "Wrote lorry.safetensors.")
    assert re.fullmatch(r"Training 'lorry' by voc-vp on 16 objects .*: about .* GB\.", messages[0])
    assert re.fullmatch(r"Step 1 of \d+: .* left\.", messages[1])
    scored = json.loads(command("eval photos/labels.csv lorry.safetensors --json --bins 4").output)["lorry"]
    assert scored["ap"] > 90 and scored["mppe"] > 90


def test_every_option_reaches_the_model(command):
    status, _, _ = command(
        "train photos/labels.csv --label LORRY -o lorry.safetensors --cad lorry.glb --mesh-up=y "
        "--mesh-front=z --elevation 5:25 --photos-only --appearance exp --views 2 --parts 3 --gamma 0.25 "
        "--no-mirror --symmetry 2 --refine none --holdout 0 --seed 7 --memory 2GB --threads 1 "
        "--config short.toml --negatives empty"
    )
    detector = dpm3d.load("lorry.safetensors")
    due = {
        "appearance": "exp",
        "views": 2,
        "parts": 3,
        "gamma": 0.25,
        "mirror": False,
        "symmetry": 2,
        "seed": 7,
    }
    assert status == 0 and due.items() <= detector.card["settings"].items()
    assert (*detector.model.elevations, detector.model.refiner_weights) == (15, None)
    assert not detector.card["held_out"] and "renderings" not in detector.card["training_data"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "nothing to learn from"),
        ("gone.csv", "gone.csv"),
        ("photos/labels.csv --config photos/labels.csv", "labels.csv: "),
        ("photos/labels.csv --split val", "val"),
        ("photos/labels.csv --method 3d2pm", "--cad"),
        ("photos/labels.csv --features hog --memory 200MB", "GB of memory"),
        ("photos/labels.csv --views many", "--views"),
        ("photos/labels.csv --features sift", "unknown features 'sift'"),
        ("photos/labels.csv --label LORRY", "given twice"),
        ("photos/labels.csv --label bus", "no data set or mesh teaches 'bus'"),
        ("--cad lorry.glb --mesh-up=y --mesh-up=z", "once for each"),
        ("--cad lorry.glb --elevation steep", "steep"),
        ("--cad lorry.glb --mesh-up=w", "'w' is not an axis"),
        ("--cad lorry.glb --appearance cubic", "unknown appearance 'cubic'"),
    ],
)
def test_train_fails_in_one_line(command, line, message):
    status, _, [said] = command(f"train {line} --label lorry -o lorry.safetensors")
    assert status and message in said and not list(Path().glob("lorry.safetensors*"))


def test_a_missing_picture_is_named(command):
    Path("photos/07.png").unlink()
    status, _, [said] = command("train photos/labels.csv --features hog --label lorry -o lorry.safetensors")
    assert status == 1 and "07.png" in said


@pytest.mark.parametrize("name", ["photos/labels.csv", "photos/03.png", "lorry.glb"])
def test_the_output_never_replaces_an_input(command, name):
    before = Path(name).read_bytes()
    status, _, [said] = command(f"train photos/labels.csv --cad lorry.glb --label lorry -o {name}")
    assert status == 1 and said.startswith(name) and Path(name).read_bytes() == before
