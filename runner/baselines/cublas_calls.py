"""The cuBLAS call for a problem, made directly so that none of CuPy's own work is timed."""

from collections.abc import Callable, Mapping

import cupy
import numpy as np
from cupy.cuda import runtime
from cupy_backends.cuda.libs import cublas

from runner.core.errors import Unsupported
from runner.core.problem import LONGEST_SIDE, Problem

# Sums in float32 may not be cut short to float16, as they otherwise may be when k is split.
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16


def version() -> int:
    return int(cublas.getVersion(cupy.cuda.device.get_cublas_handle()))


def require_supported(problem: Problem) -> None:
    plain = (problem.alpha, problem.beta) == (1, 0) and problem.dtype != "float16"
    if problem.op == "asum" and not (plain and problem.k <= LONGEST_SIDE):
        raise Unsupported(
            "cuBLAS's asum takes no float16, alpha, beta, or more than 2^31 elements: "
            "use kernel=auto"
        )


def configure(problem: Problem) -> None:
    handle = cupy.cuda.device.get_cublas_handle()
    # The default math mode keeps float32 whole: TF32 and emulation each need a mode of their own.
    cublas.setMathMode(handle, cublas.CUBLAS_DEFAULT_MATH | _DISALLOW_REDUCED_PRECISION_REDUCTION)
    on_device = problem.op == "asum"  # which is where its result goes
    modes = cublas.CUBLAS_POINTER_MODE_HOST, cublas.CUBLAS_POINTER_MODE_DEVICE
    cublas.setPointerMode(handle, modes[on_device])


def bind(
    problem: Problem, pointers: Mapping[str, int], rows: slice, columns: slice
) -> Callable[[], None]:
    """A function that enqueues the product for a part of C on the current stream.

    cuBLAS stores by columns, so it sees each matrix transposed and computes C' = B' A'.
    """
    handle = cupy.cuda.device.get_cublas_handle()
    letter = {"float32": "s", "float64": "d", "float16": None}[problem.dtype]
    if problem.op == "asum":
        asum = getattr(cublas, f"{letter}asum")
        return lambda: asum(handle, problem.k, pointers["a"], 1, pointers["c"])

    corners = {"a": (rows.start, 0), "b": (0, columns.start), "c": (rows.start, columns.start)}
    a, b, c = (pointers[name] + problem.offset(name, *corners[name]) for name in "abc")
    stride_a, stride_b, stride_c = (problem.shape(name)[1] for name in "abc")
    m, n, k = rows.stop - rows.start, columns.stop - columns.start, problem.k
    alpha, beta = (np.array(x, problem.sum_dtype) for x in (problem.alpha, problem.beta))
    if problem.op == "gemv" and letter:
        shape = (0, m, k) if problem.trans_a else (1, k, m)
        gemv = getattr(cublas, f"{letter}gemv")
        return lambda: gemv(
            handle, *shape, alpha.ctypes.data, a, stride_a, b, 1, beta.ctypes.data, c, 1
        )

    sides = int(problem.trans_b), int(problem.trans_a), n, m, k
    if letter:
        operands, gemm = (b, stride_b, a, stride_a), getattr(cublas, f"{letter}gemm")
        return lambda: gemm(
            handle, *sides, alpha.ctypes.data, *operands, beta.ctypes.data, c, stride_c
        )
    half = runtime.CUDA_R_16F
    typed = b, half, stride_b, a, half, stride_a
    method = cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT
    return lambda: cublas.gemmEx(
        handle, *sides, alpha.ctypes.data, *typed, beta.ctypes.data, c, half, stride_c, *method
    )
