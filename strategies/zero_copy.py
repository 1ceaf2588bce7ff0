"""Run the kernel on host memory, in place."""

import ctypes
import mmap

import numpy as np
import pyopencl as cl

from runner.core.errors import Unsupported
from runner.core.matrix import Allocator
from runner.core.units import round_up
from strategies.mapped import Mapped

_LOCATION_HOST_NV = 1  # CL_MEM_LOCATION_HOST_NV, of cl_nv_create_buffer


class ZeroCopy(Mapped):
    """Buffers that stay on the host. Maps and unmaps only say whose turn it is."""

    name = "zero_copy"

    def allocator(self) -> Allocator:
        nvidia = "cl_nv_create_buffer" in self.space.device.handle.extensions
        return nvidia_host_buffer if nvidia else wrapped_buffer


def wrapped_buffer(context: cl.Context, size: int) -> cl.Buffer:
    """USE_HOST_PTR over whole pages: some drivers copy from anything less aligned."""
    size = round_up(size, mmap.PAGESIZE)
    memory = np.empty(size + mmap.PAGESIZE, np.uint8)
    start = -memory.ctypes.data % mmap.PAGESIZE
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    return cl.Buffer(context, flags, hostbuf=memory[start : start + size])


def nvidia_host_buffer(context: cl.Context, size: int) -> cl.Buffer:
    """NVIDIA copies USE_HOST_PTR buffers to the card; its own extension leaves them in place."""
    pointer, flags, error = ctypes.c_void_p, ctypes.c_uint64, ctypes.c_int32()
    # Symbols looked up through pyopencl's own module come from the loader that it is linked to.
    find = ctypes.CDLL(cl._cl.__file__).clGetExtensionFunctionAddressForPlatform
    find.restype, find.argtypes = pointer, [pointer, ctypes.c_char_p]
    address = find(context.devices[0].platform.int_ptr, b"clCreateBufferNV")
    create = ctypes.CFUNCTYPE(pointer, pointer, flags, flags, ctypes.c_size_t, pointer, pointer)
    handle = create(address)(
        context.int_ptr, cl.mem_flags.READ_WRITE, _LOCATION_HOST_NV, size, None, ctypes.byref(error)
    )
    if error.value:
        raise Unsupported(
            f"the driver refused a buffer on the host (error {error.value}): use memory=pinned"
        )
    return cl.Buffer.from_int_ptr(handle, retain=False)
