"""Recorded launches as tables of parameters, so that a call only fills in the blanks."""

import math
import struct
from array import array
from collections.abc import Sequence
from typing import Any

from runner.core.dtypes import DType
from runner.core.errors import Unsupported
from runner.core.kernel import Scratch
from runner.core.units import round_up
from runner.cuda.card import Card, Function, checked, driver
from runner.launch.program import Launch
from runner.launch.recording import BLANKS

ALIGNMENT = 128  # bytes: kernels take their buffers to have it, as OpenCL's do

# Seven addresses, and then two words each for alpha and beta, which may be complex.
_WORDS = dict(zip(BLANKS, [*range(8), 9], strict=True))
_FILL = {False: struct.Struct("7Qff8xff8x").pack_into, True: struct.Struct("7Qdddd").pack_into}
_MOST_GROUPS = 2**31 - 1, 65535, 65535
_launch = driver.cuLaunchKernelEx


def scratch_bytes(scratch: Scratch) -> int:
    """One allocation holds all three parts."""
    return sum(round_up(size, 2 * ALIGNMENT) for size in scratch)


class Replay:
    """It holds the parameters of the call under way, so only one thread may use it."""

    def __init__(
        self, card: Card, launches: Sequence[Launch], dtype: DType, scratch: Scratch
    ) -> None:
        self._card, self._fill = card, _FILL[dtype.is_double]
        self._second = round_up(scratch.a, 2 * ALIGNMENT)
        self._third = self._second + round_up(scratch.b, 2 * ALIGNMENT)
        arguments = [x for launch in launches for x in launch.arguments]
        self._words = array("q", [0] * 11 + [x if type(x) is int else 0 for x in arguments])
        start = self._words.buffer_info()[0]
        self._table = array(
            "Q",
            [
                start + 8 * (place if type(x) is int or x is None else _WORDS[x])
                for place, x in enumerate(arguments, 11)
            ],
        )
        self._launches, table = [], self._table.buffer_info()[0]
        self.digests: list[str] = []
        self._stream: int | None = None
        for launch in launches:
            function = card.function(launch.kernel)
            self._launches.append((_configuration(launch, function), function.handle, table))
            self.digests.append(function.digest)
            table += 8 * len(launch.arguments)

    def __call__(
        self, stream: int, a: int, b: int, c: int, bias: int, room: int, x: complex, y: complex
    ) -> None:
        """`room` is the address of the scratch memory, and x and y are alpha and beta."""
        second, third = room + self._second, room + self._third
        self._fill(
            self._words, 0, a, b, c, bias, room, second, third, x.real, x.imag, y.real, y.imag
        )
        if stream != self._stream:
            self._stream = stream
            for configuration, *_ in self._launches:
                configuration.hStream = stream
        for launch in self._launches:
            # A new thread has no current context, and with several cards it may be another's.
            if not self._card.is_alone or _launch(*launch, 0)[0]:
                with self._card.current():
                    checked(_launch(*launch, 0))


def _configuration(launch: Launch, function: Function) -> Any:
    made = driver.CUlaunchConfig()
    sides = (f"{what}Dim{axis}" for what in ("grid", "block") for axis in "XYZ")
    for side, count in zip(sides, _geometry(launch), strict=True):
        setattr(made, side, count)
    if function.follows:
        early = driver.CUlaunchAttribute()
        early.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        early.value.programmaticStreamSerializationAllowed = 1
        made.attrs, made.numAttrs = [early], 1
    return made


def _geometry(launch: Launch) -> tuple[int, ...]:
    """The grid and the block."""
    x, y, z, *_ = *launch.size, 1, 1
    across, down, deep, *_ = (launch.group or (math.gcd(x, 256),)) + (1, 1)
    if max(y // down, z // deep) > _MOST_GROUPS[1] or x // across > _MOST_GROUPS[0]:
        raise Unsupported("under CUDA this kernel cannot take so large a product: use kernel=auto")
    return x // across, y // down, z // deep, across, down, deep
