"""Every recipe runs from its command line, on toy data in the layout that it is meant for."""

import re
import shutil
from unittest import mock

import numpy as np
import pytest
from reproduce.__main__ import app
from reproduce.tables import TABLES
from toy_layouts import write_layouts
from typer.testing import CliRunner

from support.toys import toys, write_photos  # noqa: F401

SOLID = "--views 12 --parts 8 --cad lorries --elevation 10 --training real"
RUNS = {
    "pepik-2": ("voc --methods voc --views 2 --parts 2", "(65.7)"),
    "pepik-fig5": ("object_classes --methods hinge-vp --parts 0", "(74.7)"),
    "pepik-3": ("pascal3d --methods voc-vp --views 4 --parts 0", "(37.6)"),
    "pepik-4": ("object_classes --methods 3d-constraints --parts 8 --cad lorries --training real", "(97.5)"),
    "pepik-5": ("kitti --methods voc-vp --views 4 --parts 0", "(46.5)"),
    "pepik-6": ("kitti --methods voc-vp --views 4 --parts 0", "(73.6)"),
    "pepik-occlusion": ("kitti --methods voc-vp --views 4 --parts 0", "largely hidden"),
    "pepik-voc-3d": ("voc --methods voc --views 2 --parts 0", "(65.7)"),
    "pepik-7": (f"epfl --appearances linear {SOLID}", "(83.1)"),
    "pepik-fig7": (f"epfl --appearances linear {SOLID}", "(7.99)"),
    "pepik-9": (f"epfl {SOLID}", "(7.89)"),
    "pepik-10": (
        "lorries/car --methods 3d2pm --parts 12 --views 8 --backgrounds scenery --test-pictures 5",
        "(47.2)",
    ),
    "lopez-object-classes": ("object_classes --methods mdpm --parts 0", "(89)"),
    "lopez-photos": ("csv --methods pose-dpm --photos 12 --parts 0", "12"),
    "lopez-views": ("epfl --methods mdpm --views 4 --parts 0", "PEAP"),
    "lopez-voc2006": ("voc2006 --methods pose-dpm --parts 0", "(69)"),
    "lopez-voc2007": ("voc --methods mdpm --parts 0", "(38)"),
    "lopez-voc2010": ("voc --methods mdpm --parts 0", "(13)"),
    "lopez-mixing": ("epfl --parts 0", "4 at the sides"),
    "lopez-transfer": ("voc --train-on epfl --train-on object_classes --parts 0", "one height"),
    "photos": ("csv --photos 10 --views 4 --parts 0", "median°"),
}


@pytest.fixture(scope="module")
def folder(toys, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("recipes")
    train, test = (
        write_photos(folder / f"turn{count}", toys.mesh, np.arange(count) * 360 / count, seed=count)
        for count in (16, 8)
    )
    write_layouts(folder, train, test)
    (folder / "lorries/car").mkdir(parents=True)
    for name in "abc":
        shutil.copy(toys.mesh, folder / f"lorries/car/{name}.glb")
    write_photos(folder / "scenery", toys.mesh, [None] * 5, seed=3)
    return folder


@pytest.fixture
def run(toys, folder, monkeypatch):  # noqa: F811
    monkeypatch.chdir(folder)
    return lambda line: CliRunner().invoke(
        app, [*line.split(), "--threads=1", *toys.options], catch_exceptions=False
    )


def printed_rows(result):
    """The table's rows as dictionaries. Only for tables without empty cells."""
    assert result.exit_code == 0, result.output
    header, *lines = (re.split(r"\s{2,}", line) for line in result.stdout.split("\n\n")[1].splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def ours(cell):
    return float(cell.split()[0])


@pytest.mark.parametrize("recipe", TABLES)
def test_each_recipe_prints_its_table(run, recipe):
    arguments, expected = RUNS[recipe]
    result = run(f"{recipe} {arguments}")
    assert result.exit_code == 0, result.output
    assert expected in result.stdout.split("\n\n")[1]


def test_a_second_run_trains_and_detects_nothing(run):
    line = f"pepik-3 {RUNS['pepik-3'][0]}"
    [first] = printed_rows(run(line))
    assert ours(first["AP"]) > 50
    with mock.patch("dpm3d.train") as train, mock.patch("reproduce.lab.detect_dataset") as detect:
        assert printed_rows(run(line)) == [first]
    assert not train.called and not detect.called


def test_occlusion_levels_part_the_objects(run):
    rows = printed_rows(run(f"pepik-occlusion {RUNS['pepik-occlusion'][0]}"))
    assert [row["objects"] for row in rows] == ["4", "0", "4"]


def test_evaluations_are_counted_in_both_stages_of_search(run):
    rows = printed_rows(run(f"pepik-9 {RUNS['pepik-9'][0]}"))
    discrete, full, coarse_to_fine = (int(row["evaluations"].replace(",", "")) for row in rows)
    assert full == discrete * 72 / 12
    assert discrete < coarse_to_fine < full


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pepik-11 voc", "unknown recipe"),
        ("pepik-2 voc --labels horse", "choose --labels from car"),
        ("pepik-2 voc --views many", "whole number"),
        ("pepik-2 voc --methods svm", "unknown method"),
        ("pepik-2 voc --methods mdpm", "none of this recipe's runs"),
        ("pepik-7 epfl", "none of this recipe's runs"),
        ("pepik-2 csv/train.csv", "no split"),
        ("pepik-10 voc", "folder of meshes"),
        ("pepik-10 lorries/car", "needs --backgrounds"),
        ("photos csv --photos 17", "16 training photos"),
        ("lopez-transfer voc", "--train-on"),
    ],
)
def test_what_cannot_run_is_named(run, line, message):
    result = run(line)
    assert result.exit_code == 1
    assert message in result.stderr
