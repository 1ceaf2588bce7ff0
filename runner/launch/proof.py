"""A trial on a small product, for kernels that lean on what a driver does not promise."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from runner.core.problem import Array, Problem
from runner.host import blas
from runner.runtime import cache
from runner.runtime.compiler import fingerprint
from runner.runtime.device import Device

_PASSED = "passed"
TRIAL_SIDES = 296, 264, 600  # m, n and k: ragged, and deep enough to go round the ring


def failure_of(device: Device, about: Iterable[object], trial: Callable[[], str]) -> str | None:
    """A pass is remembered on disk for this driver and subject; a failure, in this process."""
    key = fingerprint(device, *about)
    if key not in device.findings:
        passed = cache.get("proofs", key)
        device.findings[key] = _PASSED if passed else trial()
        if not passed and device.findings[key] == _PASSED:
            cache.put("proofs", key, cache.Entry({}))
    return None if device.findings[key] == _PASSED else device.findings[key]


def trial_operands(problem: Problem) -> dict[str, Array]:
    """With a sparse row, which `tensor` works out apart. No sum cancels, however few there are."""
    random, stored = np.random.default_rng(0), {}
    for name in problem.operands:
        dtype, (*rest, columns) = problem.type_of(name), problem.shape(name)
        values = random.standard_normal((*rest, columns * dtype.components))
        values = values if problem.n >= TRIAL_SIDES[1] else np.abs(values) + 0.5
        stored[name] = values.astype(dtype.component.stored).view(dtype.stored)
    if problem.m > 1:
        problem.oriented("a", stored["a"])[..., -1, 1:] = 0
    return stored


def outcome(problem: Problem, stored: Mapping[str, Array]) -> str:
    exact = np.complex128 if problem.type.is_complex else np.float64
    wide = {name: problem.oriented(name, values.astype(exact)) for name, values in stored.items()}
    a, b = (wide[name].conj() if problem.conjugated(name) else wide[name] for name in "ab")
    with blas.one_thread():
        expected = a @ b + wide.get("bias", 0)
    error = np.abs(wide["c"] - expected).max(axis=-1) / np.abs(expected).max(axis=-1)
    limit = 64 * problem.type.sums.roundoff + 2 * problem.type_of("c").roundoff
    return _PASSED if (error <= limit).all() else f"an error of {error.max():.1e}"
