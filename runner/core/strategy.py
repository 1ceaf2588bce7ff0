"""The contract for strategies. A strategy owns memory and order, and knows no kernel."""

from abc import ABC, abstractmethod

import numpy as np

from runner.core.device import Facts
from runner.core.problem import Array
from runner.core.workspace import Workspace


class Strategy(ABC):
    """A way to move data. Its constructor takes the `memory.*` keys; each job gets a new one.

    The pipeline calls `open`, then `fill` for the inputs, then for each iteration `rewind`,
    `iterate` and perhaps `result`. Only `iterate` is timed, unless `host=numpy` and the strategy
    is `staged`: then every iteration also calls `fill` and copies `result` out, on the clock.
    """

    name: str
    staged = True  # False if ordinary arrays need no copy into the strategy's own memory
    host_copies = 1  # how many times over it holds the operands in the host's memory

    space: Workspace
    arrays: dict[str, Array]  # the host's side of each operand, for `fill` and `result`

    def resolve(self, facts: Facts, host: str) -> "Strategy":
        """The strategy that runs when this one is asked for."""
        return self

    @abstractmethod
    def open(self, space: Workspace) -> None:
        """Allocate from `space`, or raise `Unsupported`."""

    @abstractmethod
    def iterate(self) -> None:
        """Go from inputs ready on the host to a result that is readable there."""

    def fill(self, name: str, values: Array) -> None:
        """Put an operand's values where an iteration starts from."""
        np.copyto(self.arrays[name], values)

    def rewind(self) -> None:  # noqa: B027 - most strategies end where they start
        """Return from the end of an iteration to its start, keeping the inputs."""

    def result(self) -> Array:
        """C, valid until the next call on this strategy."""
        return self.arrays["c"]

    def copied(self) -> str:
        """Whether an iteration moves data: `yes`, `no` or `unknown`."""
        return "yes"
