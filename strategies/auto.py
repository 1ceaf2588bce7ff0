"""Let the device and `host` choose the strategy."""

from runner.core.device import Facts
from runner.core.strategy import Strategy
from strategies.pinned import Pinned
from strategies.plain import Plain
from strategies.zero_copy import ZeroCopy


class Auto(Plain):
    """Work in place on shared memory. Otherwise pin, unless that would only add a copy."""

    name = "auto"

    def resolve(self, facts: Facts, host: str) -> Strategy:
        if facts.shares_memory:
            return ZeroCopy()
        return Pinned() if host == "native" else Plain()
