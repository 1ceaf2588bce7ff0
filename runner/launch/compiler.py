"""Building programs, with their binaries kept in memory and on disk."""

import contextlib
import hashlib
import os
import threading
import warnings
from collections.abc import Sequence

import pyopencl as cl

from runner.core.device import Device
from runner.core.files import cache_folder, replacing
from runner.core.kernel import Builder
from runner.core.timeline import Stopwatch

_BUILDING = threading.Lock()  # the filters of warnings are global


def fingerprint(device: Device, *parts: object) -> str:
    """A hash of `parts`, and of everything about the device and driver that affects a build."""
    facts = device.facts
    setting = facts.name, facts.platform, facts.driver, facts.version, facts.vector_width
    options = os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    return hashlib.sha256(repr((setting, options, parts)).encode()).hexdigest()


class Compiler(Builder):
    """The builds of one job. Without `cache`, it neither uses nor adds to earlier jobs' builds."""

    def __init__(self, device: Device, cache: bool = True) -> None:
        self.device = device
        self._context = device.context  # made here, so that it is no part of a build's time
        self.cache = cache
        self.milliseconds = 0.0
        self.sources: set[str] = set()  # the SHA-256 of each source that was asked for
        self._programs = device.programs if cache else {}

    def build(
        self, source: str, options: Sequence[str] = (), edits: Sequence[tuple[str, str]] = ()
    ) -> cl.Program:
        self.sources.add(hashlib.sha256(source.encode()).hexdigest())
        key = fingerprint(self.device, source, tuple(options), tuple(edits))
        if key not in self._programs:
            clock = Stopwatch()
            # A healthy build on several drivers says something, which pyopencl makes a warning.
            with _BUILDING, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                program = self._stored(key) if self.cache else None
                self._programs[key] = program or self._compile(key, source, options, edits)
            self.milliseconds += clock()
        return self._programs[key]

    def _compile(
        self, key: str, source: str, options: Sequence[str], edits: Sequence[tuple[str, str]]
    ) -> cl.Program:
        program = cl.Program(self._context, source)
        program.build(list(options), cache_dir=False)  # type: ignore[arg-type]  # no second cache
        binary: bytes = program.binaries[0]
        for old, new in edits:
            binary = binary.replace(old.encode(), new.encode())
        if edits:
            program = self._from_binary(binary)
        if self.cache:
            with contextlib.suppress(OSError), replacing(cache_folder() / "programs" / key) as file:
                file.write(hashlib.sha256(binary).digest() + binary)
        return program

    def _stored(self, key: str) -> cl.Program | None:
        """An entry starts with its own hash, because drivers crash on damaged binaries."""
        try:
            entry = (cache_folder() / "programs" / key).read_bytes()
            digest, binary = entry[:32], entry[32:]
            return self._from_binary(binary) if hashlib.sha256(binary).digest() == digest else None
        except (OSError, cl.Error):
            return None

    def _from_binary(self, binary: bytes) -> cl.Program:
        program = cl.Program(self._context, [self.device.handle], [binary])
        program.build()
        return program
