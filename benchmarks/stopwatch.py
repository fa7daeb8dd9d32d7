"""Timing a block of work by the wall clock and the CPU's."""

import os
import time
from typing import Self


class Stopwatch:
    """It adds up the blocks that it is used for. CPU time includes the child processes that end in them."""

    wall = cpu = 0.0

    def __enter__(self) -> Self:
        self._count(-1)
        return self

    def __exit__(self, *_: object) -> None:
        self._count(1)

    def __str__(self) -> str:
        return f"{self.wall:,.0f} s ({self.cpu:,.0f} s of CPU)"

    def _count(self, sign: int) -> None:
        self.wall += sign * time.perf_counter()
        self.cpu += sign * sum(os.times()[:4])
