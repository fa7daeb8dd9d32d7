# ruff: noqa: F811
import json
import re
import shutil
import urllib.request
from functools import partial
from pathlib import Path

from support.toys import LABEL, toys  # noqa: F401

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def label_as(datasets, address):
    """Send what the page would for the true boxes and azimuths of the next data set, and finish."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, body):
        with opener.open(f"{address}{path}?tab=1", json.dumps(body).encode()) as response:
            return json.load(response)

    truth, names = (
        {picture.path.name: picture.objects for picture in datasets.pop(0)},
        post("open", {})["names"],
    )
    try:
        for at, objects in enumerate(map(truth.get, names)):
            box = {
                "id": "a",
                "picture": at,
                "label": LABEL,
                "box": objects.boxes[0].tolist(),
                "box_status": "set",
            }
            direction = {"azimuth": objects.azimuths[0], "azimuth_status": "set"}
            post("changes", [{"picture": at, "put": [box | direction], "reviewed": True}])
    finally:
        post("finish", {})


def test_every_command_of_the_tutorial_works(toys, tmp_path, command, monkeypatch):
    for name, dataset in (("train", toys.photos), ("test", toys.unseen)):
        (folder := tmp_path / "photos" / name).mkdir(parents=True)
        for picture in dataset:
            shutil.copy(picture.path, folder)
    monkeypatch.setattr("webbrowser.open", partial(label_as, [toys.photos, toys.unseen]))
    shutil.copy(toys.mesh, tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        shortened = " ".join([line, *toys.options]) if line.startswith("dpm3d train") else line
        status, _, messages = command(shortened.removeprefix("dpm3d "))
        assert status == 0, (line, messages)
    for name in ("sheet.jpg", "report.html", "model.png", "drawn/00.png", "lorry3d.safetensors"):
        assert (tmp_path / name).stat().st_size > 1000
    assert (tmp_path / "found.csv").read_text().count(LABEL) >= len(toys.unseen)
