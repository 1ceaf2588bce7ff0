"""A trial of a plan under CUDA, since no specification promises that its PTX works there."""

import contextlib
from dataclasses import replace

from runner.core.errors import Unsupported
from runner.core.kernel import Plan
from runner.core.problem import Problem
from runner.cuda.card import Card, checked, driver
from runner.cuda.replay import Replay, scratch_bytes
from runner.launch.proof import TRIAL_SIDES, failure_of, outcome, trial_operands
from runner.launch.recording import recorded, whole_views


def require_proof(card: Card, problem: Problem, plan: Plan, replay: Replay) -> None:
    """Once for each driver and for the programs that `replay` launches."""
    about = "cuda", checked(driver.cuDriverGetVersion()), replay.digests
    if failure := failure_of(card.device, about, lambda: _trial(card, problem, plan)):
        raise Unsupported(
            f"kernel={plan.name} failed its trial under CUDA on this driver ({failure}): "
            "use another kernel, or the library's own product"
        )


def _trial(card: Card, problem: Problem, plan: Plan) -> str:
    """On a stream and in memory of its own, so that the caller's are not disturbed."""
    sides = zip((problem.m, problem.n, problem.k), TRIAL_SIDES, strict=True)
    m, n, k = (min(side, most + side % 8) for side, most in sides)
    small = replace(problem, m=m, n=n, k=k, batch=min(problem.batch, 2))
    stored, scratch = trial_operands(small), plan.scratch_for_whole(small)
    names = ["a", "b", "c", *["bias"] * small.bias]
    replay = Replay(card, recorded(plan, whole_views(small), scratch), small.type, scratch)
    with card.current(), contextlib.ExitStack() as freeing:
        stream = checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        freeing.callback(driver.cuStreamDestroy, stream)

        def allocated(size: int) -> int:
            address = checked(driver.cuMemAlloc(max(size, 1)))
            freeing.callback(driver.cuMemFree, address)
            return int(address)

        at = {name: allocated(stored[name].nbytes) for name in names}
        for name, values in stored.items():
            checked(driver.cuMemcpyHtoDAsync(at[name], values.ctypes.data, values.nbytes, stream))
        room, c = allocated(scratch_bytes(scratch)), stored["c"]
        replay(int(stream), at["a"], at["b"], at["c"], at.get("bias", 0), room, 1.0, 0.0)
        checked(driver.cuMemcpyDtoHAsync(c.ctypes.data, at["c"], c.nbytes, stream))
        checked(driver.cuStreamSynchronize(stream))
    return outcome(small, stored)
