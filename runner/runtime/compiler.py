"""Building programs, with their binaries kept in memory and on disk."""

import hashlib
import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from runner.core.kernel import Builder, Parameter
from runner.core.timeline import Stopwatch
from runner.runtime import cache
from runner.runtime.device import Device
from runner.runtime.includes import included_digest

_BUILDING = threading.Lock()  # the filters of warnings are global
_BUILD_SETTINGS = ("PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS", "CL_CONFIG_CPU_TARGET_ARCH")
_MATRIX_UNITS = re.compile(rb"mma\.(sync|mma_async)|wmma|mfma|dpas|matrix_mad|simdgroup_matrix")
_DESCRIBED = "-cl-kernel-arg-info"


def fingerprint(device: Device, *parts: object) -> str:
    """A hash of `parts`, and of everything about the device and driver that affects a build."""
    facts = device.facts
    setting = facts.name, facts.platform, facts.driver, facts.version, facts.vector_width
    options = [os.environ.get(name, "") for name in _BUILD_SETTINGS]
    return hashlib.sha256(repr((setting, options, parts)).encode()).hexdigest()


class Compiler(Builder):
    """The builds of one job. Without `cache`, it neither uses nor adds to earlier jobs' builds.

    `reading` is told of each file that a source may include, and `stage` of what `tell` says.
    """

    finishes = True  # whether to ask for a binary that is not kept: PoCL then compiles every kernel

    def __init__(
        self,
        device: Device,
        cache: bool = True,
        tuned: str = "off",
        reading: Callable[[Path], None] = lambda _: None,
        stage: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._stage = stage
        self.device, self.cache, self.tuned, self._reading = device, cache, tuned, reading
        self.milliseconds = 0.0
        self.sources: set[str] = set()  # the SHA-256 of each source that was asked for
        self._context = device.context  # made here, so that it is no part of a build's time
        self._programs = device.programs if cache else {}

    def tell(self, stage: str) -> None:
        self._stage(stage)

    def build(
        self, source: str, options: Sequence[str] = (), edits: Sequence[tuple[str, str]] = ()
    ) -> cl.Program:
        return self._built(source, [*options, "-w"], edits)[0]  # or PoCL counts warnings aloud

    def build_described(
        self, source: str, options: Sequence[str] = ()
    ) -> tuple[cl.Program, dict[str, list[Parameter]]]:
        program, about = self._built(source, [*options, _DESCRIBED], ())
        return program, {x: [Parameter(*z) for z in y] for x, y in about["signatures"].items()}

    def _built(
        self, source: str, options: Sequence[str], edits: Sequence[tuple[str, str]]
    ) -> tuple[cl.Program, Any]:
        searched = [*options, *os.environ.get(_BUILD_SETTINGS[0], "").split()]
        if digest := included_digest(source, searched, self._reading):
            source += f"\n// {digest}\n"
        self.sources.add(hashlib.sha256(source.encode()).hexdigest())
        key = fingerprint(self.device, source, tuple(options), tuple(edits))
        if key not in self._programs:
            clock = Stopwatch()
            # A healthy build on several drivers says something, which pyopencl makes a warning.
            with _BUILDING, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                stored = self._stored(key) if self.cache else None
                program, about = stored or self._compile(key, source, options, edits)
            found = self.device.facts.kind != "cpu" and _MATRIX_UNITS.search(
                source.encode() + program.binaries[0]
            )
            self._programs[key] = program, about | {"matrix_units": bool(found)}
            self.milliseconds += clock()
        self.matrix_units |= self._programs[key][1]["matrix_units"]
        return self._programs[key]

    def _compile(
        self, key: str, source: str, options: Sequence[str], edits: Sequence[tuple[str, str]]
    ) -> tuple[cl.Program, Any]:
        # Made from pyopencl's inner class, a program skips pyopencl's own cache.
        program = cl.Program(cl._cl._Program(self._context, source))
        program.build(list(options))
        binary: bytes = program.binaries[0] if self.finishes or self.cache or edits else b""
        files = re.findall(r'^#line 1 "(.*)"', source, re.MULTILINE)
        about: Any = {"device": self.device.facts.name, "file": "".join(files[-1:])}
        # Asked for the names where there is no kernel, NVIDIA's driver crashes and Intel's fails.
        names = program.kernel_names if program.num_kernels else ""
        about["kernels"] = names.strip(";").replace(";", " ")
        if _DESCRIBED in options:  # a program that comes from a binary may no longer know
            kernels = program.all_kernels() if names else []
            about["signatures"] = {x.function_name: _signature(x) for x in kernels}
        for old, new in edits:
            binary = binary.replace(old.encode(), new.encode())
        if edits:
            program = self._from_binary(binary)
        if self.cache:
            cache.put("programs", key, cache.Entry(about, binary))
            cache.trim("programs")
        return program, about

    def _stored(self, key: str) -> tuple[cl.Program, Any] | None:
        try:
            entry = cache.get("programs", key)
            return (self._from_binary(entry.content), entry.about) if entry else None
        except cl.Error:
            return None

    def _from_binary(self, binary: bytes) -> cl.Program:
        program = cl.Program(self._context, [self.device.handle], [binary])
        program.build()
        return program


def _signature(kernel: cl.Kernel) -> list[Parameter]:
    info, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier
    names: Any = {spaces.PRIVATE: "private", spaces.LOCAL: "local"}
    return [
        Parameter(
            str(kernel.get_arg_info(i, info.NAME)),
            str(kernel.get_arg_info(i, info.TYPE_NAME)).strip("\0 "),
            names.get(kernel.get_arg_info(i, info.ADDRESS_QUALIFIER), "global"),
        )
        for i in range(kernel.num_args)
    ]
