import pytest
import trimesh
from typer.testing import CliRunner

from dpm3d.cli import app
from dpm3d.cli.mesh_options import DEFAULT_ELEVATION, parse_elevation
from dpm3d.datasets import load_dataset
from dpm3d.errors import InputError
from dpm3d.geometry import synthetic
from dpm3d.io.images import image_size


@pytest.fixture
def brick(tmp_path):
    trimesh.creation.box((2, 4, 1)).export(tmp_path / "brick.stl")
    return tmp_path / "brick.stl"


def test_the_output_is_a_data_set_and_a_sheet(brick, tmp_path):
    options = "--mesh-up=z --mesh-front -y --label brick --azimuth 0 --azimuth 90 --elevation 30 --size 80"
    result = CliRunner().invoke(app, ["render", str(brick), "-o", str(tmp_path / "out"), *options.split()])
    assert result.exit_code == 0, result.output
    front, side = load_dataset(tmp_path / "out" / "labels.csv")
    assert (side.objects.labels[0], side.objects.azimuths[0], side.objects.elevations[0]) == ("brick", 90, 30)
    assert front.objects.instances[0] == "brick"
    left, _, right, _ = side.objects.boxes[0]
    assert right - left == pytest.approx(80, abs=0.1)
    assert image_size(side.path)[0] > right
    assert image_size(tmp_path / "out" / "axes.png") == (1100, 220)


def test_an_stl_without_axes_gets_one_line_that_asks_for_them(dpm3d_command, brick, tmp_path):
    result = dpm3d_command("render", brick, "-o", tmp_path / "out")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "brick.stl" in line
    assert "--mesh-up" in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("text", "expected"), [("0:20", (0, 20)), ("-10:2.5", (-10, 2.5)), ("45", (45, 45))])
def test_elevations_are_a_range_or_a_number(text, expected):
    assert parse_elevation(text) == expected


@pytest.mark.parametrize("text", ["", "high", "10:", "1:2:3", "10-20"])
def test_other_elevations_are_refused(text):
    with pytest.raises(InputError, match="--elevation"):
        parse_elevation(text)


def test_the_command_and_the_library_have_one_default_elevation():
    assert parse_elevation(DEFAULT_ELEVATION) == synthetic.DEFAULT_ELEVATION
