"""Families of tables whose columns are counts, ratings, money, many zeros or dates.

In half of each family's tables, by the seed, there is one cloud and no groups.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Customers(NamedTuple):
    table: pd.DataFrame
    labels: np.ndarray


class Drawing:
    """The groups of 500 to 5,000 rows, and normal columns that show them."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.n = round(np.exp(rng.uniform(np.log(500), np.log(5000))))
        self.size = int(rng.integers(2, 5)) if seed % 2 else 1
        self.labels = rng.choice(self.size, self.n, p=rng.dirichlet(np.full(self.size, 8)))

    def normal(self, d: int, apart: float = 6, correlation: float = 0) -> np.ndarray:
        """Unit variances within groups, whose nearest two centres are `apart`."""
        rng = self.rng
        mixing = np.linalg.cholesky((1 - correlation) * np.eye(d) + correlation)
        tries = rng.normal(size=(20, self.size, d))
        tries -= tries.mean(axis=1, keepdims=True)
        gaps = np.linalg.norm(tries[:, :, None] - tries[:, None], axis=3)
        nearest = (gaps + 1e9 * np.eye(self.size)).min(axis=(1, 2))
        best = np.argmax(nearest / (gaps.max(axis=(1, 2)) + 1e-9))
        centres = tries[best] * apart / nearest[best]
        return (centres[self.labels] + rng.normal(size=(self.n, d))) @ mixing.T

    def levels(self, choices: list[float], d: int) -> np.ndarray:
        """(n, d): in each column the groups take these values in some order."""
        orders = [self.rng.permutation(choices)[: self.size] for _ in range(d)]
        return np.transpose(orders)[self.labels]

    def table(self, *blocks: np.ndarray) -> Customers:
        columns = [own for block in blocks for own in block.reshape(self.n, -1).T]
        return Customers(pd.DataFrame({f"c{j}": own for j, own in enumerate(columns)}), self.labels)


def idle_count(own: Drawing) -> Customers:
    """A count that has no bearing on the groups."""
    rate = np.exp(own.rng.uniform(np.log(0.2), np.log(25)))
    rate *= own.rng.gamma(2, 0.5, own.n) if own.rng.random() < 0.5 else 1
    return own.table(own.normal(2), own.rng.poisson(rate, own.n))


def idle_rating(own: Drawing) -> Customers:
    """Stars, half stars or years, with any shares."""
    values = [np.arange(1, 6), np.arange(1, 11) / 2, np.arange(2015, 2019)][own.rng.integers(3)]
    shares = own.rng.dirichlet(np.full(len(values), 2))
    return own.table(own.normal(2), own.rng.choice(values, own.n, p=shares))


def counts(own: Drawing) -> Customers:
    """Counts alone, whose rates differ by group."""
    return own.table(own.rng.poisson(own.levels([0.5, 4, 12, 30], own.rng.integers(3, 6))))


def spread_counts(own: Drawing) -> Customers:
    """Counts whose rates vary together within a group."""
    rates = own.levels([0.7, 4, 15, 60], 5) * own.rng.lognormal(0, 0.3, (own.n, 1))
    return own.table(own.rng.poisson(rates))


def battery(own: Drawing) -> Customers:
    """Correlated ratings."""
    top, d = own.rng.choice([5, 7]), own.rng.integers(6, 11)
    latent = own.normal(d, 7, own.rng.uniform(0.2, 0.6))
    latent = latent / latent.std() * top / 4.5 + (top + 1) / 2 + own.rng.uniform(-0.8, 0.8, d)
    return own.table(np.clip(np.round(latent), 1, top))


def money(own: Drawing) -> Customers:
    latent = own.normal(own.rng.integers(2, 5), correlation=own.rng.uniform(0, 0.6))
    return own.table(np.round(np.exp(6 + own.rng.uniform(0.25, 1) * latent), 2))


def gamma_money(own: Drawing) -> Customers:
    """Amounts whose logarithms are skewed the other way."""
    return own.table(own.normal(2), own.rng.gamma(own.rng.uniform(1, 5), 50, own.n))


def many_zeros(own: Drawing) -> Customers:
    buys = own.rng.random(own.n) < own.levels([0.3, 0.5, 0.6, 0.9], 1)[:, 0]
    return own.table(own.normal(2), own.rng.lognormal(5, 0.7, own.n) * buys)


def capped(own: Drawing) -> Customers:
    """A column that goes with the others, and is cut off at one end."""
    x = own.normal(3, 7, own.rng.uniform(0, 0.6))
    x[:, 0] = np.minimum(x[:, 0], np.quantile(x[:, 0], own.rng.uniform(0.65, 0.95)))
    return own.table(x * own.rng.choice([-1, 1]))


def dates(own: Drawing) -> Customers:
    """Spread evenly or growing, or in a burst for each group."""
    days = [
        own.rng.uniform(0, 900, own.n),
        900 * np.sqrt(own.rng.random(own.n)),
        own.rng.normal(200 * own.labels, 25),
    ][own.rng.integers(3)]
    return own.table(own.normal(2), np.datetime64("2022-01-01") + days.astype("timedelta64[D]"))


def customers(own: Drawing) -> Customers:
    """All of them at once."""
    rng, x = own.rng, own.normal(5, 8, 0.3)
    spend, visits = np.exp(5 + 0.4 * x[:, :2]).round(2), rng.poisson(np.exp(1 + 0.3 * x[:, 2]))
    stars = np.clip(np.round(3.5 + 0.5 * x[:, 3]), 1, 5)
    refunds = rng.lognormal(3, 0.6, own.n) * (rng.random(own.n) < 0.3)
    joined = np.datetime64("2020-01-01") + rng.integers(0, 1500, own.n).astype("timedelta64[D]")
    return own.table(spend, visits, stars, 40 + 4 * x[:, 4], refunds, joined)


COLUMN_FAMILIES: list[Callable[[Drawing], Customers]] = [
    idle_count,
    idle_rating,
    counts,
    spread_counts,
    battery,
    money,
    gamma_money,
    many_zeros,
    capped,
    dates,
    customers,
]
