"""`runner.matmul` for NumPy arrays."""

from typing import Any

import numpy as np

from runner.api.choice import Choice
from runner.api.operands import check_out, describe
from runner.api.pool import Pool
from runner.api.recycling import result_array
from runner.core.discovery import choose_devices
from runner.core.errors import BadInput
from runner.core.problem import Array, Problem
from runner.launch.compiler import Compiler
from runner.measure.shared import opencl_subject


def multiply_on_host(
    pool: Pool[Any], choice: Choice, a: Array, b: Array, out: Any, alpha: float, beta: float
) -> Any:
    # A matrix that is stored by columns is the transpose of one that is stored by rows.
    transposed = _by_columns(a), _by_columns(b)
    problem, shape = describe((a.shape, b.shape), (a.dtype, b.dtype), transposed, alpha, beta)
    m, n, k, dtype = problem.m, problem.n, problem.k, problem.dtype
    if out is not None and not (
        isinstance(out, np.ndarray) and out.flags.writeable and out.dtype.kind == "f"
    ):
        raise BadInput("out must be a writable NumPy array of floats")
    check_out(out, problem, shape)

    direct = out is not None and out.dtype == dtype
    direct = direct and not (np.may_share_memory(out, a) or np.may_share_memory(out, b))
    c = np.asarray(out).reshape(m, n) if direct else result_array((m, n), dtype)
    inputs = {
        "a": (a.T if transposed[0] else a.reshape(m, k)).astype(dtype, copy=False),
        "b": (b.T if transposed[1] else b.reshape(k, n)).astype(dtype, copy=False),
    }
    if beta:
        inputs["c"] = np.asarray(out).reshape(m, n).astype(dtype, copy=False)
    if m and n and k:
        _compute(pool, choice, problem, inputs, c)
    else:
        c[:] = beta * inputs["c"] if beta else 0
    if out is None:
        return c.reshape(shape) if shape else c[0, 0]
    if not direct:
        np.copyto(out, c.reshape(shape))
    return out


def _by_columns(array: Array) -> bool:
    return (
        array.ndim == 2
        and not array.flags.c_contiguous
        and abs(array.strides[0]) < abs(array.strides[1])
    )


def _compute(
    pool: Pool[Any], choice: Choice, problem: Problem, inputs: dict[str, Array], c: Array
) -> None:
    subject = pool.take((choice, problem))
    opened = subject is not None
    if subject is None:
        pool.trim(room=2 * sum(map(problem.nbytes, problem.operands)))
        compilers = [
            Compiler(device.untimed, choice.cache, choice.tuned)
            for device in choose_devices(choice.device)
        ]
        subject = opencl_subject(compilers, problem, choice.kernel, choice.memory, "numpy")
    try:
        if not opened:
            subject.open()
        subject.run(inputs, c)
    except BaseException:
        subject.close()
        raise
    pool.put((choice, problem), subject)
