import os
import socket
from pathlib import Path

import pytest

from dpm3d import Detector
from support.models import random_2d_model, random_deep_features
from support.toys import toys  # noqa: F401


def test_the_networks_folder_is_named(networks, command):
    status, output, messages = command("download")
    assert (status, output) == (0, "") and Path(messages[-1].split(" in ", 1)[1][:-1]).is_dir()


@pytest.mark.parametrize(
    "line", ["download", "detect deep.safetensors photos", "train {} --label lorry -o lorry.safetensors"]
)
def test_without_access_one_line_names_both_ways_out(dpm3d_command, tmp_path, photos, toys, line):  # noqa: F811
    Detector(random_2d_model(features=random_deep_features())).save(tmp_path / "deep.safetensors")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGINGFACE_"))}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        done = dpm3d_command(
            *line.format(toys.labels).split(), cwd=tmp_path, env=kept | hub | {"no_proxy": "127.0.0.1"}
        )
    [said] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert all(words in said for words in ("`dpm3d download`", "HF_HOME", "--features hog"))
