"""One OpenCL device: its facts, and the context and queue that jobs on it share."""

from dataclasses import dataclass
from functools import cached_property

import pyopencl as cl

from runner.core.errors import Unsupported
from runner.core.problem import Problem


@dataclass(frozen=True)
class Facts:
    """What kernels and strategies decide by. Every run keeps them in `meta.json`."""

    name: str
    platform: str
    driver: str
    version: str
    kind: str  # gpu, cpu or other
    compute_units: int
    clock_mhz: int
    memory: int
    largest_allocation: int
    local_memory: int
    largest_group: int
    largest_sides: tuple[int, ...]  # of a work-group, by dimension
    vector_width: int  # floats in a native vector
    float64: bool
    subnormals: bool  # whether float32 keeps them
    shares_memory: bool  # with the host
    capability: int  # NVIDIA's compute capability times ten; 0 on any other device

    @classmethod
    def of(cls, device: cl.Device) -> "Facts":
        kinds = {cl.device_type.GPU: "gpu", cl.device_type.CPU: "cpu"}
        capability = 0
        if "cl_nv_device_attribute_query" in device.extensions:
            capability = 10 * device.compute_capability_major_nv
            capability += device.compute_capability_minor_nv
        return cls(
            name=device.name.strip(),
            platform=device.platform.name.strip(),
            driver=device.driver_version.strip(),
            version=device.version.strip(),
            kind=next((kind for bit, kind in kinds.items() if device.type & bit), "other"),
            compute_units=device.max_compute_units,
            clock_mhz=device.max_clock_frequency,
            memory=device.global_mem_size,
            largest_allocation=device.max_mem_alloc_size,
            local_memory=device.local_mem_size,
            largest_group=device.max_work_group_size,
            largest_sides=tuple(device.max_work_item_sizes),
            vector_width=device.native_vector_width_float,
            float64="cl_khr_fp64" in device.extensions,
            subnormals=bool(device.single_fp_config & cl.device_fp_config.DENORM),
            shares_memory=bool(device.host_unified_memory),
            capability=capability,
        )


class Device:
    """A device, with whatever is worth keeping from one job to the next."""

    def __init__(self, handle: cl.Device) -> None:
        self.handle = handle
        self.facts = Facts.of(handle)
        self.programs: dict[str, cl.Program] = {}  # by the hash of all that went into them
        self.findings: dict[str, str] = {}  # the outcomes of trials that need making only once

    @cached_property
    def context(self) -> cl.Context:
        return cl.Context([self.handle])

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """An in-order queue whose events carry timestamps."""
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(self.context, properties=profiling)

    def require_dtype(self, problem: Problem) -> None:
        if problem.dtype == "float64" and not self.facts.float64:
            raise Unsupported(f"{self.facts.name} has no float64: use dtype=float32")
