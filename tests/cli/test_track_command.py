"""Tracking through the command and `Detector.track`, with a real model on a photo that slides by."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import motmetrics
import numpy as np
import pytest
from PIL import Image

import dpm3d
from dpm3d import Detector
from dpm3d.io.video import read_video
from dpm3d.structures import viewpoints
from dpm3d.structures.colours import track_colour
from support.videos import write_video

DETECT = "detect car-hog"
PHOTO = Image.open(Path(__file__).resolve().parents[2] / "examples/showroom.jpg").convert("RGB").reduce(3)
FRAMES = [np.roll(np.asarray(PHOTO)[80:170, :170], 2 * step, axis=1) for step in range(6)]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def column(text, name):
    return [row[name] for row in rows(text)]


@pytest.fixture(autouse=True)
def inputs(command):
    write_video(Path("clip.mp4"), FRAMES, fps=5)
    Path("frames").mkdir()
    for number, pixels in enumerate(FRAMES, 7):
        Image.fromarray(pixels).save(f"frames/f{number}.png")


@pytest.fixture
def third_is_reversed(monkeypatch):
    """The frames searched so far. Set `limit` to press Ctrl-C after that many."""

    class Searches(list):
        limit = None

    searched, detect = Searches(), Detector.detect

    def reversing(self, image, **options):
        found = detect(self, image, **options)
        if len(found):
            if len(searched) == searched.limit:
                raise KeyboardInterrupt
            searched.append(image)
        if len(searched) != 3:
            return found
        densities = np.roll(found.azimuth_densities, 60, axis=1)
        return replace(found, azimuths=(found.azimuths + 180) % 360, azimuth_densities=densities)

    monkeypatch.setattr(Detector, "detect", reversing)
    return searched


def is_steady(text):
    azimuths = np.array(column(text, "azimuth"), float)
    return viewpoints.distance(azimuths, azimuths[0]).max() < 10


def test_a_video_gives_steady_rows_a_table_counts_and_a_drawing(command, third_is_reversed):
    done = command(f"{DETECT} clip.mp4 --tracks out/tracks.csv --draw out --threads 1")
    assert done.status == 0 and column(done.output, "track") == ["1"] * 6 and is_steady(done.output)
    first, *_, last = rows(done.output)
    (track,) = rows(Path("out/tracks.csv").read_text())
    stated = {"source": "../clip.mp4", "label": "car", "frames": "6", "first_time": "0", "last_time": "1"}
    assert track.items() >= stated.items() and track["view"] == first["view"]
    assert float(track["last_azimuth"]) == pytest.approx(float(last["azimuth"]), abs=0.06)
    assert done.messages[-1] == f"car: 1 track (1 {first['view']})"
    drawn = np.array(list(read_video("out/clip.mp4")), int)
    assert (np.abs(drawn - track_colour(1)).max(axis=3) < 30).sum(axis=(1, 2)).min() > 50 and len(drawn) == 6


def test_a_folder_is_read_in_the_order_of_its_numbers_and_a_list_in_its_own(command):
    done = command(f"{DETECT} frames --track --stride 2 --fps 4 --draw out")
    found = [[row[name] for name in ("image", "frame", "time", "track")] for row in rows(done.output)]
    assert found == [[f"frames/f{7 + at}.png", str(at), f"{at / 4:g}", "1"] for at in (0, 2, 4)]
    assert {path.name for path in Path("out").glob("*.png")} == {"f7.png", "f9.png", "f11.png"}
    Path("list.txt").write_text("frames/f9.png\nframes/f8.png\n")
    done = command(f"{DETECT} list.txt --track")
    assert column(done.output, "image") == ["frames/f9.png", "frames/f8.png"]
    assert column(done.output, "time") == ["", ""]


def test_sequences_share_no_track_and_a_stride_keeps_the_drawn_length(command):
    done = command(f"{DETECT} clip.mp4 frames --track --stride 4 --draw out")
    assert column(done.output, "track") == ["1", "1", "2", "2"]
    *_, last = read_video("out/clip.mp4").frames()
    assert (last.number, last.time + last.duration) == (1, pytest.approx(1.2))


@pytest.mark.parametrize("source", ["clip.mp4", "frames"])
def test_an_interrupted_run_resumes_to_the_same_tracks(command, third_is_reversed, source):
    line = f"{DETECT} {source} --track --threads 1 --camera 200,200,85,50 --length 4 -o"
    command(f"{line} whole.csv")
    third_is_reversed.clear()
    third_is_reversed.limit = 4
    assert command(f"{line} resumed.csv").status == 130
    third_is_reversed.limit = None
    command(f"{line} resumed.csv")
    assert len(third_is_reversed) == 6 and Path("resumed.csv").read_text() == Path("whole.csv").read_text()
    assert all(column(Path("whole.csv").read_text(), "z"))


def test_threads_and_a_cluster_give_the_same_tracks(command):
    distributed = pytest.importorskip("distributed")
    line = f"{DETECT} clip.mp4 --track --stride 2"
    expected = command(f"{line} --threads 1").output
    assert command(f"{line} --threads 3").output == expected and column(expected, "track") == ["1"] * 3
    with distributed.LocalCluster(
        1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert command(f"{line} --cluster {cluster.scheduler_address}").output == expected


@pytest.mark.parametrize(("title", "name"), [("track", "1234567"), ("track", "car-a"), ("tracker_id", "0")])
def test_another_trackers_boxes_get_steady_headings(command, third_is_reversed, title, name):
    lines = [f"clip.mp4,car,{19 + 2 * at},21,{153 + 2 * at},77,{at},{name}\n" for at in (5, 0, 1, 2, 4)]
    Path("boxes.csv").write_text("".join([f"image,label,x1,y1,x2,y2,frame,{title}\n", *lines]))
    done = command(f"{DETECT} clip.mp4 --boxes boxes.csv --threads 1 --tracks tracks.csv")
    assert column(done.output, title) == column(done.output, "track") == [name] * 5 and is_steady(done.output)
    assert column(Path("tracks.csv").read_text(), "track") == [name]


def test_boxes_without_tracks_are_all_kept_and_tracked(command):
    lines = [
        "f11.png,car,30,18,146,76",
        "f7.png,car,25,18,141,76",
        "f9.png,car,27,18,143,76",
        "f9.png,car,0,0,9,9",
    ]
    Path("frames/boxes.csv").write_text("\n".join(["image,label,x1,y1,x2,y2", *lines]))
    done = command(f"{DETECT} frames --boxes frames/boxes.csv --track")
    assert [(row["frame"], row["track"]) for row in rows(done.output)] == [
        ("0", "1"),
        ("2", "1"),
        ("2", "2"),
        ("4", "1"),
    ]


def test_mot_text_is_what_motmetrics_reads_and_what_the_csv_converts_to(command):
    command(f"{DETECT} clip.mp4 --stride 3 --format mot -o mot.txt")
    command(f"{DETECT} clip.mp4 --stride 3 --track -o found.csv")
    command("convert found.csv converted.txt --format mot")
    boxes = np.vstack([picture.objects.boxes for picture in dpm3d.load_dataset("found.csv")])
    for name in ("mot.txt", "converted.txt"):
        read = motmetrics.io.loadtxt(name)
        assert list(read.index) == [(1, 1), (4, 1)]
        assert np.allclose(
            read[["X", "Y", "Width", "Height"]],
            np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]),
            atol=0.01,
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("clip.mp4 --stride 0", "stride"),
        ("frames --fps nan", "frame rate"),
        ("clip.mp4 --fps 5", "its own times"),
        ("clip.mp4 --tracks mine.csv", "--overwrite"),
        ("clip.mp4 --tracks a.json", ".csv"),
        ("clip.mp4 --tracks a.csv -o a.csv", "another name"),
        ("clip.mp4 frames --format mot -o a.txt", "one video or folder"),
        ("clip.mp4 --boxes mine.csv --stride 2", "--stride"),
        ("clip.mp4 --boxes mine.csv", "track 4 has two boxes"),
    ],
)
def test_a_refusal_is_one_line_before_any_work(command, third_is_reversed, arguments, cause):
    Path("mine.csv").write_text("image,label,x1,y1,x2,y2,track\n" + "clip.mp4#1,car,0,0,9,9,4\n" * 2)
    done = command(f"{DETECT} {arguments}")
    assert done.status == 1 and len(done.messages) == 1 and cause in done.messages[0]
    assert not third_is_reversed


def test_the_stream_answers_before_it_takes_the_next_frame(third_is_reversed):
    camera, azimuths = iter(FRAMES[:4]), []
    for count, found in enumerate(dpm3d.load("car-hog").track(camera), 1):
        assert camera.__length_hint__() == 4 - count and np.array_equal(found.image, FRAMES[count - 1])
        assert found.to_table()["track"].tolist() == found.to_supervision().tracker_id.tolist() == [1]
        azimuths += found.azimuths.tolist()
    assert viewpoints.distance(azimuths, azimuths[0]).max() < 10


@pytest.mark.parametrize("source", ["clip.mp4", "frames"])
def test_the_stream_reads_a_video_or_a_folder(source):
    first, second = dpm3d.load("car-hog").track(source, stride=4)
    assert first.tracks == second.tracks == [1] and 4 < second.boxes[0, 0] - first.boxes[0, 0] < 12


def test_weak_detections_reach_half_of_the_threshold():
    detector = dpm3d.load("car-hog")
    every = detector.detect(FRAMES[0], threshold=-np.inf).scores
    strict = Detector(replace(detector.model, threshold=1.0))
    assert not len(strict.detect(FRAMES[0])) and not len(next(strict.track(FRAMES)))
    assert strict.detect(FRAMES[0], weak=True).scores.tolist() == every[every > 0.5].tolist() != []
