"""The published figures, and the rules by which recipes choose, relabel and score."""

from statistics import fmean

import numpy as np
import pytest
from reproduce.lab import Lab, Material
from reproduce.label_studies import MIXTURES, as_four_views, at_support_views
from reproduce.matching import Shot, from_boxes, is_right
from reproduce.runs import Choice, Run
from reproduce.sources import Meshes
from reproduce.tables import TABLES

from dpm3d import Dataset, Objects, Picture
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.synthetic import bundled_backgrounds
from dpm3d.pose.two_views import fundamental_matrix
from support.toys import write_mesh


@pytest.mark.parametrize(
    ("recipe", "figure", "averages"),
    [
        ("pepik-2", "ap", [30.3, 31.4]),
        ("pepik-3", "avp", [21.1, 13.2, 7.5, 3.0, 19.5, 18.7, 15.6, 12.1, 24.5, 22.2, 17.9, 14.4]),
        ("pepik-4", "ap", [91.3, 89.6, 90.4]),
        ("pepik-4", "mppe", [91.6, 91.1, 89.4]),
        ("pepik-6", "ap", [47.7, 44.1, 42.5, 47.2, 42.4, 44.0, 41.9]),
        ("pepik-6", "mppe", [54.3, 51.9, 47.3, 54.3, 54.3, 47.7, 25.0]),
        ("lopez-object-classes", "ap", [None, 62.7]),
    ],
)
def test_copied_figures_have_the_averages_that_pepik_prints(recipe, figure, averages):
    table = TABLES[recipe]
    for row, average in zip(table.rows.values(), averages, strict=True):
        if average:
            assert fmean(float(row[label][figure]) for label in table.labels) == pytest.approx(
                average, abs=0.06
            )


def test_a_choice_picks_among_stated_settings_and_fills_in_open_ones():
    choice = Choice.parse(views="8,16", parts="12,20", method="")
    assert choice.variants(Run(method="voc", views=4)) == []
    assert choice.variants(Run(method="voc", views=8)) == [
        Run(method="voc", views=8, parts=n) for n in (12, 20)
    ]


def test_mixing_takes_in_ever_more_of_sixteen_views():
    turn = Dataset(
        tuple(Picture(str(n), None, Objects(np.ones((1, 4)), azimuths=22.5 * n - 3)) for n in range(16))
    )
    left_views = [
        [int(each.name) for each in as_four_views(turn, reaches) if each.objects.azimuths[0] == 90]
        for reaches in MIXTURES.values()
    ]
    assert left_views == [[4], [3, 4, 5], [2, 3, 4, 5, 6]]
    assert [len(as_four_views(turn, reaches)) for reaches in MIXTURES.values()] == [4, 12, 16]


def labelled_with(azimuths):
    objects = (Objects(np.ones((1, 4)), "car", azimuths=azimuth) for azimuth in azimuths)
    return Dataset(tuple(Picture(str(number), None, each) for number, each in enumerate(objects)))


def test_views_between_the_support_views_are_left_out():
    kept = at_support_views(labelled_with(22.5 * np.arange(16) - 3), 8)
    assert [int(each.name) for each in kept] == list(range(0, 16, 2))


@pytest.mark.parametrize(("photos", "counts"), [(4, [1, 1, 1, 1]), (10, [3, 3, 3, 1]), (27, [20, 3, 3, 1])])
def test_spread_photos_come_from_every_view_while_it_has_any(tmp_path, photos, counts):
    data = labelled_with([np.nan] * 5 + [0] * 20 + [90, 180] * 3 + [270])
    run = Run(method="mdpm", photos=photos, label="car")
    chosen = Lab(tmp_path).some_photos(Material(data, (), (0, 0), spread_over=4), run)
    assert np.bincount([int(each.objects.azimuths[0] // 90) for each in chosen]).tolist() == counts


def test_held_out_meshes_and_backgrounds_are_not_those_of_training(tmp_path):
    for number in range(6):
        write_mesh(tmp_path / f"{number}.glb")
    for path in (tmp_path / "new.jpg", tmp_path / bundled_backgrounds()[0].name):
        path.touch()
    source = Meshes(tmp_path, Lab(tmp_path), tmp_path, None)
    assert [file.stem for file in source.meshes("any")] == ["0", "1", "3", "4"]
    assert [mesh.name[0] for mesh in source.held_out] == ["2", "5"]
    assert source.backgrounds == [tmp_path / "new.jpg"]


@pytest.fixture
def shot(tmp_path):
    [mesh] = load_meshes(write_mesh(tmp_path / "lorry.glb"))
    return lambda azimuth, elevation, scale=200, y=150: Shot.rendered(
        mesh, Camera(azimuth, elevation, 50, scale, (200, y), (400, 300)), None
    )


def test_the_true_cameras_are_right_and_wrong_ones_are_not(shot):
    pair = shot(30, 15), shot(165, 30)

    def assuming(azimuth):
        cameras = (Camera(*view, 50, 200, (200, 150), (400, 300)) for view in ((30, 15), (azimuth, 30)))
        return fundamental_matrix(*(camera.pinhole for camera in cameras))

    assert is_right(assuming(165), *pair)
    assert not is_right(assuming(75), *pair)
    assert not is_right(None, *pair)


@pytest.mark.parametrize(("elevation", "right"), [(0, True), (30, False)])
def test_boxes_alone_suffice_only_for_level_cameras(shot, elevation, right):
    pair = shot(30, elevation), shot(165, elevation, scale=120, y=100)
    assert is_right(from_boxes(*pair), *pair) == right
