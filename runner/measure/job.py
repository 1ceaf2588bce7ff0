"""A job as the pipeline receives it, and what comes of it."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.core.errors import BadInput
from runner.core.problem import Problem
from runner.core.subject import Identity
from runner.core.timeline import Iteration, Staging
from runner.measure.inputs import Source

if TYPE_CHECKING:
    from runner.core.kernel import Kernel


@dataclass(frozen=True)
class Component:
    """A kernel or a strategy: the option that was chosen, its class, and its keys."""

    name: str
    target: str
    params: Mapping[str, Any] = field(default_factory=dict)

    def make(self) -> object:
        try:
            factory = pkgutil.resolve_name(self.target)
        except (ImportError, AttributeError, ValueError) as error:
            raise BadInput(
                f"cannot load {self.target} ({error}): check _target_ in {self.name}.yaml"
            ) from None
        return factory(**self.params)

    def as_kernel(self) -> "Kernel":
        from runner.core.kernel import Kernel  # the process that plans jobs never loads OpenCL

        if not isinstance(kernel := self.make(), Kernel):
            raise BadInput(f"kernel={self.name} is no OpenCL kernel, as it has to be here")
        return kernel


@dataclass(frozen=True)
class Job:
    """`iterations` and `warmup` are None for `auto`."""

    problem: Problem
    kernel: Component
    memory: Component
    host: str = "native"
    device: str = "auto"
    sources: Mapping[str, Source] = field(default_factory=dict)  # of inputs that are not random
    seed: int = 0
    iterations: int | None = None
    warmup: int | None = None
    sample_seconds: float = 2.0
    timeout: float = 600.0
    cache: bool = True
    save: Path | None = None
    show: bool = False
    carry: bool = False  # whether its inputs and references are kept for later jobs


@dataclass
class Outcome:
    """All that is known of a job so far. It stays an `error` until it is verified."""

    status: str = "error"
    reason: str = ""
    bad_input: bool = False  # the request was at fault, not the kernel or the device
    identity: Identity | None = None
    build_ms: float | None = None
    first_ms: float | None = None  # planning, building and the first iteration
    sources: list[str] = field(default_factory=list)  # the hashes of the programs' sources
    warmups: list[Iteration] = field(default_factory=list)
    iterations: list[Iteration] = field(default_factory=list)
    host_access: Staging = field(default_factory=Staging)
    copied: str | None = None
    error: float | None = None
    shown: dict[str, str] = field(default_factory=dict)  # the matrices as text, for `show`
