"""Small inputs on which each kernel must equal its portable primitive before it is trusted.

They have ties, missing values, merged-away clusters and ragged sizes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import Backend, host, is_backend_array
from arrayclust.kernels import measures as m
from arrayclust.kernels import portable
from arrayclust.kernels.measures import box_bound
from arrayclust.kernels.operands import (
    Densities,
    Drift,
    Joins,
    LinkageTerms,
    Members,
    Reduction,
    Sketch,
    SortedColumns,
    ward_factor,
)


class Trial(NamedTuple):
    """A primitive and its kind of `measure`."""

    function: str
    measure: type = m.Squares

    def __str__(self) -> str:
        return f"{self.function} ({self.measure.__name__})"


_WITH_MEASURES = "nearest_cluster", "distances", "upper_distances"
_OF_ROWS = [kind for kind in m.FUSED_MEASURES if kind is not m.CentreSquares]
TRIALS = [
    *(Trial("nearest", kind) for kind in m.FUSED_MEASURES),
    *(Trial(function, kind) for function in _WITH_MEASURES for kind in _OF_ROWS),
    Trial("distances", m.CentreSquares),
    *(Trial("column_sums", kind) for kind in (m.Manhattan, m.Hamming, m.Gower)),
    *map(Trial, ("nearest_centre", "join_stored", "reassign")),
    *(Trial("nearest_listed", kind) for kind in (m.Squares, m.CentreSquares)),
    *map(Trial, ("shortlist", "assign", "mixture_pass")),
]


def _placed(value: Any, backend: Backend) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_placed(field, backend) for field in value))
    return backend.asarray(value.copy()) if is_backend_array(value) else value


def _points(
    kind: type, n: int, d: int, flag: bool, rng: np.random.Generator
) -> tuple[m.Measure, np.ndarray]:
    """Whole numbers, so that sums are exact and ties are ties; the first column runs in order."""
    points = rng.integers(0, 3, (n, d)).astype(float)
    points[:, 0] += np.arange(n) // 50
    weight, cap = 2.0 ** rng.integers(-2, 1, d), np.resize([np.inf, 1.0], d)
    if kind is m.Lookup:
        rows = np.arange(n, dtype=float)
        return m.Lookup(2, rng.integers(0, 9, n * n) * 1.0, 4.0), np.column_stack([rows, rows * n])
    if kind is m.PartialGower:
        points[:, 1:][rng.random((n, d - 1)) < 0.2] = np.nan
        points[5::37] = np.nan
        floor = np.where(np.arange(d) % 3 == 2, 0.0, -np.inf)
        return m.PartialGower(d, weight, cap, float(weight.sum()), floor, 0.5), points
    if kind is m.CentreSquares:
        return m.CentreSquares(d), np.hstack([points + 2.0**53, rng.integers(-1, 2, (n, d)) / 2])
    if kind is m.PartialNorm or kind is m.PartialAngle:
        # With too few columns in common, correlations would tie at 1.
        points = np.hstack([points, rng.random((n, 6))])
        points[:, :d][rng.random((n, d)) < 0.2] = points[5::37] = np.nan
        return kind(d + 6, flag, 0.5), points
    if kind is m.Arc:
        return m.Arc(d, 3.0), (points + rng.random((n, d))) / (n / 50 + 3 * d)
    if kind is m.Minkowski or kind is m.Canberra:
        # Their rounding differs between implementations, so they get no ties.
        points += rng.random((n, d))
    extra = {m.Gower: (weight, cap, float(weight.sum())), m.Minkowski: (2.5,)}.get(kind, ())
    return kind(d, *extra), points % 2 if kind is m.Jaccard else points


def _terms(alive: np.ndarray, ward: bool, boxed: bool, rng: np.random.Generator) -> LinkageTerms:
    n = len(alive)
    offset = np.where(alive, 0.0 if ward else rng.integers(0, 2, n), np.inf)
    return LinkageTerms(
        np.arange(n),
        offset,
        np.ones(n),
        2.0 ** rng.integers(0, 2, n),
        rng.permutation(n),
        ward,
        boxed,
    )


def _arguments(trial: Trial, n: int, d: int, variant: int, rng: np.random.Generator) -> list[Any]:
    """The arguments of the primitive. The two bits of `variant` switch its options."""
    flag, other_flag = bool(variant & 1), bool(variant & 2)
    if trial.function == "assign":
        x, centres = (rng.integers(0, 4, (rows, d)) * 1.0 for rows in (n, 5 if other_flag else 139))
        return [
            x,
            rng.random(n) if flag else None,
            centres,
            np.zeros(n, np.int64),
            np.zeros((n, 2)),
        ]
    if trial.function == "reassign":
        x, weight, centres, labels, bounds = _arguments(Trial("assign"), n, d, variant, rng)
        portable.assign(x, None, centres, labels, bounds)
        centres[3, 0] += 1
        own = (np.arange(len(centres)) == 3) * 1.0
        return [x, weight, centres, labels, np.sqrt(bounds), Drift(own, 1 - own, flag)]
    if trial.function == "join_stored":
        slots, (a, b) = np.where(np.arange(n) % 3, np.arange(n), -1), np.arange(6).reshape(2, 3)
        other, slots[b] = np.array([-1, -1, 5]), -1
        return [rng.random((n, n)), slots, Joins(a, b, other, other_flag and not flag, flag)]
    if trial.function == "mixture_pass":
        fits, size = 1 if other_flag else 2, 12
        whiten = (
            np.tril(rng.normal(size=(fits, size, d, d))) if flag else rng.random((fits, size, d))
        )
        constant = np.where(
            np.arange(size) < [[size], [2]][:fits], rng.normal(size=(fits, size)), -np.inf
        )
        centre, bias = rng.normal(size=(2, fits, size, d))
        densities = Densities(centre, whiten, bias, constant, np.array([-5.0, -np.inf][:fits]))
        out = np.zeros((n, size + 2)) if other_flag else None
        return [rng.normal(size=(n, d)), rng.random(n) if flag else None, densities, out]
    measure, points = _points(trial.measure, n, d, flag, rng)
    if trial.function == "distances":
        return [measure, points[::3], points[:9] if other_flag else points, 0.5 if flag else 1.0]
    if trial.function == "upper_distances":
        return [measure, points, n - 2, 0.5 if flag else 1.0, np.zeros(n * (n - 1) // 2 - 1)]
    if trial.function == "column_sums":
        terms_of = m.by_columns(measure)
        assert terms_of is not None
        columns = SortedColumns.of(np, points, terms_of)
        source, target = rng.integers(-1, 40, n), rng.integers(0, 9, n)
        return [columns, rng.integers(1, 3, n) * 1.0, source, target, np.ones((40, 10))]
    if trial.function == "nearest_centre":
        terms = _terms(np.arange(n) % 5 != 1, True, False, rng)
        rough = np.pad(points.T + terms.offset, ((0, 0), (0, 32))).astype(np.float32)
        return [np.hstack([points, points * 2.0**-60]), terms, rough, 1.0, 2 * flag]
    if trial.function == "nearest_cluster":
        # Many small clusters; or for a maximum without boxes, a few large ones.
        owner = rng.permutation(np.arange(n) % (n // 3 + 2 if variant else 5)) * 2
        weight, is_boxed = rng.integers(1, 3, n) * 1.0, other_flag and bool(box_bound(measure))
        terms = _terms(np.bincount(owner) > 0, flag, is_boxed, rng)
        clusters, queries = len(terms.label), np.unique(owner)[:: 1 if is_boxed else 2]
        if flag:
            terms = terms._replace(mass=np.maximum(np.bincount(owner, weight), 1))
        slots = np.where(np.arange(len(queries)) % 3 < 2, np.arange(len(queries)), -1)
        # The first of every three has its row stored and nothing pending.
        rows = np.concatenate(
            [np.flatnonzero(owner == q) for q in np.delete(queries, np.s_[::3])] or [owner[:0]]
        )
        pending = Members(points[rows], np.searchsorted(queries, owner[rows]), weight[rows])
        stored = rng.integers(0, 3, (len(queries), clusters)) * 1.0
        reduction = Reduction(not flag, 2.0 if flag else 1.0)
        return [
            measure,
            reduction,
            pending,
            Members(points, owner, weight),
            stored,
            slots,
            terms,
            queries,
        ]
    alive = (rng.random(n) < 0.9) | (np.arange(n) < 3)
    terms = _terms(alive, flag, other_flag and bool(box_bound(measure)), rng)
    queries = np.flatnonzero(alive)[:: 40 if variant == 1 else 2]
    if trial.function == "nearest":
        return [measure, points, terms, queries]
    if trial.function == "nearest_listed":
        # Points 0 and 1 are never merged away, so each query has a candidate other than itself.
        candidates = np.column_stack([rng.integers(0, n, (len(queries), 4)), queries == 0])
        return [measure, points, terms, queries, candidates]
    floors = np.sum(points**2, axis=1) + terms.offset
    return [
        Sketch(points.astype(np.float32), floors.astype(np.float32), 4.0),
        points,
        terms,
        queries,
        3,
    ]


def disagreement(
    trial: Trial, fused: Callable[..., Any], backend: Backend, n: int = 300, d: int = 5
) -> str | None:
    """How `fused` differs from the portable primitive on n rows of d columns, if it does."""
    for variant in range(4):
        given = _arguments(trial, n, d, variant, np.random.default_rng(0))
        found, expected = (
            _outcome(trial, run, [_placed(value, where) for value in given])
            for run, where in ((fused, backend), (getattr(portable, trial.function), host()))
        )
        for at, (a, b) in enumerate(zip(found, expected, strict=True)):
            if a.shape != b.shape or not np.allclose(a, b, rtol=1e-9, atol=1e-12):
                return f"its result {at} differs from the portable code's"
    return None


def _outcome(trial: Trial, run: Callable[..., Any], given: list[Any]) -> list[np.ndarray]:
    """What a primitive returns and writes, without the parts that its contract leaves open."""
    returned = run(*given)
    given = [_placed(value, host()) for value in given]
    if trial.function in ("distances", "upper_distances", "column_sums"):
        return [np.nan_to_num(given[-1] if returned is None else to_host(returned), nan=-1)]
    if trial.function == "join_stored":
        return [given[0][given[1] >= 0]]
    if trial.function == "nearest_centre":
        return [np.array(returned)]
    results = [to_host(result) for result in returned]
    if trial.function == "reassign":
        x, _, centres, labels, bounds, _ = given
        least = np.sort(np.sqrt(np.sum((x[:, None] - centres) ** 2, axis=2)))[:, :2]
        return [*results, labels, (bounds - least) * [1, -1] > -1e-12]
    if trial.function == "assign":
        x, _, centres, labels, out = given
        # The distance to the second centre may be any close bound from below.
        second = np.sort(np.sum((x[:, None] - centres) ** 2, axis=2))[:, 1]
        is_bound = (out[:, 1] <= second) & (out[:, 1] >= 0.99 * second - 0.01)
        return [*results, labels, out[:, 0], is_bound]
    if trial.function == "nearest_cluster":
        return [*results, given[4][:, np.isfinite(given[6].offset)]]
    if trial.function == "mixture_pass" and given[3] is not None:
        return [*results, given[3]]
    return _of_lists(given, *results) if trial.function == "shortlist" else results


def _of_lists(given: list[Any], listed: np.ndarray, bound: np.ndarray) -> list[np.ndarray]:
    """A list has the nearest, and a bound between the second nearest and every unlisted point."""
    sketch, points, terms, queries, _ = given
    heights = np.sum((points - points[queries, None]) ** 2, axis=2)
    heights = sketch.scale * (heights + terms.offset + terms.offset[queries, None])
    if terms.ward:
        heights *= ward_factor(terms.size, terms.size[queries, None])
    heights[np.arange(len(queries)), queries] = np.inf
    second, least = np.sort(heights)[:, 1], np.take_along_axis(heights, listed, 1).min(axis=1)
    np.put_along_axis(heights, listed, np.inf, 1)
    return [least, bound <= heights.min(axis=1), bound >= 0.999 * second]
