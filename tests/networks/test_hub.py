"""Downloads and the graphs' cache, with the hub's client replaced by a folder."""

import hashlib

import huggingface_hub as hub
import numpy as np
import pytest

from dpm3d import InputError
from dpm3d.networks.graph import Graph
from dpm3d.networks.hub import Pretrained
from dpm3d.networks.session import Network

PINNED = Pretrained("some/network", "0" * 40, hashlib.sha256(b"weights").hexdigest(), megabytes=1)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """What the hub will send, in turn. A download with nothing left to send fails."""
    contents, file = [], tmp_path / "model.safetensors"

    def download(repository, name, revision, force_download):
        assert (repository, revision) == (PINNED.repository, PINNED.revision)
        if force_download or not file.exists():
            file.write_bytes(contents.pop(0))
        return str(file)

    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_, **__: str(file) if file.exists() else None)
    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(hub, "hf_hub_download", download)
    return contents


def test_weights_are_downloaded_once_and_again_if_they_are_damaged(served):
    served.append(b"weights")
    assert PINNED.fetch() == PINNED.fetch() and not served
    PINNED.fetch().write_bytes(b"weighty")
    served.append(b"weights")
    assert PINNED.fetch().read_bytes() == b"weights"


def test_weights_with_another_hash_are_refused(served):
    served.append(b"other weights")
    with pytest.raises(InputError, match="SHA-256 differs"):
        PINNED.fetch()


def test_a_graph_is_built_once_and_again_if_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_ASSETS_CACHE", str(tmp_path))
    builds = []

    def build():
        builds.append(graph := Graph())
        return graph.serialise({"x": np.float32}, [graph.op("Mul", "x", np.float32([3]))])

    def tripled():
        return Network("triple", build)(x=np.float32([2]))[0].item()

    assert (tripled(), tripled(), len(builds)) == (6, 6, 1)
    [cached] = tmp_path.rglob("*.onnx")
    cached.write_bytes(cached.read_bytes().replace(np.float32(3).tobytes(), np.float32(4).tobytes()))
    assert (tripled(), len(builds)) == (6, 2)
