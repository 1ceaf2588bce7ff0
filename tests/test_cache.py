"""Program binaries on disk."""

import numpy as np
import pyopencl as cl
import pytest

from runner.core.device import Device
from runner.launch.compiler import Compiler

SOURCE = "kernel void answer(global int *x) { *x = ANSWER; }"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MATMUL_RUNNER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def answer(device, value, cache=True):
    """Built as a new process would."""
    fresh = Device(device.handle)
    program = Compiler(fresh, cache).build(SOURCE, [f"-DANSWER={value}"])
    buffer, found = cl.Buffer(fresh.context, 0, 4), np.zeros(1, "i4")
    cl.Kernel(program, "answer")(fresh.queue, (1,), None, buffer)
    cl.enqueue_copy(fresh.queue, found, buffer)
    return found[0]


def test_a_binary_is_reused_for_the_same_options_only(device, cache, monkeypatch):
    assert [answer(device, 1), answer(device, 2)] == [1, 2]
    monkeypatch.setattr(Compiler, "_compile", None)
    assert [answer(device, 1), answer(device, 2)] == [1, 2]


def test_a_damaged_entry_costs_only_a_build(device, cache):
    answer(device, 3)
    (entry,) = cache.glob("programs/*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert answer(device, 3) == 3


def test_a_cache_that_is_off_or_cannot_be_written(device, cache):
    assert answer(device, 4, cache=False) == 4
    assert not cache.exists()
    cache.write_text("a file in the folder's place")
    assert answer(device, 4) == 4
