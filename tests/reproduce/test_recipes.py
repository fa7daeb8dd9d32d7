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

import dpm3d
from support.toys import toys, write_photos  # noqa: F401

SOLID = "--views 12 --parts 8 --cad lorries --elevation 10 --training real"
HIGH = (70, 100)
FOUND = {"AP": HIGH}
POSED = {"AP": HIGH, "MPPE": (60, 100)}
KITTI_FOUND = {"AP": (8, 9.1)}
"""So few objects reach only the first of KITTI's 11 recall points."""
NEAR = (0, 15)
RUNS = {
    "pepik-2": ("voc --methods voc --views 2 --parts 2", "(65.7)", {"AP 11pt": HIGH, "AP area": HIGH}),
    "pepik-fig5": ("object_classes --methods hinge-vp --parts 0", "(74.7)", POSED),
    "pepik-3": ("pascal3d --methods voc-vp --views 4 --parts 0", "(37.6)", FOUND | {"AVP": (60, 100)}),
    "pepik-4": (
        "object_classes --methods 3d-constraints --parts 8 --cad lorries --training real",
        "(97.5)",
        POSED,
    ),
    "pepik-5": ("kitti --methods voc-vp --views 4 --parts 0", "(46.5)", KITTI_FOUND | {"AOS": (8, 9.1)}),
    "pepik-6": ("kitti --methods voc-vp --views 4 --parts 0", "(73.6)", KITTI_FOUND | {"MPPE": HIGH}),
    "pepik-occlusion": ("kitti --methods voc-vp --views 4 --parts 0", "largely hidden", {"recall": HIGH}),
    "pepik-voc-3d": ("voc --methods voc --views 2 --parts 0", "(65.7)", {"AP 11pt": HIGH, "AP area": HIGH}),
    "pepik-7": (f"epfl --appearances linear {SOLID}", "(83.1)", POSED | {"median°": NEAR}),
    "pepik-fig7": (f"epfl --appearances linear {SOLID}", "(7.99)", {"AP at 5°": HIGH, "5°": NEAR}),
    "pepik-9": (f"epfl {SOLID}", "(7.89)", FOUND | {"median°": NEAR}),
    "pepik-10": (
        "lorries/car --methods 3d2pm --parts 12 --views 8 --backgrounds scenery --test-pictures 40",
        "(47.2)",
        {"mean": (10, 100)},
    ),
    "lopez-object-classes": ("object_classes --methods mdpm --parts 0", "(89)", POSED),
    "lopez-photos": ("csv --methods pose-dpm --photos 12 --parts 0", "12", FOUND),
    "lopez-views": ("epfl --methods mdpm --views 4 --parts 0", "PEAP", POSED | {"PEAP": (40, 100)}),
    "lopez-voc2006": ("voc2006 --methods pose-dpm --parts 0", "(69)", FOUND),
    "lopez-voc2007": ("voc --methods mdpm --parts 0", "(38)", POSED),
    "lopez-voc2010": ("voc --methods mdpm --parts 0", "(13)", FOUND),
    "lopez-mixing": ("epfl --parts 0", "4 at the sides", FOUND),
    "lopez-transfer": ("voc --train-on epfl --train-on object_classes --parts 0", "one height", FOUND),
    "unseen-views": ("epfl --appearances linear --parts 8 --cad lorries --elevation 10", "linear", FOUND),
    "photos": ("csv --photos 10 --views 4 --parts 0", "median°", FOUND | {"median°": (0, 46)}),
}
"""For each recipe: its arguments, a text that it prints, and bounds on our figures in its first row."""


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
    """The table's rows as dictionaries. Only for rows without empty cells."""
    assert result.exit_code == 0, result.output
    header, *lines = (re.split(r"\s{2,}", line) for line in result.stdout.split("\n\n")[1].splitlines())
    return [dict(zip(header, line, strict=False)) for line in lines]


def ours(cell):
    return float(cell.split()[0])


@pytest.mark.parametrize("recipe", TABLES)
def test_each_recipe_prints_our_figures_beside_the_papers(run, recipe):
    arguments, printed, bounds = RUNS[recipe]
    result = run(f"{recipe} {arguments}")
    row = printed_rows(result)[0]
    assert printed in result.stdout.split("\n\n")[1]
    for column, (least, most) in bounds.items():
        assert least <= ours(row[column]) <= most, column


def test_a_second_run_trains_and_detects_nothing(run):
    line = f"pepik-3 {RUNS['pepik-3'][0]}"
    [first] = printed_rows(run(line))
    assert ours(first["AP"]) > 50
    with mock.patch("dpm3d.train") as train, mock.patch("reproduce.lab.detect_dataset") as detect:
        assert printed_rows(run(line)) == [first]
    assert not train.called and not detect.called


def test_a_study_of_views_draws_its_confusion_matrix_and_curves(run, folder):
    [row] = printed_rows(run(f"lopez-views {RUNS['lopez-views'][0]}"))
    confusion, curves = sorted(folder.glob("out/reproduce/lopez-views/mdpm-4views-*.svg"))
    assert "270° (2)" in confusion.read_text("utf-8") and f"PEAP {row['PEAP']}" in curves.read_text("utf-8")


def test_a_row_can_be_on_deep_features(networks, run, folder):
    [row] = printed_rows(run(f"pepik-3 {RUNS['pepik-3'][0]} --features deep"))
    kinds = {
        dpm3d.load(path).model.features.name for path in folder.glob("out/reproduce/*-voc-vp-*.safetensors")
    }
    assert row["features"] == "deep" and ours(row["AP"]) > 50 and "deep" in kinds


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
