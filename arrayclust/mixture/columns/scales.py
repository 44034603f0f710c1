"""The scales on which a mixture's numbers are normal.

A scale turns a column's values into *scores*, and back. Its `log_factor` turns the density of a
score into the density, or the probability, of the value. That is the same for every fit, so it
does not change which one wins.

A much-repeated value stands for a whole stretch of scores. So each score has a `blur`: a variance
about it, over which the log density is averaged. That is a lower bound on the log probability of
the stretch, and no component can be narrower than the blur.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.numerics.normal import between, quantiles, share_below
from arrayclust.results.records import Record, attributes
from arrayclust.table.powers import Power

# Blurred by half a step, neighbouring values run together.
HALF_STEP_BLUR = 0.25
ROOT_NAMES = {0.0: "log", 1 / 2: "square root", 1 / 3: "cube root"}


class Limit(NamedTuple):
    """A floor or cap. Rows at this `value` would have lain beyond it, on average at `score`."""

    value: float
    score: float
    log_factor: float


@dataclass(frozen=True, kw_only=True)
class Curve:
    """Scores are a `power` of the values, or the values themselves.

    A row at one of the `spikes` has no score, but a level of a category that says which it is.
    A value counts as a spike or a limit if it is this `near`, as its float32 would be.
    Values that come back lie from `low` to `high`, and are rounded if the column `is_whole`.
    """

    type: str
    power: Power | None = None
    spikes: tuple[float, ...] = ()
    limits: tuple[Limit, ...] = ()
    near: float = 0.0
    blur: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False

    # The scale's own parameters, for BIC.
    n_parameters = 0

    @property
    def excess_blur(self) -> float:
        """The part of `blur` that real rows do not have."""
        return self.blur

    def is_at(self, x: Array, value: float) -> Array:
        return array_namespace(x).abs(x - value) <= self.near

    def smooth(self, x: Array) -> Array:
        """The scores, but for the spikes and limits."""
        return x if self.power is None else self.power.apply(x)

    def unsmooth(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.power is None else self.power.undo(scores)

    def scores(self, x: Array) -> Array:
        xp, found = array_namespace(x), self.smooth(x)
        for limit in self.limits:
            found = xp.where(self.is_at(x, limit.value), limit.score, found)
        for value in self.spikes:
            found = xp.where(self.is_at(x, value), xp.nan, found)
        return found

    def log_factor(self, x: Array) -> Array:
        xp = array_namespace(x)
        found = xp.zeros_like(x) if self.power is None else self.power.log_slope(x)
        for value, log_factor in [
            *((limit.value, limit.log_factor) for limit in self.limits),
            *((value, 0.0) for value in self.spikes),
        ]:
            found = xp.where(self.is_at(x, value), log_factor, found)
        return found

    def values(self, scores: np.ndarray) -> np.ndarray:
        found = np.clip(self.unsmooth(scores), self.low, self.high)
        return np.round(found) + 0.0 if self.is_whole else found

    def width(self, spanned: float) -> float:
        """The width over which noise is uniform, if the scores of the rows have `spanned` this."""
        tails = sum(math.exp(limit.log_factor) for limit in self.limits)
        return spanned + (tails or math.sqrt(self.blur / HALF_STEP_BLUR))

    def words(self) -> str:
        """What `means` and `covariances` are of, and the values that are read in their own way."""
        parts = ["as it stands"]
        if self.power is not None:
            shift = f" of x + {self.power.shift:g}" if self.power.shift else ""
            parts = [ROOT_NAMES[self.power.exponent] + shift]
        parts += [f"{value:g} set apart" for value in self.spikes]
        parts += [f"cut off at {limit.value:g}" for limit in self.limits]
        return ", ".join(parts)

    def record(self) -> Record:
        found = attributes(self, "type spikes near blur low high is_whole")
        limits = [limit._asdict() for limit in self.limits]
        return found | {
            "scores": "curve",
            "power": self.power and self.power._asdict(),
            "limits": limits,
        }


@dataclass(frozen=True, kw_only=True)
class Ranks:
    """Normal scores: a standard normal is cut into stretches that hold each bin's share of rows.

    A bin has the values from its entry in `lows` to that in `highs`, which are the same if the
    column has few values. Its score is the mean of its stretch (McParland and Gormley 2016).
    """

    type: str
    lows: np.ndarray
    highs: np.ndarray
    shares: np.ndarray
    is_whole: bool

    spikes = ()

    @property
    def is_exact(self) -> bool:
        """Whether each bin has one value."""
        return bool((self.lows == self.highs).all())

    @property
    def n_parameters(self) -> int:
        """A normal curve's own mean and variance stand in for two of the cuts."""
        return max(len(self.shares) - 3, 0)

    @cached_property
    def _cuts(self) -> np.ndarray:
        return quantiles(np.cumsum(np.append(0, self.shares)))

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, np.ndarray]:
        return between(self._cuts, self.shares)

    @cached_property
    def blur(self) -> float:
        """The variance of the widest stretch."""
        return float(self._stretches[1].max())

    @property
    def excess_blur(self) -> float:
        return self.blur - float(self.shares @ self._stretches[1])

    @cached_property
    def _edges(self) -> np.ndarray:
        return self.highs[:-1] / 2 + self.lows[1:] / 2

    @cached_property
    def _log_factors(self) -> np.ndarray:
        """Such that one component gives each bin exactly its share, spread over any width."""
        scores, variance = self._stretches[0], 1 + self.excess_blur
        log_density = -(np.log(2 * np.pi * variance) + (scores**2 + self.blur) / variance) / 2
        return np.log(self.shares / self._widths) - log_density

    @cached_property
    def _widths(self) -> np.ndarray:
        if self.is_exact:
            return np.ones(len(self.shares))
        margin = 0.5 if self.is_whole else 0.0
        return np.diff([self.lows[0] - margin, *self._edges, self.highs[-1] + margin])

    def _looked_up(self, by_bin: np.ndarray, x: Array) -> Array:
        xp, place = array_namespace(x), backend_of(x).asarray
        known = xp.where(xp.isnan(x), 0.0, x)
        return xp.take(place(by_bin), xp.searchsorted(place(self._edges), known))

    def scores(self, x: Array) -> Array:
        """Beyond the fitted values they go on in a straight line."""
        xp, scores = array_namespace(x), self._stretches[0]
        low, high = float(self.lows[0]), float(self.highs[-1])
        beyond = x - xp.clip(x, low, high)
        return self._looked_up(scores, x) + beyond * float(np.ptp(scores) / (high - low))

    def smooth(self, x: Array) -> Array:
        return self.scores(x)

    @property
    def stretch_ends(self) -> np.ndarray:
        """The scores at which the bins meet, and finite ones outside the first and last."""
        cuts, scores = self._cuts[1:-1], self._stretches[0]
        return np.array([2 * scores[0] - cuts[0], *cuts, 2 * scores[-1] - cuts[-1]])

    def unsmooth(self, scores: np.ndarray) -> np.ndarray:
        """`values`, with no steps, for drawing."""
        known, middles = self._stretches[0], self.lows / 2 + self.highs / 2
        beyond = scores - np.clip(scores, known[0], known[-1])
        return np.interp(scores, known, middles) + beyond * np.ptp(middles) / np.ptp(known)

    def log_factor(self, x: Array) -> Array:
        return self._looked_up(self._log_factors, x)

    def values(self, scores: np.ndarray) -> np.ndarray:
        at = np.searchsorted(self._cuts[1:-1], scores)
        within = (share_below(scores) - share_below(self._cuts[at])) / self.shares[at]
        found = self.lows[at] + np.clip(within, 0, 1) * (self.highs - self.lows)[at]
        return np.round(found) if self.is_whole else found

    def width(self, spanned: float) -> float:
        """Such that the noise's probabilities of all the bins sum to 1."""
        return float(np.sum(np.exp(self._log_factors) * self._widths))

    def words(self) -> str:
        return "normal scores"

    def record(self) -> Record:
        found = attributes(self, "type lows highs shares is_whole")
        return found | {"scores": "steps" if isinstance(self, Steps) else "ranks"}


class Steps(Ranks):
    """Few values, whose scores are their places in the order: 0, 1, 2 and so on."""

    n_parameters = 0
    blur = HALF_STEP_BLUR

    @classmethod
    def like(cls, ranks: Ranks) -> "Steps":
        return cls(**attributes(ranks, "type lows highs shares is_whole"))

    @cached_property
    def _cuts(self) -> np.ndarray:
        return np.arange(len(self.shares) + 1) - 0.5

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(float(len(self.shares))), 0 * self.shares

    @cached_property
    def _log_factors(self) -> np.ndarray:
        return 0 * self.shares

    def words(self) -> str:
        return "steps from 0"


Scale: TypeAlias = Curve | Ranks


def scale_from_record(record: Record) -> Scale:
    if (kind := record.pop("scores")) != "curve":
        return {"ranks": Ranks, "steps": Steps}[kind](**record)
    power, limits = record.pop("power"), record.pop("limits")
    return Curve(
        **record, power=power and Power(**power), limits=tuple(Limit(**each) for each in limits)
    )
