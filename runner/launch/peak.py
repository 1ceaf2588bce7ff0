"""Kernels that do nothing but arithmetic, or nothing at all, for `probe`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pyopencl as cl

from runner.core.kernel import Builder
from runner.core.problem import Problem
from runner.core.units import power_of_two
from runner.launch.program import Launch, Program, wide_vectors
from runner.launch.tensor.direct import DirectPlan
from runner.launch.tensor.kernel import Tensor

_CHAINS, _STEP = 12, 16
_WAVES = 16  # work-groups for each compute unit


class Peak(NamedTuple):
    launch: Callable[[int], Launch]  # of so many steps
    flops: int  # in each step


def ordinary_peak(builder: Builder, dtype: str) -> Peak:
    program, width, group = _program(builder, dtype)
    items = builder.device.facts.compute_units * _WAVES * group
    out = _zeros(builder, (items + _CHAINS) * width * 8)
    return Peak(
        lambda steps: program.launch("arithmetic", (items,), (group,), steps, 0.5, 1.0, out),
        2 * items * width * _CHAINS * _STEP,
    )


def tensor_peak(builder: Builder, dtype: str) -> Peak:
    """Raises `Unsupported` where `kernel=tensor` would."""
    facts, problem = builder.device.facts, Problem(4096, 4096, 4096, dtype)
    small = Tensor(feed="direct", tile_m=64, tile_n=64)  # or float64's fragments would spill
    setting = (small if problem.type.is_double else Tensor()).setting(facts, problem)
    program = _TensorProbe(builder, problem, setting).program
    groups, items = facts.compute_units * _WAVES, setting.items
    out = _zeros(builder, groups * items * 8)
    return Peak(
        lambda steps: program.launch("arithmetic", (groups * items,), (items,), steps, out),
        2 * groups * math.prod(setting.tile) * setting.warps[2],
    )


def empty_launch(builder: Builder) -> Launch:
    return _program(builder, "float32")[0].launch("nothing", (1,), None)


class _TensorProbe(DirectPlan):
    def files(self) -> list[str]:
        return [*super().files()[:-2], "tensor/probe.cl"]


def _program(builder: Builder, dtype: str) -> tuple[Program, int, int]:
    facts, problem = builder.device.facts, Problem(1, 1, 1, dtype)
    width = max(facts.vector_width * 4 // problem.sum_dtype.itemsize, 1)
    group = 1 if facts.items_are_threads else power_of_two(min(facts.largest_sides[0], 128))
    defines = {"WIDTH": width, "GROUP": group, "CHAINS": _CHAINS, "STEP": _STEP}
    program = Program(builder, problem, ["probe.cl"], defines | {"WIDE": wide_vectors(facts)})
    return program, width, group


def _zeros(builder: Builder, size: int) -> cl.Buffer:
    return cl.Buffer(builder.device.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(size))
