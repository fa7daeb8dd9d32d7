"""Threads, clusters and interruptions leave no trace in the model."""

import errno
import logging
import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from PIL import Image

import dpm3d
from dpm3d import Dataset
from dpm3d.training import checkpoints
from support.cluster import cluster, running_cluster  # noqa: F401
from support.samples import Colours
from support.toys import CONFIG, weights_of, write_mesh

KILLED_AT_STEP_4 = """
import logging, os, signal, sys
from dpm3d.cli import main

def kill(record):
    if record.getMessage().startswith("Step 4"):
        os.kill(os.getpid(), signal.SIGKILL)
    return True

logging.getLogger("dpm3d.training.progress").addFilter(kill)
main()
"""


@pytest.fixture
def output(tmp_path, caplog):
    caplog.set_level(logging.INFO, "dpm3d")
    return tmp_path / "models" / "lorry.safetensors"


def first_step(caplog):
    """Of the runs since the last call."""
    step = next(int(message.split()[1]) for message in caplog.messages if message.startswith("Step"))
    caplog.clear()
    return step


def full_disk_at(fails):
    """`fails` is given the path and the number of each write, and says which to cut short."""
    plain, writes = Path.write_bytes, count(1)

    def write(path, content):
        if fails(path, next(writes)):
            plain(path, content[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return plain(path, content)

    return patch.object(Path, "write_bytes", write)


def interrupted(toys, data, **settings):
    """Ctrl-C, just after the first checkpoint that this run writes."""
    plain = checkpoints.save_record

    def save(record, path):
        plain(record, path)
        raise KeyboardInterrupt

    with patch.object(checkpoints, "save_record", save), pytest.raises(KeyboardInterrupt):
        toys.train(data, **settings)


@pytest.mark.parametrize("method", ["voc", "3d2pm"])
def test_three_threads_give_the_weights_of_one(toys, method):
    threaded = toys.train(toys.photos, threads=3, **toys.settings_of(method))
    assert weights_of(threaded) == weights_of(toys.trained_by(method))


def test_a_cluster_that_loses_a_worker_gives_the_same_weights(toys, cluster, monkeypatch):  # noqa: F811
    from dpm3d.runtime.workers import ClusterWorkers

    plain_map = ClusterWorkers.map

    def map_with_a_loss(workers, function, *arguments):
        for result in plain_map(workers, function, *arguments):
            if "mine_negatives" in repr(function) and len(cluster.client.nthreads()) == 2:
                cluster.lose_worker()
            yield result

    monkeypatch.setattr(ClusterWorkers, "map", map_with_a_loss)
    settings = {"cad": toys.mesh, "parts": 4, "holdout": 0, "mirror": True, "symmetry": 1}
    spread = toys.train(None, cluster=cluster.address, **settings)
    assert len(cluster.client.nthreads()) == 1
    assert weights_of(spread) == weights_of(toys.train(None, **settings))


def test_a_killed_command_goes_on_to_the_same_weights(toys, output, caplog):
    line = "train --label lorry --method voc-vp --views 4 --parts 2 --refine none --memory 4GB --threads 1 -o"
    command = [sys.executable, "-c", KILLED_AT_STEP_4, *line.split(), output, toys.labels, *toys.options]
    assert subprocess.run(command, cwd=Path(__file__).parents[1]).returncode == -signal.SIGKILL
    assert not output.exists()
    toys.train(toys.labels, method="voc-vp", output=output)
    assert first_step(caplog) == 4 and list(output.parent.iterdir()) == [output]
    assert weights_of(dpm3d.load(output)) == weights_of(toys.train(toys.labels, method="voc-vp"))


@pytest.mark.parametrize("method", ["mdpm", "3d2pm"])
def test_a_run_stopped_after_every_step_writes_the_same_file(toys, output, caplog, tmp_path, method):
    settings = toys.settings_of(method) | {"views": 4, "mirror": True, "symmetry": 1, "photos_only": True}
    toys.train(toys.few, output=tmp_path / "unbroken.safetensors", **settings)
    steps = sum(message.startswith("Step") for message in caplog.messages)
    caplog.clear()
    for step in range(1, steps + 1):
        interrupted(toys, toys.few, output=output, **settings)
        assert first_step(caplog) == step
    toys.train(toys.few, output=output, **settings)
    assert output.read_bytes() == (tmp_path / "unbroken.safetensors").read_bytes()


def test_a_full_disk_loses_neither_the_checkpoint_nor_the_older_model(toys, output, caplog):
    toys.trained_by("hinge").save(output)
    older = output.read_bytes()
    caplog.clear()
    for fails, step in ((lambda _, nth: nth == 3, 1), (lambda path, _: path.suffix == output.suffix, 3)):
        with full_disk_at(fails), pytest.raises(OSError, match="space"):
            toys.train(toys.photos, method="voc-vp", output=output)
        assert first_step(caplog) == step and output.read_bytes() == older
    toys.train(toys.photos, method="voc-vp", output=output)
    assert not any(message.startswith("Step") for message in caplog.messages)
    assert weights_of(dpm3d.load(output)) == weights_of(toys.trained_by("voc-vp"))
    assert list(output.parent.iterdir()) == [output]


def test_a_damaged_checkpoint_is_set_aside(toys, output, caplog):
    interrupted(toys, toys.few, output=output)
    [checkpoint] = output.parent.rglob("checkpoint*")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-4] + b"\x01" * 4)
    caplog.clear()
    interrupted(toys, toys.few, output=output)
    assert "Starting afresh" in caplog.text and first_step(caplog) == 1


class DarkerColours(Colours):
    """As if the user had edited their class."""

    name = "Colours"

    def __call__(self, picture):
        return super().__call__(picture) / 2


def test_a_checkpoint_serves_only_its_own_data_and_settings(toys, output, caplog, tmp_path, monkeypatch):
    monkeypatch.setattr("dpm3d.training.run.run_round", lambda spec, training_set, state, workers: state)
    first, *rest = toys.few
    Image.open(first.path).point(lambda value: value // 2).save(tmp_path / first.name)

    def with_first(**changes):
        return {"data": Dataset((replace(first, **changes), *rest))}

    usual = {"data": toys.few, "output": output, "mirror": True, "symmetry": 1}
    solid = {"cad": tmp_path / "lorry.glb", "photos_only": True}
    write_mesh(solid["cad"])
    for change in (
        {},
        {"seed": 1},
        {"gamma": 0.4},
        {"mirror": False},
        {"refine": "hog"},
        {"holdout": 0},
        {"negatives": None},
        {"config": CONFIG.replace(svm={"c": 0.02})},
        {"features": Colours()},
        {"features": DarkerColours()},
        {"data": Dataset(tuple(rest))},
        with_first(path=tmp_path / first.name),
        with_first(objects=replace(first.objects, boxes=first.objects.boxes + 1)),
        with_first(objects=replace(first.objects, azimuths=0)),
        with_first(objects=replace(first.objects, difficult=True)),
        solid,
    ):
        interrupted(toys, **usual | change)
        assert first_step(caplog) == 1, change
    write_mesh(solid["cad"], lopsided=True)
    interrupted(toys, **usual | solid)
    assert first_step(caplog) == 1
    interrupted(toys, **usual, threads=2)
    assert first_step(caplog) == 2
    interrupted(toys, **usual, memory="700MB")
    assert first_step(caplog) == 3
