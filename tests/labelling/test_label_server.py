import io

import numpy as np
import pytest
from PIL import Image

from dpm3d import Dataset, InputError, Picture, load, load_dataset, save_dataset
from dpm3d.labelling.opening import open_store
from dpm3d.labelling.server import LabelServer
from dpm3d.structures import viewpoints
from dpm3d.structures.objects import Objects
from support.photos import write_model, write_photos

BOX = {"id": "a", "picture": 0, "label": "car", "box": [1, 2, 30, 40], "box_status": "set"}


@pytest.fixture
def server(tmp_path):
    write_photos(tmp_path / "photos", 2)
    return LabelServer(open_store(tmp_path / "photos", tmp_path / "labels.csv", ["car"]))


def call(server, path, method="GET", **options):
    with server.app.test_client().open(server.prefix + path, method=method, **options) as response:
        return response.status_code, response.data


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.invalid"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Host": "rebound.invalid"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_other_origins_are_refused_even_with_the_secret(server, headers):
    assert call(server, "pictures/0", headers={"Origin": "http://localhost"})[0] == 200
    assert call(server, "pictures/0", headers=headers)[0] in (400, 403)
    assert call(server, "open", "POST", headers=headers)[0] in (400, 403)


def test_only_the_page_and_the_pictures_are_served_and_only_below_the_secret(server):
    for path in ("/", "/pictures/0", "/é/", server.prefix[:-2] + "/pictures/0"):
        response = server.app.test_client().get(path)
        assert response.status_code == 403 and server.prefix not in response.text
    for path in ("pictures/2", "pictures/-1", "pictures/00.png", "page/../server.py", "page/..%2Fserver.py"):
        assert call(server, path)[0] == 404


@pytest.mark.parametrize(
    "change",
    [
        {"picture": 2},
        {"picture": -1},
        {"picture": 1, "put": [BOX]},
        {"picture": 0, "put": [BOX | {"label": "cow"}]},
        {"picture": 0, "put": [BOX | {"azimuth": 10}]},
        {"picture": 0, "put": [BOX | {"box": [1, 2, None, 4]}]},
    ],
)
def test_a_bad_change_saves_none_of_its_batch(server, tmp_path, change):
    call(server, "open", "POST")
    before, good = (tmp_path / "labels.csv").read_text(), {"picture": 0, "put": [BOX]}
    assert call(server, "changes?tab=1", "POST", json=[good, change])[0] == 400
    assert (tmp_path / "labels.csv").read_text() == before
    assert call(server, "changes?tab=1", "POST", json=[good])[0] == 200
    call(server, "open", "POST")
    assert call(server, "changes?tab=1", "POST", json=[good])[0] == 409


def test_crops_are_centred_and_bad_pictures_named(server, tmp_path):
    pixels = np.zeros((2000, 3000, 3), np.uint8)
    pixels[500:1500, 1000:2500] = 255
    Image.fromarray(pixels).save(tmp_path / "photos/00.png")
    crop = Image.open(io.BytesIO(call(server, "crops/0?box=1000,500,2500,1500")[1]))
    corners = np.array(crop.convert("L").point(lambda value: 255 * (value > 127)).getbbox()) / crop.width
    np.testing.assert_allclose((corners - 0.5) * 1.3 * 1500, [-750, -500, 750, 500], atol=5)
    assert call(server, "crops/0?box=-1e14,0,1e14,0")[0] == 200
    assert call(server, "crops/0?box=1,2,nan")[0] == 400
    (tmp_path / "photos/01.png").write_text("no picture")
    assert b"01.png: not a picture" in call(server, "pictures/1")[1]


def test_a_model_proposes_directions_for_given_boxes(tmp_path):
    detector, [photo] = write_model(tmp_path / "thing.safetensors"), write_photos(tmp_path, 1)
    save_dataset(Dataset((Picture("a", photo, Objects([[10, 10, 80, 60]], "cow")),)), tmp_path / "given.csv")
    store = open_store(tmp_path / "given.csv", tmp_path / "labels.csv")
    proposer = LabelServer(store, detector).model
    assert proposer.step() and not proposer.step()
    [cow] = store.annotations()
    assert cow.azimuth is None and cow.proposed_azimuth == detector.detect(photo, boxes=[cow.box]).azimuths[0]
    with pytest.raises(InputError, match="the model finds car, person, and the labels are cow"):
        LabelServer(store, load("car-hog,person-hog"))


def test_the_head_learns_real_cars_from_a_few_answers(tmp_path, shared_data, networks):
    taught, asked = [], []
    for at, picture in enumerate(load_dataset(shared_data / "carvana", "train").pictures[:48]):
        if at < 16 and picture.objects.azimuths[0] <= 180:
            taught.append(picture)
        elif at >= 16 and at % 5 == 0:
            asked.append(picture)
    bare = [Picture(each.name, each.path, Objects(each.objects.boxes, "car")) for each in asked]
    save_dataset(Dataset((*taught, *bare)), tmp_path / "given.csv")
    store = open_store(tmp_path / "given.csv", tmp_path / "labels.csv")
    head = LabelServer(store).head
    while head.step():
        pass
    proposed = [head.proposals.azimuths[each.id] for each in store.annotations() if each.needs_azimuth]
    assert viewpoints.distance(proposed, [each.objects.azimuths[0] for each in asked]).max() <= 45
