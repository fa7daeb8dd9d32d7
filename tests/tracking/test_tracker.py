"""The tracker on hand-made detections, whose true tracks and headings are known."""

import gc
import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Detections
from dpm3d.inference.refiner.azimuth_density import PHASES
from dpm3d.structures import poses, viewpoints
from dpm3d.tracking.poses import with_pose
from dpm3d.tracking.tracker import LOOKAHEAD, Tracker
from support.models import random_3d_model

MODES = pytest.mark.parametrize("lookahead", [0, 10, LOOKAHEAD])


def cars(*xs, azimuths=90.0, labels="car", symmetry=1, **columns):
    azimuths = viewpoints.wrap(np.broadcast_to(azimuths, len(xs))) % (360 / symmetry)
    densities = np.exp(-0.5 * (viewpoints.distance(PHASES, symmetry * azimuths[:, None]) / 8) ** 2)
    boxes = np.reshape([[x, 50, x + 100, 100] for x in xs], (-1, 4))
    return Detections(boxes, labels, azimuths=azimuths, azimuth_densities=densities, **columns)


def follow(frames, rate=10, **settings):
    return list(Tracker(rate, **settings).follow(enumerate(frames)))


def tracks(results):
    return [found.tracks.tolist() for found in results]


def errors(results, truth, symmetry=1):
    return viewpoints.distance([found.azimuths[0] for found in results], truth, symmetry)


@pytest.mark.parametrize("rate", [3, 10, 30])
def test_cars_that_cross_keep_their_numbers(rate):
    rng, xs = np.random.default_rng(0), np.arange(0, 600, 150 / rate)
    frames = [cars(*rng.normal([x, 600 - x][: 1 + (abs(x - 300) > 50)], 3)) for x in xs]
    assert tracks(follow(frames, rate)) == [[1, 2][: len(found)] for found in frames]


@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize(("seconds", "number"), [(1.5, 1), (3, 2)])
def test_a_hidden_car_keeps_its_number_for_two_seconds(rate, seconds, number):
    times = np.arange(0, 3 + seconds, 1 / rate)
    frames = [cars() if 2 <= time < 2 + seconds else cars(150 * time) for time in times]
    assert follow(frames, rate)[-1].tracks == [number]
    seen = [(step, found) for step, found in enumerate(frames) if len(found)]
    assert list(Tracker(rate).follow(seen))[-1].tracks == [number]


def test_a_parked_car_is_one_track_in_a_time_lapse_and_another_label_is_another():
    frames = [cars(0), cars(3), cars(0), cars(0, labels="bus")]
    assert tracks(follow(frames, rate=0.01)) == [[1], [1], [1], [2]]


def test_a_flicker_is_dropped_unless_the_clip_cuts_it_short():
    frames = [cars(0, 900), *[cars(0)] * 3, cars(0, 300), cars(0, 300), *[cars(0)] * 3, cars(0, 600)]
    assert tracks(follow(frames, lookahead=10, drops_flickers=True)) == [[1, 2], *[[1]] * 8, [1, 3]]


@MODES
def test_weak_detections_prolong_a_track_and_make_none(lookahead):
    model = replace(random_3d_model(0, views=4), label="car", threshold=0.5)
    frames = [cars(0, 400, scores=[score, 0.4]) for score in (0.2, 0.9, 0.2, 0.2, 0.9)]
    results = follow(frames, models=[model], lookahead=lookahead, has_weak=True)
    assert tracks(results) == [[1] if lookahead else [], [1], [1], [1], [1]]


@pytest.mark.parametrize("turn", [0, 1, -6, 22.5, -40])
@pytest.mark.parametrize("lookahead", [10, LOOKAHEAD])
def test_reversed_frames_are_put_right_and_noise_is_lessened(turn, lookahead):
    rng, truth = np.random.default_rng(1), 340 + turn * np.arange(60)
    noise = rng.normal(0, 6, len(truth))
    seen = truth + noise + 180 * (np.arange(len(truth)) % 5 == 0)
    missed = errors(follow([cars(0, azimuths=each) for each in seen], lookahead=lookahead), truth)
    assert missed.max() < 12 and np.median(missed) < 0.7 * np.median(np.abs(noise))


