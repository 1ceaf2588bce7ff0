"""Every portable kernel against exact answers, on every device."""

import itertools
from contextlib import closing

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import assert_ok, load, multiply, outcome, problem_of, result, whole_numbers

from runner.core.kernel import Panel
from runner.core.workspace import Workspace
from runner.launch.blocked import Blocked
from runner.launch.naive import Naive
from runner.launch.reduce import Reduce
from runner.launch.simd import Simd
from runner.launch.tensor.kernel import Tensor
from runner.launch.tiled import Ppt, Tiled
from runner.runtime.compiler import Compiler

KERNELS = {
    "naive": Naive(),
    "tiled": Tiled(),
    "ppt": Ppt(),
    "blocked": Blocked(32, 64, 8, 4, 8, 2),
    "simd": Simd(block_n=48, block_k=40),
}
LAYOUTS = [
    ("float32", False, False),
    ("float32", True, True),
    ("float64", True, False),
    ("float16", False, True),
]
sides = st.integers(1, 150)
factors = st.sampled_from([0.0, 1.0, -0.5, 2.0])


def usable(device, name, dtype="float32"):
    if name == "tensor" and device.facts.capability < 80:
        pytest.skip("tensor is for NVIDIA GPUs")
    if dtype == "float64" and not device.facts.float64:
        pytest.skip("no float64")


def assert_exact(device, kernel, m, n, k, dtype, alpha=1.0, beta=0.0, **keys):
    shapes = enumerate([(m, k), (k, n), (m, n)])
    a, b, c = (whole_numbers(seed, *shape, dtype=dtype) for seed, shape in shapes)
    expected = (alpha * a.astype(float) @ b + beta * c).astype(dtype)
    # With beta = 0, C is left full of NaN.
    found = multiply(device, kernel, a, b, c if beta else None, alpha=alpha, beta=beta, **keys)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("dtype", "trans_a", "trans_b"), LAYOUTS)
