"""A parallel map over local threads, or over a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dpm3d.errors import InputError


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None
    """None runs everything in the calling thread."""
    count: int = 1

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0
    ) -> Iterator[Result]:
        """Results in the items' order, with only a few in flight, so memory does not grow with the input."""
        if self.executor is None:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self.executor.submit(function, item))
                if len(pending) > max(ahead, 3 * self.capacity()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def capacity(self) -> int:
        """How many items can be worked on right now."""
        return self.count


@dataclass(frozen=True)
class ClusterWorkers(Workers):
    cluster: Any = None
    """A `runtime.cluster.Cluster`."""

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0
    ) -> Iterator[Result]:
        with self.cluster.published(function, items) as (remote_function, remote_items):
            yield from super().map(remote_function, remote_items, ahead)

    def capacity(self) -> int:
        return int(self.cluster.thread_count())


def thread_count(threads: int | None) -> int:
    """The number asked for, or else the cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return threads


@contextmanager
def open_workers(threads: int | None = None, cluster: Any = None) -> Iterator[Workers]:
    """Workers for one job. No thread outlives the block, so forking afterwards is safe.

    `cluster` is the address of a Dask scheduler, or a `distributed.Client`.
    """
    count = thread_count(threads)
    if cluster is not None:
        try:
            from dpm3d.runtime.cluster import open_cluster
        except ModuleNotFoundError as error:
            raise InputError("a cluster needs Dask: pip install 'dpm3d[cluster]'") from error
        with open_cluster(cluster) as remote:
            yield ClusterWorkers(remote.client.get_executor(pure=False), remote.thread_count(), remote)
    elif count == 1:
        yield Workers()
    else:
        with ThreadPoolExecutor(count) as executor:
            yield Workers(executor, count)
