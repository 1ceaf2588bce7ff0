"""Indexing past 2^31 elements. Only the few rows that are used are ever touched."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from support import assert_ok, problem_of, whole_numbers
from test_kernels import KERNELS, usable

from runner.core.kernel import Panel, View
from runner.launch.reduce import Reduce
from runner.launch.tensor.kernel import Tensor
from runner.runtime.compiler import Compiler
from runner.runtime.discovery import choose_device
from runner.runtime.matrix import GUARD_BYTES, Matrix
from strategies.svm import SvmMatrix

SIDE, STRIDE = 40, 2**26  # the last rows start past 2^31


@pytest.mark.parametrize("name", [*KERNELS, "reduce", "tensor"])
def test_rows_that_lie_far_apart(device, name):
    usable(device, name)
    if device.facts.largest_allocation < 2 * SIDE * STRIDE:
        pytest.skip("needs a buffer of 5 GiB")
    kernel = (KERNELS | {"reduce": Reduce(), "tensor": Tensor()})[name]
    n = 1 if name == "reduce" else SIDE
    a, b = whole_numbers(1, SIDE, SIDE, dtype="f2"), whole_numbers(2, n, SIDE, dtype="f2").T
    plan = kernel.plan(Compiler(device), problem_of(a, b, trans_b=True))
    buffer, queue = cl.Buffer(device.context, 0, 2 * SIDE * STRIDE), device.queue
    view = View(buffer, SIDE, SIDE, 0, STRIDE)
    views = view, replace(view, offset=64, rows=n).flipped(), replace(view, offset=128, columns=n)
    for where, stored in (0, a), (64, b.T):
        for i, row in enumerate(stored):
            cl.enqueue_copy(queue, buffer, row.copy(), dst_offset=2 * (i * STRIDE + where))
    scratch = [cl.Buffer(device.context, 0, x) if x else None for x in plan.scratch(SIDE, n, SIDE)]
    plan.product(*map(Panel, views, scratch), 1.0, 0.0)(queue, ())
    c = np.empty((SIDE, n), "f2")
    for i, row in enumerate(c):
        cl.enqueue_copy(queue, row, buffer, src_offset=2 * (i * STRIDE + 128))
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", ["naive", "tiled", "ppt", "blocked", "tensor"])
def test_more_rows_than_a_grid_has_groups(kernel):
    assert_ok(kernel=kernel, m=4_300_000, n=2, k=3)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [Matrix, SvmMatrix])
@pytest.mark.parametrize("size", [2**31, 2**32 + 8])
def test_all_of_a_huge_buffer_is_poisoned(kind, size):
    matrix = kind(choose_device("gpu").queue, "c", (1, size), np.dtype(np.uint8))
    places = [GUARD_BYTES + x for x in (0, 2**30 - 1, 2**31 - 1, size - 1)]
    for place in places:
        matrix.put_bytes(place, np.zeros(1, np.uint8))
    matrix.poison()
    assert [matrix.get_bytes(place, 1)[0] for place in places] == [0xFF] * 4
    assert matrix.damage() is None


def test_poison_in_several_parts(device, monkeypatch):
    monkeypatch.setattr("runner.runtime.matrix.LONGEST_FILL", 16)
    matrix = Matrix(device.queue, "c", (1, 41), np.dtype(np.uint8))
    matrix.write(np.zeros((1, 41), np.uint8)).wait()
    matrix.poison()
    assert (matrix.get_bytes(GUARD_BYTES, 41) == 0xFF).all() and matrix.damage() is None
