"""Every member of `tensor`'s family is right at its edges, and the choice among them is sound."""

import itertools
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import (
    assert_exact,
    assert_ok,
    load,
    normal,
    outcome,
    problem_of,
    result,
    whole_numbers,
    workspace,
)

import runner
from runner.core.errors import Unsupported
from runner.core.kernel import Kernel
from runner.core.problem import Problem
from runner.launch.adapters import in_real_form
from runner.launch.tensor.choice import members
from runner.launch.tensor.kernel import PLANS, Tensor
from runner.launch.tensor.plan import TensorPlan
from runner.launch.tensor.setting import Setting
from runner.launch.tensor.trial import require_proof
from runner.runtime.compiler import Compiler
from runner.runtime.discovery import all_devices, choose_device

M, N, K = 140, 135, 330
H100 = replace(
    all_devices()[0].facts, name="H100", capability=90, driver="580.1", compute_units=132
)
KINDS = {32: ("float32", "complex64"), 16: ("float16", "bfloat16"), 64: ("float64", "complex128")}
FAMILY = [
    (bits, member)
    for bits, engine in itertools.product(KINDS, ("wgmma", "mma"))
    for member, _ in members(H100, Problem(1, 1, 1, KINDS[bits][0]), engine)
]
LAYOUTS = list(itertools.product((False, True), repeat=2))


@dataclass(frozen=True)
class Member(Kernel):
    setting: Setting

    def plan(self, builder, problem):
        return in_real_form(problem, PLANS[self.setting.feed](builder, problem, self.setting))


def skipping(plan, program, c, depth, *arguments):
    """In the place of a launch, one that makes a single element."""
    return program.launch(
        "multiply", (plan.setting.group, 1), (plan.setting.group, 1), 1, 1, *arguments[2:]
    )


@pytest.fixture
def hopper():
    device = choose_device("nvidia")
    return device if device.facts.capability == 90 else pytest.skip("needs Hopper")


@pytest.mark.gpu
@pytest.mark.parametrize("number", range(len(FAMILY)))
def test_each_member(hopper, number):
    """Each takes two layouts: aligned with split-k, and ragged with its other dtype."""
    bits, member = FAMILY[number]
    first, second = KINDS[bits] if bits == 16 or member.takes_complex else KINDS[bits][:1] * 2
    aligned = Problem(408, 296, 1608, first, 2, 0, *LAYOUTS[number % 4], batch=2, bias=True)
    ragged = Problem(267, 531, 333, second, -0.5, 2, *LAYOUTS[~number % 4], batch=3)
    for problem, parts in (aligned, 3), (replace(aligned, m=8, n=16, beta=1), 3), (ragged, 1):
        assert_exact(hopper, Member(replace(member, parts=parts)), problem)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize("feed", ["auto", "tma"])
def test_a_persistent_work_group_does_not_overtake_itself(hopper, dtype, feed):
    """With short tiles, the producer always waits to refill a slot that is still being read."""
    for n, k in (8192, 64), (64, 512):
        a, b = whole_numbers(1, 8192, k, dtype=dtype), whole_numbers(2, k, n, dtype=dtype)
        expected = a.astype("float32") @ b.astype("float32")
        for _ in range(3):
            found = runner.matmul(a, b, kernel="tensor", kernel__feed=feed, memory="pinned")
            assert np.array_equal(found, expected)


@pytest.mark.parametrize("parts", [2, 17, 300])
def test_split_k_needs_no_clean_memory_and_gives_the_same_every_time(engine, parts):
    a, b = normal(1, 3, 20_000, dtype="float16"), normal(2, 20_000, 5, dtype="float16")
    problem = replace(problem_of(a, b), out_dtype="float32")
    kernel, found = engine.kernel(feed="direct", tile_m=16, parts=parts), []
    with closing(workspace(engine.device, kernel, problem)) as space:
        load(space, a=a, b=b)  # which fills the scratch memory with NaN
        for _ in range(3):
            space.overwrite_results()
            assert len(space.compute()) == 1
            found.append(result(space))
    np.testing.assert_allclose(found[0], a.astype(float) @ b, atol=2e-3)
    for again in found[1:]:
        np.testing.assert_array_equal(again, found[0])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "complex128"])
