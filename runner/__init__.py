"""Verified matrix products on any OpenCL device, and where their time goes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runner.api.products import empty, matmul, release
    from runner.api.tables import load, run

__all__ = ["empty", "load", "matmul", "release", "run"]


def __getattr__(name: str) -> Any:
    """Imports wait until they are needed: the command line wants neither pandas nor OpenCL."""
    if name not in __all__:
        raise AttributeError(f"module 'runner' has no attribute '{name}'")
    module = "tables" if name in ("load", "run") else "products"
    globals()[name] = getattr(importlib.import_module(f"runner.api.{module}"), name)
    return globals()[name]
