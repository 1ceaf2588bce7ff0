"""Operands as models and solvers have them, which are not Gaussian. They are made on the card."""

import math
from collections.abc import Callable
from typing import Any

import torch

Make = Callable[[int], Any]  # a square float32 matrix of that side


def normal(size: int, columns: int | None = None) -> Any:
    return torch.randn(size, columns or size, device="cuda")


def _chance(size: int, share: Any) -> Any:
    return (torch.rand(size, size, device="cuda") < share).float()


def _places(size: int) -> Any:
    return torch.arange(size, device="cuda", dtype=torch.float64)


def _rbf(size: int) -> Any:
    points = normal(size, 8)
    return torch.exp(-(torch.cdist(points, points) ** 2))


def _ar1(size: int) -> Any:
    return (0.9 ** (_places(size)[:, None] - _places(size)).abs()).float()


def _cosines(size: int) -> Any:
    return torch.cos(2 * math.pi / size * torch.outer(_places(size), _places(size))).float()


def _rare_units(size: int) -> Any:
    """A row is a unit, and one in ten is active for only a few inputs, or for none."""
    return (normal(size) - 3.3 * _chance(size, 0.1)[:, :1]).relu()


def _padded(size: int) -> Any:
    """Each row has a length of its own, and every fourth is empty."""
    lengths = torch.randint(size, (size, 1), device="cuda") * (_places(size)[:, None] % 4 > 0)
    return normal(size) * (_places(size) < lengths)


def _with_one(value: float) -> Make:
    def make(size: int) -> Any:
        values = normal(size)
        values[size // 3, size // 5] = value
        return values

    return make


def _one_hot(size: int) -> Any:
    return torch.eye(size, device="cuda")[torch.randint(size, (size,), device="cuda")]


def _hidden(scale: float) -> tuple[Make, Make]:
    """Every large element meets a zero, which shows only once the float16 form has been tried."""
    return (
        lambda size: normal(size) * scale * torch.where(_places(size) % 2 > 0, 1e-12, 1.0).float(),
        lambda size: normal(size) * (_places(size)[:, None] % 2).float(),
    )


def _softmax(deviation: float) -> Make:
    return lambda size: (deviation * normal(size)).softmax(1)


# Each of these is tried on the left of a Gaussian matrix, and transposed on its right.
BESIDE_DENSE: dict[str, Make] = {
    **{f"softmax, sd {x}": _softmax(x) for x in (1, 4, 16)},
    "RBF kernel": _rbf,
    "AR(1) covariance": _ar1,
    "log-normal, sd 3": lambda size: (3 * normal(size)).exp(),
    "DFT cosines": _cosines,
    "rare ReLU units": _rare_units,
    "padded rows": _padded,
    "1% of ones": lambda size: _chance(size, 0.01),
    "one-hot rows": _one_hot,
}
PAIRS: dict[str, tuple[Make, Make]] = {
    "Gaussian": (normal, normal),
    "a NaN in each": (_with_one(math.nan),) * 2,
    "an Inf in each": (_with_one(math.inf),) * 2,
    "RBF times RBF": (_rbf, _rbf),
    "only small elements count": _hidden(1),
    "the same, among huge ones": _hidden(1e20),
    "Inf in every row": (lambda size: normal(size).fill_diagonal_(math.inf), normal),
}
