"""`kernel=cublas`: NVIDIA's BLAS through CuPy, which is imported only when it is asked for."""

import importlib
from dataclasses import dataclass

from runner.core.errors import Unsupported
from runner.core.problem import Problem
from runner.core.subject import Baseline, Subject

_STRATEGIES = ("plain", "pinned", "resident")


@dataclass(frozen=True)
class Cublas(Baseline):
    def subject(self, problem: Problem, memory: str, host: str, device: str) -> Subject:
        if memory == "auto":
            memory = "pinned" if host == "native" else "plain"
        if memory not in _STRATEGIES:
            raise Unsupported(f"kernel=cublas has no memory={memory}: use {', '.join(_STRATEGIES)}")
        try:
            importlib.import_module("cupy").cuda.runtime.getDeviceCount()
        except (ImportError, RuntimeError):
            raise Unsupported(
                'kernel=cublas needs an NVIDIA GPU and the cuda extra: pip install ".[cuda]"'
            ) from None
        from runner.baselines.cuda_subject import CudaSubject

        return CudaSubject(problem, memory, host, device)
