"""A card as CUDA sees it, with the kernels that have been loaded into its primary context."""

import contextlib
import ctypes
import functools
import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyopencl as cl

from runner.core.errors import Unavailable
from runner.runtime.discovery import all_devices

try:
    from cuda.bindings import driver as driver
except ImportError:
    raise Unavailable("CUDA arrays need NVIDIA's bindings: pip install cuda-bindings") from None

# OpenCL's driver keeps the number of work-groups in these registers, and in the others offsets,
# which our launches do not have. CUDA sets none of them.
_REGISTERS = {b"6": b"%nctaid.x", b"7": b"%nctaid.y", b"8": b"%nctaid.z"}
_RELAXED = int(driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)


class Function(NamedTuple):
    handle: Any
    digest: str  # of its PTX
    follows: bool  # whether it waits for the kernel before it by itself, so that it may start early


def checked(result: tuple[Any, ...]) -> Any:
    """The value from a function of the driver."""
    if result[0]:
        raise RuntimeError(f"CUDA's driver failed with {result[0].name}")
    return result[-1]


class Card:
    def __init__(self, ordinal: int) -> None:
        checked(driver.cuInit(0))
        handle = checked(driver.cuDeviceGet(ordinal))
        name = checked(driver.cuDeviceGetName(256, handle)).partition(b"\0")[0].decode().strip()
        # PTX suits every card of one model, so it does not matter which of them compiles.
        twins = [x for x in all_devices() if x.facts.capability and x.facts.name == name]
        if not twins:
            raise Unavailable(
                f"OpenCL does not list {name}, and its compiler builds our kernels: install "
                "libnvidia-opencl.so.1, which is a part of NVIDIA's driver"
            )
        self.device = twins[0].untimed
        self.is_alone = checked(driver.cuDeviceGetCount()) == 1
        self.context = checked(driver.cuDevicePrimaryCtxRetain(handle))
        self._modules: dict[str, Any] = {}
        self.function = functools.lru_cache(2048)(self._function)

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        checked(driver.cuCtxPushCurrent(self.context))
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def _function(self, kernel: cl.Kernel) -> Function:
        program: Any = kernel.program
        ptx = program.binaries[0].rstrip(b"\0")
        digest = hashlib.sha256(ptx).hexdigest()
        with self.current():
            if digest not in self._modules:  # none is unloaded, since a graph may hold its kernels
                ptx = re.sub(rb"%envreg(\d+)", lambda x: _REGISTERS.get(x[1], b"0"), ptx)
                self._modules[digest] = checked(driver.cuModuleLoadData(ptx + b"\0"))
            name = kernel.function_name.encode()
            handle = checked(driver.cuModuleGetFunction(self._modules[digest], name))
        body = ptx.partition(b".entry " + name + b"(")[2].partition(b".entry ")[0]
        return Function(handle, digest, b"griddepcontrol.wait" in body)


card_of = functools.cache(Card)


class BesideAnyCapture:
    """Lets this thread build, allocate and wait while one of the caller's streams is captured."""

    def __enter__(self) -> None:
        self._mode = ctypes.byref(ctypes.c_int(_RELAXED))
        _exchange_capture_mode()(self._mode)

    def __exit__(self, *_: object) -> None:
        _exchange_capture_mode()(self._mode)


@functools.cache
def _exchange_capture_mode() -> Any:
    """Some releases of the bindings take no mode to change to."""
    return ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode
