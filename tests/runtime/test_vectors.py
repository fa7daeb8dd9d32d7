import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.runtime import simd
from dpm3d.runtime.scratch import Scratch, aligned, borrowed_scratch
from dpm3d.runtime.simd import LANES, cursor, load, store
from dpm3d.runtime.simd.matmul import product


def test_operators_work_lane_by_lane_and_take_numbers():
    @numba.njit
    def compute(left, right, out):
        a, b, at = load(cursor(left)), load(cursor(right)), cursor(out)
        store(at, (a + b) * 2 - 1 / b)
        store(at + LANES, simd.maximum(a, b) - simd.minimum(a, 1.5))
        store(at + 2 * LANES, simd.where(a < b, simd.sqrt(a), simd.splat(7)))
        return simd.total(a)

    a, b = np.random.default_rng(0).uniform(1, 2, (2, LANES)).astype(np.float32)
    out = np.empty((3, LANES), np.float32)
    assert compute(a, b, out) == pytest.approx(a.sum())
    due = [(a + b) * 2 - 1 / b, np.maximum(a, b) - np.minimum(a, 1.5), np.where(a < b, np.sqrt(a), 7)]
    np.testing.assert_allclose(out, due, rtol=1e-6)


def test_only_fma_fuses_a_product_with_a_sum():
    @numba.njit
    def compute(operands, out):
        at = cursor(operands)
        a, b, c = load(at), load(at + LANES), load(at + 2 * LANES)
        store(cursor(out), a * b + c)
        store(cursor(out) + LANES, simd.fma(a, b, c))

    a, b, c = operands = np.random.default_rng(0).normal(size=(3, LANES)).astype(np.float32)
    plain, fused = out = np.empty((2, LANES), np.float32)
    compute(operands, out)
    np.testing.assert_array_equal(plain, a * b + c)
    np.testing.assert_allclose(fused, plain, atol=1e-6)


@given(st.integers(0, 9), st.integers(1, 40), st.integers(1, 70))
def test_products_agree_with_numpy_and_ignore_the_other_rows(count, depth, width):
    random = np.random.default_rng(0)
    rows, matrix = random.normal(size=(count, depth)), random.normal(size=(depth, width))
    np.testing.assert_allclose(product(rows, matrix), rows @ matrix, atol=1e-4)
    np.testing.assert_array_equal(product(rows[1:], matrix), product(rows, matrix)[1:])


def test_integers_load_as_floats_and_store_without_their_fraction():
    @numba.njit
    def halve(source, target):
        store(cursor(target) + 1, load(cursor(source)) * 0.5)

    source, target = np.linspace(3, 65535, LANES).astype(np.uint16), np.zeros(LANES + 2, np.uint16)
    halve(source, target)
    assert target.tolist() == [0, *source // 2, 0]


def test_transpose_follows_both_strides():
    @numba.njit
    def turn(source, target):
        simd.transpose(cursor(source), source.shape[1], cursor(target), target.shape[1])

    source = np.arange(LANES * (LANES + 3), dtype=np.float32).reshape(LANES, -1)
    target = np.zeros((LANES, LANES + 1), np.float32)
    turn(source, target)
    np.testing.assert_array_equal(target, np.pad(source[:, :LANES].T, [(0, 0), (0, 1)]))


def test_arrays_start_on_a_cache_line():
    assert {aligned(count, 3).ctypes.data % 64 for count in range(1, 40)} == {0}


def test_scratch_reuses_a_name_and_keeps_names_apart():
    scratch = Scratch()
    first = scratch.floats("one", 4, 5)
    assert np.shares_memory(first, scratch.floats("one", 3))
    assert not np.shares_memory(first, scratch.floats("other", 3))


def test_scratch_is_lent_to_one_borrower_at_a_time():
    with borrowed_scratch() as one, borrowed_scratch() as other:
        assert one is not other
