"""`tensor` is as safe as ordinary float32, element by element.

On an NVIDIA GPU these run both engines. On a CPU, plain OpenCL C stands in for the PTX.
"""

import hashlib

import numpy as np
import pytest
from support import (
    computed,
    multiply,
    normal,
    problem_of,
    whole_numbers,
)

from runner.core.problem import Problem
from runner.launch.tensor.kernel import Tensor
from runner.launch.tiled import Tiled
from runner.runtime.discovery import choose_device
from runner.verify.judge import verify
from runner.verify.reference import Reference
from runner.verify.tolerance import Arithmetic

UNIT = 2.0**-24
M, N, K = 140, 135, 330


def worst(c, a, b):
    """The largest error, in units of u sum(|a| |b|). Ordinary float32's bound is k."""
    a, b = a.astype(float), b.astype(float)
    return (np.abs(c - a @ b) / (UNIT * (np.abs(a) @ np.abs(b)) + 2.0**-149 * len(b))).max()


def binades(seed, low, high, *shape):
    exponents = np.random.default_rng(seed).integers(low, high + 1, shape)
    return np.ldexp(normal(seed, *shape), exponents).astype("float32")


def hidden_by_zeros(span):
    a, b = binades(1, -span, -span + 2, M, K), normal(2, K, N)
    a[:, ::3] = normal(3, M, K // 3)
    b[::3] = 0
    return a, b


def lone_small_elements():
    """Some rows and columns have one element far below the rest, and it alone meets no zero."""
    a, b = normal(1, M, K), normal(2, K, N)
    half = K // 2
    a[:, half:], b[:half] = 0, 0
    a[[0, 70, 139], [half, half + 5, K - 1]] = 1.2345678e-12, -3.21e-20, 7.7e-10
    b[[3, 100], [1, 134]] = 9.87654e-11, -1.111e-15
    a[5], b[:, 7] = a[6], b[:, 8]
    a[5, 20], b[20, 7] = 3e-10, 5e-10  # two that meet one another,
    a[5, :20] = a[5, 21:100] = 0  # in a sum that has nothing else
    a[5, half:250], b[100:250, 7] = normal(4, 250 - half), 0
    return a, b


HARD = {
    "normal": lambda: (normal(1, M, K), normal(2, K, N)),
    "positive": lambda: (np.abs(normal(1, M, K)), np.abs(normal(2, K, N))),
    **{f"{x} binades hidden by zeros": lambda x=x: hidden_by_zeros(x) for x in (16, 24, 34, 60)},
    "60 binades in every line": lambda: (binades(1, -30, 30, M, K), binades(2, -30, 30, K, N)),
    "graded rows and columns": lambda: (
        normal(1, M, K) * binades(3, -40, 40, M, 1),
        normal(2, K, N) * binades(4, -40, 40, 1, N),
    ),
    "graded along k": lambda: (
        normal(1, M, K) * np.logspace(-15, 15, K, dtype="float32"),
        normal(2, K, N) * np.logspace(15, -15, K, dtype="float32")[:, None],
    ),
    "tiny times huge": lambda: (normal(1, M, K) * 1e-33, normal(2, K, N) * 1e33),
    "small times large": lambda: (normal(1, M, K) * 1e-20, normal(2, K, N) * 1e20),
    "huge times huge": lambda: (normal(1, M, K) * 1e15, normal(2, K, N) * 1e15),
    "few huge terms": lambda: (normal(1, M, 8) * 1e12, normal(2, 8, N) * 1e12),
    "subnormal inputs": lambda: (normal(1, M, K) * 1e-41, normal(2, K, N) * 1e10),
    "subnormal results": lambda: (normal(1, M, K) * 1e-21, normal(2, K, N) * 1e-21),
    "lone small elements": lone_small_elements,
    "growing along k": lambda: (
        normal(1, M, 5000) * np.logspace(-2, 2, 5000, dtype="float32"),
        normal(2, 5000, N) * np.logspace(-2, 2, 5000, dtype="float32")[:, None],
    ),
    "triangular": lambda: (np.tril(normal(1, M, K)), np.triu(normal(2, K, N))),
    "zero": lambda: (np.zeros((M, K), "float32"), normal(2, K, N)),
}


@pytest.mark.parametrize("form", ["float16", "bfloat16"])
@pytest.mark.parametrize("case", HARD)
def test_every_element_is_within_a_few_roundings(engine, case, form):
    a, b = HARD[case]()
    assert worst(engine.multiply(a, b, form=form), a, b) <= 24


def hardest(run, k):
    """Each `run` of terms starts with a large one that loses low(a) low(b). The others fall just
    short of the bits that the tensor cores keep, and so does the sum of every 16.
    """
    a, b = np.full((2, k), 255 / 512 * 2.0**-12, "float32"), np.full((k, 2), 2.0**-12, "float32")
    a[:, 1::16] = 255 / 128 * 2.0**-12
    a[:, ::run] = b[::run] = 1 + 2.0**-11 - 2.0**-22
    return a, b


@pytest.mark.parametrize("form", ["float16", "bfloat16"])
def test_the_worst_case_is_near_the_bound_and_within_it(engine, form):
    """The bounds are those of docs/accuracy.md."""
    slow = engine.name == "mma" or (engine.name, form) == ("stand-in", "bfloat16")
    run = {"float16": 64, "bfloat16": 32}[form] // (1 + slow)
    a, b = hardest(run, k := 256)
    keys = {"tile_m": 128, "tile_n": 128} if engine.name == "wgmma" else {}  # not one of mma.sync
    c = multiply(engine.device, engine.kernel(form=form, parts=1, **keys), a, b)
    bound = {"float16": 16 + k / 800, "bfloat16": 4}[form] + 10 * run / 16 + k / run
    assert 0.4 * run < worst(c, a, b) <= bound
    verify(Reference(problem_of(a, b), {"a": a, "b": b}, False, Arithmetic()), c, 0)


def test_truncation_costs_little(engine):
    a = np.zeros((2, 256), "float32")
    a[:, 0], a[:, 1:128] = 1, 1.999 * UNIT
    assert worst(engine.multiply(a, ones := np.ones((256, 2), "float32")), a, ones) < 32.5
    a, b = np.abs(normal(1, 40, 1024)), np.abs(normal(2, 1024, 40))
    assert -3.6 < (engine.multiply(a, b) / (a.astype(float) @ b) - 1).mean() / UNIT < 0


def test_the_stand_in_truncates_as_hopper_does(engine):
    """The hashes are of what an H200 gave."""
    if engine.name == "wgmma" or engine.device.facts.capability not in (0, 90):
        pytest.skip("for the mma engine on Hopper")
    keys = {"flush": 1} if engine.name == "stand-in" else {}
    cases = ("float16", 128, "5d0f816cad20c587"), ("bfloat16", 64, "3b772d90dbb53bec")
    for form, rows, digest in cases:
        kernel = engine.kernel(form=form, tile_m=rows, parts=1, **keys)
        c = multiply(engine.device, kernel, *HARD["positive"]())
        assert hashlib.sha256(c).hexdigest()[:16] == digest


@pytest.mark.parametrize("trans", [False, True])
def test_lone_small_elements_count_in_every_part_and_layout(engine, trans):
    a, b = lone_small_elements()
    a, b = np.hstack([normal(5, M, 352) * 0, a]), np.vstack([normal(6, 352, N), b])
    assert worst(engine.multiply(a, b, parts=2, trans_a=trans, trans_b=trans), a, b) <= 24


def softmax(deviation):
    weights = np.exp(deviation * normal(3, M, K, dtype=float))
    return (weights / weights.sum(1, keepdims=True)).astype("float32")


def with_one(value):
    a = normal(3, M, K)
    a[5, 7] = value
    return a


def rare_units():
    a = np.maximum(normal(3, M, K), 0)
    a[::7] *= np.random.default_rng(4).random((20, K)) < 0.006
    return a


REAL = {
    "softmax": lambda: softmax(4),
    "sharp softmax": lambda: softmax(16),
    "AR(1)": lambda: (0.7 ** np.abs(np.arange(M)[:, None] - np.arange(K))).astype("float32"),
    "rare units": rare_units,
    "a few ones": lambda: (np.random.default_rng(3).random((M, K)) < 0.04).astype("float32"),
    "one far above its sample": lambda: with_one(5000),
    "a NaN": lambda: with_one(np.nan),
}


@pytest.mark.parametrize("case", REAL)
def test_real_data_stays_on_the_fast_form(engine, case):
    """An ordinary row then has the same bits as it has among others like it."""
    a, ordinary, b = REAL[case](), normal(1, M, K), normal(2, K, 40)
    a[1] = ordinary[1]
    for turn in (lambda x, y: engine.multiply(x, y)), (lambda x, y: engine.multiply(y.T, x.T).T):
        c, finite = turn(a, b), np.isfinite(a).all(axis=1)
        assert np.array_equal(c[1], turn(ordinary, b)[1])
        assert worst(c[finite], a[finite], b) <= 24 and np.isnan(c[~finite]).all()


@pytest.mark.parametrize("count", [1, 16, 17])
def test_sums_of_only_lost_elements_are_made_again(engine, count):
    """Up to 16 in a tile are made one by one, and leave the others as they are."""
    a, b = normal(1, 128, K), normal(2, K, 128)
    b[:9, :count] = 0
    before = engine.multiply(a, b)
    a[70, 9:] *= 1e-13
    c = engine.multiply(a, b)
    assert worst(c, a, b) <= 24
    assert np.array_equal(c[:70], before[:70]) == (count <= 16)


@pytest.mark.parametrize("seed", range(6))
def test_any_mixture_of_scales_and_zeros(engine, seed):
    random = np.random.default_rng(seed)

    def lines(count):
        spans = random.choice([0, 10, 40], (count, 1), p=[0.8, 0.1, 0.1])
        kept = random.random((count, 200)) < random.choice([1, 0.3, 0.01], (count, 1))
        exponents = random.integers(-20, 20, (count, 1)) - spans * random.random((count, 200))
        return (random.standard_normal((count, 200)) * kept * 2**exponents).astype("float32")

    a, b = lines(30), lines(20).T
    assert worst(engine.multiply(a, b, parts=1 + seed % 2), a, b) <= 24


def test_differences_are_exact(engine):
    values = 1 + np.abs(normal(1, K, N)) / 100
    for order in 1, 2:
        a = np.diff(np.eye(K, dtype="float32"), order, axis=0)[:M]
        assert np.array_equal(engine.multiply(a, values), a.astype(float) @ values)


@pytest.mark.gpu
@pytest.mark.parametrize("case", [*HARD, "one large row"])
def test_the_float64_form_rounds_only_its_slices(case):
    a, b = (HARD | EXACT)[case]()
    c = multiply(choose_device("nvidia"), Tensor(form="float64"), a[:8], b)
    assert worst(c, a[:8], b) <= 8


def test_permutations_are_exact(engine):
    order = np.random.default_rng(0).permutation(K)
    a, permutation = binades(1, -10, 10, K, K), np.eye(K, dtype="float32")[order]
    assert np.array_equal(engine.multiply(permutation, a), a[order])
    assert np.array_equal(engine.multiply(a, permutation.T), a[:, order])
    assert np.array_equal(engine.multiply(a, np.eye(K, dtype="float32"), parts=3), a)


def counts(seed, *shape, most=3):
    return np.random.default_rng(seed).integers(0, most + 1, shape).astype("float32")


def one_large_row():
    x = counts(1, K, N)
    x[100] = 2049 + 2 * counts(2, N, most=500)
    return x.T, x


def counts_of_24_bits():
    a, b = counts(1, M, K), counts(2, K, N, most=1)
    a[:, 7] = 2**23 + 2049 + 2 * counts(3, M, most=10**6)
    return a, b


def just_below_the_limit():
    """The high halves alone come to more than 2^24, and end on an odd number."""
    a, b = np.ones((M, K), "float32"), np.ones((K, N), "float32")
    a[:, 0], b[0] = 8191, 2047
    a[:, 1] = 2**24 - 8191 * 2047 - K - counts(1, M, most=50)
    return a, b


EXACT = {
    "one large row": one_large_row,
    "with signs": lambda: [x * np.sign(normal(1, *x.shape)) for x in one_large_row()],
    "in fixed point": lambda: [x * 2.0**y for x, y in zip(one_large_row(), (-20, 7), strict=True)],
    "24 bits": counts_of_24_bits,
    "just below the limit": just_below_the_limit,
}


@pytest.mark.parametrize("case", EXACT)
def test_what_is_exact_in_float32_is_exact(engine, case):
    a, b = EXACT[case]()
    exact = a.astype(float) @ b
    assert np.array_equal(multiply(engine.device, Tiled(), a, b), exact)
    assert np.array_equal(engine.multiply(a, b), exact)
    assert np.array_equal(engine.multiply(a, b, parts=2, trans_a=True, trans_b=True), exact)


def test_one_exact_element_among_large_ones_is_exact(engine):
    a, b = counts(1, M, K, most=30_000), counts(2, K, N, most=30_000)
    a[133], b[:, 70] = one_large_row()[0][0], one_large_row()[1][:, 1]
    assert engine.multiply(a, b)[133, 70] == a[133].astype(float) @ b[:, 70] < 2**24


@pytest.mark.parametrize("form", ["float16", "bfloat16"])
def test_inf_nan_and_overflow_are_where_exact_arithmetic_has_them(engine, form):
    a, b = whole_numbers(1, 300, K), whole_numbers(2, K, N)
    a[0, 0], a[1, 5], a[130, 9], b[7, 3] = np.inf, -np.inf, np.nan, np.inf
    a[2], a[260], a[261] = 0, 0, 0
    a[2, 4], a[260, :2], a[261, 300] = np.finfo("float32").max, (2e38, -2e38), 1e-44
    with np.errstate(invalid="ignore", over="ignore"):
        expected = np.einsum("ik,kj", a.astype(float), b.astype(float)).astype("float32")
    assert np.isnan(expected).any() and np.isinf(expected).any()
    np.testing.assert_array_equal(engine.multiply(a, b, form=form), expected)


def test_each_component_takes_the_form_that_it_needs(engine):
    """One row's imaginary parts are far too small for float16, and so are two lone components."""
    a, b = (normal(x, *y) + 1j * normal(x + 2, *y) for x, y in enumerate([(130, 90), (90, 3)]))
    a[129].imag, b[:, 1].imag, a[5, 7], b[9, 2] = 1e-12 * a[129].imag, 0, 1 + 1e-11j, 2e-10 + 1j
    problem = Problem(130, 3, 90, "complex64", batch=2, bias=True, conj_a=True)
    inputs = {"a": np.stack([a, a]), "b": np.stack([b, b]), "bias": np.zeros((1, 3), a.dtype)}
    c = computed(engine.device, engine.kernel(form="float16", parts=1), problem, inputs)
    verify(Reference(problem, inputs, False, Arithmetic()), c, 0)
