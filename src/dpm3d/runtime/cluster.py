"""A connection to a Dask cluster. Only `open_workers` imports this, as Dask is optional."""

import io
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import distributed

from dpm3d.errors import InputError

_SECONDS_TO_CONNECT = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cluster:
    client: Any

    @contextmanager
    def published(
        self, function: Callable[[Any], Any], items: Iterable[Any]
    ) -> Iterator[tuple[Callable[[bytes], Any], Iterable[bytes]]]:
        """The function and items in the form to submit. The function is sent to the cluster only once."""
        # The scheduler holds the function, so it outlives any worker and reaches those that join later.
        name = f"dpm3d-{uuid.uuid4().hex}"
        self.client.datasets[name] = _pickled(function)
        try:
            yield partial(_call, name), map(_pickled, items)
        except distributed.KilledWorker as error:
            raise InputError("one task killed every worker that tried it; give them more memory") from error
        except CancelledError as error:
            raise ConnectionError("the cluster's scheduler was lost, or cancelled the work") from error
        finally:
            if self.client.status == "running":
                del self.client.datasets[name]

    def thread_count(self) -> int:
        return _threads_during(self.client, second=int(time.monotonic()))


@contextmanager
def open_cluster(cluster: Any) -> Iterator[Cluster]:
    """`cluster` is a scheduler's address, or a `distributed.Client`, which is left open."""
    with ExitStack() as stack:
        given = isinstance(cluster, distributed.Client)
        client = cluster if given else stack.enter_context(_connected(cluster))
        if not client.nthreads():
            _log.warning("Waiting for a worker to join the cluster.")
            client.wait_for_workers(1)
        yield Cluster(client)


def _connected(address: str) -> Any:
    if not address:  # Dask would start a cluster of its own
        raise InputError("the cluster's address is empty; give one such as tcp://127.0.0.1:8786")
    try:
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{address}: cannot reach a Dask scheduler there: {error}") from error


@lru_cache(maxsize=1)
def _threads_during(client: Any, second: int) -> int:
    """Workers come and go, so the scheduler is asked again each second."""
    return max(1, sum(client.nthreads().values()))


class _AbsolutePathPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Makes paths absolute, since a worker has its own working folder."""

    def reducer_override(self, value: object) -> Any:
        return (
            (Path, (str(value.absolute()),)) if isinstance(value, Path) else super().reducer_override(value)
        )


def _pickled(value: object) -> bytes:
    stream = io.BytesIO()
    _AbsolutePathPickler(stream).dump(value)
    return stream.getvalue()


def _call(name: str, item: bytes) -> Any:
    return _function(name)(pickle.loads(item))


@lru_cache(maxsize=2)
def _function(name: str) -> Any:
    """Fetched once by each worker, which then keeps what the function derives, such as filter spectra."""
    return pickle.loads(distributed.get_client().datasets[name])
