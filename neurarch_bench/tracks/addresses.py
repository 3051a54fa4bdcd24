"""Generated tasks are addressed, not stored: an id ends in /seed/ordinal."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import overload

from ..common.seeds import seed_in_id
from ..common.sequences import Mapped
from .base import Split, T

SEED_AND_ORDINAL = r"/([A-Za-z0-9_.~%-]+)/(0|[1-9][0-9]{0,17})"


class RoundRobinTasks(Sequence[T]):
    """Tasks that take the families in turn, each made when it is asked for."""

    def __init__(self, split: Split, families: int) -> None:
        self.seed = seed_in_id(split.seed)
        self.edition = split.edition
        self._positions = range(split.generate or 0)
        self._families = families

    @abstractmethod
    def make(self, ordinal: int, turn: int) -> T:
        """Make the task with this ordinal, in the family whose turn it is."""

    def place(self, index: int) -> tuple[int, int]:
        """Return the task's ordinal within its family, and that family's turn."""
        return divmod(self._positions[index], self._families)

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return Mapped(self.__getitem__, self._positions[index])
        return self.make(*self.place(index))
