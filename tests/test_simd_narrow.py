"""`simd` on products with a narrow side. Each plan is a build, so a few have every feature."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_exact, multiply, normal, whole_numbers
from test_kernels import usable

from runner.core.problem import Problem
from runner.launch.reduce import Reduce
from runner.launch.simd import Simd
from runner.runtime.compiler import Compiler

EVERYTHING = {"alpha": 2 - 1j, "beta": 0.5j, "batch": 3, "bias": True}
# With the form that each takes. In the last two, C is the transpose of what the kernel sums.
CASES = {
    "tall": ("tall", Problem(2100, 35, 1100, alpha=2.0, beta=-0.5)),
    "wide": ("wide", Problem(19, 333, 2200, "bfloat16", trans_a=True, batch=2, bias=True)),
    "flipped tall": (
        "tall",
        Problem(2, 150, 301, "complex128", trans_b=True, conj_a=True, **EVERYTHING),
    ),
    "flipped wide": (
        "wide",
        Problem(150, 5, 301, "complex64", trans_a=True, conj_b=True, **EVERYTHING),
    ),
}


@pytest.fixture
def cpu(device, monkeypatch):
    """With more threads than tiles in some products, on any machine."""
    if not device.facts.items_are_threads:
        pytest.skip("simd is for CPUs")
    monkeypatch.setattr(device, "facts", replace(device.facts, compute_units=3))
    return device


def smaller(problem, count):
    """Itself, the least, and some with seeded sides."""
    random = np.random.default_rng(0)
    yield from (problem, replace(problem, m=1, n=1, k=1))
    for _ in range(count):
        sides = {x: int(random.integers(1, getattr(problem, x) + 1)) for x in "mnk"}
        shared = str(random.choice(["none", "a", "b"])) if problem.batch > 1 else "none"
        yield replace(problem, **sides, broadcast=shared)


def assert_serves_smaller_problems(device, plan, problem):
    """`matmul` gives them all the scratch memory of the largest."""
    for own in smaller(problem, 6):
        assert plan.scratch_for(own).c <= plan.scratch_for(problem).c
        assert_exact(device, SimpleNamespace(plan=lambda *_: plan), own)


@pytest.mark.parametrize("case", CASES)
def test_a_plan_is_exact_on_its_problem_and_on_smaller_ones(cpu, case):
    form, problem = CASES[case]
    usable(cpu, "simd", problem.type.component.name)
    plan = Simd().plan(Compiler(cpu), problem)
    assert plan.params["form"] == form
    assert_serves_smaller_problems(cpu, plan, problem)


DEEP = Problem(3, 70, 100_003, alpha=-0.5, beta=2.0)


def test_threads_share_k_where_the_tiles_are_too_few(cpu):
    plan = Simd().plan(Compiler(cpu), DEEP)
    assert plan.params["parts"] == 3
    assert_serves_smaller_problems(cpu, plan, DEEP)


@pytest.mark.parametrize(("kernel", "m"), [(Simd(), DEEP.m), (Reduce(), 1)])
def test_deep_sums_are_accurate_and_the_same_in_each_run(cpu, kernel, m):
    """One term after another, the error would be 5e-6."""
    a, b = normal(0, m, DEEP.k), normal(1, DEEP.k, DEEP.n)
    first, second = (multiply(cpu, kernel, a, b) for _ in range(2))
    exact = a.astype(float) @ b
    assert np.linalg.norm(first - exact) < 3e-7 * np.linalg.norm(exact)
    assert np.array_equal(first, second)


def test_padding_does_not_spread_infinity(cpu):
    """The last group of k and the last panel of columns are filled with zeros."""
    problem = CASES["tall"][1]
    a, b = whole_numbers(0, problem.m, problem.k - 1), np.ones((problem.k - 1, problem.n), "f4")
    expected = a @ b
    a[7, -1] = a[9, 0] = expected[7] = expected[9] = np.inf
    np.testing.assert_array_equal(multiply(cpu, Simd(), a, b), expected)


def test_keys_of_the_users_own_ask_for_the_packed_form(cpu):
    plan = Simd(block_n=48, block_k=40).plan(Compiler(cpu), CASES["tall"][1])
    assert "form" not in plan.params and plan.params["block_k"] == 40
