"""Families of tables with planted groups, each hard for a mixture in its own way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import datasets

from arrayclust.mixture.model.names import DIAGONAL, FULL


class Planted(NamedTuple):
    x: np.ndarray
    labels: np.ndarray
    model: str


def _labels(rng: np.random.Generator, n: int, size: int, ratio: float = 1) -> np.ndarray:
    """Shares fall evenly in the logarithm, by `ratio` in all."""
    shares = np.geomspace(ratio, 1, size)
    return rng.permutation(
        np.repeat(np.arange(size), np.ceil(n * shares / shares.sum()).astype(int))
    )


def _around(rng: np.random.Generator, labels: np.ndarray, d: int, spread: float) -> np.ndarray:
    centres = spread * rng.normal(size=(labels.max() + 1, d))
    return centres[labels] + rng.normal(size=(len(labels), d))


def _rows(rng: np.random.Generator, least: int, most: int) -> int:
    return round(np.exp(rng.uniform(np.log(least), np.log(most))))


def many_columns(rng: np.random.Generator) -> Planted:
    d, labels = rng.integers(30, 100), _labels(rng, _rows(rng, 500, 4000), rng.integers(5, 13), 3)
    return Planted(_around(rng, labels, d, 8 / np.sqrt(d)), labels, "EEE")


def many_groups(rng: np.random.Generator) -> Planted:
    d, labels = (
        rng.integers(10, 50),
        _labels(rng, _rows(rng, 4000, 30_000), rng.integers(20, 51), 20),
    )
    mixing = np.eye(d) + rng.normal(size=(d, d)) / np.sqrt(4 * d)
    return Planted(_around(rng, labels, d, 7 / np.sqrt(d)) @ mixing, labels, "EEE")


def noise_columns(rng: np.random.Generator) -> Planted:
    """Only the first column has groups. In half of the tables the others have larger units."""
    d, labels = rng.integers(5, 16), _labels(rng, _rows(rng, 400, 5000), rng.integers(2, 6))
    x = rng.normal(size=(len(labels), d))
    x[:, 1:] *= rng.choice([1, 100])
    x[:, 0] += rng.uniform(6, 10) * labels
    return Planted(x, labels, "VVV")


def unequal_groups(rng: np.random.Generator) -> Planted:
    labels = _labels(rng, _rows(rng, 30_000, 100_000), rng.integers(6, 10), 400)
    return Planted(_around(rng, labels, rng.integers(4, 9), 4), labels, "VVV")


def rare_groups(rng: np.random.Generator) -> Planted:
    """Two groups of 20 to 80 rows, each 8 to 30 standard deviations from a large one."""
    d, labels = rng.integers(2, 9), _labels(rng, _rows(rng, 20_000, 300_000), 3)
    x = _around(rng, labels, d, 6)
    for rare in (3, 4):
        rows = rng.choice(np.flatnonzero(labels == rare - 3), rng.integers(20, 81), replace=False)
        away = rng.normal(size=d)
        x[rows] += away * rng.uniform(8, 30) / np.linalg.norm(away)
        labels[rows] = rare
    return Planted(x, labels, rng.choice(["EII", "VVI", "EEE", "VVV"]).item())


def one_column(rng: np.random.Generator) -> Planted:
    """Half of the tables have a wild value."""
    labels = _labels(rng, _rows(rng, 300, 8000), rng.integers(3, 7), 20)
    x = rng.uniform(6, 12) * rng.permutation(labels.max() + 1)[labels] + rng.normal(
        size=len(labels)
    )
    if rng.random() < 0.5:
        return Planted(x[:, None], labels, "V")
    return Planted(np.append(x, 999)[:, None], np.append(labels, labels.max() + 1), "E")


def plateau(rng: np.random.Generator) -> Planted:
    """Two groups that overlap heavily, in columns of mixed units."""
    d, labels = rng.integers(3, 8), _labels(rng, _rows(rng, 20_000, 100_000), 2)
    x = rng.normal(size=(len(labels), d))
    x[:, 0] += rng.uniform(1.8, 2.5) * labels
    return Planted(x * 10 ** rng.uniform(-1, 1, d), labels, "EEE")


def stretched(rng: np.random.Generator) -> Planted:
    """Each group has its own size, shape and orientation."""
    d, labels = rng.integers(2, 21), _labels(rng, _rows(rng, 2000, 20_000), rng.integers(3, 10), 10)
    x = rng.normal(size=(len(labels), d))
    for label in range(labels.max() + 1):
        axes = np.linalg.qr(rng.normal(size=(d, d)))[0] * np.exp(rng.normal(0, 0.7, d))
        own = labels == label
        x[own] = x[own] @ axes.T * np.exp(rng.normal(0, 0.5)) + rng.normal(0, 8 / np.sqrt(d), d)
    return Planted(x, labels, "VVV")


def parallel_rods(rng: np.random.Generator) -> Planted:
    """Long groups side by side, which K-means cuts across."""
    d, labels = rng.integers(2, 11), _labels(rng, _rows(rng, 500, 10_000), rng.integers(3, 8), 4)
    return _rods(rng, labels, d)


def _rods(rng: np.random.Generator, labels: np.ndarray, d: int) -> Planted:
    x = rng.normal(size=(len(labels), d)) * np.append(1, rng.uniform(10, 50, d - 1))
    x[:, 0] += 7 * labels
    return Planted(x @ np.linalg.qr(rng.normal(size=(d, d)))[0], labels, "EEE")


def short_rods(rng: np.random.Generator) -> Planted:
    """`parallel_rods` with few rows, which is the search's weak spot. It is not in `FAMILIES`."""
    d, size = rng.integers(2, 11), rng.integers(3, 8)
    labels = np.arange(rng.integers(400, 800)) % size
    return _rods(rng, labels, d)


