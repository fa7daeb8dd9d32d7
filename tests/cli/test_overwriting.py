"""One rule for the outputs of every command."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dpm3d import Detector
from dpm3d.geometry import synthetic
from dpm3d.io.images import find_images, read_image
from dpm3d.training import api
from dpm3d.training.postfit import cascade_thresholds
from support.models import random_2d_model
from support.videos import wipe_packet, write_video

pytestmark = pytest.mark.usefixtures("inputs")
DETECT = "detect thing.safetensors"
RENDER = "render mesh.obj -o out --count 2 --style edges"
CAR = Path(__file__).resolve().parents[2] / "examples/showroom.jpg"
COMMANDS = {
    "out/found.csv": f"{DETECT} photos -o out/found.csv",
    "out/found.json": f"{DETECT} photos -o out/found.json",
    "out/kitti/01.txt": f"{DETECT} photos -o out/kitti",
    "out/02.png": f"{DETECT} photos --draw out",
    "out/clip.mp4": f"{DETECT} clip.mp4 --draw out",
    "out/copy.csv": "convert truth.csv out/copy.csv",
    "out/labels/00.txt": "convert truth.csv out/labels",
    "out/labels.csv": RENDER,
    "out/axes.png": RENDER,
    "out/images/edges-000-0001.png": RENDER,
    "out/sheet.jpg": "check truth.csv --sheet out/sheet.jpg",
    "out/model.png": "show flat.safetensors -o out/model.png",
    "out/report.html": "eval truth.csv thing.safetensors --report out/report.html",
    "out/new.safetensors": "train truth.csv --label thing -o out/new.safetensors",
    "out/fast.safetensors": "calibrate thing.safetensors truth.csv -o out/fast.safetensors",
    "out/pair.jpg": "match car-hog car.jpg car.jpg --draw out/pair.jpg",
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def inputs(command, thing, photos, monkeypatch):
    Path("truth.csv").write_text("image,label,x1,y1,x2,y2,azimuth\nphotos/00.png,thing,5,5,60,50,0\n")
    Path("mesh.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n")
    write_video(Path("clip.mp4"), map(read_image, photos), codec="mjpeg")
    Detector(random_2d_model(pairs=1, parts=1)).save("flat.safetensors")
    shutil.copy(CAR, "car.jpg")
    # What is learned does not matter here, and learning is slow.
    monkeypatch.setattr(api, "train", lambda _, output, **__: thing.save(output))
    monkeypatch.setattr(cascade_thresholds, "calibrate", lambda detector, *_, **__: detector)


@pytest.mark.parametrize(("output", "line"), COMMANDS.items())
def test_a_command_replaces_its_own_output_and_an_edited_one_only_when_told(command, output, line):
    assert command(line).status == 0
    Path(output).chmod(0o600)
    assert command(line).status == 0
    edited = Path(output).read_bytes() + b"\n"
    Path(output).write_bytes(edited)
    before = files()
    refused = command(line)
    assert (refused.status, refused.output) == (1, "") and "--overwrite" in refused.messages[-1]
    assert files() == before
    assert command(f"{line} --overwrite").status == 0
    assert Path(output).read_bytes() != edited and Path(output).stat().st_mode & 0o777 == 0o600


def test_a_copied_folder_is_still_known_and_a_file_without_its_record_is_not(command):
    command(f"{DETECT} photos -o out/found.csv --draw out")
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    assert command(f"{DETECT} photos -o copy/found.csv --draw copy").status == 0
    shutil.copy("out/found.csv", "found.csv")
    assert command(f"{DETECT} photos -o found.csv").status == 1


def test_a_replaced_folder_holds_only_the_new_results(command):
    command(f"{DETECT} photos -o kitti")
    assert command(f"{DETECT} photos/01.png -o kitti").status == 0
    assert list(Path("kitti").iterdir()) == [Path("kitti/01.txt")]
    assert "also an input" in command("convert kitti kitti --overwrite").messages[0]


@pytest.mark.parametrize("name", ["found{}.csv", "found{}.json", "found{}/00.txt"])
def test_a_run_that_fails_in_part_leaves_the_complete_result(command, photos, name):
    line = f"{DETECT} photos -o {name.format('').split('/')[0]}"
    command(line)
    complete = Path(name.format("")).read_bytes()
    photos[1].write_bytes(b"damaged")
    assert [command(line).status for _ in range(2)] == [1, 1]
    assert Path(name.format("")).read_bytes() == complete
    assert Path(name.format(".partial")).exists() and len(list(Path().glob("found*"))) == 2


def test_a_damaged_video_leaves_the_complete_drawing(command):
    command(f"{DETECT} clip.mp4 --draw out")
    complete = Path("out/clip.mp4").read_bytes()
    wipe_packet(Path("clip.mp4"), 1)
    assert command(f"{DETECT} clip.mp4 --draw out").status == 1
    assert Path("out/clip.mp4").read_bytes() == complete and Path("out/clip.partial.mp4").exists()


def test_an_interrupted_rendering_leaves_the_older_data_set(command, monkeypatch):
    command(RENDER)
    before, drawn = files(), []

    def fail_at_the_second(*arguments, render=synthetic.render_edges):
        if drawn:
            raise KeyboardInterrupt
        drawn.append(render(*arguments))
        return drawn[0]

    monkeypatch.setattr(synthetic, "render_edges", fail_at_the_second)
    assert command(f"{RENDER} --seed 1 --threads 1").status == 130
    assert files() == before


def test_a_full_disk_leaves_the_drawn_video_and_fails(command):
    pytest.importorskip("resource")
    line = f"{DETECT} clip.mp4 --draw out"
    command(line)
    before, limit = files(), Path("out/clip.mp4").stat().st_size - 100
    program = f"import resource as r, dpm3d.cli as c; r.setrlimit(r.RLIMIT_FSIZE, ({limit},) * 2); c.main()"
    done = subprocess.run([sys.executable, "-c", program, *line.split()], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.splitlines()[-1].startswith("dpm3d: out/clip.mp4: ")
    assert files() == before


def test_no_drawing_is_taken_for_a_photo_until_a_photo_takes_its_place(command, photos):
    Path("photos/drawn").mkdir()
    shutil.copy(photos[0], own := Path("photos/drawn/own.png"))
    before = find_images("photos")
    command(f"{DETECT} photos --draw photos/drawn")
    command("check truth.csv --sheet photos/sheet.jpg")
    assert own in before and find_images("photos") == before
    shutil.copy("car.jpg", "photos/sheet.jpg")
    assert find_images("photos") == [*before, Path("photos/sheet.jpg")]
