"""What the plans of `simd` share."""

import itertools
from collections.abc import Mapping, Sequence

from runner.core.kernel import Builder
from runner.core.problem import Problem
from runner.core.units import round_up
from runner.launch.program import Program, wide_vectors
from runner.runtime.device import Facts

_LOOP_CYCLES = 1  # that a step of the micro-kernel takes besides its arithmetic
_SMALLEST_SHARE = 2**19  # multiplications that are worth waking another thread for
_SHARED_CACHE_BYTES = 2**24
# These take clang's __builtin_prefetch. Others may not even fail cleanly: Mesa ends the process.
_CAN_PREFETCH = ("Intel(R) OpenCL", "Portable Computing Language")


def can_prefetch(facts: Facts) -> bool:
    """The value of PREFETCH in `simd_prefetch.cl`."""
    return facts.items_are_threads and facts.platform in _CAN_PREFETCH


def is_beyond_caches(nbytes: int) -> bool:
    """Whether an operand is taken to come from main memory."""
    return nbytes > _SHARED_CACHE_BYTES


def simd_program(
    builder: Builder, problem: Problem, files: Sequence[str], defines: Mapping[str, object]
) -> Program:
    """`simd_vectors.cl`, with what it needs to know of the device, and then `files`."""
    facts = builder.device.facts
    known = {"WIDE": wide_vectors(facts), "THREADS": facts.items_are_threads}
    known["PREFETCH"] = can_prefetch(facts)
    files = ["simd_prefetch.cl", "simd_vectors.cl", *files]
    return Program(builder, problem, files, {**defines, **known}, real_form=True)


def step_cycles(rows: int, vectors: int) -> float:
    """A core starts two multiplications and two loads in each cycle, and a sum takes four."""
    return max(rows * vectors / 2, (rows + vectors) / 2, 4) + _LOOP_CYCLES


def threads_for(volume: int, most: int) -> int:
    return max(min(most, volume // _SMALLEST_SHARE), 1)


def packed_a_size(rows: int, block_k: int) -> int:
    """In reals, with A_PITCH of `simd_packing.cl`. The rows are whole micro-kernels."""
    return rows * (block_k + 16)


def ends_of(*sizes: int) -> list[int]:
    """Of pieces of scratch memory that lie one after another, each aligned for any vector."""
    return list(itertools.accumulate(round_up(size, 32) for size in sizes))
