"""The changes that were measured to save a workload time, ranked by how much."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.analysis.intervals import estimate
from runner.analysis.tables import read_jobs
from runner.analysis.totals import Totals, named
from runner.core.problem import SIDES
from runner.results.ranking import grouped, is_inaccurate, is_library
from runner.results.reading import read_sheet
from runner.results.schema import TRIALS, Row, problem_of
from runner.results.words import keys_of, params_of

_CHANCE = 0.05  # that noise alone passes for a gain


class Advice(NamedTuple):
    """Each saving is for this change alone, so they do not add up."""

    change: str
    products: list[str]  # the one that gains most is first
    saved_ms: float
    share: float  # of the present total
    command: str  # that measures it for the first product
    python: str  # empty if the command says it all


class _Gain(NamedTuple):
    change: str
    python: str
    before: Row
    after: Row
    saved_ms: float


def trial_label(kind: str, before: Row) -> str:
    """`kind` is one of `kernels/advice.toml`, batch or pad."""
    return f"{kind} for job {before['job']}"


def advice_for(totals: Totals) -> list[Advice]:
    gains = (_gain(*each, totals.column) for each in _pairs(totals))
    found = []
    for change, own in grouped(filter(None, gains), lambda x: x.change).items():
        best = {x.before["job"]: x for x in sorted(own, key=lambda x: x.saved_ms)}
        own = sorted(best.values(), key=lambda x: -x.saved_ms)
        saved, first = sum(x.saved_ms for x in own), own[0]
        share = saved / sum(x.ms for x in totals.lines)
        command = f"python -m runner {first.after['requested']}"
        products = [named(x.before) for x in own]
        found.append(Advice(change, products, saved, share, command, first.python))
    return sorted(found, key=lambda x: -x.saved_ms)


def trials_of(totals: Totals) -> list[Row]:
    path = Path(totals.present.first["folder"], TRIALS)
    return read_jobs([path]) if path.is_file() and read_sheet(path).rows else []


def _pairs(totals: Totals) -> Iterator[tuple[str, Row, Row]]:
    """The kind of a change, and the rows without it and with it."""
    present = totals.present
    for entrant in (x for x in totals.entrants if x is not present):
        for problem in entrant.rows.keys() & present.rows.keys():
            yield entrant.name, present.rows[problem], entrant.rows[problem]
    jobs = {str(row["job"]): row for row in present.rows.values()}
    for row in trials_of(totals):
        found = re.fullmatch(r"(.+) for job (\d+)", row["label"] or "")
        if found and found[2] in jobs and row["status"] == "ok" and not is_inaccurate(row):
            yield found[1], jobs[found[2]], row


def _gain(kind: str, before: Row, after: Row, column: str) -> _Gain | None:
    if not after[column]:
        return None
    calls = after["batch"] // before["batch"]  # that one of the new ones stands for
    old = estimate(before, column)
    if estimate(after, column).over(old).interval(_CHANCE)[1] >= calls:
        return None
    saved = before["count"] // calls * (calls * before[column] - after[column])
    return _Gain(*_WORDS.get(kind, _choice)(kind, before, after), before, after, saved)


def _choice(kind: str, before: Row, after: Row) -> tuple[str, str]:
    """Of a kernel or a strategy, which `kind` names."""
    if is_library(after):
        return f"use {kind}", ""
    keys = {
        x: y for x, y in keys_of(after).items() if x.lstrip("+").startswith(("kernel", "memory"))
    }
    if after["on_device"]:
        keys = {key: value for key, value in keys.items() if "memory" not in key}
    keywords = [f"{_keyword(x)}={_literal(y)}" for x, y in keys.items() if y != "auto"]
    note = "  # on arrays from runner.empty" * (
        after["host"] == "native" and not after["on_device"]
    )
    return f"use {kind}", _call(after, "a", "b", *keywords) + note


def _kept(kind: str, before: Row, after: Row) -> tuple[str, str]:
    name = params_of(after, "memory_params").get("operand", "b")
    a, b = (f"{x}_on_device" if x == name else x for x in "ab")
    change = f"keep {name.upper()} on the device, if it is the same in each call"
    return change, f"{_call(after, a, b)}  # with {name}_on_device from pyopencl.array.to_device"


def _resident(kind: str, before: Row, after: Row) -> tuple[str, str]:
    return "keep all the operands on the device", _call(after, "a_on_device", "b_on_device")


def _batch(kind: str, before: Row, after: Row) -> tuple[str, str]:
    problem = problem_of(after)
    shapes = (f"{x} is {problem.batch} x {' x '.join(_sides(after, x))}" for x in "ab")
    calls = after["batch"] // before["batch"]
    size = problem_of(before).size_in_words()
    change = f"make one batch of each {calls} calls of {size}, if they are independent"
    return change, f"c = {_product(after)}  # {', '.join(shapes)}"


def _pad(kind: str, before: Row, after: Row) -> tuple[str, str]:
    sides = [f"{x} from {before[x]} to {after[x]}" for x in "mnk" if before[x] != after[x]]
    shapes = (
        f"{x} is {' x '.join(_sides(after, x))}"
        for x in "ab"
        if _sides(after, x) != _sides(before, x)
    )
    cut = f"[..., :{before['m']}, :{before['n']}]"
    change = f"pad {' and '.join(sides)} with zeros, where the operands are made"
    return change, f"c = {_product(after, '({})')}{cut}  # {', '.join(shapes)}"


_WORDS = {"keep": _kept, "resident": _resident, "batch": _batch, "pad": _pad}


def _product(row: Row, of_operator: str = "{}") -> str:
    if not is_library(row):
        return _call(row, "a", "b")
    problem = problem_of(row)
    terms = ["a @ b" if problem.alpha == 1 else f"{problem.alpha} * (a @ b)"]
    terms += [f"{problem.beta} * c"] * bool(problem.beta) + ["bias"] * problem.bias
    return of_operator.format(" + ".join(terms))


def _call(row: Row, *arguments: str) -> str:
    """With the row's epilogue, or the line would compute another product."""
    problem = problem_of(row)
    epilogue = ["bias=bias"] * problem.bias + [f"alpha={problem.alpha}"] * (problem.alpha != 1)
    epilogue += ["out=c", f"beta={problem.beta}"] * bool(problem.beta)
    return f"runner.matmul({', '.join([*arguments, *epilogue])})"


def _sides(row: Row, name: str) -> Sequence[str]:
    return [str(row[side]) for side in SIDES[name]]


def _keyword(key: str) -> str:
    return re.sub(r"\W", "_", key.lstrip("+").replace(".", "__"))


def _literal(text: str) -> str:
    if text in ("true", "false"):
        return text.capitalize()
    return text if re.fullmatch(r"[1-9]\d*|0", text) else repr(text)
