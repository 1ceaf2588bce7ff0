"""A kernel's parameters, matched with `kernel.args`, and the types that its scalars take."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from runner.core.errors import BadInput, Unsupported, one_of
from runner.core.kernel import Parameter
from runner.core.problem import Array
from runner.launch.file.description import space_of

_TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_TYPES |= {f"u{name}": f"u{code[1]}" for name, code in _TYPES.items()}
_TYPES |= {"half": "f2", "float": "f4", "double": "f8"}
_KINDS = {"global": "a matrix", "private": "a number", "local": "local memory"}
# Drivers name a typedef and never resolve it, so the compiler is asked what it is.
_DESCRIBE = """{{
  typedef {0} whole;
  union {{ whole value; uchar bytes[sizeof(whole)]; }} half_of_one = {{ (whole)0.5f }};
  int any_bit = 0;
  for (int i = 0; i < sizeof(whole); i++) any_bit |= half_of_one.bytes[i];
  *found++ = sizeof(whole) / vec_step(whole), *found++ = any_bit, *found++ = {1};
}}"""

Types = Sequence[np.dtype[Any] | None]
Answers = Callable[[str, int], Array]  # as `Source.answers`


def entry_of(signatures: Mapping[str, Sequence[Parameter]], entry: str | None, path: str) -> str:
    if not signatures:
        remedy = "mark a function with `kernel`, or define the macro that selects one"
        raise BadInput(f"{path} has no kernel: {remedy}")
    able = products_among(signatures)
    if entry is None and len(able) > 1:
        raise BadInput(f"{path} has the kernels {', '.join(able)}: name one in kernel.entry")
    return one_of("kernel.entry", entry or able[0], signatures)


def products_among(signatures: Mapping[str, Sequence[Parameter]]) -> list[str]:
    """The kernels that take three matrices, which a transpose or a copy does not. Or else all."""
    able = [x for x, own in signatures.items() if sum(y.space == "global" for y in own) >= 3]
    return able or list(signatures)


def as_written(entry: str, parameters: Sequence[Parameter]) -> str:
    return f"{entry}({', '.join(f'{x.type} {x.name}' for x in parameters)})"


def types_of(entry: str, parameters: Sequence[Parameter], answers: Answers) -> Types:
    """Of each number, and of the elements of each matrix. None for any other."""
    for parameter in parameters:
        if re.search(r"\b(image\w+|sampler)_t\b", parameter.type):
            raise BadInput(
                f"{entry} takes {parameter.name} as {parameter.type}, and kernel=file passes no "
                "images: use a kernel that takes A, B and C as buffers"
            )
    keys = [(x.type.rstrip("* "), x.space) for x in parameters]
    known = {key: _built_in(*key) for key in keys if key[1] != "local"}
    asked = [key for key, found in known.items() if found is None]
    # One that is no number, such as a struct, spoils the build for all.
    for some in [asked, *([x] for x in asked if len(asked) > 1)]:
        with contextlib.suppress(BadInput):
            known |= _resolved([x for x in some if known[x] is None], answers)
    return [known.get(key) for key in keys]


def require_match(
    entry: str, parameters: Sequence[Parameter], types: Types, roles: Sequence[object], dtype: str
) -> None:
    written = as_written(entry, parameters)
    remedy = f"list the arguments of {written} in kernel.args, in order, or let check find them"
    if len(parameters) != len(roles):
        raise BadInput(f"kernel.args has {len(roles)} arguments, not {len(parameters)}: {remedy}")
    for parameter, role, found in zip(parameters, roles, types, strict=True):
        if parameter.space != space_of(role):
            raise BadInput(
                f"kernel.args gives {role} to {parameter.name}, which is "
                f"{_KINDS[parameter.space]}: {remedy}"
            )
        if parameter.space == "private" and found is None:
            raise BadInput(f"{parameter.name} is a {parameter.type}, not a number: {remedy}")
    if (own := dtype_of(parameters, types, dtype)) != dtype:
        raise Unsupported(f"{written} takes {own}: use dtype={own}")


def dtype_of(parameters: Sequence[Parameter], types: Types, usual: str) -> str:
    """That of its matrices, if their types tell of another than the `usual`."""
    matrices = (x for own, x in zip(parameters, types, strict=True) if own.space == "global")
    return next((x.name for x in matrices if x is not None and x.kind == "f" and x != usual), usual)


def _built_in(name: str, space: str) -> np.dtype[Any] | None:
    plain = name.replace("unsigned ", "u")
    code = _TYPES.get(plain if space == "private" else re.sub(r"\d+$", "", plain))
    return np.dtype(code) if code else None


def _resolved(
    keys: Sequence[tuple[str, str]], answers: Answers
) -> dict[tuple[str, str], np.dtype[Any]]:
    signs = {"private": "(whole)-1 < (whole)0"}
    code = "\n".join(_DESCRIBE.format(name, signs.get(space, 1)) for name, space in keys)
    found: Any = answers(code, 3 * len(keys)).reshape(-1, 3) if keys else []
    return {
        key: np.dtype(f"{'f' if fractions else 'i' if signed else 'u'}{size}")
        for key, (size, fractions, signed) in zip(keys, found, strict=True)
    }