@pytest.mark.parametrize("name", KERNELS)
@given(m=sides, n=sides, k=sides, alpha=factors, beta=factors)
@example(m=1, n=1, k=1, alpha=1.0, beta=0.0)
@example(m=68, n=132, k=100, alpha=2.0, beta=-0.5)
def test_any_shape(device, name, dtype, trans_a, trans_b, m, n, k, alpha, beta):
    usable(device, name, dtype)
    if name == "blocked":  # each mixture of alignments is another build: keep to all or none
        m, n, k = (x | 1 if k % 4 else -(-x // 4) * 4 for x in (m, n, k))
    keys = {"trans_a": trans_a, "trans_b": trans_b}
    assert_exact(device, KERNELS[name], m, n, k, dtype, alpha, beta, **keys)


@pytest.mark.parametrize(
    "kernel",
    [
        Tiled(tile=5),
        Ppt(tile=3, ppt=5),
        Blocked(parts=7),
        Blocked(128, 128, 8, 8, 8, 1),
        Blocked(12, 24, 12, 4, 12, 3),
        Simd(width=16, rows=6, vectors=4),
        Simd(width=4, rows=5, vectors=3),
    ],
    ids=repr,
)
def test_other_parameters(device, kernel):
    usable(device, type(kernel).__name__.lower())
    assert_exact(device, kernel, 131, 140, 600, "float32", beta=2.0)


@pytest.mark.parametrize(("dtype", "trans_a", "trans_b"), LAYOUTS)
@given(rows=st.integers(1, 3000), k=st.integers(1, 700), row=st.booleans(), beta=factors)
@example(rows=1, k=1, row=False, beta=0.0)
@example(rows=2048, k=512, row=False, beta=1.0)
@example(rows=2048, k=512, row=True, beta=1.0)
@example(rows=3, k=100_003, row=False, beta=1.0)
@example(rows=3, k=100_003, row=True, beta=0.0)
def test_products_with_a_vector(device, dtype, trans_a, trans_b, rows, k, row, beta):
    usable(device, "reduce", dtype)
    m, n = (1, rows) if row else (rows, 1)
    assert_exact(device, Reduce(), m, n, k, dtype, -0.5, beta, trans_a=trans_a, trans_b=trans_b)


@pytest.mark.parametrize("kernel", ["naive", "reduce"])
def test_known_answers(device, kernel):
    usable(device, kernel, "float64")
    gemv = {"op": "gemv", "dtype": "float64", "m": 128, "k": 289, "alpha": 0.7}
    assert_ok(device, kernel=kernel, **gemv, input__a=12.193, input__b=-8.199, save="y.npy")
    np.testing.assert_allclose(np.load("y.npy"), np.full(128, 0.7 * 289 * 12.193 * -8.199), 1e-13)
    for dtype in "float32", "float64", "float16":
        keys = {"op": "asum", "size": 131072, "dtype": dtype}
        assert_ok(device, kernel=kernel, **keys, input__a=-1.5, save="sum.npy")
        assert np.load("sum.npy") == 196608


@pytest.mark.parametrize("kernel", ["naive", "reduce"])
@given(size=st.integers(1, 300_000))
@example(size=1)
def test_asum_counts_every_element_once(device, kernel, size):
    values = whole_numbers(size, size)
    values[[0, -1]] = 5
    np.save("x.npy", values)
    assert_ok(device, kernel=kernel, op="asum", input__a="x.npy", save="sum.npy")
    assert np.load("sum.npy") == np.abs(values).sum()


@pytest.mark.parametrize(
    ("name", "n", "trans"),
    [(x, 75, False) for x in [*KERNELS, "tensor"]]
    + [(x, 75, True) for x in ("simd", "tensor")]
    + [("reduce", 1, False), ("reduce", 1, True)],
)
def test_panels_are_prepared_once_and_multiplied_in_any_order(device, name, n, trans):
    """What streaming needs: parts of each side, at odd offsets, adding up along k."""
    usable(device, name)
    kernel = (KERNELS | {"tensor": Tensor(form="float16"), "reduce": Reduce()})[name]
    a, b = whole_numbers(1, 150, 333), whole_numbers(2, 333, n)
    problem = problem_of(a, b, trans_a=trans, trans_b=trans)
    plan = kernel.plan(Compiler(device), problem)
    rows, depths = [(0, 131), (131, 18), (149, 1)], [(0, 199), (199, 133), (332, 1)]
    columns = [(0, 33), (33, 42)] if n > 1 else [(0, 1)]
    with closing(Workspace(device, problem, lambda _: plan)) as space:
        load(space, a=a, b=b)
        views, sizes = {x: y.view for x, y in space.matrices.items()}, plan.scratch(131, 42, 199)
        c_scratch = space.scratch(sizes.c)
        for first, depth in depths:
            left = [
                Panel(views["a"].block(i, first, x, depth), space.scratch(sizes.a)) for i, x in rows
            ]
            right = [
                Panel(views["b"].block(first, j, depth, x), space.scratch(sizes.b))
                for j, x in columns
            ]
            ready = [event for panel in left for event in plan.prepare_a(space.queue, panel)]
            ready += [event for panel in right for event in plan.prepare_b(space.queue, panel)]
            pairs = itertools.product(
                zip(rows, left, strict=True), zip(columns, right, strict=True)
            )
            for ((i, height), x), ((j, width), y) in pairs:
                block = Panel(views["c"].block(i, j, height, width), c_scratch)
                assert plan.multiply(space.queue, x, y, block, 1.0, float(first > 0), ready)
        np.testing.assert_array_equal(result(space), a @ b)


@pytest.mark.parametrize(
    ("keys", "cpu", "hopper"),
    [
        ({"size": 1024}, "simd", "tensor"),
        ({"size": 48}, "simd", "blocked"),
        ({"size": 300, "op": "gemv"}, "reduce", "reduce"),
        ({"size": 300, "m": 1}, "reduce", "reduce"),
        ({"size": 300, "op": "asum"}, "reduce", "reduce"),
    ],
)
def test_auto_names_the_kernel_that_ran(device, keys, cpu, hopper):
    if not device.facts.items_are_threads and device.facts.capability != 90:
        pytest.skip("no expectation for this device")
    assert assert_ok(device, **keys).identity.kernel == (hopper if device.facts.capability else cpu)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"kernel": "tiled", "kernel__tile": 4096}, "work-groups of 16777216 items"),
        ({"kernel": "tiled", "op": "asum"}, "only multiplies"),
        ({"kernel": "reduce"}, "needs a vector"),
    ],
)
def test_what_a_kernel_cannot_do_is_skipped_with_the_reason(device, keys, reason):
    done = outcome(device, size=8, **keys)
    assert done.status == "skipped"
    assert reason in done.reason


@pytest.mark.parametrize("trans_a", [False, True])
@pytest.mark.parametrize(("m", "k"), [(16, 7), (23, 70_001), (2049, 67), (4500, 9)])
def test_a_matrix_times_a_vector_in_spans_and_parts(device, m, k, trans_a):
    a, b, c = whole_numbers(0, m, k), whole_numbers(1, k, 1), whole_numbers(2, m, 1)
    found = multiply(device, Reduce(), a, b, c, alpha=2.0, beta=-1.0, trans_a=trans_a)
    assert np.array_equal(found, 2 * a @ b - c)