@pytest.mark.parametrize("rows", [64, 1024])
def test_a_view_that_the_tma_cannot_read(hopper, dtype, rows):
    """A narrow product has no room for a copy of it, and a wide one has."""
    torch = pytest.importorskip("torch")
    a, b = (
        torch.randint(-2, 3, (1024, 1033), device="cuda").to(getattr(torch, dtype)) for _ in "ab"
    )
    for x, y in (a[:rows, 1:1025], b[:, :1024]), (a[:rows, :1024].contiguous(), b[:, 3:1027].T):
        wide = torch.complex128
        expected = (x.to(wide) @ y.to(wide)).real.to(x.dtype)
        assert torch.equal(runner.matmul(x, y, kernel="tensor", kernel__feed="tma"), expected)


@pytest.mark.parametrize(
    ("problem", "feed"),
    [
        (Problem(4096, 4096, 4096), "packed"),
        (Problem(4096, 4096, 4096, "bfloat16"), "tma"),
        (Problem(4096, 4096, 4096, "float64"), "tma"),
        (Problem(8, 14336, 4096, trans_b=True), "direct"),
        (Problem(512, 512, 64, batch=192), "tma"),
    ],
)
def test_only_a_large_product_is_packed(problem, feed):
    assert Tensor().setting(H100, problem).feed == feed


def test_a_deep_product_fills_the_card():
    setting = Tensor().setting(H100, Problem(64, 64, 1_000_000))
    assert 120 <= setting.tiles(64, 64) * setting.parts <= 800


def test_the_keys_pick_a_member():
    setting = Tensor(form="bfloat16", tile_n=48, parts=5, band=3).setting(H100, Problem(9, 9, 999))
    assert (setting.form, setting.sides[1], setting.parts, setting.band) == ("bfloat16", 48, 5, 3)
    with pytest.raises(Unsupported, match=r"no tile for float64 with kernel\.feed=packed: leave"):
        Tensor(feed="packed").setting(H100, Problem(9, 9, 9, "float64"))


def test_other_cards_and_drivers_get_what_they_can_run():
    skinny = Problem(8, 4096, 4096)
    assert Tensor().setting(H100, skinny).form == "float64"
    assert Tensor().setting(replace(H100, name="H20"), skinny).form == "bfloat16"
    for driver in "535.183.01", "575.57":
        assert Tensor().setting(replace(H100, driver=driver), skinny).engine == "mma"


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
        shapes.append((264, 392, 600, 1))
    else:  # the stand-in takes seconds for each build, so it has one ragged and one aligned shape
        shapes = shapes[3:5]
    for m, n, k, parts in shapes:
        a, b, c = (whole_numbers(k, *x, dtype=dtype) for x in ((m, k), (k, n), (m, n)))
        keys = {"alpha": -0.5, "beta": 2.0, "trans_a": trans_a, "trans_b": trans_b, "parts": parts}
        expected = (-0.5 * a.astype(float) @ b + 2 * c).astype(dtype)
        for form in ("float16", "bfloat16")[: 1 + (dtype == "float32")]:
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
    monkeypatch.setattr(TensorPlan, "_launch", skipping)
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
        monkeypatch.setattr(TensorPlan, "_launch", skipping)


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


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("size", [8, 9])
def test_more_products_than_a_grid_has_rows(dtype, size):
    done = assert_ok(kernel="tensor", memory="resident", dtype=dtype, size=size, batch=70_000)
    assert len(done.iterations[0].commands) <= 2


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "feed"), [("float32", "packed"), ("bfloat16", "tma")])
def test_a_shared_operand_is_prepared_once(dtype, feed):
    keys = {"size": 263, "batch": 8, "broadcast": "a", "memory": "streamed", "memory__panels": 4}
    done = assert_ok(kernel="tensor", kernel__feed=feed, dtype=dtype, **keys)
    assert sum(x.phase == "kernel" for x in done.iterations[0].commands) == 1 + 4 * 2
