"""Small inputs on which each kernel must equal its portable primitive before it is trusted.

They have ties, missing values, merged-away clusters and ragged sizes.
"""

from collections.abc import Callable
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import Backend, host, is_backend_array
from arrayclust.kernels import measures as m
from arrayclust.kernels import portable
from arrayclust.kernels.measures import box_bound
from arrayclust.kernels.operands import (
    SPARE_COLUMNS,
    Densities,
    Drift,
    Extras,
    Joins,
    LinkageTerms,
    Members,
    Reduction,
    Sketch,
    SortedColumns,
    ward_factor,
)
from arrayclust.kernels.rounding import RoundedRows, Rounding, is_half


class Trial(NamedTuple):
    """A primitive, its kind of `measure`, and whether its rows are `in_half` precision."""

    function: str
    measure: type = m.Squares
    in_half: bool = False

    @classmethod
    def of_call(cls, function: str, arguments: tuple[Any, ...]) -> "Trial":
        """The trial that vouches for a call with these arguments."""
        first, last = arguments[0], arguments[-1]
        if type(first) in m.FUSED_MEASURES:
            return cls(function, type(first))
        sketch = last.sketch if isinstance(last, RoundedRows) else first
        return cls(function, in_half=isinstance(sketch, Sketch) and is_half(sketch))

    def __str__(self) -> str:
        return f"{self.function} ({'float16' if self.in_half else self.measure.__name__})"


_WITH_MEASURES = "nearest_cluster", "distances", "upper_distances"
_OF_ROWS = [kind for kind in m.FUSED_MEASURES if kind is not m.CentreSquares]
TRIALS = [
    *(Trial("nearest", kind) for kind in m.FUSED_MEASURES),
    *(Trial(function, kind) for function in _WITH_MEASURES for kind in _OF_ROWS),
    Trial("distances", m.CentreSquares),
    *(Trial("column_sums", kind) for kind in (m.Manhattan, m.Hamming, m.Gower)),
    *map(Trial, ("nearest_centre", "join_stored", "reassign")),
    *(Trial("nearest_listed", kind) for kind in (m.Squares, m.CentreSquares)),
    *(Trial("nearest_several", kind) for kind in (m.Squares, m.PartialGower, m.Lookup)),
    *map(Trial, ("shortlist", "assign", "mixture_pass", "mixed_pass")),
]
# For a set that `screens_in_half`.
HALF_TRIALS = [Trial(function, in_half=True) for function in ("shortlist", "reassign")]
# Rows and columns: several tiles of rows; and several of the widest tile of columns, which is 32.
SHAPES = (300, 5), (131, 70)


class _Case(NamedTuple):
    """One run of a trial, on n rows of d columns. Each builder says what its two switches do."""

    kind: type
    n: int
    d: int
    first: bool
    second: bool
    rng: np.random.Generator
    in_half: bool


# A primitive's arguments by name, in the order in which it takes them.
_Given = SimpleNamespace


def disagreement(
    trial: Trial, fused: Callable[..., Any], backend: Backend, *shape: int
) -> str | None:
    """How `fused` differs from the portable primitive, if it does; on `shape`, if given."""
    recipe, switch = _RECIPES[trial.function], (False, True)

    def outcome(run: Callable[..., Any], given: _Given, where: Backend) -> list[np.ndarray]:
        placed = {name: _placed(value, where) for name, value in vars(given).items()}
        returned = run(*placed.values())
        after = _Given(**{name: _placed(value, host()) for name, value in placed.items()})
        return recipe.outcome(after, returned)

    for (n, d), first, second in product([shape] if shape else recipe.shapes, switch, switch):
        rng = np.random.default_rng(0)
        case = _Case(
            trial.measure, n, d, first=first, second=second, rng=rng, in_half=trial.in_half
        )
        given = recipe.arguments(case)
        found = outcome(fused, given, backend)
        expected = outcome(getattr(portable, trial.function), given, host())
        for at, (a, b) in enumerate(zip(found, expected, strict=True)):
            if a.shape != b.shape or not np.allclose(a, b, rtol=1e-9, atol=1e-12):
                return f"its result {at} differs from the portable code's"
    return None


