"""Seeded tables with planted groups, and with none. A label of -1 is background noise."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Planted = tuple[np.ndarray, np.ndarray]
Family = Callable[[Generator], Planted]


def joined(parts: list[np.ndarray], rng: Generator) -> Planted:
    labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = rng.permutation(len(labels))
    return np.concatenate(parts)[order], labels[order]


def with_noise(family: Family) -> Family:
    def make(rng: Generator) -> Planted:
        x, labels = family(rng)
        margin, count = 0.1 * np.ptp(x, axis=0), int(len(x) * rng.uniform(0.03, 0.2))
        noise = rng.uniform(x.min(axis=0) - margin, x.max(axis=0) + margin, (count, x.shape[1]))
        return np.r_[x, noise], np.r_[labels, [-1] * count]

    return make


def rows(rng: Generator, least: int, most: int) -> int:
    return int(np.exp(rng.uniform(np.log(least), np.log(most))))


def turned(x: np.ndarray, rng: Generator) -> np.ndarray:
    return x @ np.linalg.qr(rng.normal(size=(x.shape[1],) * 2)).Q


def spaced(rng: Generator, k: int, d: int, apart: float) -> np.ndarray:
    """Centres packed at random, with none nearer than `apart`."""
    found, side = np.zeros((1, d)), apart / 2
    while len(found) < k:
        side *= 1.002
        if np.linalg.norm(found - (new := rng.uniform(-side, side, d)), axis=1).min() >= apart:
            found = np.r_[found, [new]]
    return found


def arc(rng: Generator, n: int, radius: float, blur: float, turn: float = 1) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi * turn, n)
    return radius * np.c_[np.cos(angle), np.sin(angle)] + blur * rng.normal(size=(n, 2))


def ball(rng: Generator, n: int, d: int = 2, inner: float = 0) -> np.ndarray:
    x, reach = rng.normal(size=(n, d)), rng.uniform(inner**d, 1, (n, 1)) ** (1 / d)
    return x / np.linalg.norm(x, axis=1, keepdims=True) * reach


def clouds(k: tuple[int, int], d: tuple[int, int], apart: tuple[float, float]) -> Family:
    def make(rng: Generator) -> Planted:
        centres = spaced(
            rng, rows(rng, k[0], k[1] + 1), rows(rng, d[0], d[1] + 1), rng.uniform(*apart)
        )
        n = rows(rng, 40, min(500, 7500 // len(centres)))
        sizes = (n * rng.uniform(0.7, 1.3, len(centres))).astype(int)
        return joined(
            [c + rng.normal(size=(m, len(c))) for c, m in zip(centres, sizes, strict=True)], rng
        )

    return make


def rings(rng: Generator) -> Planted:
    n, blur = rows(rng, 200, 1000), rng.uniform(0.02, 0.1)
    parts = [arc(rng, n * (1 + i // 2), 1 + i, blur) for i in range(rng.integers(1, 4))]
    return joined([*parts, rng.normal(0, 0.12, (n // 2, 2))], rng)


def spirals(rng: Generator) -> Planted:
    arms, n, turns = rng.integers(2, 4), rows(rng, 100, 800), rng.uniform(1, 1.5)
    along = np.sqrt(np.linspace(0.05, 1, n)) if n < 300 else np.sqrt(rng.uniform(0.05, 1, n))
    angles = [2 * np.pi * (turns * along + i / arms) for i in range(arms)]
    curves = [along[:, None] * np.c_[np.cos(angle), np.sin(angle)] for angle in angles]
    return joined([curve + rng.normal(0, 0.05 / arms / turns, (n, 2)) for curve in curves], rng)


def moons(rng: Generator) -> Planted:
    n, blur = rows(rng, 100, 1000), rng.uniform(0.04, 0.1)
    upper, lower = arc(rng, n, 1, blur, 0.5), arc(rng, int(n * rng.uniform(1, 3)), 1, blur, 0.5)
    return joined([upper, [1, 0.5] - lower], rng)


def bands(rng: Generator) -> Planted:
    n, length, wave = rows(rng, 200, 1000), rng.uniform(4, 12), rng.choice([0, 0.5, 1])
    along = rng.uniform(0, length, (rng.integers(2, 6), n))
    across = rng.normal(0, rng.uniform(0.04, 0.12), along.shape) + np.arange(len(along))[:, None]
    x, labels = joined(list(np.stack([along, across + wave * np.sin(along)], axis=2)), rng)
    return turned(x, rng), labels


def slabs(rng: Generator) -> Planted:
    """Evenly filled rectangles, discs and corners, with narrow gaps between them."""
    n, gap, parts = rows(rng, 300, 1200), rng.uniform(0.15, 0.4), []
    for cell in rng.permutation(6)[: rng.integers(3, 7)]:
        x, kind = rng.random((n, 2)), rng.integers(3)
        kept = [x[:, 0] < 2, np.linalg.norm(x - 0.5, axis=1) < 0.5, x.min(axis=1) < 0.35][kind]
        parts.append((x[kept] + (1 + gap) * np.array(divmod(cell, 2))) * [2, 1])
    return joined(parts, rng)


def collage(rng: Generator) -> Planted:
    """Thick strokes and blots of unlike density, laid at random with unlike gaps between them."""
    parts: list[np.ndarray] = []
    gap, density, count = rng.uniform(0.25, 0.5), rows(rng, 80, 250), rng.integers(4, 9)
    for side in np.geomspace(1, 10, 1000):
        angle = rng.uniform(0, rng.uniform(0.1, 5), int(density * rng.uniform(1, 4)))
        radius, width = rng.uniform(0.5, 1.5), rng.uniform(0.2, 0.5)
        x = radius * np.c_[np.cos(angle), np.sin(angle)] + width * ball(rng, len(angle))
        x = turned(x, rng) + rng.uniform(-side, side, 2)
        if all(np.linalg.norm(x[::4, None] - y[::4], axis=2).min() > gap for y in parts):
            parts.append(x)
        if len(parts) == count:
            break
    return joined(parts, rng)


def solids(rng: Generator) -> Planted:
    """In three columns: linked rings, or a core within a shell."""
    n = rows(rng, 300, 1500)
    if rng.random() < 0.5:
        return joined([ball(rng, n, 3) * rng.uniform(0.1, 0.4), ball(rng, n, 3, 0.9)], rng)
    a, b = (np.c_[arc(rng, n, 1, 0.08), rng.normal(0, 0.08, n)] for _ in range(2))
    return joined([a, b[:, [0, 2, 1]] + [1, 0, 0]], rng)


def unlike_densities(rng: Generator) -> Planted:
    spreads, parts, edge = np.exp(rng.uniform(0, 2.5, rng.integers(3, 7))), [], 0
    for spread in spreads:
        edge += (reach := rng.uniform(2.7, 4) * spread)
        parts.append(rng.normal([edge, rng.normal(0, 2)], spread, (rows(rng, 80, 500), 2)))
        edge += reach
    return joined(parts, rng)


def unlike_sizes(rng: Generator) -> Planted:
    centres = spaced(rng, rng.integers(3, 9), rng.integers(2, 5), rng.uniform(7, 12))
    sizes = [rows(rng, 1000, 2000), *(rows(rng, 40, 600) for _ in centres[1:])]
    return joined([rng.normal(c, 1, (n, len(c))) for c, n in zip(centres, sizes, strict=True)], rng)


def touching(rng: Generator) -> Planted:
    """Evenly filled discs that just meet, or are joined by a thin bridge."""
    parts, edge, density = [], 0, rows(rng, 100, 500)
    for radius in rng.uniform(0.7, 1.3, rng.integers(2, 6)):
        gap = rng.choice([0, 0.4])
        bridge = rng.uniform([edge, -0.05], [edge + gap, 0.05], (int(density * gap / 25), 2))
        disc = ball(rng, int(density * radius**2)) * radius + [edge + gap + radius, 0]
        parts.append(np.r_[bridge, disc])
        edge += gap + 2 * radius
    return joined(parts, rng)


def crowded(rng: Generator) -> Planted:
    """Many large clouds that overlap heavily."""
    centres, n = spaced(rng, rng.integers(8, 20), 2, rng.uniform(3, 3.8)), rows(rng, 150, 350)
    parts = [turned(rng.normal(0, rng.uniform(0.7, 1.2, 2), (n, 2)), rng) + c for c in centres]
    return joined(parts, rng)


def nested(rng: Generator) -> Planted:
    """Groups in pairs or threes."""
    outer, n = spaced(rng, rng.integers(2, 5), 2, 40), rows(rng, 40, 300)
    centres = np.concatenate([c + spaced(rng, rng.integers(2, 4), 2, 7) for c in outer])
    return joined([rng.normal(c, 1, (n, 2)) for c in centres], rng)


def stretched(rng: Generator) -> Planted:
    """Round groups, seen through one linear map."""
    x, labels = clouds((2, 6), (2, 10), (5, 8))(rng)
    return turned(turned(x, rng) * np.geomspace(1, rng.uniform(3, 10), x.shape[1]), rng), labels


def ellipses(rng: Generator) -> Planted:
    """Each group with axes of its own."""
    d, n = rng.integers(2, 6), rows(rng, 80, 500)
    shapes = [
        rng.normal(size=(n, d)) * np.geomspace(0.3, 1.5, d) for _ in range(rng.integers(2, 9))
    ]
    centres = spaced(rng, len(shapes), d, rng.uniform(4.5, 7))
    return joined([turned(x, rng) + c for x, c in zip(shapes, centres, strict=True)], rng)


def heavy_tailed(rng: Generator) -> Planted:
    centres, n = spaced(rng, rng.integers(2, 8), rng.integers(2, 8), 9), rows(rng, 80, 500)
    shape = n, centres.shape[1]
    draw = rng.choice([lambda: rng.standard_t(3, shape), lambda: rng.gamma(1.5, 1, shape)])
    return joined([c + draw() for c in centres], rng)


def topics(rng: Generator) -> Planted:
    """Rows of length 1 in 384 columns, most of whose spread is within the groups."""
    centres = rng.normal(size=(rows(rng, 3, 40), 384)) * rng.uniform(0.3, 0.6)
    spreads = np.arange(1, 385) ** -0.25 * 3
    x, labels = joined([rng.normal(c, spreads, (rows(rng, 30, 120), 384)) for c in centres], rng)
    return x / np.linalg.norm(x, axis=1, keepdims=True), labels


def rounded(rng: Generator) -> Planted:
    x, labels = clouds((2, 6), (2, 4), (6, 9))(rng)
    return np.round(x * rng.uniform(0.7, 2)), labels


FAMILIES: dict[str, Family] = {
    "rings": rings,
    "spirals": spirals,
    "moons": moons,
    "bands": bands,
    "slabs": slabs,
    "collage": collage,
    "solids": solids,
    "unlike densities": unlike_densities,
    "unlike sizes": unlike_sizes,
    "touching": touching,
    "nested": nested,
    "separate clouds": clouds((2, 10), (2, 4), (6, 10)),
    "overlapping clouds": clouds((2, 15), (2, 3), (3.2, 4.5)),
    "crowded": crowded,
    "many clouds": clouds((15, 50), (2, 3), (4.5, 7)),
    "wide clouds": clouds((2, 20), (8, 100), (6, 10)),
    "stretched": stretched,
    "ellipses": ellipses,
    "heavy-tailed": heavy_tailed,
    "topics": topics,
    "rounded": rounded,
}
FAMILIES |= {
    f"{name} in noise": with_noise(FAMILIES[name])
    for name in (
        "rings",
        "moons",
        "bands",
        "slabs",
        "collage",
        "separate clouds",
        "many clouds",
        "ellipses",
    )
}


def _random_centres(rng: Generator, d: int, variance: float) -> Planted:
    while True:
        centres = rng.normal(0, variance**0.5, (4, d))
        x, labels = joined([rng.normal(c, 1, (rng.choice([25, 50]), d)) for c in centres], rng)
        if np.linalg.norm(x[:, None] - x, axis=2)[labels[:, None] != labels].min() >= 1:
            return x, labels


# Tibshirani, Walther and Hastie (2001), section 6.
SCENARIOS: dict[str, Family] = {
    "none in 10 columns": lambda rng: joined([rng.random((200, 10))], rng),
    "three in 2": lambda rng: joined(
        [rng.normal(c, 1, (n, 2)) for c, n in [((0, 0), 25), ((0, 5), 25), ((5, -3), 50)]], rng
    ),
    "four in 3": lambda rng: _random_centres(rng, 3, 5),
    "four in 10": lambda rng: _random_centres(rng, 10, 1.9),
    "two long ones": lambda rng: joined(
        [rng.normal(np.linspace(-0.5, 0.5, 100)[:, None] + c, 0.1, (100, 3)) for c in (0, 10)], rng
    ),
}


def _correlated(rng: Generator, n: int, d: int) -> np.ndarray:
    return 0.7 * rng.normal(size=(n, 1)) + 0.7 * rng.normal(size=(n, d))


# Each takes the numbers of rows and columns.
SINGLE_CLOUDS: dict[str, Callable[[Generator, int, int], np.ndarray]] = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "long normal": lambda rng, n, d: turned(rng.normal(size=(n, d)) * np.geomspace(1, 10, d), rng),
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "turned uniform": lambda rng, n, d: turned(rng.random((n, d)) * np.geomspace(1, 3, d), rng),
    "ball": ball,
    "skewed": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "correlated skewed": lambda rng, n, d: np.exp(_correlated(rng, n, d)),
    "exponential": lambda rng, n, d: rng.exponential(size=(n, d)),
    "heavy-tailed": lambda rng, n, d: rng.standard_t(3, (n, d)),
    "jointly heavy-tailed": lambda rng, n, d: (
        rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(3, (n, 1)))
    ),
    "counts": lambda rng, n, d: rng.poisson(rng.uniform(0.5, 6, d), (n, d)),
    "ratings": lambda rng, n, d: rng.integers(1, rng.choice([4, 6, 8]), (n, d)),
    "correlated ratings": lambda rng, n, d: np.clip(np.round(3 + _correlated(rng, n, d)), 1, 5),
}
