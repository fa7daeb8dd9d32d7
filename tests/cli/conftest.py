import logging
import shlex
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from dpm3d.cli import app
from support.photos import write_model, write_photos


class Finished(NamedTuple):
    status: int
    output: str
    messages: list[str]


@pytest.fixture
def command(tmp_path, monkeypatch, caplog):
    """Run a command line in this process, from the test's folder. Quicker than `dpm3d_command`."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "dpm3d")

    def run(line):
        caplog.clear()
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        messages = [record.getMessage() for record in caplog.records if record.name.startswith("dpm3d")]
        return Finished(result.exit_code, result.stdout, [m for m in messages if "Compiling" not in m])

    return run


@pytest.fixture
def thing(tmp_path):
    """A detector, which also lies in the test's folder as `thing.safetensors`."""
    return write_model(tmp_path / "thing.safetensors")


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", 4)
