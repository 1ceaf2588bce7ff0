"""Planning a kernel with the parameters that `tune` has stored for it."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from runner.core import tuned
from runner.core.errors import BadInput
from runner.core.kernel import Builder, Kernel, Plan
from runner.core.problem import Problem


def plan_as_tuned(
    builder: Builder,
    problem: Problem,
    name: str,
    make: Callable[..., Kernel],
    given: Mapping[str, Any] = {},
) -> Plan:
    """`make` takes the stored parameters as keywords. `given` has those that the user set.

    They only work together, and a sweep over one must not change the others. So if the user sets
    one of them, or differs in a key that the search held fixed, none is used.
    """
    kernel = make()
    if found := tuned.find(builder.tuned, builder.device.facts, kernel.subject(name), problem):
        entry, origin = found
        assumed = {**entry.fixed, **given} if kernel.keys_describe_it else given
        agrees = all(assumed.get(key) == value for key, value in entry.fixed.items())
        if agrees and not entry.params.keys() & given:
            with contextlib.suppress(BadInput):  # they may not suit every problem of their class
                plan = make(**entry.fixed | entry.params).plan(builder, problem)
                plan.tuned = origin
                return plan
    return kernel.plan(builder, problem)
