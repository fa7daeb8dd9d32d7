import itertools
import operator
import threading
from functools import partial

import pytest

from dpm3d.runtime.workers import open_workers


def test_results_keep_their_order_when_a_later_item_finishes_first():
    second_done = threading.Event()

    def work(item):
        second_done.set() if item else second_done.wait()
        return item

    with open_workers(2) as workers:
        assert list(workers.map(work, range(20))) == list(range(20))


@pytest.mark.parametrize("threads", [1, 2])
def test_only_a_few_items_are_read_ahead(threads):
    endless = itertools.count()
    with open_workers(threads) as workers:
        assert list(itertools.islice(workers.map(operator.neg, endless), 50))[-1] == -49
    assert next(endless) < 60


def test_a_failure_comes_in_its_turn_and_leaves_no_thread():
    before = set(threading.enumerate())
    with open_workers(2) as workers:
        results = workers.map(partial(operator.truediv, 6), [3, 0, 1])
        assert next(results) == 2
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert set(threading.enumerate()) <= before
