# ruff: noqa: F811
import re
import shutil
from pathlib import Path

from support.toys import LABEL, toys  # noqa: F401

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def export_as_cvat(dataset, folder):
    (folder / "images").mkdir(parents=True)
    entries = []
    for picture in dataset:
        shutil.copy(picture.path, folder / "images")
        (x1, y1, x2, y2), (width, height) = picture.objects.boxes[0], picture.size
        entries.append(
            f'<image name="{picture.name}" width="{width}" height="{height}">'
            f'<box label="{LABEL}" occluded="0" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}">'
            f'<attribute name="azimuth">{picture.objects.azimuths[0]}</attribute></box></image>'
        )
    (folder / "annotations.xml").write_text(f"<annotations>{''.join(entries)}</annotations>")


def test_every_command_of_the_tutorial_works(toys, tmp_path, command):
    export_as_cvat(toys.photos, tmp_path / "train")
    export_as_cvat(toys.unseen, tmp_path / "test")
    shutil.copy(toys.mesh, tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        shortened = " ".join([line, *toys.options]) if line.startswith("dpm3d train") else line
        status, _, messages = command(shortened.removeprefix("dpm3d "))
        assert status == 0, (line, messages)
    for name in ("sheet.jpg", "report.html", "model.png", "drawn/00.png", "lorry3d.safetensors"):
        assert (tmp_path / name).stat().st_size > 1000
    assert (tmp_path / "found.csv").read_text().count(LABEL) >= len(toys.unseen)
