import base64
import io
import math
import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from PIL import Image

from dpm3d.datasets import Dataset, Picture
from dpm3d.metrics import evaluate
from dpm3d.structures.objects import Objects
from dpm3d.visualization.html_report import write_report

LABEL = "<script>document.title='run'</script> $x_$ {{ 1 }}"
NAME = '"><b>é.png'
RED = (200, 0, 0)


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A hit with the wrong view, a false alarm, a miss, and a miss whose picture is absent."""
    folder = tmp_path_factory.mktemp("report")
    Image.new("RGB", (300, 100), RED).save(folder / "a.png")
    hit, missed, alarm = [10, 20, 60, 70], [110, 20, 160, 70], [210, 20, 260, 70]
    present = Picture(NAME, folder / "a.png", Objects([hit, missed], LABEL, azimuths=0))
    absent = Picture("gone.png", folder / "gone.png", Objects([missed], LABEL))
    results = Picture(NAME, folder / "a.png", Objects([hit, alarm], LABEL, [2, 1], 180))
    write_report(evaluate(Dataset((present, absent)), Dataset((results,))), folder / "report.html")
    return folder / "report.html"


def test_the_page_holds_its_figures_charts_and_crops(report):
    page = Page(report.read_text("utf-8"))
    assert [link.partition(";")[0] for link in page.links] == ["data:image/svg+xml"] * 3 + [
        "data:image/jpeg"
    ] * 3
    assert {"33.3", "score 1, on no true box", "50 × 50 px", "said 180°, is 0°", "no picture"} <= set(
        page.texts
    )
    assert any("Protocol voc12" in text for text in page.texts)


def test_a_browser_shows_the_crops_and_keeps_names_as_text(report, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    screenshot = tmp_path / "page.png"
    command = [browser, "--headless", f"--user-data-dir={tmp_path}", "--disable-background-networking"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += ["--dump-dom", f"--screenshot={screenshot}", "--window-size=1200,1600", report.as_uri()]
    page = Page(
        subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    )

    assert {LABEL, NAME} <= set(page.texts) and not {"script", "b"} & page.tags
    counts = Image.open(screenshot).convert("RGB").getcolors(2**24)

    def pixels_near(colour):
        return sum(count for count, own in counts if math.dist(own, colour) < 12)

    assert pixels_near(RED) > 30_000
    assert pixels_near((8, 48, 107)) > 500, "the full cell of the confusion matrix"


def test_near_misses_coarse_labels_and_the_threshold_are_shown(tmp_path):
    Image.new("RGB", (300, 100), RED).save(path := tmp_path / "a.png")
    true = [[10, 20, 60, 70], [110, 20, 160, 70], [210, 20, 260, 70]]
    labelled = Objects(true, "car", azimuths=90, azimuth_tolerances=45)
    found = Objects([*true[:2], [235, 20, 285, 70]], "car", [3, 2, 1], [130, 270, 0])
    truth, results = (Dataset((Picture("a", path, objects),)) for objects in (labelled, found))
    write_report(evaluate(truth, results, threshold=2.5), tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert [text for text in page.texts if text.startswith("said")] == ["said 270°, is 90° ± 45°"]
    assert "score 1, IoU 0.33" in page.texts
    assert any("threshold 2.5: precision 100.0, recall 33.3" in text for text in page.texts)
    curve, alarm = (base64.b64decode(link.partition(",")[2]) for link in page.links[:2])
    assert b"threshold 2.5" in curve
    assert Image.open(io.BytesIO(alarm)).getextrema()[2][1] > 200, "the true box's blue outline"