def _placed(value: Any, backend: Backend) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_placed(field, backend) for field in value))
    return backend.asarray(value.copy()) if is_backend_array(value) else value


def _points(case: _Case) -> tuple[m.Measure, np.ndarray]:
    """Whole numbers, so that sums are exact and ties are ties; the first column runs in order."""
    kind, n, d, rng = case.kind, case.n, case.d, case.rng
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
        return m.PartialGower(d, weight, cap, float(weight.sum()), floor, undefined=0.5), points
    if kind is m.CentreSquares:
        return m.CentreSquares(d), np.hstack([points + 2.0**53, rng.integers(-1, 2, (n, d)) / 2])
    if kind is m.PartialNorm or kind is m.PartialAngle:
        # With too few columns in common, correlations would tie at 1.
        points = np.hstack([points, rng.random((n, 6))])
        points[:, :d][rng.random((n, d)) < 0.2] = points[5::37] = np.nan
        if kind is m.PartialNorm:
            return m.PartialNorm(d + 6, case.first, undefined=0.5), points
        centred = m.ABS_CORRELATION if case.second else m.CORRELATION
        return m.PartialAngle(d + 6, centred if case.first else m.COSINE, undefined=0.5), points
    if kind is m.UnsignedSquares:
        return kind(d), points * rng.choice([-1, 1], (n, 1))
    if kind is m.Arc:
        return m.Arc(d, 3.0), (points + rng.random((n, d))) / (n / 50 + 3 * d)
    if kind is m.Minkowski or kind is m.Canberra:
        # Their rounding differs between implementations, so they get no ties.
        points += rng.random((n, d))
    extra = {m.Gower: (weight, cap, float(weight.sum())), m.Minkowski: (2.5,)}.get(kind, ())
    return kind(d, *extra), points % 2 if kind is m.Jaccard else points


def _terms(alive: np.ndarray, rng: np.random.Generator, *, ward: bool, boxed: bool) -> LinkageTerms:
    n = len(alive)
    return LinkageTerms(
        label=np.arange(n),
        offset=np.where(alive, 0.0 if ward else rng.integers(0, 2, n), np.inf),
        mass=np.ones(n),
        size=2.0 ** rng.integers(0, 2, n),
        rank=rng.permutation(n),
        ward=ward,
        boxed=boxed,
    )


def _for_distances(case: _Case) -> _Given:
    is_rooted, is_narrow = case.first, case.second
    measure, points = _points(case)
    y = points[:9] if is_narrow else points
    return _Given(measure=measure, x=points[::3], y=y, power=0.5 if is_rooted else 1.0)


