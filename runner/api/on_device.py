"""`runner.matmul` for pyopencl arrays: on their own queue, with no transfer and no wait."""

import functools
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from runner.api.choice import Choice
from runner.api.operands import check_out, describe
from runner.api.pool import Pool
from runner.core.device import Device
from runner.core.errors import BadInput
from runner.core.kernel import View
from runner.core.workspace import Workspace
from runner.launch.compiler import Compiler


def multiply_on_device(
    pool: Pool[Any], choice: Choice, a: Any, b: Any, out: Any, alpha: float, beta: float
) -> Any:
    arrays = [a, b] if out is None else [a, b, out]
    if not all(isinstance(x, cla.Array) and x.context == arrays[0].context for x in arrays):
        raise BadInput("the arrays are not all in one OpenCL context: move them with to_device")
    queue = a.queue or b.queue
    if (
        queue is None
        or queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    ):
        raise BadInput("matmul needs an in-order queue: pass a.with_queue(queue)")
    if any(x.dtype != a.dtype for x in arrays):
        raise BadInput("the arrays on the device differ in dtype: convert them with astype")
    transposed = _by_columns(a), _by_columns(b)
    problem, shape = describe((a.shape, b.shape), (a.dtype, b.dtype), transposed, alpha, beta)
    check_out(out, problem, shape)
    if out is None:
        out = cla.empty(queue, shape, a.dtype, allocator=a.allocator)
    if not out.size:
        return out
    if not problem.k:
        return out.fill(0, queue) if not beta else out.__imul__(a.dtype.type(beta))
    if _by_columns(out) or out.base_data in (a.base_data, b.base_data):
        raise BadInput("out must be stored by rows, in a buffer of its own: leave it out")

    m, n, k = problem.m, problem.n, problem.k
    views = {"a": _view(a, m, k), "b": _view(b, k, n), "c": _view(out, m, n)}
    key = choice, problem, queue.int_ptr
    space = pool.take(key)
    if space is None:
        device = device_of(queue)
        device.require_dtype(problem)
        planner = functools.partial(
            choice.kernel.plan, Compiler(device, choice.cache, choice.tuned)
        )
        space = Workspace(device, problem, planner)
        space.allocate_scratch()
    done = space.compute([event for x in arrays for event in x.events], views)
    out.add_event(done[-1])
    space.forget()
    pool.put(key, space)
    return out


@functools.lru_cache(8)
def device_of(queue: cl.CommandQueue) -> Device:
    """It keeps the programs that were built in the queue's context."""
    return Device(queue.device, queue)


def _by_columns(array: Any) -> bool:
    itemsize = array.dtype.itemsize
    return bool(array.ndim == 2 and array.shape[1] > 1 and array.strides[1] != itemsize)


def _view(array: Any, rows: int, columns: int) -> View:
    itemsize, transposed = array.dtype.itemsize, _by_columns(array)
    strides = np.array(array.strides or [itemsize]) // itemsize
    if array.ndim < 2:  # a column may have any stride
        strides = np.array([strides[0], 1] if columns == 1 else [columns, strides[0]])
    stride, step = map(int, strides[::-1] if transposed else strides)
    if (step != 1 and (rows if transposed else columns) > 1) or stride < 0:
        raise BadInput("an array on the device has gaps both ways or runs backwards: copy it first")
    borrowed = (
        isinstance(array.base_data, cl.Buffer) and array.base_data.flags & cl.mem_flags.USE_HOST_PTR
    )
    return View(
        array.base_data, rows, columns, array.offset // itemsize, stride, transposed, bool(borrowed)
    )
