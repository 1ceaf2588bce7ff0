"""`runner.matmul` for JAX's arrays. Only inside a callback does XLA tell its stream."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from runner.api.choice import Choice
from runner.api.layouts import Strided, contiguous_strides
from runner.api.on_cuda import Operand, call_class
from runner.api.on_host import as_numbers, multiply_on_host
from runner.api.operands import checked, dtype_for, require_old_values, sides_of
from runner.core.errors import BadInput


def multiply_with_jax(
    choice: Choice, a: Any, b: Any, out: Any, bias: Any, alpha: Any, beta: Any
) -> Any:
    if out is not None:
        raise BadInput("JAX's arrays cannot be changed: leave out out, and use the result")
    a, b, bias = (
        x if isinstance(x, jax.Array | None) else jnp.asarray(as_numbers(name, x))
        for name, x in (("a", a), ("b", b), ("bias", bias))
    )
    dtype = dtype_for(a.dtype, b.dtype, None, None if bias is None else bias.dtype)
    if jax.dtypes.canonicalize_dtype(dtype.stored) != dtype.stored:  # JAX has 64 bits turned off
        dtype = dtype_for(*[jax.dtypes.canonicalize_dtype(dtype.stored)] * 2, None, None)
    alpha = checked("alpha", alpha, dtype)
    if checked("beta", beta, dtype):
        require_old_values(None, dtype)
    arrays = [
        x if x.dtype == dtype.stored else x.astype(dtype.stored)
        for x in (a, b, bias)
        if x is not None
    ]
    concrete = [x for x in arrays if not isinstance(x, jax.core.Tracer)]
    devices = concrete[0].devices() if concrete else jax.devices()[:1]
    if len(devices) > 1:
        raise BadInput("an array is sharded over several devices: use jax.device_put")
    (device,) = devices
    return _compiled(choice, device, alpha, *arrays)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _compiled(choice: Choice, device: Any, alpha: complex, *arrays: Any) -> Any:
    if "cuda" in device.client.platform_version.lower():
        return _on_card(choice, device.local_hardware_id, alpha, list(arrays))
    a, b, bias = *arrays[:2], arrays[2] if arrays[2:] else None
    result = sides_of(a.shape, b.shape, None, None if bias is None else bias.shape, 1).shape

    def on_host(a: Any, b: Any, bias: Any) -> Any:
        return multiply_on_host(choice, np.asarray(a), np.asarray(b), None, bias, alpha, 0.0)

    return jax.pure_callback(on_host, jax.ShapeDtypeStruct(result, a.dtype), a, b, bias)


def _on_card(choice: Choice, ordinal: int, alpha: complex, arrays: list[Any]) -> Any:
    from jax.experimental.buffer_callback import buffer_callback

    a, b, *bias = (
        Operand(Strided(x.shape, tuple(contiguous_strides(x.shape))), x.dtype, ordinal)
        for x in arrays
    )
    call = call_class()(choice, bool(alpha), [a, b, None, bias[0] if bias else None])
    if call.copies:
        wanted = (call.wanted[name] for name in "abd")
        return _on_card(choice, ordinal, alpha, list(map(jnp.broadcast_to, arrays, wanted)))
    if not call.layout:
        return jnp.zeros(call.shape, a.dtype)

    def launch(context: Any, results: Any, *operands: Any) -> None:
        c, room = map(_address, results)
        a, b, bias, *_ = *map(_address, operands), 0
        call.run(context.stream, a, b, c, bias, room, alpha, 0.0)

    # Addresses are told only for the dtypes that NumPy has, and complex numbers have no bitcast.
    told = np.dtype(np.uint16) if call.dtype.is_narrow else a.dtype
    results = (
        jax.ShapeDtypeStruct(call.shape, told),
        jax.ShapeDtypeStruct((call.scratch + 1,), "u1"),
    )
    return buffer_callback(launch, results)(*(x.view(told) for x in arrays))[0].view(a.dtype)


def _address(buffer: Any) -> int:
    return int(buffer.__cuda_array_interface__["data"][0] or 0)
