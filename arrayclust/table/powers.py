"""Logarithms and roots of a column of amounts, which make a long upper tail short."""

import math
from typing import Any, NamedTuple

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace

# The knee lies this many times below the least positive value that was fitted.
BELOW_LEAST = 10


class Power(NamedTuple):
    """x becomes (x + shift) ** exponent, or its logarithm if the `exponent` is 0.

    Where x + shift is under the `knee`, the curve goes on as a straight line. So a new row with a
    zero or a refund still has its place, below all the others. For a table, `shift` and `knee` may
    be arrays beside it, with an entry for each column.
    """

    exponent: float
    shift: float | Array
    knee: float | Array

    @classmethod
    def above(cls, least: float, exponent: float = 0.0, shift: float = 0.0) -> "Power":
        """For a column in which x + shift has this `least` positive value."""
        return cls(float(exponent), float(shift), float(least) / BELOW_LEAST)

    @property
    def _at_knee(self) -> tuple[Any, Any]:
        """The curve's value and slope there."""
        if not self.exponent:
            log = math.log if isinstance(self.knee, float) else array_namespace(self.knee).log
            return log(self.knee), 1 / self.knee
        return self.knee**self.exponent, self.exponent * self.knee ** (self.exponent - 1)

    def apply(self, x: Array) -> Array:
        xp, shifted = array_namespace(x), x + self.shift
        curved = xp.where(shifted < self.knee, self.knee, shifted)
        straight = (shifted - curved) * self._at_knee[1]
        return (curved**self.exponent if self.exponent else xp.log(curved)) + straight

    def undo(self, y: Array) -> Array:
        xp, (value, slope) = array_namespace(y), self._at_knee
        curved = xp.where(y < value, value, y)
        shifted = curved ** (1 / self.exponent) if self.exponent else xp.exp(curved)
        return shifted + (y - curved) / slope - self.shift

    def log_slope(self, x: Array) -> Array:
        """What turns a log density of `apply(x)` into one of x."""
        xp, shifted = array_namespace(x), x + self.shift
        logs = xp.log(xp.where(shifted < self.knee, self.knee, shifted))
        return (self.exponent - 1) * logs + math.log(self.exponent or 1)
