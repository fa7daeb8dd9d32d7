"""Sets on which other trainers hang or crash get a model, and bad input gets one line."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dpm3d import Dataset, InputError, Objects, Picture
from dpm3d.structures import boxes
from dpm3d.training.methods import METHODS
from support.samples import texture
from support.toys import LABEL, SIDES, write_photos

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def relabelled(picture, **columns):
    return replace(picture, objects=replace(picture.objects, **columns))


def assert_finds(detector, picture):
    best = detector.detect(picture.path, threshold=-np.inf, threads=1)[:1]
    assert (
        np.isfinite(best.scores).all() and boxes.pairwise_iou(best.boxes, picture.objects.boxes).max() > 0.5
    )


def bars(folder, width, height, count=6):
    """Striped bars of one size, on texture."""
    pictures = []
    for number in range(count):
        pixels, left, top = texture(number, width + 60, height + 40).copy(), 20 + 3 * number, 15 + number
        pixels[top : top + height, left : left + width] = 255
        pixels[top + height // 3 : top + 2 * height // 3, left : left + width // 2] = 0
        Image.fromarray(pixels).save(path := folder / f"bar{number}.png")
        pictures.append(Picture(path.name, path, Objects([[left, top, left + width, top + height]], LABEL)))
    return pictures


def test_ten_objects_for_eight_views_of_which_half_have_none(toys):
    assert toys.sides_found(toys.train(Dataset(toys.photos.pictures[:10]), views=8)) == set(SIDES)


@pytest.mark.parametrize("method", ["mdpm", "voc", "3d2pm"])
def test_one_object_in_one_picture(toys, method):
    only = toys.photos.pictures[1]
    solid = {"cad": toys.mesh, "photos_only": True, "mirror": True, "symmetry": 1}
    assert_finds(toys.train(Dataset((only,)), method=method, **solid if METHODS[method].is_3d else {}), only)


@pytest.mark.parametrize(("method", "views"), [("mdpm", 1), ("mdpm", 3), ("3d2pm", 1)])
def test_an_odd_number_of_views(toys, method, views):
    settings = toys.settings_of(method) | {"views": views, "parts": 1, "mirror": True, "symmetry": 1}
    detector = toys.train(toys.few, photos_only=True, **settings)
    assert_finds(detector, toys.unseen.pictures[0])


@pytest.mark.parametrize(("width", "height"), [(24, 8), (770, 60)])
def test_tiny_and_long_boxes(toys, tmp_path, width, height):
    unseen, *seen = bars(tmp_path, width, height)
    assert_finds(toys.train(Dataset(tuple(seen)), views=2), unseen)


@pytest.mark.parametrize("method", ["voc", "voc-vp"])
def test_one_box_far_from_the_others_in_shape(toys, method):
    sliver = relabelled(toys.photos.pictures[4], boxes=[[2, 40, 110, 47]])
    assert toys.sides_found(toys.train(Dataset((sliver, *toys.photos)), method=method)) >= {90, 270}


def test_boxes_that_fill_their_pictures(toys, tmp_path):
    crops = []
    for picture in toys.few:
        crop = Image.open(picture.path).crop(tuple(picture.objects.boxes[0]))
        crop.save(tmp_path / picture.name)
        crops.append(
            replace(
                relabelled(picture, boxes=[[0, 0, *crop.size]]), path=tmp_path / picture.name, size=crop.size
            )
        )
    assert_finds(toys.train(Dataset(tuple(crops))), crops[1])


def test_no_picture_without_objects(toys):
    detector = toys.train(toys.photos, negatives=None)
    assert detector.card["training_data"]["pictures"] == 16 and toys.sides_found(detector) == set(SIDES)


def test_zero_parts(toys):
    detector = toys.train(toys.few, parts=0)
    assert detector.model.part_count == 0 and toys.sides_found(detector) == set(SIDES)


def test_coarse_and_missing_azimuths_beside_one_another(toys):
    coarse = [
        relabelled(picture, azimuths=SIDES[at % 4] if at < 8 else np.nan, azimuth_tolerances=45)
        for at, picture in enumerate(toys.photos)
    ]
    assert toys.sides_found(toys.train(Dataset(tuple(coarse)))) >= {90, 270}


def test_an_unlabelled_tenth(toys, tmp_path, caplog):
    missed = write_photos(tmp_path, toys.mesh, [90, 0], seed=5)
    forgotten = [Picture(f"forgotten-{picture.name}", picture.path) for picture in missed]
    detector = toys.train(Dataset((*toys.photos, *forgotten)))
    assert "forgotten" in caplog.text
    assert toys.sides_found(detector) == set(SIDES)


def test_unusable_boxes_are_skipped_counted_and_named(toys, caplog):
    caplog.set_level(logging.INFO, "dpm3d")
    faults = {
        "box inverted": [60, 60, 20, 20],
        "box empty": [20, 20, 20, 60],
        "box not finite": [np.nan, 0, np.inf, 50],
        "outside the picture": [500, 500, 600, 600],
        "under 6 px a side": [20, 20, 24, 60],
    }
    blank = next(toys.backgrounds.iterdir())
    faulty = [Picture(f"bad{at}", blank, Objects([box] * 2, LABEL)) for at, box in enumerate(faults.values())]
    data = toys.train(Dataset((*toys.few, *faulty)), parts=0).card["training_data"]
    assert (data["objects"], data["skipped"]) == (4, dict.fromkeys(faults, 2))
    for at, reason in enumerate(faults):
        assert f"Skipping 2 × lorry ({reason}): in bad{at}." in caplog.messages
    with pytest.raises(InputError, match=r"no 'lorry' is usable \(box inverted, box empty"):
        toys.train(Dataset(tuple(faulty)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": " "}, "label is empty"),
        ({"label": "bus"}, "no label 'bus'; its labels are: lorry"),
        ({"method": "dpm"}, "unknown method 'dpm'; choose from hinge"),
        ({"refine": "sift"}, "unknown refiner 'sift'"),
        ({"views": 0}, "views must be from 1"),
        ({"views": 2.5}, "views must be a whole number"),
        ({"views": 200, "method": "vdpm"}, "views must be from 1 to 180"),
        ({"parts": 65}, "parts must be from 0 to 64"),
        ({"gamma": np.nan}, "gamma must be from 0 to 1"),
        ({"gamma": 0.5, "method": "hinge"}, "gamma has no meaning for hinge"),
        ({"symmetry": 0}, "symmetry must be"),
        ({"holdout": 0.9}, "holdout must be"),
        ({"seed": -1}, "seed must be"),
        ({"elevation": (30, 10)}, "elevation: write the lowest first"),
        ({"method": "3d2pm"}, "needs meshes"),
        ({"appearance": "linear"}, "needs the 3d2pm method"),
        ({"cad": "absent"}, "absent: no such file"),
        ({"negatives": "absent"}, "absent: no such folder"),
        ({"negatives": "."}, "holds no pictures"),
        ({"features": object()}, "lack cell"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"memory": "plenty"}, "amount of memory 'plenty'"),
        ({"memory": "100MB"}, r"needs \d.\d GB of memory"),
        ({"data": None}, "nothing to learn from"),
        ({"output": "."}, "is a folder"),
        ({"output": "lorry.mat"}, "end the name with .safetensors"),
    ],
)
def test_a_bad_setting_is_named_before_any_work(toys, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message) as refusal:
        toys.train(**{"data": toys.photos, "output": "lorry.safetensors"} | settings)
    assert "\n" not in str(refusal.value) and not any(tmp_path.iterdir())


def test_methods_that_the_data_cannot_serve(toys):
    undirected = Dataset(tuple(relabelled(picture, azimuths=np.nan) for picture in toys.photos))
    with pytest.raises(InputError, match="voc-vp method needs azimuths"):
        toys.train(undirected, method="voc-vp")
    with pytest.raises(InputError, match="at least one part"):
        toys.train(toys.photos, cad=toys.mesh, parts=0)
    with pytest.raises(InputError, match="nothing to learn from"):
        toys.train(None, cad=toys.mesh, photos_only=True)


def test_a_picture_that_cannot_be_read_is_named(toys, tmp_path):
    first, *rest = toys.photos
    (tmp_path / "cut.png").write_bytes(first.path.read_bytes()[:500])
    for path, error, message in (
        (tmp_path / "cut.png", InputError, "cut.png: cannot read"),
        (tmp_path / "gone.png", FileNotFoundError, "gone.png"),
        (None, InputError, "no picture file was found for '00.png'"),
    ):
        with pytest.raises(error, match=message):
            toys.train(Dataset((*rest, replace(first, path=path))))
