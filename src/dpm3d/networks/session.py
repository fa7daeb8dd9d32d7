"""A network ready to run: its graph is built from the weights once, and then cached on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from dpm3d.arrays import Array, Floats
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write

ASSETS = Path(__file__).parents[1] / "assets" / "networks"


@dataclass
class Network:
    name: str
    build: Callable[[], bytes]
    """Makes the serialised ONNX graph, downloading the weights if need be."""
    _session: Any = None
    _loading: Lock = field(default_factory=Lock)

    def load(self) -> None:
        with self._loading:
            if self._session is None:
                self._session = self._open()

    def __call__(self, **inputs: Array) -> list[Floats]:
        """Runs on the calling thread. Any number of threads may call at once."""
        if self._session is None:
            self.load()
        outputs: list[Floats] = self._session.run(None, inputs)
        return outputs

    def _open(self) -> Any:
        from huggingface_hub.constants import HF_ASSETS_CACHE

        path = Path(HF_ASSETS_CACHE, "dpm3d", f"{self.name}-{_source_digest()}.onnx")
        with suppress(OSError):
            stored = path.read_bytes()
            graph = stored[_DIGEST_BYTES:]
            if hashlib.sha256(graph).digest() == stored[:_DIGEST_BYTES]:
                return open_session(graph)
        graph = self.build()
        with suppress(OSError, InputError), atomic_write(path) as scratch:  # the cache only saves time
            scratch.write_bytes(hashlib.sha256(graph).digest() + graph)
        return open_session(graph)


_DIGEST_BYTES = 32


def open_session(graph: bytes) -> Any:
    import onnxruntime  # models on HOG should not wait for it

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # no thread pool, so a fork is safe
    options.enable_mem_pattern = False  # it would be planned anew for each image size
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@cache
def _source_digest() -> str:
    """Of all that shapes a graph, so that another release never runs this one's."""
    sources = sorted([*Path(__file__).parent.glob("*.py"), *ASSETS.glob("*.safetensors")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
