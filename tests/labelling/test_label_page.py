"""The command and its page, driven in real Chromium."""

import csv
import os
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from dpm3d import load_dataset
from dpm3d.structures import viewpoints
from support.browser import CHROMIUM, chromium, label_command
from support.photos import write_photos

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE = 180_000
"""Milliseconds. Kernels may have to be compiled."""


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults, hosts = [], set()
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
    assert not faults and hosts == {"127.0.0.1"}


@pytest.fixture
def offline(tmp_path):
    return os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}


def settle(page):
    page.evaluate("new Promise(requestAnimationFrame)")


def saved(page, *columns):
    settle(page)
    expect(page.locator("#saved")).to_contain_text("Saved")
    with Path("labels.csv").open(encoding="utf-8") as file:
        return [tuple(row[name] for name in columns) for row in csv.DictReader(file)]


def press(page, key, on="#stage:not([data-shown=''])"):
    settle(page)
    page.wait_for_selector(on)
    page.keyboard.press(key)


def drag(page, start, end, size=(96, 72)):
    """Between points of the picture, which is centred on the stage with a margin of 14."""
    stage = page.locator("#stage").bounding_box()
    sides = np.array([stage["width"], stage["height"]])
    scale = ((sides - 28) / size).min()
    start, end = (stage["x"], stage["y"]) + sides / 2 + scale * (np.array([start, end]) - np.divide(size, 2))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def test_from_bare_photos_through_a_kill_to_the_train_command(page, offline):
    write_photos(Path("photos"), 3)[0].rename(f"photos/0{MARKUP}.png")
    Path("photos/02.png").rename("photos/z.png")
    Path("photos/01.png").rename("photos/y.png")
    arguments = "photos", "--label", MARKUP, "-o", "labels.csv"
    with label_command(*arguments, env=offline) as (process, address):
        listening = [each.laddr.ip for each in psutil.Process(process.pid).net_connections()]
        assert listening == ["127.0.0.1"]
        page.goto(address)
        page.wait_for_selector("#stage[data-shown='pictures/0']")
        expect(page.locator("#failures")).to_contain_text("cannot download facebook/dinov2-small")
        settle(page)
        drag(page, (40, 50), (10, 20))
        drag(page, (25, 35), (30, 30))  # move
        drag(page, (45, 45), (60, 80))  # a corner, past the picture's edge
        drag(page, (70, 10), (90, 30))
        press(page, "Delete")
        [box] = saved(page, "x1", "y1", "x2", "y2")[:-2]
        np.testing.assert_allclose(np.array(box, float), [15, 15, 60, 72], atol=0.3)
        for selector in ("#name", "#hint", ".tag", "option"):
            expect(page.locator(selector)).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0
        press(page, "Enter")
        page.wait_for_selector("#stage[data-shown='pictures/1']")
        drag(page, (10, 10), (50, 50))
        assert saved(page, "reviewed_for") == [(MARKUP,), ("",), ("",)]
        process.kill()
        expect(page.locator("dialog")).to_contain_text("does not answer")
    assert len(load_dataset("labels.csv")) == 1

    with label_command(*arguments, env=offline) as (process, address):
        page.goto(address)
        press(page, "Enter", on="#stage[data-shown='pictures/1']")
        press(page, "Enter", on="#stage[data-shown='pictures/2']")
        page.wait_for_selector("#stage[data-shown^='crops/0']")
        dial = page.locator("#dial").bounding_box()
        x, y = dial["x"] + dial["width"] / 2, dial["y"] + dial["height"] / 2
        right, down = viewpoints.camera_axes(60, 35)[:2, 0]
        page.mouse.click(x + 110 * right, y + 110 * down)
        press(page, "e", on="#stage[data-shown^='crops/1']")
        first, second, _ = saved(page, "azimuth", "azimuth_tolerance", "azimuth_status")
        assert (
            abs(float(first[0]) - 60) <= 1 and first[1:] == ("", "set") and second == ("225", "22.5", "set")
        )
        for key, expected in (("s", ("", "skipped", "")), ("h", ("", "", "1")), ("4", ("90", "set", ""))):
            page.keyboard.press("u")
            press(page, key, on="#stage[data-shown^='crops/1']")
            assert saved(page, "azimuth", "azimuth_status", "difficult")[1] == expected
        page.click("[data-action=finish]")
        assert process.wait() == 0
        assert process.stdout.read().startswith(f"dpm3d train labels.csv --label '{MARKUP}' -o ")
    assert [len(picture.objects) for picture in load_dataset("labels.csv")] == [1, 1, 0]


