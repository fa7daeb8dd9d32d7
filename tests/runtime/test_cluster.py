import operator
import os
import socket
import sys
from functools import partial
from pathlib import Path

import pytest
import trimesh
from typer.testing import CliRunner

from dpm3d import InputError
from dpm3d.cli import app
from dpm3d.runtime.workers import open_workers
from support.cluster import cluster, running_cluster  # noqa: F401
from support.photos import write_model, write_photos


@pytest.fixture
def losing_a_worker(cluster, monkeypatch):  # noqa: F811
    """The address of a cluster that loses a worker as soon as the first result is in."""
    from dpm3d.runtime.workers import ClusterWorkers

    plain_map = ClusterWorkers.map

    def map_with_a_loss(workers, *arguments):
        results = plain_map(workers, *arguments)
        yield next(results)
        cluster.lose_worker()
        yield from results

    monkeypatch.setattr(ClusterWorkers, "map", map_with_a_loss)
    yield cluster.address
    assert len(cluster.client.nthreads()) == 1


def written_by(line, folder):
    """The status of a command that writes into `folder`, and the results that it left there."""
    status = CliRunner().invoke(app, line.format(folder).split(), catch_exceptions=False).exit_code
    return status, {path.name: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def test_a_client_is_left_open_and_clean_after_work_or_failure(cluster):  # noqa: F811
    with open_workers(cluster=cluster.client) as workers:
        assert list(workers.map(partial(operator.mul, 3), range(30))) == list(range(0, 90, 3))
        assert len(set(workers.map(lambda _: os.getpid(), range(30))) - {os.getpid()}) == 2
        with pytest.raises(ZeroDivisionError):
            list(workers.map(partial(operator.truediv, 1), [1, 0]))
    assert cluster.client.list_datasets() == ()


def test_a_batch_that_loses_a_worker_gives_the_same_results(losing_a_worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model("thing.safetensors")
    write_photos(Path("photos"), 16)[9].write_text("damaged")
    line = "detect thing.safetensors photos -o {0}/found.csv --draw {0}/drawn"
    status, local = written_by(line, "local")
    assert (status, len(local)) == (1, 16)
    status, spread = written_by(f"{line} --cluster {losing_a_worker}", "spread")
    assert status == 1 and local.items() <= spread.items()


def test_rendering_that_loses_a_worker_gives_the_same_pictures(losing_a_worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box((2, 4, 1)).export("brick.obj")
    line = "render brick.obj -o {0} --count 100 --size 24 --style edges"
    status, local = written_by(line, "local")
    assert (status, len(local)) == (0, 102)
    status, spread = written_by(f"{line} --cluster {losing_a_worker}", "spread")
    assert status == 0 and local.items() <= spread.items()


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("dpm3d.runtime.cluster._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"{address}: cannot reach"), open_workers(cluster=address):
            pass


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "dpm3d.runtime.cluster", raising=False)
    with pytest.raises(InputError, match=r"dpm3d\[cluster\]"), open_workers(cluster=""):
        pass
