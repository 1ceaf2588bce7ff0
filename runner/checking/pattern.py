"""What the shapes that pass have in common, which those that fail do not."""

from collections.abc import Callable, Iterator, Mapping

Shape = tuple[int, int, int]
_MOSTLY = 0.7  # of the other shapes have to fail: a few get by on luck


def pattern_of(passed: Mapping[Shape, bool]) -> str | None:
    best, found = _MOSTLY, None
    for words, holds in _rules():
        inside = [right for shape, right in passed.items() if holds(shape)]
        outside = [right for shape, right in passed.items() if not holds(shape)]
        if len(inside) > 1 and all(inside) and outside.count(False) > 1:
            share = outside.count(False) / len(outside)
            best, found = (share, words) if share > best else (best, found)
    return found


def _rules() -> Iterator[tuple[str, Callable[[Shape], bool]]]:
    for names in "mnk", "mn", "m", "n", "k", "mk", "nk":
        for step in 128, 64, 32, 16, 8, 4, 2:  # of two that fit equally, the safer
            where = "" if names == "mnk" else f" in {' and '.join(names)}"
            yield f"right only for multiples of {step}{where}", _multiples(names, step)
    yield "right only where m = n = k: check the order of kernel.args", lambda x: len(set(x)) == 1
    yield (
        "right only where m = n: if dimension 0 runs over rows, add kernel.swap_dims=true",
        lambda x: x[0] == x[1],
    )
    yield "right only where m = k: check kernel.args, and the stride of A", lambda x: x[0] == x[2]
    yield "right only where n = k: check kernel.args, and the strides", lambda x: x[1] == x[2]


def _multiples(names: str, step: int) -> Callable[[Shape], bool]:
    return lambda shape: not any(shape["mnk".index(name)] % step for name in names)