def _for_upper_distances(case: _Case) -> _Given:
    (measure, points), n = _points(case), case.n
    power, out = 0.5 if case.first else 1.0, np.zeros(n * (n - 1) // 2 - 1)
    return _Given(measure=measure, points=points, rows=n - 2, power=power, out=out)


def _for_column_sums(case: _Case) -> _Given:
    (measure, points), n, rng = _points(case), case.n, case.rng
    columns = m.by_columns(measure)
    assert columns is not None
    source, target = rng.integers(-1, 40, n), rng.integers(0, 9, n)
    return _Given(
        columns=SortedColumns.of(np, points, columns),
        weight=rng.integers(1, 3, n) * 1.0,
        source=source,
        target=target,
        out=np.ones((40, 10)),
    )


def _for_nearest(case: _Case) -> _Given:
    (measure, points), n, rng = _points(case), case.n, case.rng
    ward, boxed = case.first, case.second and bool(box_bound(measure))
    alive = (rng.random(n) < 0.9) | (np.arange(n) < 3)
    # Kernels have another way for a few queries.
    step = 40 if case.first and not case.second else 2
    terms, queries = _terms(alive, rng, ward=ward, boxed=boxed), np.flatnonzero(alive)[::step]
    if case.second and not ward:
        terms = terms._replace(size=rng.integers(0, 8, n) / 2, floored=True)
    return _Given(measure=measure, points=points, terms=terms, queries=queries)


def _for_nearest_several(case: _Case) -> _Given:
    (measure, points), n = _points(case), case.n
    terms = _terms(
        np.ones(n, bool), case.rng, ward=True, boxed=case.second and bool(box_bound(measure))
    )
    terms, count = terms._replace(ward=False), min(n - 1, 40) if case.first else 3
    queries = np.arange(0, n, 2)
    return _Given(measure=measure, points=points, terms=terms, queries=queries, count=count)


def _for_nearest_listed(case: _Case) -> _Given:
    given = _for_nearest(case)
    drawn = case.rng.integers(0, case.n, (len(given.queries), 4))
    # Points 0 and 1 are never merged away, so each query has a candidate other than itself.
    given.candidates = np.column_stack([drawn, np.where(given.queries == 0, 1, 0)])
    return given


def _for_shortlist(case: _Case) -> _Given:
    search = _for_nearest(case)
    points, terms = search.points, search.terms._replace(floored=False)
    floors = np.sum(points**2, axis=1) + terms.offset
    sketch = Sketch(points.astype(np.float32), floors.astype(np.float32), scale=4.0)
    if case.in_half:
        # Far from the origin, so that sums which lose digits break the bound.
        points, terms = 16 * points + 320, terms._replace(offset=256 * terms.offset)
        sketch = _in_half(points, terms.offset).sketch
    length = 20 if case.second else 3
    return _Given(sketch=sketch, points=points, terms=terms, queries=search.queries, length=length)


def _in_half(points: np.ndarray, offset: np.ndarray | None = None) -> RoundedRows:
    width = points.shape[1]
    return Rounding(np.zeros(width), 1.0, width, in_half=True).rounded(points, offset)


def _for_nearest_centre(case: _Case) -> _Given:
    _, means = _points(case)
    terms = _terms(np.arange(case.n) % 5 != 1, case.rng, ward=True, boxed=False)
    return _Given(
        points=np.hstack([means, means * 2.0**-60]),
        terms=terms,
        rough=np.pad(means.T + terms.offset, ((0, 0), (0, SPARE_COLUMNS))).astype(np.float32),
        scale=1.0,
        query=2 if case.first else 0,
    )


def _for_nearest_cluster(case: _Case) -> _Given:
    (measure, points), n, rng = _points(case), case.n, case.rng
    is_sum, boxed = case.first, case.second and bool(box_bound(measure))
    # Many small clusters; or for a maximum without boxes, a few large ones.
    count = n // 3 + 2 if case.first or case.second else 5
    owner, weight = rng.permutation(np.arange(n) % count) * 2, rng.integers(1, 3, n) * 1.0
    terms = _terms(np.bincount(owner) > 0, rng, ward=is_sum, boxed=boxed)
    if is_sum:
        terms = terms._replace(mass=np.maximum(np.bincount(owner, weight), 1))
    queries = np.unique(owner)[:: 1 if boxed else 2]
    places = np.arange(len(queries))
    # The first of every three has its row stored and nothing pending.
    rows = np.concatenate(
        [np.flatnonzero(owner == q) for q in np.delete(queries, np.s_[::3])] or [owner[:0]]
    )
    return _Given(
        measure=measure,
        reduction=Reduction(largest=not is_sum, power=2.0 if is_sum else 1.0),
        pending=Members(points[rows], np.searchsorted(queries, owner[rows]), weight[rows]),
        everyone=Members(points, owner, weight),
        stored=rng.integers(0, 3, (len(queries), len(terms.label))) * 1.0,
        slots=np.where(places % 3 < 2, places, -1),
        terms=terms,
        queries=queries,
    )


def _for_join_stored(case: _Case) -> _Given:
    n, halves, largest = case.n, case.first, case.second and not case.first
    slots, (a, b) = np.where(np.arange(n) % 3, np.arange(n), -1), np.arange(6).reshape(2, 3)
    slots[b] = -1
    joins = Joins(a, b, other=np.array([-1, -1, 5]), largest=largest, halves=halves)
    return _Given(stored=case.rng.random((n, n)), slots=slots, joins=joins)


def _for_assign(case: _Case) -> _Given:
    n, rng, is_weighted, k = case.n, case.rng, case.first, 5 if case.second else 139
    x, centres = (rng.integers(0, 4, (rows, case.d)) * 1.0 for rows in (n, k))
    return _Given(
        x=x.astype(np.float32) if case.first == case.second else x,
        weight=rng.random(n) if is_weighted else None,
        centres=centres,
        labels=np.zeros(n, np.int64),
        bounds=np.zeros((n, 2)),
    )


def _for_reassign(case: _Case) -> _Given:
    given = _for_assign(case)
    portable.assign(given.x, None, given.centres, given.labels, given.bounds)
    given.bounds = np.sqrt(given.bounds)
    given.centres[3, 0] += 1
    own = np.where(np.arange(len(given.centres)) == 3, 1.0, 0.0)
    given.drift = Drift(own, others=1 - own, changes_only=case.first)
    given.rounded = _in_half(given.x) if case.in_half else None
    return given


def _densities(case: _Case, *, full: bool, fits: int, size: int) -> Densities:
    """The first mixture has noise. The second has none, and only two components."""
    d, rng = case.d, case.rng
    whiten = np.tril(rng.normal(size=(fits, size, d, d))) if full else rng.random((fits, size, d))
    is_present = np.arange(size) < [[size], [2]][:fits]
    constant = np.where(is_present, rng.normal(size=(fits, size)), -np.inf)
    centre, bias = rng.normal(size=(2, fits, size, d))
    return Densities(centre, whiten, bias, constant, noise=np.array([-5.0, -np.inf][:fits]))


def _for_mixture_pass(case: _Case) -> _Given:
    n, rng, size, full, writes = case.n, case.rng, 12, case.first, case.second
    densities = _densities(case, full=full, fits=1 if writes else 2, size=size)
    return _Given(
        x=rng.normal(size=(n, case.d)),
        weight=rng.random(n) if full else None,
        densities=densities,
        out=np.zeros((n, size + 2)) if writes else None,
    )


def _for_mixed_pass(case: _Case) -> _Given:
    n, d, rng, full, writes = case.n, case.d, case.rng, case.first, case.second
    fits, size, categories, levels = 1 if writes else 2, 5, 2, 3
    densities = _densities(case, full=full, fits=fits, size=size)
    # Near the identity, since missing numbers invert blocks of the precision matrix.
    whiten = densities.whiten / d + (np.eye(d) if full else 1)
    # Near the rows, so that the noise does not take them all.
    centre, bias, noise = densities.centre / d, densities.bias / d, densities.noise - d
    codes = rng.integers(0, levels, (n, categories)) + levels * np.arange(categories)
    x = np.column_stack([rng.normal(size=(n, d)), codes])
    # Rows lack anything from no cell to all.
    x[rng.random(x.shape) < np.linspace(0, 1, n)[rng.permutation(n), None] ** 3] = np.nan
    return _Given(
        x=x,
        weight=rng.random(n) if full != writes else None,
        densities=densities._replace(centre=centre, whiten=whiten, bias=bias, noise=noise),
        extras=Extras(
            -rng.random((fits, size, levels * categories)),
            rng.random(x.shape[1]),
            rng.random(centre.shape[2]),
        ),
        out=np.zeros((n, size + 2)) if writes else None,
    )


# An outcome is what a primitive returned and wrote, less the parts that its contract leaves open.


def _results(given: _Given, returned: Any) -> list[np.ndarray]:
    return [to_host(result) for result in returned]


def _of_tile(given: _Given, returned: Any) -> list[np.ndarray]:
    return [np.nan_to_num(given.out if returned is None else to_host(returned), nan=-1)]


def _of_nearest_several(given: _Given, returned: Any) -> list[np.ndarray]:
    """The values in order. Each belongs to its own point, and none is listed twice."""
    index, value = _results(given, returned)
    tile = portable.distances(given.measure, given.points[given.queries], given.points)
    listed = np.sort(np.column_stack([index, given.queries]))
    return [
        np.sort(value),
        np.isclose(value, np.take_along_axis(tile, index, 1)),
        np.diff(listed) > 0,
    ]


def _of_shortlist(given: _Given, returned: Any) -> list[np.ndarray]:
    """The bound is below every unlisted point, and but for the slack above the second nearest."""
    listed, bound = _results(given, returned)
    points, terms, queries = given.points, given.terms, given.queries
    lengths = np.sum(points**2, axis=1)
    with np.errstate(invalid="ignore"):
        slack = np.nan_to_num(lengths + terms.offset - given.sketch.floors)
    heights = np.sum((points - points[queries, None]) ** 2, axis=2)
    heights += terms.offset + terms.offset[queries, None]
    heights[np.arange(len(queries)), queries] = np.inf
    factor = ward_factor(terms.size, terms.size[queries, None]) if terms.ward else 1.0
    lowest = (heights - 2 * (slack + slack[queries, None])) * factor * given.sketch.scale
    heights *= factor * given.sketch.scale
    np.put_along_axis(heights, listed, np.inf, 1)
    return [bound <= heights.min(axis=1), bound >= 0.999 * np.sort(lowest)[:, 1]]


def _of_nearest_centre(given: _Given, returned: Any) -> list[np.ndarray]:
    return [np.array(returned)]


def _of_nearest_cluster(given: _Given, returned: Any) -> list[np.ndarray]:
    return [*_results(given, returned), given.stored[:, np.isfinite(given.terms.offset)]]


def _of_join_stored(given: _Given, returned: Any) -> list[np.ndarray]:
    return [given.stored[given.slots >= 0]]


def _two_least_squares(given: _Given) -> np.ndarray:
    return np.sort(np.sum((given.x[:, None] - given.centres) ** 2, axis=2))[:, :2]


def _of_assign(given: _Given, returned: Any) -> list[np.ndarray]:
    (own, bound), second = given.bounds.T, _two_least_squares(given)[:, 1]
    # The distance to the second centre may be any close bound from below.
    is_bound = (bound <= second) & (bound >= 0.99 * second - 0.01)
    return [*_results(given, returned), given.labels, own, is_bound]


def _of_reassign(given: _Given, returned: Any) -> list[np.ndarray]:
    # The first bound is from above, and the second from below.
    slack = (given.bounds - np.sqrt(_two_least_squares(given))) * [1, -1]
    return [*_results(given, returned), given.labels, slack > -1e-12]


def _of_mixture_pass(given: _Given, returned: Any) -> list[np.ndarray]:
    results = _results(given, returned)
    return results if given.out is None else [*results, given.out]


def _of_mixed_pass(given: _Given, returned: Any) -> list[np.ndarray]:
    moments, counts = returned
    return _of_mixture_pass(given, [*moments, counts])


class _Recipe(NamedTuple):
    arguments: Callable[[_Case], _Given]
    outcome: Callable[[_Given, Any], list[np.ndarray]]
    shapes: tuple[tuple[int, int], ...] = SHAPES


_RECIPES = {
    "distances": _Recipe(_for_distances, _of_tile),
    "upper_distances": _Recipe(_for_upper_distances, _of_tile),
    "column_sums": _Recipe(_for_column_sums, _of_tile),
    "nearest": _Recipe(_for_nearest, _results),
    "nearest_several": _Recipe(_for_nearest_several, _of_nearest_several),
    "nearest_listed": _Recipe(_for_nearest_listed, _results),
    "shortlist": _Recipe(_for_shortlist, _of_shortlist),
    "nearest_centre": _Recipe(_for_nearest_centre, _of_nearest_centre),
    "nearest_cluster": _Recipe(_for_nearest_cluster, _of_nearest_cluster),
    "join_stored": _Recipe(_for_join_stored, _of_join_stored),
    "assign": _Recipe(_for_assign, _of_assign),
    "reassign": _Recipe(_for_reassign, _of_reassign),
    "mixture_pass": _Recipe(_for_mixture_pass, _of_mixture_pass),
    # Each row inverts a matrix as wide as its missing values.
    "mixed_pass": _Recipe(_for_mixed_pass, _of_mixed_pass, shapes=(SHAPES[0], (20, 35))),
}
