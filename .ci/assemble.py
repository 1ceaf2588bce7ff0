"""Compiles `tensor` with clang and assembles its PTX with ptxas, so that no card is needed.

The sources, and the edits that are made to their PTX, come from the product's own plan.
With no keys, this checks one member of the family for each path through its source. With keys, it
checks one, and shows what ptxas says of it:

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
from runner.launch.tensor.choice import members
from runner.launch.tensor.kernel import PLANS, Tensor
from runner.launch.tensor.setting import Setting
from runner.runtime.device import Device
from runner.runtime.discovery import choose_device

CLANG = "clang-19"  # 22 leaves each kernel's body in a function, which serialises wgmma
BUILTINS = "/usr/lib/clc/nvptx64--nvidiacl.bc"  # OpenCL's, from libclc
PTXAS = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/ptxas")  # from nvidia-cuda-nvcc

DEFAULTS = {"capability": 90, "driver": 580, "m": 4096, "n": 4096, "k": 4096}
DTYPES_BY_BITS = (
    ("float32", "float32", "complex64"),
    ("float16", "bfloat16"),
    ("float64", "float64", "complex128"),
)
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
        card: Any = {
            "kind": "gpu",
            "capability": capability,
            "driver": f"{driver}.0",
            "name": "H100",
        }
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
    setting = keys.pop("member", None)
    problem = Problem(**keys)
    setting = setting or kernel.setting(builder.device.facts, problem)
    PLANS[setting.feed](builder, problem, setting)
    return builder.units


def _path(member: Setting) -> tuple[object, ...]:
    """Members that agree in this differ in their sizes alone."""
    return member.feed, member.form, member.wgmma, member.swapped, member.warps[2] > 1


def variants(every_member: bool, every_layout: bool) -> Iterator[Keys]:
    """The layouts, the features and the older cards go round."""
    layouts = [{"trans_a": a, "trans_b": b} for a in (False, True) for b in (False, True)]
    in_turn, cards = itertools.cycle(layouts), itertools.cycle((80, 86, 89, 90, 100, 120))
    odd = {"m": 4095, "n": 4095, "k": 4095}
    features = itertools.cycle([{}, odd, {"bias": True}, {"split": True}, odd | {"bias": True}])
    facts = Recorder(90, 580).device.facts
    for engine, dtypes in itertools.product(("wgmma", "mma"), DTYPES_BY_BITS):
        others = itertools.cycle(dtypes)
        family = [x for x, _ in members(facts, Problem(1, 1, 1, dtypes[0]), engine)]
        for member in family if every_member else {_path(x): x for x in family}.values():
            for layout in layouts if every_layout else [next(in_turn)]:
                keys: Keys = {"dtype": next(others), **layout, **next(features)}
                if not member.takes_complex and "complex" in keys["dtype"]:
                    keys["dtype"] = dtypes[0]
                keys["member"] = replace(member, parts=1 + keys.pop("split", False))
                yield keys | {"capability": 90 if engine == "wgmma" else next(cards)}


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
    parser.add_argument("--every-member", action="store_true", help="after a change to a tile")
    parser.add_argument("--every-layout", action="store_true", help="for each member")
    given = parser.parse_args()
    one = {key: yaml.safe_load(value) for key, value in (x.split("=") for x in given.keys)}
    units: dict[Unit, Keys] = {}
    for keys in [one] if one else variants(given.every_member, given.every_layout):
        units = dict.fromkeys(units_of(keys), keys) | units
    for unit, keys in units.items():
        try:
            said = assemble(unit, given.ptxas, given.ptx)
        except subprocess.CalledProcessError as failure:
            words = (f"{key}={value}" for key, value in keys.items())
            print(f"{failure.stderr}tensor does not assemble with", *words, file=sys.stderr)
            return 1
        if one or "serialized" in said:
            print(said, end="")
        if "serialized" in said:
            print("ptxas makes each wgmma wait for the last with", keys, file=sys.stderr)
            return 1
    print(f"assembled {len(units)} of tensor's programs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
