"""A launch that was found as numbers, written with the kernel's own macros."""

import functools
import re
from collections.abc import Hashable, Mapping, Sequence

from runner.checking.inference.launches import Found, Launches
from runner.checking.inference.prober import Prober
from runner.checking.inference.terms import Measures, Terms
from runner.checking.inference.trials import Keys
from runner.launch.file.expressions import names_in
from runner.launch.file.footprint import Footprint, Term

_MOST_MACROS = 12


class Wording:
    """`macros` are those that hold a plain number. The kernel is right on squares of `side`."""

    def __init__(
        self, prober: Prober, launches: Launches, found: Found, macros: Mapping[str, int], side: int
    ) -> None:
        self._prober, self._found, self._side = prober, found, side
        self._macros = dict(list(macros.items())[:_MOST_MACROS])
        self._shared = launches.shared
        self._alone = launches.alone | {"column_major": found.keys["column_major"]}

    @functools.cached_property
    def _terms(self) -> Terms:
        can_vary = self._macros and self._found.footprint
        return Terms(self._macros, self._measure if can_vary else lambda _: None)

    @property
    def conditions(self) -> list[str]:
        return list(self._terms.conditions)

    def launch(self) -> Keys:
        footprint, group = self._found.footprint, self._found.keys["local"]
        sides = footprint.sides if footprint else "nm "
        local = group and [self._named("local", x, y) for x, y in zip(sides, group, strict=False)]
        keys = footprint.keys(self._named) if footprint else {}
        if footprint and "per_item" in keys:  # which may be 1 only with these values
            each = (footprint.tile[x] // y for x, y in zip(sides, footprint.group, strict=True))
            terms = [self._named("per_item", *pair) for pair in zip(sides, each, strict=True)]
            keys["per_item"] = 1 if terms == [1, 1] else terms
        return keys | {"local": local and local[: len(keys.get("global_", local))]}

    def multiples(self, steps: Sequence[int]) -> list[Term] | Term:
        terms = [self._named("multiple", side, x) for side, x in zip("mnk", steps, strict=True)]
        return terms if len(set(terms)) > 1 else terms[0]

    def local_bytes(self, keys: Keys, sides: Mapping[str, int]) -> list[Term] | Term | None:
        """`keys` has the launch in its final words, and room to spare in `local_bytes`."""

        def measure(changes: Mapping[str, int]) -> Measures | None:
            lengths = {**sides, **changes}
            own = [lengths.get(x, lengths.get("size", self._side)) for x in "mnk"]
            ours = (own[1], own[0], own[2]) if keys["column_major"] else own
            macros = {x: y for x, y in changes.items() if x not in sides}
            used = self._prober.ask("local_use", _with(keys, macros), ours)
            return used and {i: max(x, 1) for i, x in enumerate(used)}

        terms = Terms({**sides, **self._macros}, measure, exact=False)
        found = [terms.term(key, value) or value for key, value in terms.base.items()]
        return (found if len(set(found)) > 1 else found[0]) if found else None

    def _named(self, what: str, side: str, value: int) -> Term:
        """As it was measured. Failing that, a macro of the same value is the likeliest."""
        for kind in ("tile", "per_item") if what == "multiple" and value > 1 else (what,):
            term = self._terms.term((kind, side), value)
            if names_in(term) or (term and what == "per_item"):
                return term or value
        equal = [name for name, own in self._macros.items() if own == value > 1]
        ending = {"m": "m|y", "n": "n|x"}.get(side, side)
        return min(equal, key=lambda x: not re.search(f"({ending})$", x.lower()), default=value)

    def _measure(self, changes: Mapping[str, int]) -> Measures | None:
        """With one work-item, or the work-group that is required, which no macro can make crash."""
        keys = _with(self._alone, changes)
        if changes:  # a quicker build shows as well which elements are written
            keys["options"] = f"{keys['options'] or ''} -cl-opt-disable"
        found: Footprint | None = self._prober.ask("footprint", keys, self._side)
        if not found:
            return None
        measures: dict[Hashable, int] = {}
        for side, items, step in zip(found.sides, found.group, found.steps, strict=True):
            if side in ("m", "n"):
                each = measures["per_item", side] = found.tile[side] // items
                measures["tile", side] = tile = max(step, found.tile[side])
                measures["local", side] = tile // max(each, 1)
        if len(self._shared) == 1 and found.is_tile:  # one dimension has the items for both sides
            items = measures.pop(("local", "m")) * measures.pop(("local", "n"))
            measures["local", found.sides[self._shared[0]]] = items
        return measures


def _with(keys: Keys, macros: Mapping[str, int]) -> Keys:
    return keys | {"defines": {**keys["defines"], **macros}}
