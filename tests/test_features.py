"""Batches, bfloat16, complex numbers, out_dtype and the bias, against exact answers."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import (
    QUICK,
    ROOT,
    STRATEGIES,
    assert_exact,
    assert_ok,
    command,
    exact_case,
    outcome,
    result,
    rows,
    workspace,
)
from test_kernels import usable
from test_streaming import commands

from runner.core.kernel import Panel
from runner.core.problem import Problem
from runner.launch.blocked import Blocked
from runner.launch.naive import Naive
from runner.launch.planning import plan_for
from runner.launch.reduce import Reduce
from runner.launch.simd import Simd
from runner.launch.tiled import Ppt, Tiled
from runner.runtime.compiler import Compiler
from runner.runtime.discovery import all_devices

KERNELS = {
    "naive": Naive(),
    "tiled": Tiled(),
    "ppt": Ppt(tile=4, ppt=2),
    "blocked": Blocked(16, 32, 8, 4, 4, 2, parts=2),
    "simd": Simd(width=4, rows=3, vectors=2, block_n=24, block_k=37),
    "simd in place": Simd(width=4, rows=3, vectors=2),
    "reduce": Reduce(parts=2),
}
# Each is one build, so together they have every feature in few.
KINDS = {
    "bfloat16": Problem(1, 1, 1, "bfloat16", trans_b=True, batch=3, bias=True),
    "wide result": Problem(1, 1, 1, "float16", trans_a=True, batch=2, out_dtype="float32"),
    "complex64": Problem(1, 1, 1, "complex64", batch=2, bias=True, conj_a=True),
    "complex128": Problem(1, 1, 1, "complex128", 1, 0, True, True, batch=2, conj_b=True),
}
CONSTANT_B = "--config-dir", ROOT / "docs/examples/plugins", "memory=constant_b"
sides = st.integers(1, 40)
factors = st.sampled_from([0.0, 1.0, -0.5, 2 - 1j, 0.5j])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", KERNELS)
@given(
    m=sides,
    n=sides,
    k=sides,
    alpha=factors,
    beta=factors,
    broadcast=st.sampled_from(["none", "a", "b"]),
)
@example(m=37, n=39, k=77, alpha=2 - 1j, beta=0.5j, broadcast="none")
@example(m=9, n=7, k=21, alpha=1.0, beta=0.0, broadcast="b")
def test_every_kernel(device, name, kind, m, n, k, alpha, beta, broadcast):
    problem = KINDS[kind]
    usable(device, name, problem.type.component.name)
    if not problem.type.is_complex:
        alpha, beta = alpha.real, beta.real
    if name == "blocked":  # each mixture of alignments is another build
        m, n, k = m | 1, n | 1, k | 1
    if name == "reduce":  # and so is each side that the vector is on
        m, n = (1, n + 1) if problem.bias else (m, 1)
    if name == "simd in place":
        n, k = max(n, 4), min(k, 20)
    keys = {"alpha": alpha, "beta": beta, "broadcast": broadcast}
    assert_exact(device, KERNELS[name], replace(problem, m=m, n=n, k=k, **keys))


@pytest.mark.parametrize("dtype", ["bfloat16", "complex64"])
def test_whole_vectors_in_the_epilogue_and_with_a_vector(device, dtype):
    problem = Problem(20, 24, 16, dtype, 2, -1, batch=2, bias=True, conj_a=True, conj_b=True)
    assert_exact(device, Blocked(16, 32, 8, 4, 4, 1, parts=1), problem)
    for trans_a in False, True:
        assert_exact(device, Reduce(parts=1), replace(problem, m=136, n=1, k=72, trans_a=trans_a))


def test_bfloat16_is_rounded_to_nearest_even_and_keeps_nan(device):
    """Of ties, of the largest float, and of a NaN whose bits would carry."""
    bits = [0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7FFFFFFF, 0xFF800000]
    problem = Problem(4, 4, 4, "bfloat16")
    with closing(workspace(device, Blocked(16, 32, 8, 4, 4, 1, parts=1), problem)) as space:
        matrices = space.allocate()
        for name in "ab":
            matrices[name].write(np.eye(4, dtype="bfloat16")).wait()
        for alpha in np.array(bits, "u4").view("f4"):
            panels = (Panel(matrices[name].view) for name in "abc")
            space.plan.multiply(space.queue, *panels, float(alpha), 0.0)
            with np.errstate(all="ignore"):
                np.testing.assert_equal(float(result(space)[0, 0]), float(alpha.astype("bfloat16")))


@pytest.mark.parametrize("kernel", ["tiled", "simd"])
def test_a_plan_serves_any_alpha_and_beta(device, kernel):
    problem = replace(KINDS["complex64"], m=9, n=20, k=11, alpha=0.0)
    plan = plan_for(Compiler(device), problem, kernel, lambda: KERNELS[kernel], {})
    for alpha, beta in (0.0, 1j), (2.0, 0.0), (1j, -1.0), (0.0, 0.0):
        own = replace(problem, alpha=alpha, beta=beta)
        assert_exact(device, SimpleNamespace(plan=lambda *_: plan), own)


def small_imaginary_parts():
    random = np.random.default_rng(0)
    for name, shape in ("a", (140, 300)), ("b", (300, 150)):
        parts = random.standard_normal((2, *shape))
        np.save(f"{name}.npy", (parts[0] + 1e-9j * parts[1]).astype("complex64"))
    return {"input__a": "a.npy", "input__b": "b.npy", "save": "c.npy"}


@pytest.mark.parametrize("kernel", ["auto", pytest.param("tensor", marks=pytest.mark.gpu)])
def test_each_component_keeps_its_own_accuracy(kernel):
    assert_ok(kernel=kernel, **small_imaginary_parts())
    exact = np.load("a.npy").astype(complex) @ np.load("b.npy")
    assert np.linalg.norm((np.load("c.npy") - exact).imag) < 1e-6 * np.linalg.norm(exact.imag)


EVERYTHING = {"dtype": "complex64", "bias": True, "conj_a": True, "alpha": "1-2j", "beta": "0.5j"}


@pytest.mark.parametrize("host", ["native", "numpy"])
@pytest.mark.parametrize("memory", STRATEGIES)
def test_every_strategy(device, memory, host):
    keys = {"kernel": "tiled", "memory": memory, "host": host, "m": 20, "n": 30, "k": 10}
    assert_ok(device, **keys, **EVERYTHING, batch=3, broadcast="a")
    assert_ok(device, **keys, dtype="bfloat16", trans_b=True, batch=2, bias=True)


def test_a_strategy_of_an_earlier_release_takes_them_too():
    done = command(*CONSTANT_B, "kernel=tiled", "size=9", "batch=3", "bias=true", *QUICK)
    assert (done.returncode, rows()[0]["batch"]) == (0, "3"), done.stdout


@pytest.mark.skipif(len(all_devices()) < 2, reason="needs two devices")
@pytest.mark.parametrize("host", ["native", "numpy"])
@pytest.mark.parametrize(
    ("keys", "side"),
    [
        ({"batch": 40, "size": 9}, "batch"),
        ({"batch": 17, "size": 20, "broadcast": "b"}, "batch"),
        ({"batch": 3, "m": 150, "n": 9, "k": 9}, "m"),
        ({"batch": 3, "m": 9, "n": 150, "k": 9, "broadcast": "a"}, "n"),
    ],
    ids=str,
)
def test_several_devices(keys, side, host):
    done = assert_ok("[0,1]", kernel="tiled", host=host, **EVERYTHING, **keys)
    assert done.identity.params["side"] == side


@pytest.mark.parametrize("kernel", ["auto", "naive", "reduce"])
def test_a_batch_takes_no_more_launches_than_one_product(device, kernel):
    keys = {"kernel": kernel, "memory": "plain", "m": 4, "k": 4, "n": 1 + 3 * (kernel != "reduce")}
    done = assert_ok(device, **keys, batch=100_000)
    assert [x.phase for x in done.iterations[0].commands] == [*["upload"] * 2, "kernel", "download"]


@pytest.mark.parametrize("budget", [None, 0.4])
@pytest.mark.parametrize("shared", ["a", "b"])
def test_streamed_overlaps_across_a_batch_and_moves_a_shared_operand_once(device, shared, budget):
    keys = {"memory": "streamed", "memory__panels": 4, "memory__budget_mb": budget}
    done = assert_ok(device, kernel="tiled", **keys, size=32, batch=101, broadcast=shared)
    assert sum(x.bytes for x in commands(done, "upload")) == 102 * 4 * 32 * 32
    assert len(commands(done, "kernel")) == (5 if budget else 4)
    assert len({x.queue for x in done.iterations[0].commands}) == 3


@pytest.mark.parametrize("kind", ["bfloat16", "complex64"])
@given(
    sizes=st.tuples(*[st.sampled_from([1, 30, 257])] * 3, st.sampled_from([2, 5])),
    budget=st.sampled_from([0.15, 0.5, 4]),
    broadcast=st.sampled_from(["none", "a", "b"]),
    host=st.sampled_from(["native", "numpy"]),
)
@example(sizes=(3, 5, 30_001, 2), budget=0.15, broadcast="b", host="native")
@example(sizes=(600, 30, 3, 2), budget=4, broadcast="none", host="numpy")
def test_any_batch_within_any_budget(
    device, allocations, monkeypatch, kind, sizes, budget, broadcast, host
):
    m, n, k, batch = sizes
    problem = replace(KINDS[kind], m=m, n=n, k=k, batch=batch, broadcast=broadcast, beta=2.0)
    inputs, expected = exact_case(problem)
    for name, values in inputs.items():
        np.save(f"{name}.npy", values)
    # As on a card, threads then stage ordinary arrays.
    monkeypatch.setattr(device, "facts", replace(device.facts, shares_memory=False))
    keys = {f"input__{name}": f"{name}.npy" for name in inputs} | {"host": host, "beta": 2}
    keys |= {"trans_b": problem.trans_b, "conj_a": problem.conj_a, "memory__panels": 4}
    allocations.clear()
    assert_ok(
        device, kernel="tiled", memory="streamed", memory__budget_mb=budget, save="out.npy", **keys
    )
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert 0 < sum(allocations) <= budget * 2**20 + 64  # a first job also tries the device's clock


FILE = {"kernel": "file", "kernel.path": f"{ROOT}/docs/examples/tiles.cl"}
PLUG_IN = {"kernel": "faulty", "kernel.fault": "none"}


@pytest.mark.parametrize("memory", ["plain", "svm", "streamed"])
@pytest.mark.parametrize("kernel", [FILE, PLUG_IN], ids=["file", "plug-in"])
def test_a_kernel_that_knows_no_batches_is_looped_over(device, kernel, memory):
    keys = kernel | {"memory": memory} | ({"memory.panels": 2} if memory == "streamed" else {})
    for size, shared in (32, "none"), (33, "a"), (32, "b"):
        done = assert_ok(device, **keys, size=size, batch=5, broadcast=shared)
        assert len(commands(done, "kernel")) == 5 or (kernel, size) == (FILE, 33)


@pytest.mark.parametrize(
    ("keys", "feature"),
    [
        ({"bias": True}, "bias"),
        ({"dtype": "complex64"}, "complex64"),
        ({"dtype": "bfloat16"}, "bfloat16"),
    ],
)
def test_what_a_plug_in_does_not_know_is_skipped(keys, feature):
    done = outcome(**PLUG_IN, size=8, **keys)
    assert (done.status, f"takes no {feature}:" in done.reason) == ("skipped", True)


def test_asum_of_bfloat16(device):
    for kernel in "naive", "reduce":
        keys = {"op": "asum", "size": 70_001, "dtype": "bfloat16", "input__a": -1.5}
        assert_ok(device, kernel=kernel, **keys, save="sum.npy")
        assert np.load("sum.npy") == 105_001.5


@pytest.mark.parametrize("kind", ["float32", "bfloat16", "complex64"])
def test_blocked_takes_many_small_products_in_a_work_group(device, kind):
    problem = KINDS.get(kind, Problem(1, 1, 1, alpha=2, beta=-1, trans_a=True))
    for m, n, k in [(7, 21, 5), (1, 3, 63)] if kind in KINDS else [(8, 12, 4), (20, 4, 64)]:
        small = replace(problem, m=m, n=n, k=k, batch=45, broadcast="a" if m == 1 else "none")
        assert Blocked().plan(Compiler(device), small).params["small"]
        assert_exact(device, Blocked(), small)