@MODES
def test_a_sudden_fast_turn_does_not_lag(lookahead):
    truth = np.cumsum([0] * 15 + [22.5] * 8 + [-22.5] * 4 + [0] * 8)
    missed = errors(follow([cars(0, azimuths=each) for each in truth], lookahead=lookahead), truth)
    assert missed.max() < (15 if lookahead else 22.5)


def test_the_stream_is_reversed_by_lasting_evidence_but_by_no_single_frame():
    for doubtful in range(1, 6):
        frames = [cars(0, azimuths=30 + 180 * (step == doubtful)) for step in range(7)]
        assert errors(follow(frames), 30).max() < 2
    frames = [cars(0, azimuths=210), *[cars(0, azimuths=30)] * 5]
    assert errors(follow(frames), 30)[[0, 1, -1]].round(-1).tolist() == [180, 180, 0]


def test_a_symmetric_object_turns_through_the_end_of_its_period():
    model = replace(random_3d_model(0, views=4), label="car", symmetry=2)
    truth = 150 + 5 * np.arange(15)
    results = follow([cars(0, azimuths=each, symmetry=2) for each in truth], models=[model], lookahead=20)
    assert errors(results, truth, symmetry=2).max() < 3 and all(found.azimuths < 180 for found in results)


def test_azimuths_without_densities_are_steadied_and_absent_ones_stay_absent():
    frames = [Detections(cars(0, 400).boxes, "car", azimuths=[each, np.nan]) for each in (10, 10, 190, 10)]
    results = follow(frames, lookahead=5)
    assert errors(results, 10).max() < 2 and all(np.isnan(found.azimuths[1]) for found in results)


def test_given_tracks_hold_however_the_boxes_jump():
    frames = [
        cars(900 * step, 5, 0, azimuths=[180 * (step == 2), 90, 180 * step], tracks=[70, 0, -1])
        for step in range(4)
    ]
    results = follow(frames, lookahead=5, associates=False)
    assert tracks(results) == [[70, 0, -1]] * 4 and errors(results, 0).max() < 2
    assert [found.azimuths[2] for found in results] == [0, 180, 0, 180]


@MODES
def test_positions_are_steadied_without_lag(lookahead):
    truth = (2, 1.5, 60) + np.arange(50)[:, None] * (0.1, 0, -1)

    def missed(positions):
        results = follow([cars(0, positions=each[None]) for each in positions], lookahead=lookahead)
        return np.abs([found.positions[0] for found in results] - truth).mean()

    noise = np.random.default_rng(0).normal(0, 0.5, truth.shape)
    assert missed(truth) < 1e-6 and missed(truth + noise) < (0.5 if lookahead else 0.8) * np.abs(noise).mean()


def test_the_whole_pose_follows_a_new_azimuth_and_position():
    before, after = np.array([[3.0, 1, 10]]), np.array([[3.5, 1, 9]])
    rotations = poses.sight_frames(before) @ viewpoints.camera_axes(200, 12, 5)
    corners = np.array(list(itertools.product((-1, 1), repeat=3)))
    mesh_frame = poses.rigid_transforms(viewpoints.camera_axes(10, 20), np.ones(3))
    found = cars(
        0,
        azimuths=200,
        positions=before,
        rotations=rotations,
        mesh_poses=poses.rigid_transforms(rotations, before) @ mesh_frame,
        cuboids=(corners @ viewpoints.camera_axes(200, 12)[:2].T)[None],
    )
    turned = with_pose(found, np.array([20.0]), after)
    assert np.allclose(turned.cuboids, corners @ viewpoints.camera_axes(20, 12)[:2].T)
    turned = with_pose(found, np.array([50.0]), after)
    assert np.allclose(np.ravel(poses.viewpoints_of(turned.rotations, after)), (50, 12, 5))
    assert np.allclose(turned.mesh_poses, poses.rigid_transforms(turned.rotations, after) @ mesh_frame)


def test_memory_does_not_grow_with_the_video():
    frames = (cars(0, 400 + 400 * (step // 4)) for step in itertools.count())
    results, sizes = Tracker(1, lookahead=5).follow(enumerate(frames)), []
    tracemalloc.start()
    try:
        for _ in range(2):
            list(itertools.islice(results, 40))
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 100_000  # the ten tracks that ended would hold 360 kB
