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


def bind(problem: Problem, pointers: Mapping[str, int]) -> Callable[[], None]:
    """A function that enqueues the product on the current stream.

    cuBLAS stores by columns, so it sees each matrix transposed and computes C' = B' A'.
    """
    handle = cupy.cuda.device.get_cublas_handle()
    # The default math mode keeps float32 whole: TF32 and emulation each need a mode of their own.
    cublas.setMathMode(handle, cublas.CUBLAS_DEFAULT_MATH | _DISALLOW_REDUCED_PRECISION_REDUCTION)
    letter = {"float32": "s", "float64": "d", "float16": None}[problem.dtype]
    a, c = pointers["a"], pointers["c"]
    if problem.op == "asum":
        cublas.setPointerMode(handle, cublas.CUBLAS_POINTER_MODE_DEVICE)
        return lambda: getattr(cublas, f"{letter}asum")(handle, problem.k, a, 1, c)

    cublas.setPointerMode(handle, cublas.CUBLAS_POINTER_MODE_HOST)
    alpha, beta = (np.array(x, problem.sum_dtype) for x in (problem.alpha, problem.beta))
    b, (rows_a, stride_a), stride_b = pointers["b"], problem.shape("a"), problem.shape("b")[1]
    if problem.op == "gemv" and letter:
        shape = int(not problem.trans_a), stride_a, rows_a
        return lambda: getattr(cublas, f"{letter}gemv")(
            handle, *shape, alpha.ctypes.data, a, stride_a, b, 1, beta.ctypes.data, c, 1
        )

    sides = int(problem.trans_b), int(problem.trans_a), problem.n, problem.m, problem.k
    if letter:
        operands = b, stride_b, a, stride_a
        return lambda: getattr(cublas, f"{letter}gemm")(
            handle, *sides, alpha.ctypes.data, *operands, beta.ctypes.data, c, problem.n
        )
    half = runtime.CUDA_R_16F
    typed = b, half, stride_b, a, half, stride_a
    method = cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT
    return lambda: cublas.gemmEx(
        handle, *sides, alpha.ctypes.data, *typed, beta.ctypes.data, c, half, problem.n, *method
    )
