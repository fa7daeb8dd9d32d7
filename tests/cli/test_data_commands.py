import json
import subprocess
import sys

import pytest
from PIL import Image

HEADER = "image,label,x1,y1,x2,y2,azimuth,score\n"


@pytest.fixture
def run(dpm3d_command, tmp_path):
    Image.new("RGB", (100, 80)).save(tmp_path / "a.jpg")
    (tmp_path / "truth.csv").write_text(HEADER + "a.jpg,Car,10,20,50,60,90,\na.jpg,Car,0,0,3,3,0,\n")
    (tmp_path / "found.csv").write_text(HEADER + "a.jpg,car,10,20,50,60,100,1\nb.jpg,car,1,2,3,4,0,2\n")
    return lambda line: dpm3d_command(*line.split(), cwd=tmp_path)


def test_eval_prints_json_apart_from_its_notes_and_writes_a_report(run, tmp_path):
    done = run("eval truth.csv found.csv --json --protocol kitti --report out/page.html")
    figures = json.loads(done.stdout)["Car"]
    assert (figures["recall"], figures["median_error"], figures["levels"]["hard"]["ap_40"]) == (100, 10, 0)
    assert "'b.jpg'" in done.stderr and "under 41 objects" in done.stderr
    assert "Protocol kitti" in (tmp_path / "out/page.html").read_text("utf-8")


def test_converted_results_score_the_same(run):
    assert "cannot hold: azimuth" in run("convert found.csv results --format voc-results").stderr
    heading, _, titles, row = run("eval truth.csv results").stdout.splitlines()
    assert heading.startswith("Protocol voc12")
    assert dict(zip(titles.split(), row.split()[:4], strict=False))["AP"] == "50.0"


def test_check_counts_and_draws(run, tmp_path):
    done = run("check truth.csv --sheet sheet.png")
    assert done.returncode == 0 and "90° left" in done.stdout and "under 6 px a side" in done.stdout
    assert Image.open(tmp_path / "sheet.png").width > 1000


def test_check_fails_on_a_missing_picture(run):
    done = run("check found.csv")
    assert done.returncode == 1 and "b.jpg: no such file" in done.stdout


@pytest.mark.parametrize(
    "line",
    [
        "convert truth.csv truth.csv",
        "check truth.csv -o a.jpg",
    ],
)
def test_an_output_never_replaces_an_input(run, line):
    done = run(line)
    assert done.returncode == 1 and "is also an input" in done.stderr and done.stderr.count("\n") == 1


def test_importing_the_readers_and_metrics_loads_no_heavy_library():
    heavy = "{'scipy', 'matplotlib', 'yaml', 'numba'}"
    code = f"import sys, dpm3d.datasets, dpm3d.metrics; print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
