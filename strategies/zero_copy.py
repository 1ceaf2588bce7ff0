"""Run the kernel on host memory, in place."""

import ctypes
import mmap
from collections.abc import Mapping
from typing import cast

import numpy as np
import pyopencl as cl

from runner.core.errors import Unsupported
from runner.core.host import copy
from runner.core.kernel import View
from runner.core.matrix import Matrix, release_map
from runner.core.problem import Array
from runner.core.timeline import Staging, Stopwatch
from runner.core.units import round_up
from runner.core.workspace import Workspace
from strategies.mapped import Mapped

_ALIGNMENT = 128  # bytes, which is what CPU runtimes ask of a buffer
_LOCATION_HOST_NV = 1  # CL_MEM_LOCATION_HOST_NV, of cl_nv_create_buffer


class WrappedMatrix(Matrix):
    """USE_HOST_PTR over whole pages: some drivers copy from anything less aligned."""

    def allocate(self, size: int) -> cl.Buffer:
        size = round_up(size, mmap.PAGESIZE)
        memory = np.empty(size + mmap.PAGESIZE, np.uint8)
        start = -memory.ctypes.data % mmap.PAGESIZE
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self.queue.context, flags, hostbuf=memory[start : start + size])


class NvidiaHostMatrix(Matrix):
    """NVIDIA copies USE_HOST_PTR buffers to the card; its own extension leaves them in place."""

    def allocate(self, size: int) -> cl.Buffer:
        pointer, flags, error = ctypes.c_void_p, ctypes.c_uint64, ctypes.c_int32()
        # Symbols looked up through pyopencl's own module come from the loader that it uses.
        find = ctypes.CDLL(cl._cl.__file__).clGetExtensionFunctionAddressForPlatform
        find.restype, find.argtypes = pointer, [pointer, ctypes.c_char_p]
        address = find(self.queue.device.platform.int_ptr, b"clCreateBufferNV")
        create = ctypes.CFUNCTYPE(pointer, pointer, flags, flags, ctypes.c_size_t, pointer, pointer)
        where = self.queue.context.int_ptr, cl.mem_flags.READ_WRITE, _LOCATION_HOST_NV
        handle = create(address)(*where, size, None, ctypes.byref(error))
        if error.value:
            raise Unsupported(
                f"the driver refused a buffer on the host (error {error.value}): use memory=pinned"
            )
        return cast(cl.Buffer, cl.Buffer.from_int_ptr(handle, retain=False))


class ZeroCopy(Mapped):
    """Buffers that stay on the host. Maps and unmaps only say whose turn it is."""

    name = "zero_copy"

    def kind(self) -> type[Matrix]:
        nvidia = "cl_nv_create_buffer" in self.space.device.handle.extensions
        return NvidiaHostMatrix if nvidia else WrappedMatrix

    def open(self, space: Workspace, host: str) -> None:
        # Only a CPU can be relied on to work in place on less than whole pages.
        self._borrows = host == "numpy" and space.device.facts.kind == "cpu"
        if self._borrows:
            self.space = space
            space.allocate_scratch()
        else:
            super().open(space, host)

    def run(self, inputs: Mapping[str, Array], out: Array) -> Staging:
        if not self._borrows:
            return super().run(inputs, out)
        space, clock = self.space, Stopwatch()
        arrays = {
            name: np.require(inputs[name], None, ["C", "A"]) for name in inputs if name != "c"
        }
        # OpenCL leaves buffers over the same memory undefined.
        if "b" in arrays and np.may_share_memory(arrays["a"], arrays["b"]):
            arrays["b"] = arrays["b"].copy()
        fills = "c" in inputs or any(array is not inputs[name] for name, array in arrays.items())
        c = out if out.flags.c_contiguous and out.flags.aligned else np.empty(out.shape, out.dtype)
        if "c" in inputs:
            copy(c, inputs["c"])
        fill_ms = clock() if fills else None

        views = {name: self._borrowed(name, array) for name, array in (arrays | {"c": c}).items()}
        space.compute(views=views)
        # By the specification, only a map makes the result visible to the host.
        where = views["c"].buffer, cl.map_flags.READ, views["c"].offset * c.itemsize
        mapped, event = cl.enqueue_map_buffer(
            space.queue, *where, c.shape, c.dtype, is_blocking=False
        )
        space.record("download", event, c.nbytes)
        release_map(space.queue, mapped).wait()
        if c is out:
            return Staging(fill_ms)
        clock = Stopwatch()
        copy(out, c)
        return Staging(fill_ms, clock())

    def _borrowed(self, name: str, array: Array) -> View:
        """Intel copies an array that is not aligned, so the buffer starts a little before it.

        Those bytes are in the array's own page, and are neither read nor mapped.
        """
        lead = array.ctypes.data % _ALIGNMENT
        memory = (ctypes.c_char * (lead + array.nbytes)).from_address(array.ctypes.data - lead)
        access = cl.mem_flags.READ_WRITE if name == "c" else cl.mem_flags.READ_ONLY
        flags = access | cl.mem_flags.USE_HOST_PTR
        buffer = cl.Buffer(self.space.device.context, flags, hostbuf=memory)
        view = View(buffer, len(array), array.shape[1], lead // array.itemsize, array.shape[1])
        return view.flipped() if self.space.problem.transposed(name) else view
