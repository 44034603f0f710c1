"""A merge's turn: when it happens, in a tree whose heights may fall.

Take the closest pair each time, and call the highest pair so far the level. A merge below the level
is only possible for the cluster that was just made, since all other pairs were there when the level
rose. So merges happen in the order of the highest pair within their own subtree, and then of the
steps since that pair. Thus a merge's place in the order follows from its subtree alone.
"""

from typing import NamedTuple

import numpy as np


class Turns(NamedTuple):
    """A `pair` is its height + 1j * its tie, since NumPy orders complex numbers by both parts.

    `level` is the highest pair in the subtree, and `step` counts the merges since that one.
    """

    level: np.ndarray
    step: np.ndarray
    pair: np.ndarray

    @classmethod
    def at(cls, height: float, count: int) -> "Turns":
        level = np.full(count, height, complex)
        return cls(level, np.zeros(count, np.int64), level.copy())

    def take(self, which: np.ndarray) -> "Turns":
        return Turns(self.level[which], self.step[which], self.pair[which])

    def put(self, where: np.ndarray, turns: "Turns") -> None:
        for field, values in zip(self, turns, strict=True):
            field[where] = values

    def of_merging(self, a: np.ndarray, b: np.ndarray, pair: np.ndarray) -> "Turns":
        """When the clusters that were made at turns a and b would merge, as this `pair`."""
        level = np.maximum(np.maximum(self.level[a], self.level[b]), pair)
        step = np.zeros(len(pair), np.int64)
        for end in (a, b):
            step = np.maximum(step, np.where(self.level[end] == level, self.step[end] + 1, 0))
        return Turns(level, step, pair)

    def before(self, others: "Turns") -> np.ndarray:
        sooner = np.where(
            self.step == others.step, self.pair < others.pair, self.step < others.step
        )
        return np.where(self.level == others.level, sooner, self.level < others.level)

    def order(self) -> np.ndarray:
        return np.lexsort((self.step, self.level.imag, self.level.real))

    def firsts(self, group: np.ndarray, groups: int) -> np.ndarray:
        """The position of the first turn in each `group`; of equal ones, the lowest position."""
        kept, least = np.arange(len(group)), np.empty(groups)
        for key in (
            self.level.real,
            self.level.imag,
            self.step,
            self.pair.real,
            self.pair.imag,
            kept,
        ):
            own, values = group[kept], key[kept].astype(np.float64, copy=False)
            least[own] = np.inf
            np.minimum.at(least, own, values)
            kept = kept[values == least[own]]
        return kept
