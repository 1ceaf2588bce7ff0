"""A product's launches with blanks for what changes from call to call."""

from collections.abc import Sequence
from typing import Any

from runner.core.kernel import Panel, Plan, Scratch, View
from runner.core.problem import Problem
from runner.launch.program import Launch

# The blanks, in the order in which a call gives their values. Alpha and beta have to be numbers.
BLANKS: tuple[Any, ...] = ("a", "b", "c", "bias", "scratch a", "scratch b", "scratch c", 3.0, 5.0)
PLACES = {blank: place for place, blank in enumerate(BLANKS)}


def panels(views: Sequence[View], scratch: Sequence[Any]) -> tuple[Panel, Panel, Panel]:
    """From the views of A, B, C and perhaps the bias."""
    a, b, c, *bias = views
    return Panel(a, scratch[0]), Panel(b, scratch[1]), Panel(c, scratch[2], *bias)


def whole_views(problem: Problem) -> list[View]:
    """Of contiguous operands, with blanks for buffers."""
    views = (View.of(x, problem.shape(x), 0) for x in BLANKS[: 3 + problem.bias])
    return [x.flipped() if problem.transposed(str(x.buffer)) else x for x in views]


def recorded(plan: Plan, views: Sequence[View], scratch: Scratch) -> list[Launch]:
    """The views have blanks for buffers. Each argument is then an `int`, None or a blank."""
    rooms = [blank if size else None for blank, size in zip(BLANKS[4:7], scratch, strict=True)]
    return plan.all_launches(*panels(views, rooms), *BLANKS[7:])
