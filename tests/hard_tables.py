"""Tables on which a shortcut is most likely to go wrong."""

import numpy as np
import pandas as pd

import arrayclust as ac


def mixed(rng, n, missing=0.0):
    table = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.integers(0, 9, n),
            "c": rng.choice(list("uvwxyz"), n, p=[0.5, 0.2, 0.1, 0.1, 0.05, 0.05]),
            "d": rng.random(n) < 0.3,
        }
    )
    return table.mask((rng.random((n, 4)) < missing) & [False, True, True, False])


def distances(rng, n, shape):
    x = rng.normal(size=(n, 2)) * [1, 0.3]
    if shape == "holes":
        return ac.gower(mixed(rng, n).mask(rng.random((n, 4)) < 0.4), undefined=0.1)
    if shape in ("gower", "gaps"):
        return ac.gower(mixed(rng, n, 0.15 * (shape == "gaps")), weights=[3, 1, 0.5, 0.05])
    return {
        "tight and far": lambda: ac.dist(x + 1e13 * (x[:, :1] > 1), "manhattan"),
        "offset": lambda: ac.dist(np.round(x * 30) + 2.0**51),
        "globe": lambda: ac.dist(np.sin(x * 3) * [90, 180], "great_circle"),
        "ring": lambda: ac.dist(x, "cosine"),
        "hamming": lambda: ac.dist(rng.integers(0, 9, (n, 3)) / 10, "hamming"),
        "concave": lambda: ac.dist(x, "minkowski", p=0.5),
    }.get(shape, lambda: ac.dist(x, shape))()


SHAPES = [
    "euclidean",
    "tight and far",
    "offset",
    "ring",
    "hamming",
    "concave",
    "gower",
    "gaps",
    "holes",
    "globe",
]


def wide(rng, shape, n=130, d=40):
    x = rng.normal(size=(n, d))
    return {
        "noise": x,
        "offset": x + 1e12,
        "tight and far": x + 1e9 * (np.arange(n)[:, None] % 3),
        "near copies": np.concatenate([x[:-9], x[:9] * (1 + 1e-9)]),
        "outlier": np.concatenate([x[:1] * 1e30, x[1:]]),
        "whole": np.round(x),
        "tenths": (x > 1) / 10,
    }[shape]


WIDE = ["noise", "offset", "tight and far", "near copies", "outlier", "whole", "tenths"]
