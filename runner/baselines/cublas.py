"""`kernel=cublas`: NVIDIA's BLAS through CuPy, which is imported only when it is asked for."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.core.errors import Unsupported
from runner.core.problem import Problem
from runner.core.subject import Baseline, Subject

_STRATEGIES = ("plain", "pinned", "streamed", "resident")


@dataclass(frozen=True)
class Cublas(Baseline):
    def subject(
        self,
        problem: Problem,
        memory: str,
        memory_params: Mapping[str, Any],
        host: str,
        device: str,
    ) -> Subject:
        if memory == "auto":
            memory = "pinned" if host == "native" else "plain"
        if memory not in _STRATEGIES:
            raise Unsupported(f"kernel=cublas has no memory={memory}: use {', '.join(_STRATEGIES)}")
        if memory_params.get("budget_mb"):
            raise Unsupported("kernel=cublas keeps to no budget: leave out memory.budget_mb")
        try:
            importlib.import_module("cupy").cuda.runtime.getDeviceCount()
        except (ImportError, RuntimeError):
            raise Unsupported(
                'kernel=cublas needs an NVIDIA GPU and the cuda extra: pip install ".[cuda]"'
            ) from None
        from runner.baselines.cuda_subject import CudaSubject

        return CudaSubject(problem, memory, host, device, memory_params.get("panels"))
