"""`tensor` leans on what NVIDIA's driver does not promise, so each program first proves itself."""

from contextlib import closing
from dataclasses import replace

import pyopencl as cl

from runner.core.errors import Unsupported
from runner.core.kernel import Builder
from runner.core.problem import Problem
from runner.core.workspace import Workspace
from runner.launch.adapters import in_real_form
from runner.launch.proof import TRIAL_SIDES, failure_of, outcome, trial_operands
from runner.launch.tensor.plan import TensorPlan


def require_proof(builder: Builder, problem: Problem, plan: TensorPlan) -> None:
    about = plan.program.source, plan.setting.resident
    if failure := failure_of(builder.device, about, lambda: _trial(builder, problem, plan)):
        raise Unsupported(
            f"kernel=tensor failed its trial on this driver ({failure}): use kernel=blocked"
        )


def _trial(builder: Builder, problem: Problem, plan: TensorPlan) -> str:
    # The sides keep their remainders, since alignment chooses the program.
    sides = problem.m, problem.n, problem.k
    m, n, k = (least + side % 8 for least, side in zip(TRIAL_SIDES, sides, strict=True))
    small = replace(problem, m=m, n=n, k=k, alpha=1.0, beta=0.0, batch=min(problem.batch, 2))
    stored = trial_operands(small)
    setting = replace(plan.setting, parts=min(plan.setting.parts, 2))
    trial = in_real_form(small, type(plan)(builder, small, setting))
    try:
        with closing(Workspace(builder.device, small, lambda _: trial)) as space:
            matrices = space.allocate()
            for name in small.inputs:
                matrices[name].write(stored[name]).wait()
            space.compute()
            matrices["c"].read(stored["c"]).wait()
    except cl.Error as failure:
        return str(failure)
    return outcome(small, stored)