def test_a_model_proposes_and_only_what_is_accepted_is_truth(page, offline):
    Path("photos").mkdir()
    for name in ("forest.jpg", "highway.jpg", "showroom.jpg"):
        shutil.copy(EXAMPLES / name, "photos")
    arguments = "photos", "--model", "car-hog", "-o", "labels.csv"
    with label_command(*arguments, env=offline, stderr=subprocess.PIPE) as (process, address):
        page.goto(address)
        for picture in range(2):
            press(page, "Enter", on=f"#stage[data-shown='pictures/{picture}'] .box.proposed")
        page.wait_for_selector("#stage[data-shown='pictures/2'] .box.proposed")
        assert saved(page, "box_status", "azimuth") == [("accepted", ""), ("accepted", ""), ("proposed", "")]
        proposed = [int(azimuth) for (azimuth,) in saved(page, "proposed_azimuth")]
        page.click("[data-step=directions]")
        press(page, "r", on="#stage[data-shown^='crops/0']")
        press(page, "Enter", on="#stage[data-shown^='crops/1']")
        assert [row[0] for row in saved(page, "azimuth_status")] == ["set", "accepted", ""]
        process.send_signal(signal.SIGINT)
        output, messages = process.communicate(timeout=PATIENCE / 1000)
    assert process.returncode == 0 and output == "dpm3d train labels.csv --label car -o car.safetensors\n"
    assert "2 of 3 pictures are reviewed" in messages
    azimuths = [picture.objects.azimuths[0] for picture in load_dataset("labels.csv")]
    assert viewpoints.distance(azimuths, [proposed[0] + 180, proposed[1]]).max() <= 0.5


def test_the_grid_accepts_what_the_head_learned_but_for_the_odd_one(page, networks):
    write_photos(Path("photos"), 9)
    rows = (f"photos/{at:02d}.png,car,10,10,80,60" for at in range(9))
    Path("boxes.csv").write_text("\n".join(["image,label,x1,y1,x2,y2", *rows]))
    with label_command("boxes.csv", "-o", "labels.csv") as (_, address):
        page.goto(address)
        while saved(page, "azimuth").count(("0",)) < 5:  # a key counts only once its crop shows
            press(page, "x")
        expect(page.locator("#reading")).to_contain_text("Proposed")
        expect(page.locator("#activity")).to_be_empty()
        page.click("[data-step=grid]")
        expect(page.locator("#grid .primary")).to_have_text("Accept these 4")
        page.locator("#grid .tile").first.click()
        page.keyboard.press("w")
        assert sorted(row[0] for row in saved(page, "azimuth")) == [""] * 3 + ["0"] * 5 + ["180"]
        page.click("text=Accept these 3")
        accepted = [float(row[0]) for row in saved(page, "azimuth", "azimuth_status") if row[1] == "accepted"]
        assert len(accepted) == 3 and viewpoints.distance(accepted, 0).max() < 22.5
        page.keyboard.press("Control+z")
        assert saved(page, "azimuth").count(("",)) == 3


def test_a_failed_save_is_shown_and_can_be_repeated(page, offline):
    write_photos(Path("photos"), 2)
    with label_command("photos", "-o", "labels.csv", env=offline) as (_, address):
        page.goto(address)
        Path("labels.csv").unlink()
        Path("labels.csv").mkdir()
        press(page, "Enter", on="#stage[data-shown='pictures/0']")
        expect(page.locator("dialog")).to_contain_text("not saved")
        Path("labels.csv").rmdir()
        page.click("text=Try again")
        assert saved(page, "reviewed_for") == [("object",), ("",)]
