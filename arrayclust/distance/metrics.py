"""The table of metrics, from which `dist`, `hclust`, `linkage`, the docs and the tests all draw."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.arguments import choose
from arrayclust.common.types import MetricLike
from arrayclust.distance import formulas as f
from arrayclust.distance import pairwise as pw
from arrayclust.distance import places
from arrayclust.kernels import measures as m

# The Earth's mean diameter.
EARTH_KM = 2 * 6371.0088


@dataclass(frozen=True)
class Metric:
    """A distance between rows of numbers. The defaults allow no shortcut, so they are always safe.

    The distance is `measure ** power * 2 ** exponent`, between rows that `prepare_rows` gave.
    """

    name: str
    # Makes the measure, given the number of columns.
    measure: Callable[[int], m.Measure]
    # Other names for it, separated by spaces.
    spellings: str = ""
    power: float = 1.0
    exponent: int = 0
    prepare_rows: Callable[[Array, np.ndarray | None], Array] | None = None
    # Whether, among these prepared rows, every distance is finite and identical rows are 0 apart.
    # If not, all the distances are computed and checked before a method uses them.
    is_regular: Callable[[Array], bool] = lambda rows: False
    # Multiplying the table by s multiplies distances by s to this power. If it is given, rows are
    # rescaled so that no unit overflows or underflows.
    degree: int | None = None
    # Adding a constant to a column changes nothing, so dates can be taken.
    ignores_offsets: bool = False
    # Columns are "numbers"; or they cannot be scaled, being "places" on a globe or tested for
    # "zero" or "equality".
    reads: Literal["numbers", "places", "zero", "equality"] = "numbers"
    # The columns' spread that the metric divides by, which is learnt from the table.
    divides_by: Literal["variances", "covariance"] | None = None
    # Makes the measure for rows with missing values, which `prepare_partial` gave.
    pairwise: pw.Pairwise | None = None
    prepare_partial: Callable[[Array, np.ndarray | None], Array] | None = None
    # Whether that measure has a value for every two such rows that share a column.
    is_regular_pairwise: bool = False

    def __post_init__(self) -> None:
        if self.power not in (1, 0.5):
            raise ValueError("The kernels take a power of 1 or 0.5. Put any other in the measure.")


def from_formula(between: f.Between) -> Callable[[int], m.Measure]:
    return partial(m.Formula, between=between)


def always(rows: Array) -> bool:
    return True


def _all_rows_positive(rows: Array) -> bool:
    """Whether no value is negative and no row is all zeros."""
    xp = array_namespace(rows)
    return bool(xp.min(rows) >= 0) and bool(xp.min(xp.max(rows, axis=1)) > 0)


def _binary(name: str, formula: Callable[..., tuple[Array, Array]], **options: Any) -> Metric:
    """`formula` gives the numerator and denominator, from the counts of `formulas.by_counts`."""
    measure = from_formula(f.by_counts(formula))
    return _by_presence(name, measure, **options)


def _centred_ranks(values: Array, names: np.ndarray | None) -> Array:
    return f.centred_directions(pw.ranks(values, axis=1), names)


_by_presence = partial(Metric, prepare_rows=f.presence, prepare_partial=f.presence, reads="zero")
_regular = partial(Metric, is_regular=always)
_sum = partial(_regular, pairwise=pw.by_zeros, is_regular_pairwise=True)
_norm = partial(_sum, degree=1, ignores_offsets=True, pairwise=pw.by_norm)
# For unit vectors, 1 - u.v is half the squared distance, a form that loses no digits near 0.
_angle = partial(_regular, exponent=-1, prepare_partial=f.bounded)

METRICS = {
    metric.name: metric
    for metric in (
        _norm("euclidean", m.Squares, "l2 euclid euc eu e nan_euclidean", power=0.5),
        _norm("sqeuclidean", m.Squares, "sqeuclid sqe squared_euclidean", degree=2),
        _norm("seuclidean", m.Squares, "se s", power=0.5, divides_by="variances"),
        _norm(
            "mahalanobis", m.Squares, "mahal mah", power=0.5, divides_by="covariance", pairwise=None
        ),
        _norm("manhattan", m.Manhattan, "cityblock l1 taxicab man cblock cb c"),
        _norm(
            "chebyshev",
            m.Chebyshev,
            "maximum max supremum infinity linf chebychev cheby cheb ch",
            pairwise=pw.by_zeros,
        ),
        _norm("minkowski", partial(m.Minkowski, p=2.0), "pnorm p mi m", pairwise=pw.by_zeros),
        _angle("cosine", m.Squares, "cos", prepare_rows=f.directions, pairwise=pw.by_cosine),
        _angle(
            "correlation",
            m.Squares,
            "pearson corr cor co",
            prepare_rows=f.centred_directions,
            pairwise=pw.by_correlation,
        ),
        _angle(
            "abs_correlation",
            m.UnsignedSquares,
            prepare_rows=f.centred_directions,
            pairwise=pw.by_abs_correlation,
        ),
        _angle("spearman", m.Squares, prepare_rows=_centred_ranks, pairwise=pw.by_ranks),
        _regular(
            "great_circle",
            partial(m.Arc, diameter=EARTH_KM),
            prepare_rows=places.from_degrees,
            reads="places",
        ),
        _regular(
            "haversine",
            partial(m.Arc, diameter=2.0),
            prepare_rows=places.from_radians,
            reads="places",
        ),
        _sum("canberra", m.Canberra, "can", degree=0),
        Metric(
            "braycurtis",
            from_formula(f.bray_curtis),
            "bray",
            is_regular=_all_rows_positive,
            degree=0,
            pairwise=pw.by_zeros,
        ),
        _regular("jensenshannon", from_formula(f.jensen_shannon), "js", prepare_rows=f.shares),
        _sum("hamming", m.Hamming, "matching hamm ha h", ignores_offsets=True, reads="equality"),
        _by_presence(
            "jaccard",
            m.Jaccard,
            "binary bin jacc ja j",
            is_regular=always,
            pairwise=pw.by_zeros,
            is_regular_pairwise=True,
        ),
        _binary(
            "dice",
            lambda a, b, c, d: (b + c, 2 * a + b + c),
            spellings="sorensen",
            is_regular=_all_rows_positive,
            pairwise=pw.by_zeros,
        ),
        _binary(
            "sokalsneath",
            lambda a, b, c, d: (2 * (b + c), a + 2 * (b + c)),
            is_regular=_all_rows_positive,
            pairwise=pw.by_zeros,
        ),
        _binary(
            "rogerstanimoto",
            lambda a, b, c, d: (2 * (b + c), a + d + 2 * (b + c)),
            spellings="sokalmichener",
            is_regular=always,
        ),
        # Where b c is 0 the distance is 0, even if a d is 0 too.
        _binary(
            "yule",
            lambda a, b, c, d: (2 * b * c, a * d + b * c + (1 - array_namespace(b).sign(b * c))),
            is_regular=always,
        ),
        _binary("russellrao", lambda a, b, c, d: (b + c + d, a + b + c + d)),
        _binary("kulczynski1", lambda a, b, c, d: (a, b + c)),
    )
}
# The metric name for a caller's function of two rows.
FUNCTION = "function"
# Other libraries' metrics that we lack, whose names look like a slip for one of ours.
_LOOKALIKES = ("wminkowski", "kulczynski", "kulczynski2", "weuclidean")
# A name is taken for a slip if this share of its letters match. Different metrics share fewer.
SLIP = 0.85
_MINKOWSKI_AS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


def metric_name(metric: MetricLike, *others: str) -> str:
    """The name in `METRICS` that `metric` spells; or "gower", `FUNCTION` or one of `others`."""
    if callable(metric):
        return FUNCTION
    choices = (*METRICS, "gower", *others)
    if not isinstance(metric, str):
        return choose("metric", metric, choices)
    names = {_letters(name): name for name in choices}
    for known in METRICS.values():
        names |= dict.fromkeys(map(_letters, known.spellings.split()), known.name)
    if (given := _letters(metric)) in names:
        return names[given]
    close = [] if given in _LOOKALIKES else get_close_matches(given, names, n=1, cutoff=SLIP)
    hint = f" Did you mean {names[close[0]]!r}?" if close else ""
    raise ValueError(
        f"Unknown metric {metric!r}.{hint} The choices are {', '.join(map(repr, choices))}, or a "
        "function of two rows."
    )


def skips_missing(metric: MetricLike) -> bool:
    """Whether the name itself asks for `missing="pairwise"`, as one of scikit-learn's does."""
    return isinstance(metric, str) and _letters(metric) == "naneuclidean"


def reads_places(name: str) -> bool:
    return name in METRICS and METRICS[name].reads == "places"


def _letters(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower())


def numeric_metric(metric: MetricLike, p: float | None = None) -> Metric:
    """The entry of `METRICS` with Minkowski's `p` filled in, or a new one for a function."""
    if callable(metric):
        return Metric(FUNCTION, from_formula(f.pair_by_pair(metric)))
    if (name := metric_name(metric)) != "minkowski":
        return METRICS[name]
    p = 2.0 if p is None else p
    if not isinstance(p, Real) or not float(p) > 0:
        raise ValueError(f"Minkowski's p must be a positive number, not {p!r}.")
    if float(p) in _MINKOWSKI_AS:
        return replace(METRICS[_MINKOWSKI_AS[float(p)]], name=name)
    return replace(METRICS[name], measure=partial(m.Minkowski, p=float(p)))
