"""Compiles `tensor` with clang and assembles its PTX with ptxas, so that no card is needed.

The sources, and the edits that are made to their PTX, come from the product's own plan.
With no keys, this checks every variant. With keys, it checks one, and shows what ptxas says of it:

    .venv/bin/python .ci/assemble.py engine=wgmma dtype=float16 trans_b=true k=4095 --ptx x.ptx

The keys are `capability`, `driver`, and those of the problem and of `kernel=tensor`.
The driver has its own compiler, so registers and spills are only near to a card's.
"""

import argparse
import itertools
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from runner.core.kernel import Builder
from runner.core.problem import Problem
from runner.launch.tensor.kernel import Tensor
from runner.runtime.device import Device
from runner.runtime.discovery import choose_device

CLANG = "clang-19"  # 22 leaves each kernel's body in a function, which serialises wgmma
BUILTINS = "/usr/lib/clc/nvptx64--nvidiacl.bc"  # OpenCL's, from libclc
PTXAS = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/ptxas")  # from nvidia-cuda-nvcc

DEFAULTS = {"capability": 90, "driver": 580, "m": 4096, "n": 4096, "k": 4096, "parts": 1}
PTX_VERSIONS = {0: 82, 545: 83, 550: 84, 555: 85}  # from each driver on; clang knows no later one

Keys = dict[str, Any]


class Unit(NamedTuple):
    """What the product would hand to the driver of a card."""

    source: str
    options: tuple[str, ...]
    edits: tuple[tuple[str, str], ...]
    capability: int
    driver: int


class Recorder(Builder):
    """Poses as a card, and keeps what it is asked to build."""

    def __init__(self, capability: int, driver: int) -> None:
        self.device = Device(choose_device("auto").handle)
        card: Any = {"kind": "gpu", "capability": capability, "driver": f"{driver}.0"}
        self.device.facts = replace(self.device.facts, compute_units=132, **card)
        self.units: list[Unit] = []
        self._card = capability, driver

    def build(
        self, source: str, options: Sequence[str] = (), edits: Sequence[tuple[str, str]] = ()
    ) -> Any:
        self.units.append(Unit(source, tuple(options), tuple(edits), *self._card))

    def build_described(self, source: str, options: Sequence[str] = ()) -> Any:
        raise NotImplementedError("only kernel=file asks for this")


def units_of(keys: Keys) -> list[Unit]:
    keys = DEFAULTS | keys
    builder = Recorder(keys.pop("capability"), keys.pop("driver"))
    kernel = Tensor(**{x.name: keys.pop(x.name) for x in fields(Tensor) if x.name in keys})
    problem = Problem(**keys)
    TensorPlan(builder, problem, kernel.setting(builder.device.facts, problem))
    return builder.units


def variants() -> Iterator[Keys]:
    """Every layout for Hopper and the first dtypes. Other cards and features share them out."""
    layouts = [{"trans_a": a, "trans_b": b} for a in (False, True) for b in (False, True)]
    in_turn = itertools.cycle(layouts)
    for dtype in (first := ("float32", "float16", "float64")):
        for layout in layouts:
            keys = {"dtype": dtype, **layout}
            if layout["trans_a"] == layout["trans_b"]:
                yield {"engine": "mma", "capability": 80, **keys}
            # An operand gets no tensor map if its stored rows have an odd length.
            for m, n, k in itertools.product((4096, 4095), repeat=3):
                yield {"engine": "wgmma", "m": m, "n": n, "k": k, **keys}
    for capability, dtype in zip((86, 89, 90, 100, 120), itertools.cycle(first)):
        yield {"engine": "mma", "capability": capability, "dtype": dtype, **next(in_turn)}
    for dtype in "bfloat16", "complex64", "complex128":
        for engine in "mma", "wgmma":
            yield {"engine": engine, "dtype": dtype, "batch": 2, "bias": True, **next(in_turn)}


def assemble(unit: Unit, ptxas: Path, keep: Path | None = None) -> str:
    """What ptxas says: registers, spills and warnings."""
    target = min(unit.capability, 90)  # clang's latest; ptxas takes its PTX on to later cards
    version = max(ptx for driver, ptx in PTX_VERSIONS.items() if driver <= unit.driver)
    ptx = _run(
        unit.source,
        *(CLANG, "-x", "cl", "-cl-std=CL1.2", "-fasm", "-O3", "-S", *unit.options),
        *("--target=nvptx64-nvidia-nvcl", f"-march=sm_{target}", f"--cuda-feature=+ptx{version}"),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", BUILTINS, "-o", "-", "-"),
    ).stdout
    for old, new in unit.edits:
        ptx = ptx.replace(old, new)
    if keep:
        keep.write_text(ptx)
    card = "sm_90a" if ".target sm_90a" in ptx else f"sm_{unit.capability}"
    return _run(ptx, str(ptxas), "--verbose", f"--gpu-name={card}", "-o", os.devnull, "-").stderr


def _run(text: str, *words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, input=text, capture_output=True, text=True, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("keys", nargs="*", metavar="key=value")
    parser.add_argument("--ptxas", type=Path, default=PTXAS, help="another release of it")
    parser.add_argument("--ptx", type=Path, help="where to keep the PTX of the one variant")
    given = parser.parse_args()
    one = {key: yaml.safe_load(value) for key, value in (x.split("=") for x in given.keys)}
    units: dict[Unit, Keys] = {}
    for keys in [one] if one else variants():
        units = dict.fromkeys(units_of(keys), keys) | units
    for unit, keys in units.items():
        try:
            said = assemble(unit, given.ptxas, given.ptx)
        except subprocess.CalledProcessError as failure:
            words = (f"{key}={value}" for key, value in keys.items())
            print(f"{failure.stderr}tensor does not assemble with", *words, file=sys.stderr)
            return 1
        if one:
            print(said, end="")
    print(f"assembled {len(units)} of tensor's programs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
