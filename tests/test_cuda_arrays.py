"""CUDA arrays where they lie: streams, threads, graphs and memory, and CuPy's and JAX's arrays."""

import functools
import gc
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import cases, check

import runner

pytestmark = pytest.mark.gpu
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def small_numbers(torch, *shape, dtype=None):
    return torch.randint(-2, 3, shape, device="cuda").to(dtype or torch.float32)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_cupy(dtype, seed):
    cupy = pytest.importorskip("cupy")
    large = seed == 2
    multiply = functools.partial(runner.matmul, kernel="tensor" if large else "auto")
    for operands in cases(3 if large else 10, seed, *[(72, 136, 301, 520)] * large):
        check(multiply, dtype, cupy.asarray, cupy.asnumpy, operands)


def test_cupy_on_its_stream_and_backwards():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.arange(3 * 40 * 40, dtype="f4").reshape(3, 40, 40) % 5
        for a, b in (x[::-1], x), (x[:, ::-1], x[..., ::-1]), (x[..., :0], x[:, :0]):
            assert (runner.matmul(a, b) == a @ b).all()
        assert not runner.matmul(x * np.nan, x, alpha=0).any()
        stream.synchronize()
    with pytest.raises(ValueError, match=r"cupy\.asarray"):
        runner.matmul(x, x.get())


def test_a_cupy_graph_keeps_its_scratch():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a = cupy.ones((1024, 1024), "f4")
        c = runner.matmul(a, a)
        stream.begin_capture()
        runner.matmul(a, a, out=c, alpha=2)
        graph = stream.end_capture()
        later = [cupy.ones(2**18, "f4") for _ in range(64)]
        graph.launch(stream)
        assert (c == 2048).all() and all((x == 1).all() for x in later)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
@pytest.mark.parametrize("platform", ["gpu", "cpu"])
def test_jax(dtype, platform):
    jax = pytest.importorskip("jax")
    upload = functools.partial(jax.device_put, device=jax.devices(platform)[0])
    for operands in cases(4, seed=1):
        check(runner.matmul, dtype, upload, np.asarray, operands, writes=False)


def test_jax_under_jit():
    jax = pytest.importorskip("jax")
    x = jax.numpy.arange(1024 * 1024, dtype="f4").reshape(1024, 1024) % 3
    found = jax.jit(lambda x: runner.matmul(x + 1, x.T) - 1)(x)
    assert isinstance(found, jax.Array) and found.devices() == x.devices()
    np.testing.assert_array_equal(found, (np.asarray(x) + 1) @ np.asarray(x).T - 1)


def test_large_stacks_that_are_looped_over_or_share_an_operand(torch):
    heads = small_numbers(torch, 2, 1024, 20, 64).transpose(1, 2)
    x, w = small_numbers(torch, 5, 700, 512), small_numbers(torch, 512, 640)
    for a, b in (heads, heads.mT), (x[:, :600], w), (x[:, :600].half(), w.half()), (w.T, x.mT):
        assert torch.equal(runner.matmul(a, b), a @ b)


def test_streams_and_threads_share_no_scratch(torch):
    def work(seed):
        with torch.cuda.stream(torch.cuda.Stream()):
            a = small_numbers(torch, 1024, 2048) + seed
            found = [runner.matmul(a, a.T) for _ in range(20)]
            return all(torch.equal(x, a @ a.T) for x in found)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(8)))


def test_a_thread_that_has_not_used_cuda(torch):
    a = small_numbers(torch, 64, 64)
    out = torch.zeros_like(a)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(runner.matmul, a, a, out).result()
    assert torch.equal(out, a @ a)


def test_a_call_does_not_wait(torch):
    a = small_numbers(torch, 1024, 1024)
    runner.matmul(a, a)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        runner.matmul(a, a)
        torch.cuda._sleep(10**9)
        runner.matmul(a, a)
        assert not stream.query()
    stream.synchronize()


def test_a_graph_even_of_the_first_call(torch):
    a, b = small_numbers(torch, 1003, 1500), small_numbers(torch, 900, 1500)
    gc.collect()  # or other libraries may free what earlier tests left, which ends a capture
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c = runner.matmul(a, b.T, alpha=2, cache=False)
    runner.release()
    for _ in range(2):
        a.copy_(small_numbers(torch, *a.shape))
        runner.matmul(a, a.T)
        graph.replay()
        assert torch.equal(c, 2 * a @ b.T)


def test_device_memory_is_flat(torch):
    x, chance, used = small_numbers(torch, 1024, 1024), random.Random(0), []
    for _ in range(5):
        for _ in range(2000):
            m, n, k = (8 * chance.randint(1, 128) for _ in range(3))
            c = runner.matmul(x[:m, :k], x[:k, :n])
        assert torch.equal(c, x[:m, :k] @ x[:k, :n])
        del c
        used.append((torch.cuda.memory_allocated(), torch.cuda.memory_reserved()))
    assert used[-1][0] == used[1][0] and used[-1][1] <= used[1][1] + 2**25


def test_a_kernel_that_fails_its_trial_is_not_used(torch, monkeypatch):
    from runner.api import cuda_calls
    from runner.cuda import proof

    monkeypatch.setattr(cuda_calls, "_PROVEN", set())
    monkeypatch.setattr(proof, "_trial", lambda *_: "an error of 1")
    a = small_numbers(torch, 12, 12)
    with pytest.raises(ValueError, match="failed its trial under CUDA"):
        runner.matmul(a, a, kernel="tiled", kernel__tile=3)
