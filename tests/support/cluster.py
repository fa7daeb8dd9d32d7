"""A real Dask scheduler with two worker processes on loopback. Import both fixtures and use `cluster`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dpm3d

_WORKERS = 2
_SECONDS_TO_START = 120


class Cluster:
    """Give `address` to the product. The workers have a working folder of their own, as on a real cluster."""

    def __init__(self, client, folder):
        self.client, self.address, self._folder = client, client.scheduler.address, folder
        self._processes = {}

    def fill(self):
        """Start workers until there are two."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host=127.0.0.1"]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--memory-limit=0"]
        roots = Path(__file__).parents[1], Path(dpm3d.__file__).parents[1]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, roots))}
        while len(self._processes) < _WORKERS:
            process = subprocess.Popen(command, cwd=self._folder, env=environment)
            self._processes[process.pid] = process
        self.client.wait_for_workers(_WORKERS, _SECONDS_TO_START)

    def lose_worker(self):
        """Kill one worker without warning: a busy one, if there is one."""
        ids, tasks = self.client.run(os.getpid), self.client.processing()
        address = max(ids, key=lambda worker: len(tasks[worker]))
        self._kill(ids[address])
        while address in self.client.nthreads():
            pass

    def close(self):
        for process_id in list(self._processes):
            self._kill(process_id)

    def _kill(self, process_id):
        process = self._processes.pop(process_id)
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    scheduler = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with scheduler, distributed.Client(scheduler, set_as_default=False) as client:
        cluster = Cluster(client, tmp_path_factory.mktemp("workers"))
        yield cluster
        cluster.close()


@pytest.fixture
def cluster(running_cluster):
    running_cluster.fill()
    return running_cluster
