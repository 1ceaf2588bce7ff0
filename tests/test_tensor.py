"""`tensor` is as safe as ordinary float32, element by element.

On an NVIDIA GPU these run both engines. On a CPU, plain OpenCL C stands in for the PTX.
"""

import hashlib
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from support import (
    ROOT,
    assert_exact,
    assert_ok,
    computed,
    load,
    multiply,
    normal,
    outcome,
    problem_of,
    whole_numbers,
)

from runner.core.kernel import Panel
from runner.core.problem import Problem
from runner.core.units import round_up
from runner.core.workspace import Workspace
from runner.launch.adapters import in_real_form
from runner.launch.tensor.kernel import PLANS, Tensor
from runner.launch.tensor.trial import require_proof
from runner.launch.tiled import Tiled
from runner.runtime.compiler import Compiler
from runner.runtime.discovery import all_devices, choose_device
from runner.verify.judge import verify
from runner.verify.reference import Reference
from runner.verify.tolerance import Arithmetic

UNIT = 2.0**-24
M, N, K = 140, 135, 330


def with_stand_in(plan):
    class StandInPlan(plan):
        def files(self):
            own = str(ROOT / "tests/kernels/stand_in.cl")
            return [own if "ptx" in x or "engine_mma" in x else x for x in super().files()]

    return StandInPlan


@dataclass(frozen=True)
class StandIn(Tensor):
    """The mma engine, with sums that are truncated for `flush` steps. Hopper's take two."""

    flush: int = 2

    def __post_init__(self):
        pass

    def plan(self, builder, problem):
        keys = {x: y for x, y in asdict(self).items() if x != "flush"}
        setting = Tensor(**keys).setting(replace(builder.device.facts, capability=80), problem)
        setting = replace(setting, flush=self.flush)
        return in_real_form(problem, with_stand_in(PLANS[setting.feed])(builder, problem, setting))


@dataclass
class Engine:
    name: str
    device: object

    def kernel(self, **keys):
        return StandIn(**keys) if self.name == "stand-in" else Tensor(self.name, **keys)

    def multiply(self, a, b, c=None, form="float16", parts=1, **keys):
        return multiply(self.device, self.kernel(form=form, parts=parts), a, b, c, **keys)


@pytest.fixture(
    params=["stand-in", *(pytest.param(x, marks=pytest.mark.gpu) for x in ("wgmma", "mma"))]
)
def engine(request):
    if request.param != "stand-in":
        device = choose_device("nvidia")
        if request.param == "wgmma" and device.facts.capability != 90:
            pytest.skip("needs Hopper")
        return Engine(request.param, device)
    roomy = [x for x in all_devices() if x.facts.kind == "cpu" and x.facts.local_memory >= 2**16]
    return Engine(request.param, roomy[0]) if roomy else pytest.skip("needs a CPU device")


def worst(c, a, b):
    """The largest error, in units of u sum(|a| |b|). Ordinary float32's bound is k."""
    a, b = a.astype(float), b.astype(float)
    return (np.abs(c - a @ b) / (UNIT * (np.abs(a) @ np.abs(b)) + 2.0**-149 * len(b))).max()


