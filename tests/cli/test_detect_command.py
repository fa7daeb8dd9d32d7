import csv
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dpm3d import Detector, load_dataset
from dpm3d.io.images import read_image
from dpm3d.io.video import read_video
from support.photos import write_model, write_photos
from support.videos import write_video

pytestmark = pytest.mark.usefixtures("thing", "photos")
DETECT = "detect thing.safetensors"


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def images(text):
    return list(dict.fromkeys(row["image"] for row in rows(text)))


def files(folder="."):
    return {path.as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def clip(tmp_path, photos):
    return write_video(tmp_path / "clip.mp4", map(read_image, photos), fps=12)


@pytest.fixture
def searches(monkeypatch):
    """The pictures searched so far. Set `limit` to press Ctrl-C after that many."""

    class Searches(list):
        limit = None

    searched, detect = Searches(), Detector.detect

    def counting(self, image, **options):
        if options["boxes"] is None:
            if len(searched) == searched.limit:
                raise KeyboardInterrupt
            searched.append(image)
        return detect(self, image, **options)

    monkeypatch.setattr(Detector, "detect", counting)
    return searched


@pytest.mark.parametrize("output", ["out/found.csv", "found.json", "results"])
def test_every_output_holds_what_the_library_finds(command, thing, photos, output):
    assert command(f"{DETECT} photos -o {output}").status == 0
    for path, picture in zip(photos, load_dataset(output), strict=True):
        expected = thing.detect(path)
        assert len(expected) and Path(picture.name).stem == path.stem
        for name in ("boxes", "scores", "azimuths"):
            assert getattr(picture.objects, name) == pytest.approx(getattr(expected, name), abs=1e-3)


def test_any_number_of_threads_prints_the_same(command):
    assert len({command(f"{DETECT} photos --threads {count}").output for count in (1, 3, 8)}) == 1


def test_a_picture_without_detections_keeps_a_row(command):
    [row] = rows(command(f"{DETECT} photos/00.png --threshold 99").output)
    assert (row["image"], row["label"]) == ("photos/00.png", "")


def test_several_models_report_under_their_own_labels(command):
    write_model("other.safetensors", label="other", seed=1)
    apart = [rows(command(f"detect {name}.safetensors photos/00.png").output) for name in ("thing", "other")]
    together = rows(command(f"{DETECT},other.safetensors photos/00.png").output)
    assert [[row for row in together if row["label"] == name] for name in ("thing", "other")] == apart


@pytest.mark.parametrize(
    "text",
    [
        "02.png\n00.png\n",
        "photos/02.png\n\n# the second\nphotos/00.png",
        '\ufeff"..\\photos\\02.png" \r\n.\\00.png\r\n02.png\r\n',
    ],
)
def test_a_list_names_pictures_from_its_own_folder_or_the_working_one(command, text):
    Path("photos/list.txt").write_bytes(text.encode())
    assert images(command(f"{DETECT} photos/list.txt").output) == ["photos/02.png", "photos/00.png"]


def test_a_data_set_is_read_at_its_test_split_unless_another_is_named(command):
    header = "image,label,x1,y1,x2,y2,split\n"
    Path("data.csv").write_text(header + "photos/00.png,a,0,0,9,9,train\nphotos/01.png,a,0,0,9,9,test\n")
    assert images(command(f"{DETECT} data.csv").output) == ["photos/01.png"]
    assert images(command(f"{DETECT} data.csv --split train").output) == ["photos/00.png"]


def test_a_batch_goes_on_past_bad_inputs_and_names_them(command, photos):
    photos[1].write_bytes(photos[1].read_bytes()[:500])
    Path("bad.mp4").write_text("not a video")
    done = command(f"{DETECT} absent.jpg bad.mp4 photos -o found.csv")
    assert done.status == 1
    assert [line.split(":")[0] for line in done.messages[:3]] == ["absent.jpg", "bad.mp4", "photos/01.png"]
    assert done.messages[-1].startswith("3 of 6 inputs")
    assert images(Path("found.csv").read_text()) == ["photos/00.png", "photos/02.png", "photos/03.png"]


def test_drawings_keep_equal_names_apart_and_are_not_searched_next_time(command, thing, photos):
    write_photos(Path("photos/more"), 1, size=(120, 80))
    first = command(f"{DETECT} photos --draw photos/drawn")
    assert np.array_equal(read_image("photos/drawn/00.png"), thing.detect(photos[0]).draw())
    assert Image.open("photos/drawn/more/00.png").size == (120, 80)
    assert command(f"{DETECT} photos --draw photos/drawn").output == first.output


def test_a_video_gives_rows_for_each_frame_and_a_drawn_video(command, thing, clip):
    done = command(f"{DETECT} clip.mp4 --draw out --threads 2")
    assert images(done.output) == [f"clip.mp4#00000{number}" for number in range(4)]
    drawn = read_video("out/clip.mp4")
    assert drawn.fps == 12 and list(Path("out").glob("[!.]*")) == [Path("out/clip.mp4")]
    times = {int(row["frame"]): float(row["time"]) for row in rows(done.output)}
    assert times == pytest.approx({number: number / 12 for number in range(4)}, abs=1e-4)
    for number, (frame, written) in enumerate(zip(read_video(clip), drawn, strict=True)):
        found = thing.detect(frame)
        scores = [float(row["score"]) for row in rows(done.output) if row["image"].endswith(str(number))]
        assert scores == pytest.approx(found.scores, abs=1e-5)
        written = written.astype(int)
        assert np.abs(written - found.draw()).mean() < np.abs(written - frame).mean()


def test_given_boxes_keep_their_labels_and_scores_and_gain_azimuths(command, thing, photos):
    header = "image,label,x1,y1,x2,y2,score\n"
    given = "02.png,Thing,5,6,60,50,0.25\n02.png,DontCare,0,0,9,9,\n02.png,van,20,10,80,60,\n"
    Path("boxes.csv").write_text(header + given)
    done = command(f"{DETECT} photos --boxes boxes.csv")
    expected = thing.detect(photos[2], boxes=[[5, 6, 60, 50], [20, 10, 80, 60]])
    first, second = rows(done.output)
    assert list(first.values())[:7] == ["photos/02.png", "Thing", "5", "6", "60", "50", "0.25"]
    assert float(second["score"]) == pytest.approx(expected.scores[1], abs=1e-5)
    assert [float(row["azimuth"]) for row in (first, second)] == pytest.approx(expected.azimuths)
    assert "van" in done.messages[0]


@pytest.mark.parametrize("source", ["photos", "clip.mp4"])
def test_an_interrupted_batch_keeps_the_old_file_and_then_goes_on(command, clip, searches, source):
    line = f"{DETECT} {source} -o found.csv --draw out --threads 1 --overwrite"
    command(line)
    unbroken = files()
    shutil.rmtree("out")
    Path("found.csv").write_text("old")
    searches.clear()
    searches.limit = 3
    assert command(line).status == 130
    assert Path("found.csv").read_text() == "old"
    searches.limit = None
    assert command(line).status == 0
    assert len(searches) == 4
    assert files() == unbroken


@pytest.mark.parametrize(("change", "searched"), [("picture", 2), ("model", 4), ("option", 4)])
def test_results_that_have_gone_stale_are_not_kept(command, photos, searches, change, searched):
    line = f"{DETECT} photos -o found.csv --threads 1"
    searches.limit = 3
    command(line)
    searches.clear()
    searches.limit = None
    if change == "picture":
        shutil.copy(photos[3], photos[0])
    if change == "model":
        write_model("thing.safetensors", seed=1)
    assert command(line + " --threshold 0" * (change == "option")).status == 0
    assert len(searches) == searched


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_batch_goes_on_where_it_stopped(command, searches, stop):
    os.mkfifo("stall.png")  # opening it waits for the other end, so the kill comes at a known point
    line = f"{DETECT} photos stall.png -o found.csv --threads 1"
    process = subprocess.Popen([sys.executable, "-m", "dpm3d", *line.split()])
    with Path("stall.png").open("wb"):
        rival = command(line)
        process.send_signal(stop)
        process.wait()
    assert "another run is writing" in rival.messages[0]
    assert not Path("found.csv").exists()
    Path("stall.png").unlink()
    shutil.copy("photos/00.png", "stall.png")
    assert command(line).status == 0
    assert len(searches) == 1
    assert Path("found.csv").read_text() == command(f"{DETECT} photos stall.png").output
    assert list(Path().glob(".*")) == [Path(".dpm3d-outputs")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("photos --draw photos", "would replace this input"),
        ("clip.mp4 --draw .", "would replace this input"),
        ("photos --draw old.csv", "is a file"),
        ("photos/labels.csv -o photos/labels.csv", "is also an input"),
        ("photos -o photos/labels.csv", "holds the input's labels"),
        ("photos --boxes old.csv -o old.csv", "is also an input"),
        ("photos -o thing.safetensors --format csv", "is also an input"),
        ("photos -o photos", "already exists"),
        ("photos -o found.xlsx", "end the name with"),
        ("photos --format coco", "needs -o"),
        ("absent.jpg -o old.csv --overwrite", "absent.jpg"),
        ("photos -o photos --overwrite", "holds more than results"),
        ("photos --boxes old.csv -o old.csv --overwrite", "is also an input"),
        ("absent", "no such file or folder"),
        ("empty", "holds no pictures"),
        ("photos/00.png --split test", "no input is a data set"),
        ("photos --fast", "no cascade"),
        ("photos --threads 0", "at least 1"),
        ("photos --threshold nan", "must be a number"),
        ("photos --threshold high", "--threshold"),
        ("photos --min-size 90 --max-size 50", "over the maximum"),
        ("photos --boxes old.csv --threshold 1", "reports every given box"),
        ("photos/01.png --boxes old.csv", "names none of the input pictures"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(command, clip, arguments, cause):
    Path("empty").mkdir()
    Path("photos/labels.csv").write_text("image,label,x1,y1,x2,y2\n00.png,thing,1,1,50,50\n")
    Path("old.csv").write_text("image,label,x1,y1,x2,y2,score\nphotos/00.png,thing,1,1,50,50,1\n")
    before = files()
    done = command(f"{DETECT} {arguments}")
    [line] = done.messages
    assert done.status != 0 and cause in line
    assert files() == before


def test_results_are_utf8_in_any_locale_and_faults_stay_off_them(dpm3d_command, tmp_path, photos):
    photos[0].rename(tmp_path / "Zoë 車.png")
    (tmp_path / "bad.mp4").write_text("not a video")
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = dpm3d_command(
        *DETECT.split(), "Zoë 車.png", "bad.mp4", cwd=tmp_path, env=environment, encoding="utf-8"
    )
    assert done.returncode == 1 and images(done.stdout) == ["Zoë 車.png"]
    assert [line for line in done.stderr.splitlines() if "Compiling" not in line] == [
        "dpm3d: bad.mp4: not a video that can be decoded",
        "dpm3d: 1 of 2 inputs could not be used; they are named above",
    ]


def test_each_given_box_goes_to_the_model_of_its_label(command, thing, photos):
    other, box = write_model("other.safetensors", label="other", seed=1), [5, 6, 60, 50]
    given = "".join(f"00.png,{label},5,6,60,50\n" for label in ("THING", "other", "van"))
    Path("boxes.csv").write_text("image,label,x1,y1,x2,y2\n" + given)
    found = rows(command(f"{DETECT},other.safetensors photos --boxes boxes.csv").output)
    alone = [model.detect(photos[0], boxes=[box]).scores[0] for model in (thing, other)]
    assert abs(alone[0] - alone[1]) > 1e-3
    assert [float(row["score"]) for row in found] == pytest.approx([*alone, max(alone)], abs=1e-5)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mp4#00000{}"])
def test_boxes_in_a_video_keep_every_column(command, thing, clip, name):
    Path("boxes.csv").write_text(
        "image,label,x1,y1,x2,y2,score,frame,Plate No,speed,difficult,note\n"
        f"{name.format(1)},thing,5.1234567,6,60,50,0.123456789,1,007,-3.5,0,=1+1\n"
        f'{name.format(3)},thing,20,10,80,60,0.5,3,008,2,0,"a, b"\n'
    )
    done = command(f"{DETECT} clip.mp4 --boxes boxes.csv --draw out")
    frames = list(read_video(clip))
    assert done.status == 0 and len(list(read_video("out/clip.mp4"))) == 4
    for given, row in zip(rows(Path("boxes.csv").read_text()), rows(done.output), strict=True):
        kept = {**given, "image": f"clip.mp4#00000{given['frame']}", "note": given["note"].replace("=", "'=")}
        assert row.items() >= kept.items()
        box = [float(given[corner]) for corner in ("x1", "y1", "x2", "y2")]
        assert [float(row["azimuth"])] == thing.detect(frames[int(row["frame"])], boxes=[box]).azimuths


@pytest.mark.parametrize(("name", "cause"), [("clip.mp4", "no frame number"), ("clip.mp4#9", "lacks 1 of")])
def test_a_box_that_fits_no_frame_is_an_error(command, clip, name, cause):
    Path("boxes.csv").write_text(f"image,label,x1,y1,x2,y2\n{name},thing,5,6,60,50\n")
    done = command(f"{DETECT} clip.mp4 --boxes boxes.csv")
    assert done.status == 1 and cause in done.messages[0]


@pytest.mark.parametrize("error", [MemoryError(), OverflowError("too far")])
def test_no_picture_ends_a_batch(command, monkeypatch, error):
    def detect(self, image, detect=Detector.detect, **options):
        if image.shape[1] == 120:
            raise error
        return detect(self, image, **options)

    write_photos(Path("large"), 1, size=(120, 80))
    monkeypatch.setattr(Detector, "detect", detect)
    done = command(f"{DETECT} large photos")
    assert (
        done.status == 1 and done.messages[0].startswith("large/00.png: ") and len(images(done.output)) == 4
    )


def test_a_linked_folder_keeps_its_name_unless_the_results_lie_in_it(command):
    Path("album").mkdir()
    Path("album/linked").symlink_to("../photos")
    assert images(command(f"{DETECT} album").output)[0] == "album/linked/00.png"
    command(f"{DETECT} album -o album/linked/found.csv")
    assert images(Path("photos/found.csv").read_text())[0] == "00.png"


def test_what_a_folder_does_not_yield_is_named(command, clip):
    clip.rename("photos/clip.mp4")
    Path("photos/unmounted").symlink_to("absent")
    done = command(f"{DETECT} photos")
    assert done.status == 1 and len(images(done.output)) == 4
    assert "photos/unmounted" in done.messages[0] and "photos/clip.mp4" in done.messages[1]


def test_the_long_list_holds_every_detection_of_a_crowded_picture(command, thing):
    [path] = write_photos(Path("crowd"), 1, size=(900, 900))
    usual, long = thing.detect(path), thing.detect(path, threshold=-np.inf)
    assert len(usual) > 100 and np.array_equal(long.boxes[: len(usual)], usual.boxes)
