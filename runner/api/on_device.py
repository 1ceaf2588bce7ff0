"""`runner.matmul` for pyopencl arrays: on their own queue, with no transfer and no wait."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from runner.api.choice import Choice
from runner.api.device_arrays import copied, origin_of
from runner.api.device_calls import Call, prepared
from runner.api.lanes import NEEDS_A_QUEUE, Lane
from runner.api.on_host import as_numbers
from runner.api.operands import (
    NAMES,
    ONE,
    ZERO,
    checked,
    dtype_for,
    require_old_values,
)
from runner.api.plans import forget_plans, views_of
from runner.core.dtypes import DType
from runner.core.errors import BadInput
from runner.launch.recording import panels

_MOST_QUEUES = 8


def multiply_on_device(
    choice: Choice, a: Any, b: Any, out: Any, bias: Any, alpha: Any, beta: Any
) -> Any:
    try:
        queue = a.queue or b.queue
        of_a, of_b = origin_of(a), origin_of(b)
        of_out, of_bias = None if out is None else origin_of(out), None
        if bias is not None:
            of_bias = origin_of(bias)
    except AttributeError:
        return _partly_on_host(choice, [a, b, out, bias], alpha, beta)
    if queue is None:
        raise BadInput(NEEDS_A_QUEUE)
    lane = lane_of(queue)
    call = prepared(
        choice,
        lane,
        bool(alpha),
        (a.shape, a.strides, a.offset, a.dtype, *of_a.traits),
        (b.shape, b.strides, b.offset, b.dtype, *of_b.traits),
        of_out and (out.shape, out.strides, out.offset, out.dtype, *of_out.traits),
        of_bias and (bias.shape, bias.strides, bias.offset, bias.dtype, *of_bias.traits),
    )
    dtype, shape, converts, layout, *_, steps = call
    if alpha is not ONE or beta is not ZERO:
        alpha, beta = checked("alpha", alpha, dtype), checked("beta", beta, dtype)
    if beta:
        require_old_values(None if out is None else out.dtype, dtype)
    if converts:
        a, b, bias = (x if x is None else _converted(x, dtype, queue) for x in (a, b, bias))
        return multiply_on_device(choice, a, b, out, bias, alpha, beta)
    earlier = [*a.events, *b.events]
    if of_bias:
        earlier += bias.events
    if of_out and layout:
        earlier += out.events
        if of_out.overlaps(of_a) or of_out.overlaps(of_b) or (of_bias and of_out.overlaps(of_bias)):
            a, b, bias = (
                copied(queue, x, earlier) if x is not None and of_out.overlaps(origin_of(x)) else x
                for x in (a, b, bias)
            )
            return multiply_on_device(choice, a, b, out, bias, alpha, beta)
    elif out is None:
        out = cla.empty(queue, shape, dtype.stored, allocator=a.allocator)
    if not layout:
        return out
    first, second = (of_b, of_a) if layout.swapped else (of_a, of_b)
    memories = first.memory, second.memory, out.base_data, of_bias and of_bias.memory
    with lane.lock:
        if steps:
            values = *memories, *lane.scratch, alpha, beta
            for kernel, size, group, pick, constants in steps:
                kernel.set_args(*pick(values + constants))
                done = cl.enqueue_nd_range_kernel(queue, kernel, size, group, None, earlier)
                earlier = []
        else:
            done = _launch_each(lane, call, memories, alpha, beta, earlier)
    out.events[:] = (done,)  # it follows all that were there, and `add_event` may wait
    return out


def _launch_each(
    lane: Lane, call: Call, memories: Sequence[Any], alpha: complex, beta: complex, earlier: Any
) -> cl.Event:
    assert call.layout and call.planned
    plan, scratch, _ = call.planned
    plan.require_factors(alpha, beta)
    rooms = [room if size else None for room, size in zip(lane.scratch, scratch, strict=True)]
    for starts in call.layout.starts():
        offsets = list(map(sum, zip(call.offsets, starts, strict=False)))
        views = views_of(call.layout, memories, offsets, call.borrowed)
        done = plan.product(*panels(views, rooms), alpha, beta)(lane.queue, earlier)[-1]
    return done


def _converted(array: Any, dtype: DType, queue: cl.CommandQueue) -> Any:
    if array.dtype == dtype.stored:
        return array
    if array.dtype.kind not in "iufc" or array.dtype == np.float16 or dtype.is_narrow:
        raise BadInput(
            f"pyopencl cannot convert {array.dtype} to {dtype.name}: do it before to_device"
        )
    if not array.flags.forc:
        raise BadInput("the arrays on the device differ in dtype, and one has gaps: copy it first")
    # `astype` forgets that an array is stored by columns.
    flat = cla.Array(queue, array.size, array.dtype, data=array.base_data, offset=array.offset)
    flat.events = array.events
    order: Any = "C" if array.flags.c_contiguous else "F"
    return flat.astype(dtype.stored).reshape(array.shape, order=order)


def _partly_on_host(choice: Choice, arrays: list[Any], alpha: Any, beta: Any) -> Any:
    """Those on the host are uploaded. Unless `out` is on the device, the result comes back."""
    queue = next((x.queue for x in arrays if isinstance(x, cla.Array) and x.queue), None)
    if queue is None:
        raise BadInput(NEEDS_A_QUEUE)
    if arrays[0] is None or arrays[1] is None:
        raise BadInput("an operand is None: give two arrays")
    out = arrays[2]
    if not isinstance(out, cla.Array | None) and not (
        isinstance(out, np.ndarray) and out.flags.writeable
    ):
        raise BadInput("out must be a pyopencl array, or a writable NumPy array")
    a, b, c, bias = arrays = [
        x if isinstance(x, cla.Array | None) else as_numbers(name, x)
        for name, x in zip(NAMES, arrays, strict=True)
    ]
    stays = isinstance(c, cla.Array) or (c is None and np.ndarray not in (type(a), type(b)))
    dtype = dtype_for(*(None if x is None else x.dtype for x in arrays))
    if beta:
        require_old_values(None if c is None else c.dtype, dtype)

    def uploaded(x: Any, filled: bool = True) -> Any:
        if not isinstance(x, np.ndarray):
            return x
        if not filled:
            return cla.empty(queue, x.shape, dtype.stored)
        order: Any = "F" if x.ndim == 2 and x.flags.f_contiguous and x is not c else "C"
        return cla.to_device(queue, np.asarray(x, dtype.stored, order))

    operands = uploaded(a), uploaded(b), uploaded(c, bool(beta)), uploaded(bias)
    operands = tuple(x if x is None or x.queue else x.with_queue(queue) for x in operands)
    result = multiply_on_device(choice, *operands, alpha, beta)
    if stays:
        return result if out is None else out
    if out is None:
        return result.get()[()]
    np.copyto(c, result.get(), "unsafe")
    return out


@functools.cache
def lane_of(queue: cl.CommandQueue) -> Lane:
    if lane_of.cache_info().currsize >= _MOST_QUEUES:
        forget_queues()
    return Lane(queue)


def forget_queues() -> None:
    """Calls and plans hold on to theirs."""
    forget_plans()
    prepared.cache_clear()
    lane_of.cache_clear()