def nested(rng: np.random.Generator) -> Planted:
    """Tight groups inside wide ones."""
    d, labels = rng.integers(2, 9), _labels(rng, _rows(rng, 1000, 30_000), 6, 10)
    centres = 8 * rng.normal(size=(3, d))[np.arange(6) % 3] + rng.normal(size=(6, d))
    spread = np.repeat([2, 0.3], 3)[:, None] * rng.uniform(0.6, 1.5, (6, d))
    return Planted(
        centres[labels] + spread[labels] * rng.normal(size=(len(labels), d)), labels, "VVI"
    )


def any_model(rng: np.random.Generator) -> Planted:
    """One of the 14 models, with the rows, columns, groups and their inequality all at random."""
    model, d, size = str(rng.choice([*DIAGONAL, *FULL])), _rows(rng, 2, 25), rng.integers(2, 10)
    ratio = _rows(rng, 1, 300)
    least = 8 * (d + 2) * np.geomspace(ratio, 1, size).sum()
    labels = _labels(rng, _rows(rng, least, max(least, 100_000)), size, ratio)

    def each(letter: str, drawn: np.ndarray, identity: np.ndarray) -> np.ndarray:
        return np.broadcast_to({"V": drawn, "E": drawn[0], "I": identity}[letter], drawn.shape)

    logs = rng.normal(0, 0.6, (size, d))
    volume = each(model[0], np.exp(rng.normal(0, 0.4, size)), np.ones(1))
    shape = each(model[1], np.exp(logs - logs.mean(axis=1, keepdims=True)), np.ones(d))
    axes = each(model[2], np.linalg.qr(rng.normal(size=(size, d, d)))[0], np.eye(d))
    x, spread = rng.normal(size=(len(labels), d)), rng.uniform(5, 12) / np.sqrt(d)
    for g in range(size):
        x[labels == g] = x[labels == g] * volume[g] * shape[g] @ axes[g] + rng.normal(0, spread, d)
    return Planted(x, labels, model)


FAMILIES: list[Callable[[np.random.Generator], Planted]] = [
    many_columns,
    many_groups,
    noise_columns,
    unequal_groups,
    rare_groups,
    one_column,
    plateau,
    stretched,
    parallel_rods,
    nested,
    any_model,
]


class Misfit(NamedTuple):
    """A table, with a model and a size that need not suit it."""

    x: np.ndarray
    size: int
    model: str


FLAWS = "none", "stretched", "heavy", "rods", "bundles", "nested", "noise", "far", "real", "skewed"


def misfit(seed: int) -> Misfit:
    """A small table whose groups have one of the `FLAWS`. Its best fit is often not its groups."""
    rng, flaw = np.random.default_rng(seed), FLAWS[seed % len(FLAWS)]
    n, d = int(np.exp(rng.uniform(np.log(60), np.log(1500)))), int(rng.integers(1, 9))
    groups = int(rng.integers(2, 8))
    x = _flawed(rng, flaw, _labels(rng, n, groups, rng.choice([1, 1, 4, 30])), d)
    size = (3 if flaw == "real" else groups) + rng.choice([0, 0, 0, 0, -1, -1, -2, -3, 1])
    model = str(rng.choice(["VVV", "VVV", "VVV", "VVI", "EEE", "VII", "EII", "VEV"]))
    return Misfit(x, max(int(size), 2), model if x.shape[1] > 1 else model[0])


def _flawed(rng: np.random.Generator, flaw: str, labels: np.ndarray, d: int) -> np.ndarray:
    n, size = len(labels), labels.max() + 1
    centres = np.exp(rng.uniform(np.log(2), np.log(12))) * rng.normal(size=(size, d))
    z = rng.normal(size=(n, d))
    match flaw:
        case "stretched":
            axes = rng.normal(size=(size, d, d)) * np.exp(rng.normal(0, 0.6, (size, 1, 1)))
            z = np.einsum("nij,nj->ni", axes[labels] / d**0.5, z)
        case "heavy":
            z = rng.standard_t(rng.choice([2, 4]), size=(n, d))
        case "skewed":
            z = rng.exponential(size=(n, d))
        case "nested":
            centres = centres[np.arange(size) // 2] + rng.normal(size=(size, d)) / 2
            z *= np.where(labels % 2, 0.2, 1.5)[:, None]
        case "far":
            far = rng.integers(1, 15)
            z[:far] += rng.normal(size=(rng.choice([1, far]), d)) * rng.uniform(10, 60)
        case "rods":
            return _rods(rng, labels, max(d, 2)).x
        case "bundles":
            x = _rods(rng, labels, max(d, 2)).x
            return x + rng.uniform(50, 300) * rng.normal(size=(size, x.shape[1]))[labels // 2]
        case "noise":
            z[:, 1:] *= rng.choice([1, 100])
            z[:, 0] += rng.uniform(5, 10) * labels
            return z
        case "real":
            x = SAMPLE_TABLES[rng.integers(len(SAMPLE_TABLES))]()
            return x[:, rng.permutation(x.shape[1])[: rng.integers(2, 7)]]
    return centres[labels] + z


SAMPLE_TABLES: list[Callable[[], np.ndarray]] = [
    lambda: datasets.load_iris().data,
    lambda: datasets.load_wine().data,
    lambda: np.log1p(datasets.load_breast_cancer().data[:, :6]),
    lambda: datasets.load_diabetes().data[:, 2:7],
]
