import json
import math
import shutil
from pathlib import Path

import pytest

from dpm3d import Dataset, Objects, Picture, evaluate, load, load_dataset, save_dataset
from dpm3d.batch import detect_dataset
from dpm3d.datasets.fingerprints import fingerprint
from support.photos import write_model


@pytest.fixture(autouse=True)
def truth(tmp_path, thing, photos):
    """Each picture's best detection, turned half round, and one object of another label."""
    pictures = []
    for path in photos:
        best = thing.detect(path)[0]
        boxes, azimuths = [best.boxes[0], [0, 0, 9, 9]], best.azimuths[0] + 180
        pictures.append(Picture(path.name, path, Objects(boxes, ["Thing", "speck"], azimuths=azimuths)))
    save_dataset(Dataset(tuple(pictures)), tmp_path / "truth.csv")


def figures(command, arguments):
    return json.loads(command(f"eval truth.csv {arguments} --json").output)


@pytest.mark.parametrize("options", ["", "--angle-step 15 --coarse-to-fine", "--min-size 60 --threads 2"])
def test_a_model_scores_as_its_high_recall_results_do(command, options):
    write_model("strict.safetensors", threshold=99.0)
    command(f"detect strict.safetensors truth.csv -o found.csv --threshold=-inf {options}")
    direct = figures(command, f"strict.safetensors {options}")
    assert direct["thing"]["operating_point"] == {"threshold": 99, "precision": None, "recall": 0}
    direct["thing"]["operating_point"] = None
    assert direct == figures(command, "found.csv --label thing")
    assert direct["thing"]["detections"] >= 4


def test_the_library_gives_the_same_figures(command, thing):
    truth = load_dataset("truth.csv")
    found = detect_dataset(thing, truth, threshold=-math.inf)
    result = evaluate(truth, found, threshold=thing.model.threshold)["thing"]
    assert (result.recall, result.median_error) == (100, 180)
    assert figures(command, "thing.safetensors") == {"thing": result.as_dict()}


def test_the_models_symmetry_holds_unless_another_is_given(command):
    write_model("twofold.safetensors", symmetry=2)
    assert figures(command, "twofold.safetensors")["thing"]["symmetry"] == 2
    assert figures(command, "twofold.safetensors --symmetry 1")["thing"]["symmetry"] == 1


def test_a_model_can_be_scored_under_the_truths_name_for_its_objects(command):
    write_model("item.safetensors", label="item")
    assert "no label 'item'" in command("eval truth.csv item.safetensors").messages[0]
    assert figures(command, "item.safetensors --label thing") == figures(command, "thing.safetensors")


def test_several_classes_score_as_each_does_alone(command):
    write_model("speck.safetensors", seed=1, label="speck", symmetry=2, threshold=0.5)
    write_model("other.safetensors", label="other")
    load("thing.safetensors,speck.safetensors,other.safetensors").save("three.safetensors")
    thing, speck = (figures(command, f"{name}.safetensors") for name in ("thing", "speck"))
    assert figures(command, "three.safetensors") == thing | speck
    assert figures(command, "three.safetensors --label speck") == speck
    done = command("eval truth.csv three.safetensors")
    assert (
        f"Mean AP of these 2 labels: {(thing['thing']['ap'] + speck['speck']['ap']) / 2:.1f}" in done.output
    )
    assert "symmetry 2 for speck" in done.output and done.messages[0].endswith("no such label: other.")


def test_pictures_that_were_trained_on_are_known_by_their_content(command, photos):
    assert not any("trained on" in line for line in command("eval truth.csv thing.safetensors").messages)
    marks = "".join(fingerprint(shutil.copy(path, "copy.png")) for path in photos[:3])
    write_model("seen.safetensors", card={"training_data": {"fingerprints": marks}})
    done = command("eval truth.csv seen.safetensors --report page.html")
    assert "trained on 3 of these 4 pictures" in done.messages[-1]
    assert "trained on 3 of these 4 pictures" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.safetensors", "absent.safetensors: no such file"),
        ("photos", "not labels or results"),
        ("photos/00.png", "00.png"),
        ("thing.safetensors", "03.png: no such file; 1 of 4 pictures"),
        ("thing.safetensors,thing.safetensors", "needs one model"),
        ("truth.csv --fast", "are for a model"),
    ],
)
def test_a_refusal_is_one_line(command, photos, arguments, cause):
    photos[3].unlink()
    done = command(f"eval truth.csv {arguments}")
    [line] = done.messages
    assert (done.status, done.output) == (1, "") and cause in line
