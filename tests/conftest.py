import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import dpm3d

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets and reference outputs, which the project cannot ship."""
    folder = os.environ.get("DPM3D_DATA")
    if not folder:
        pytest.skip("DPM3D_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def networks():
    """The real pretrained networks. With DPM3D_REQUIRE_NETWORKS set, as in CI, their absence is a failure."""
    try:
        dpm3d.download()
    except dpm3d.InputError as error:
        if os.environ.get("DPM3D_REQUIRE_NETWORKS"):
            raise
        pytest.skip(f"the pretrained networks cannot be had: {error}")


@pytest.fixture(scope="session")
def dpm3d_command():
    """Run the command as a user does, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "dpm3d", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run
