"""Work that is done once for each key, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


class Once(Generic[_K, _V]):
    """`functools.cache` would let two threads do the same work side by side. A failure is not kept."""

    def __init__(self) -> None:
        self._made: dict[_K, _V] = {}
        self._locks: dict[_K, threading.Lock] = {}

    def get(self, key: _K, make: Callable[[], _V]) -> _V:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
        return self._made[key]
