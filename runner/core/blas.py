"""Keeping the host's BLAS away from timed iterations: its threads spin long after each call."""

import functools
import threading
import time
from contextlib import AbstractContextManager, nullcontext

from threadpoolctl import ThreadpoolController

from runner.core.timeline import Stopwatch

_WORTH_THREADS = 2 * 1024**3  # operations

SPINNING = threading.Event()  # they may be, as they are when the library has just been loaded
SPINNING.set()
_libraries = functools.cache(ThreadpoolController)


def threads_for(flops: int) -> AbstractContextManager[object]:
    """Small products get one thread, which ends sooner than the others would stop spinning."""
    if flops < _WORTH_THREADS:
        limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
        return limit
    SPINNING.set()
    return nullcontext()


def wait_for_threads() -> None:
    if SPINNING.is_set():
        wait_until_quiet()
        SPINNING.clear()


def wait_until_quiet() -> None:
    """Until this process's other threads have stopped, or half a second has passed."""
    clock = Stopwatch()
    while clock() < 500:
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return
