"""cuBLAS with CUDA's own memory, copies and events, as something that the pipeline can measure."""

import os
from collections.abc import Mapping

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime

from runner.baselines import cublas_calls
from runner.core.discovery import choose_device
from runner.core.errors import Unsupported
from runner.core.problem import Array, Problem
from runner.core.subject import Identity, Subject
from runner.core.timeline import Command, Iteration, Stopwatch
from runner.core.units import in_bytes

# A CUDA event is stamped when the stream reaches it. On an idle stream, that would charge cuBLAS
# for the host's time in making the call, which OpenCL's events leave out. This kernel holds the
# stream until the host has enqueued everything, or for about a millisecond.
_GATE = """extern "C" __global__ void gate(volatile int *open) {
  for (long long start = clock64(); !*open && clock64() - start < 2000000;) {}
}"""


class CudaSubject(Subject):
    def __init__(self, problem: Problem, memory: str, host: str, device: str) -> None:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # read when cuBLAS starts
        cublas_calls.require_supported(problem)
        self._problem, self._memory = problem, memory
        self._staged = host == "numpy" and memory == "pinned"
        self.host_copies = 1 + self._staged
        facts = {"name": _use(device), "platform": "CUDA", "driver": runtime.driverGetVersion()}
        self.identity = Identity("cublas", {"version": cublas_calls.version()}, memory, facts)

    def open(self) -> None:
        problem = self._problem
        needed, (free, _) = sum(map(problem.nbytes, problem.operands)), runtime.memGetInfo()
        if needed > free:
            raise Unsupported(
                f"this product needs {in_bytes(needed)}, and the GPU has {in_bytes(free)} free: "
                "use a smaller size"
            )
        layouts = {x: (problem.shape(x), problem.dtype_of(x)) for x in problem.operands}
        allocate = cupyx.empty_pinned if self._memory == "pinned" else np.empty
        self._device = {name: cupy.empty(*layout) for name, layout in layouts.items()}
        self._host = {name: allocate(*layout) for name, layout in layouts.items()}
        self._output = np.empty(*layouts["c"]) if self._staged else self._host["c"]
        self._call = cublas_calls.bind(problem, {x: y.data.ptr for x, y in self._device.items()})
        self._events = [cupy.cuda.Event() for _ in range(4)]
        self._gate, self._gate_open = cupy.RawKernel(_GATE, "gate"), cupyx.empty_pinned(1, np.int32)

    def load(self, inputs: Mapping[str, Array]) -> None:
        self._inputs = inputs
        self._host["c"][:] = self._output[:] = np.nan
        for array in self._device.values():
            runtime.memset(array.data.ptr, 0xFF, array.nbytes)
        if not self._staged:
            self._fill(*inputs)
        runtime.deviceSynchronize()

    def iterate(self) -> Iteration:
        if "c" in self._inputs and not self._staged:
            self._fill("c")
        moves = self._memory != "resident"
        start, uploaded, computed, downloaded = self._events
        self._gate_open[0] = 0
        clock = Stopwatch()
        if self._staged:
            self._fill(*self._inputs)
        staging_ms = clock()
        if moves:
            start.record()
            for name in self._inputs:
                self._copy(name, runtime.memcpyHostToDevice)
        else:
            self._gate((1,), (1,), (np.uint64(self._gate_open.ctypes.data),))
        uploaded.record()
        self._call()
        computed.record()
        self._gate_open[0] = 1
        if moves:
            self._copy("c", runtime.memcpyDeviceToHost)
            downloaded.record()
        runtime.streamSynchronize(0)
        ended = clock()
        if self._staged:
            np.copyto(self._output, self._host["c"])
        total_ms = clock()
        return Iteration(total_ms, self._commands(moves), staging_ms + total_ms - ended)

    def result(self) -> Array:
        if self._memory == "resident":
            self._device["c"].get(out=self._output)
        return self._output

    def copied(self) -> str:
        return "no" if self._memory == "resident" else "yes"

    def close(self) -> None:
        self._device, self._host, self._output = {}, {}, np.empty(0)
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()

    def _fill(self, *names: str) -> None:
        for name in names:
            if self._memory == "resident":
                self._device[name].set(self._inputs[name])
                runtime.deviceSynchronize()
            else:
                np.copyto(self._host[name], self._inputs[name])

    def _copy(self, name: str, direction: int) -> None:
        ends = self._device[name].data.ptr, self._host[name].ctypes.data
        target, source = ends if direction == runtime.memcpyHostToDevice else reversed(ends)
        runtime.memcpyAsync(target, source, self._problem.nbytes(name), direction, 0)

    def _commands(self, moves: bool) -> list[Command]:
        """CUDA gives only the time between events, so each iteration's clock starts at 1 ns."""
        problem = self._problem
        phases = [
            ("upload", "write", sum(map(problem.nbytes, problem.inputs))),
            ("kernel", "launch", 0),
            ("download", "read", problem.nbytes("c")),
        ]
        events = self._events
        if not moves:
            phases, events = phases[1:2], events[1:3]
        times = [1 + round(1e6 * cupy.cuda.get_elapsed_time(events[0], x)) for x in events]
        return [
            Command(phase, command, 0, size, start, start, start, end)
            for (phase, command, size), start, end in zip(phases, times, times[1:], strict=False)
        ]


def _use(wanted: str) -> str:
    """Make current the card that `device=` means to OpenCL, found by its place on the PCI bus."""
    device = choose_device(wanted)
    if not device.facts.capability:
        raise Unsupported(f"kernel=cublas cannot run on {device.facts.name}: use an NVIDIA device")
    place = device.handle.pci_domain_id_nv, device.handle.pci_bus_id_nv
    for index in range(runtime.getDeviceCount()):
        found = runtime.getDeviceProperties(index)
        if (found["pciDomainID"], found["pciBusID"]) == place:
            cupy.cuda.Device(index).use()
            return device.facts.name
    raise Unsupported(f"CUDA does not see {device.facts.name}: check CUDA_VISIBLE_DEVICES")