def records(engine, a):
    """What packing found in each row of A."""
    problem = problem_of(a, a.T)
    plan = engine.kernel(form="float16", parts=1).plan(Compiler(engine.device), problem)
    with closing(Workspace(engine.device, problem, lambda _: plan)) as space:
        load(space, a=a)
        scratch = space.scratch(plan.scratch(*a.shape[:1] * 2, problem.k).a)
        plan.prepare_a(space.queue, Panel(space.matrices["a"].view, scratch))
        tiles = 128 * round_up(problem.k, 32 * plan.setting.steps_per_wait) * 4
        record = [("scale", "f4"), ("stray", "i4"), ("grain", "f4"), ("bits", "i4")]
        found = np.empty(-(-len(a) // 128), [("tiles", "u1", tiles), ("records", record, 128)])
        cl.enqueue_copy(space.queue, found.view("u1"), scratch)
        return found["records"].reshape(-1)[: len(a)]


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
    c = engine.multiply(a, b, form=form)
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
    for form, digest in ("float16", "5d0f816cad20c587"), ("bfloat16", "3b772d90dbb53bec"):
        c = multiply(engine.device, engine.kernel(form=form, parts=1, **keys), *HARD["positive"]())
        assert hashlib.sha256(c).hexdigest()[:16] == digest


@pytest.mark.parametrize(("driver", "maps"), [("535.183.01", 0), ("550.54", 0), ("555.42", 1)])
def test_old_drivers_get_no_tensor_maps(driver, maps):
    facts = replace(all_devices()[0].facts, capability=90, driver=driver)
    builder = SimpleNamespace(device=SimpleNamespace(facts=facts, handle=None), build=lambda *_: 0)
    problem = Problem(4096, 4096, 4096, "float16")
    plan = TensorPlan(builder, problem, Tensor().setting(facts, problem))
    assert f"#define TMA_A {maps}\n#define TMA_B {maps}\n" in plan.program.source


@pytest.mark.parametrize("trans", [False, True])
def test_strays_are_added_back_in_every_part_and_layout(engine, trans):
    a, b = lone_small_elements()
    a, b = np.hstack([normal(5, M, 352) * 0, a]), np.vstack([normal(6, 352, N), b])
    assert worst(engine.multiply(a, b, parts=2, trans_a=trans, trans_b=trans), a, b) <= 24


def test_random_data_stays_on_the_fast_form(engine):
    a = normal(0, 2048, 4096)
    a[5, -1] = 500  # far above the sample that sets the first scale
    a[7, 1234], a[9, [5, 6]], a[11, 1:], a[13, 0] = 1e-12, 1e-12, 0, np.nan
    found = records(engine, a)
    assert list(np.flatnonzero(found["scale"] == 0)) == [9, 11, 13]
    assert found["stray"][7] == 1234
    assert records(engine, normal(1, 128, 10))["scale"].all()  # as short as a last part may be
    assert list(np.flatnonzero(records(engine, lone_small_elements()[0])["scale"] == 0)) == []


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


@pytest.mark.parametrize(
    ("dtype", "trans_a", "trans_b"),
    [
        ("float32", False, False),
        ("float32", True, True),
        ("float16", False, False),
        ("float16", True, True),
        ("float16", False, True),
        ("float64", True, False),
    ],
)
def test_edges_transposes_and_parts(engine, dtype, trans_a, trans_b):
    shapes = [(1, 1, 1, 1), (129, 260, 17, 1), (260, 132, 264, 1), (5, 131, 1001, 3)]
    shapes += [(8, 8, 640, 2), (136, 8, 99, 1)]
    if engine.device.facts.capability or (dtype, trans_a) == ("float32", False):
        shapes.append((264, 392, 600, 1))  # which the stand-in takes seconds for
    for m, n, k, parts in shapes:
        a, b, c = (whole_numbers(k, *x, dtype=dtype) for x in ((m, k), (k, n), (m, n)))
        keys = {"alpha": -0.5, "beta": 2.0, "trans_a": trans_a, "trans_b": trans_b, "parts": parts}
        expected = (-0.5 * a.astype(float) @ b + 2 * c).astype(dtype)
        for form in "float16", "bfloat16":
            assert np.array_equal(engine.multiply(a, b, c, form=form, **keys), expected), (m, n, k)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize("name", ["auto", "mma"])
def test_many_waves_of_tiles(name, dtype):
    assert_ok(kernel="tensor", kernel__engine=name, dtype=dtype, m=2900, n=3100, k=1111, beta=1)


@pytest.mark.gpu
def test_a_deep_float16_sum_passes():
    assert_ok(kernel="tensor", kernel__parts=1, dtype="float16", size=512, k=400_000, iterations=1)


@pytest.mark.gpu
@pytest.mark.parametrize("k", [16, 128, 256, 2048])
def test_the_error_is_no_larger_than_that_of_cublas(k):
    errors = [assert_ok(kernel=x, size=2048, k=k).error for x in ("tensor", "cublas")]
    assert errors[0] <= errors[1]


@pytest.mark.gpu
def test_auto_passes_over_a_tensor_kernel_that_fails_its_trial(monkeypatch, tmp_path):
    assert assert_ok(size=1024).identity.kernel == "tensor"
    monkeypatch.setenv("MATMUL_RUNNER_CACHE", str(tmp_path))
    monkeypatch.setattr(choose_device("nvidia"), "findings", {})
    monkeypatch.setattr(TensorPlan, "launches", lambda *_: [])
    assert assert_ok(size=1024).identity.kernel == "blocked"
    assert "failed its trial" in outcome(kernel="tensor", size=1024).reason


def test_a_trial_is_made_once(engine, monkeypatch, tmp_path):
    monkeypatch.setenv("MATMUL_RUNNER_CACHE", str(tmp_path))
    builder, problem = Compiler(engine.device), problem_of(normal(0, M, K), normal(0, K, N))
    plan = engine.kernel().plan(builder, problem)
    for _ in range(2):
        monkeypatch.setattr(engine.device, "findings", {})
        require_proof(builder, problem, plan)
        assert list(engine.device.findings.values()) == ["passed"]
        monkeypatch.setattr(TensorPlan, "launches", lambda *_: [])


FEATURES = {
    "bfloat16": Problem(1, 1, 1, "bfloat16", -0.5, 2, trans_b=True, batch=3, bias=True),
    "wide result": Problem(1, 1, 1, "float16", trans_a=True, batch=2, out_dtype="float32"),
    "complex64": Problem(1, 1, 1, "complex64", 2 - 1j, 1j, batch=2, bias=True, conj_a=True),
    "complex128": Problem(1, 1, 1, "complex128", 1j, 1, True, True, batch=2, conj_b=True),
}
ON_CARDS = {
    "float32": Problem(1, 1, 1, trans_a=True, batch=3, bias=True),
    "float64": Problem(1, 1, 1, "float64", batch=3, bias=True),
    "complex64 transposed": Problem(1, 1, 1, "complex64", 1, 0, True, True, conj_b=True),
    "complex128 as stored": Problem(1, 1, 1, "complex128", bias=True, conj_a=True),
}


@pytest.mark.parametrize("kind", FEATURES | ON_CARDS)
def test_batches_dtypes_and_the_bias(engine, kind):
    if kind in ON_CARDS and engine.name == "stand-in":
        pytest.skip("the stand-in is slow, and has each feature once")
    shapes = [(136, 72, 88, 1, "none"), (5, 67, 135, 2, "a"), (8, 16, 64, 1, "b")]
    shapes += [(264, 392, 600, 1, "none")] * (engine.name != "stand-in")
    for m, n, k, parts, shared in shapes:
        problem = replace((FEATURES | ON_CARDS)[kind], m=m, n=n, k=k, broadcast=shared)
        for form in ("float16", "bfloat16")[: 1 + (problem.type.bits == 32)]:
            assert_exact(engine.device, engine.kernel(form=form, parts=parts), problem)


def test_each_component_takes_the_form_that_it_needs(engine):
    """One row's imaginary parts are far too small for float16, and one element is a stray."""
    a, b = (normal(x, *y) + 1j * normal(x + 2, *y) for x, y in enumerate([(130, 90), (90, 3)]))
    a[129].imag, b[:, 1].imag, a[5, 7], b[9, 2] = 1e-12 * a[129].imag, 0, 1 + 1e-11j, 2e-10 + 1j
    problem = replace(FEATURES["complex64"], m=130, n=3, k=90, alpha=1.0, beta=0.0)
    inputs = {"a": np.stack([a, a]), "b": np.stack([b, b]), "bias": np.zeros((1, 3), a.dtype)}
    c = computed(engine.device, engine.kernel(form="float16", parts=1), problem, inputs)
    verify(Reference(problem, inputs, False, Arithmetic()), c, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("size", [8, 9])
def test_more_products_than_a_grid_has_rows(dtype, size):
    done = assert_ok(kernel="tensor", memory="resident", dtype=dtype, size=size, batch=70_000)
    assert len(done.iterations[0].commands) <= 2


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_shared_operand_is_packed_once(dtype):
    keys = {"size": 264, "batch": 8, "broadcast": "a", "memory": "streamed", "memory__panels": 4}
    done = assert_ok(kernel="tensor", kernel__parts=1, dtype=dtype, **keys)
    assert sum(x.phase == "kernel" for x in done.iterations[0].commands) == 1 + 4 * 2
