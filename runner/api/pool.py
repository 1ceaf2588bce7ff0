"""What `runner.matmul` keeps between calls: plans with their buffers, within bounds."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar


class Keepable(Protocol):
    @property
    def nbytes(self) -> int: ...

    def close(self) -> None: ...


Kept = TypeVar("Kept", bound=Keepable)


class Pool(Generic[Kept]):
    """A caller takes an entry out while it uses it, so no two threads ever share one.

    The entries that were used longest ago are closed first. The newest stays whatever its size.
    """

    def __init__(self, most_entries: int, most_bytes: int) -> None:
        self._most_entries, self._most_bytes = most_entries, most_bytes
        self._idle: OrderedDict[tuple[Hashable, int], tuple[Kept, int]] = OrderedDict()
        self._counts: dict[Hashable, int] = {}  # of the idle entries with each key
        self._bytes = 0
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> Kept | None:
        with self._lock:
            return self._remove(key) if key in self._counts else None

    def put(self, key: Hashable, entry: Kept) -> None:
        with self._lock:
            count = self._counts[key] = self._counts.get(key, 0) + 1
            size = entry.nbytes
            self._idle[key, count] = entry, size
            self._bytes += size
        self.trim(keep=1)

    def trim(self, room: int = 0, keep: int = 0) -> None:
        """Close old entries until `room` more bytes would be within the bounds."""
        while True:
            with self._lock:
                full = len(self._idle) > self._most_entries or self._bytes + room > self._most_bytes
                if not full or len(self._idle) <= keep:
                    return
                entry = self._remove(next(iter(self._idle))[0])
            entry.close()

    def clear(self) -> None:
        self.trim(room=self._most_bytes + 1)

    def _remove(self, key: Hashable) -> Kept:
        count = self._counts.pop(key)
        if count > 1:
            self._counts[key] = count - 1
        entry, size = self._idle.pop((key, count))
        self._bytes -= size
        return entry
