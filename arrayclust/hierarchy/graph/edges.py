"""An undirected graph of rows as its edges, on the host."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import roots, run_starts
from arrayclust.table.labels import by_first_appearance


class Edges(NamedTuple):
    """Among `n` rows. Each edge is listed once, with `lower` < `higher`, in ascending order."""

    n: int
    lower: np.ndarray
    higher: np.ndarray

    @classmethod
    def between(cls, n: int, first: np.ndarray, second: np.ndarray) -> "Edges":
        """From pairs in any order, which may repeat or join a row to itself."""
        codes = np.minimum(first, second).astype(np.int64) * n + np.maximum(first, second)
        return cls(n, *np.divmod(distinct(codes[first != second]), n))

    def take(self, which: np.ndarray) -> "Edges":
        return Edges(self.n, self.lower[which], self.higher[which])

    def spanned(self) -> tuple["Edges", np.ndarray]:
        """A spanning forest (Borůvka 1926), and each row's piece, numbered by first appearance."""
        piece, is_taken = np.arange(self.n), np.zeros(len(self.lower), bool)
        crossing = np.arange(len(self.lower))
        while crossing.size:
            ends = piece[self.lower[crossing]], piece[self.higher[crossing]]
            first = np.full(self.n, crossing.size)
            for end in ends:
                np.minimum.at(first, end, np.arange(crossing.size))
            own = np.flatnonzero(first < crossing.size)
            is_taken[crossing[first[own]]] = True
            other, parent = ends[0][first[own]] + ends[1][first[own]] - own, np.arange(self.n)
            # Of two pieces that chose each other, the earlier is the root.
            parent[own] = np.where((first[other] == first[own]) & (own < other), own, other)
            piece = roots(parent)[piece]
            crossing = crossing[piece[self.lower[crossing]] != piece[self.higher[crossing]]]
        return self.take(is_taken), by_first_appearance(piece)


def distinct(codes: np.ndarray) -> np.ndarray:
    """In ascending order. `np.unique` hashes integers, which takes many times as long."""
    codes = np.sort(codes)
    return codes[run_starts(codes)]
