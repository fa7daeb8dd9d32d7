import numpy as np
import pytest
from PIL import Image

from dpm3d import InputError, load_dataset, save_dataset

REGION = "0 -1 DontCare -1 -1 -10 5 5 9 9 -1000 -1000 -1000 -10 -1 -1 -1"
CAR = "{} 7 Car 1 2 -1.570796 10 20 50 40 1.5 1.8 4 0 1.75 10 -1.570796"


@pytest.fixture
def root(tmp_path):
    for sequence in ("0000", "0003"):
        (folder := tmp_path / "training/image_02" / sequence).mkdir(parents=True)
        for frame in range(3):
            Image.new("RGB", (64, 48)).save(folder / f"{frame:06d}.png")
        (tmp_path / "training/label_02").mkdir(exist_ok=True)
        (tmp_path / f"training/label_02/{sequence}.txt").write_text(
            "\n".join([REGION, CAR.format(0), CAR.format(2)])
        )
    return tmp_path


def test_a_sequence_is_a_split_with_every_frame(root):
    assert len(load_dataset(root)) == 6 and len(load_dataset(root / "training/label_02/0000.txt")) == 3
    pictures = load_dataset(root, "0003").pictures
    assert [each.objects.tracks.tolist() for each in pictures] == [[-1, 7], [], [7]]
    last = pictures[2]
    assert (last.path, last.frame, last.time) == (root / "training/image_02/0003/000002.png", 2, 0.2)
    car = last.objects
    assert np.allclose([*car.azimuths, *car.truncations, *car.positions[0]], [180, 0.5, 0, 1, 10], atol=1e-3)


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_tracks_survive_conversion(root, name):
    save_dataset(load_dataset(root, "0000"), root / name)
    assert [each.objects.tracks.tolist() for each in load_dataset(root / name)] == [[-1, 7], [], [7]]


def test_mot_text_counts_from_one_and_holds_one_sequence(root):
    save_dataset(load_dataset(root, "0000"), root / "a.txt", "mot")
    assert (root / "a.txt").read_text().split() == [f"{frame},7,11,21,40,20,1,-1,-1,-1" for frame in (1, 3)]
    with pytest.raises(InputError, match="one video or folder"):
        save_dataset(load_dataset(root), root / "b.txt", "mot")


@pytest.mark.parametrize(
    ("line", "cause"), [(CAR.format(1)[:-12], "17 fields"), (CAR.format(-1), "whole numbers")]
)
def test_a_bad_line_is_named(root, line, cause):
    (root / "training/label_02/0003.txt").write_text(f"{REGION}\n{line}")
    with pytest.raises(InputError, match=f"0003.txt, line 2: .*{cause}"):
        load_dataset(root)


def test_real_labels_project_onto_their_boxes(shared_data):
    picture = load_dataset(shared_data / "kitti-tracking").pictures[10]
    cars = picture.objects[picture.objects.labelled("car") & (picture.objects.truncations == 0)]
    x, y, z = picture.calibration.intrinsics.matrix @ cars.positions.T
    centres = np.column_stack([x / z, y / z])
    assert len(cars) > 4 and ((cars.boxes[:, :2] < centres) & (centres < cars.boxes[:, 2:])).all()


def test_a_spreadsheets_frames_and_tracks_are_read(tmp_path):
    (tmp_path / "a.csv").write_text(
        "image;label;x1;y1;x2;y2;Frame;Time;Track ID\na.jpg;car;1;2;30;40;3.0;0,5;7.0\n"
    )
    (picture,) = load_dataset(tmp_path / "a.csv")
    assert (picture.frame, picture.time, picture.objects.tracks.tolist()) == (3, 0.5, [7])
