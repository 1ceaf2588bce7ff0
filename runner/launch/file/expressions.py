"""The geometry of a user's kernel, which may be arithmetic on its macros, such as `TILE/PPT`."""

import ast
import operator
from collections.abc import Mapping
from typing import Any

from runner.core.errors import BadInput, whole

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}
_LARGEST = 2**31


def counts(key: str, value: object, length: int, defines: Mapping[str, Any]) -> list[int]:
    """`length` positive integers, from a list of so many, or from one value for all."""
    values = list(value) if isinstance(value, list | tuple) else [value] * length
    if len(values) != length:
        raise BadInput(f"{key} has {len(values)} values: give {length}, or one without brackets")
    found = [whole(key, _evaluated(key, x, defines) if isinstance(x, str) else x) for x in values]
    if max(found, default=0) > _LARGEST:
        raise BadInput(f"{key}={value} is too large: keep it below 2^31")
    return found


def _evaluated(key: str, text: str, defines: Mapping[str, Any]) -> int:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name) if name not in defines:
                raise BadInput(
                    f"{key} uses {name}, which has no value: add +kernel.defines.{name}="
                )
            case ast.Name(id=name):
                return value(ast.parse(str(defines[name]), mode="eval").body)
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](value(left), value(right))
        raise SyntaxError

    try:
        return int(value(ast.parse(text.strip(), mode="eval").body))
    except (SyntaxError, KeyError, ZeroDivisionError, RecursionError):
        raise BadInput(
            f"{key}={text} cannot be worked out: use whole numbers, macros and + - * / %"
        ) from None
