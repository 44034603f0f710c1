"""When a fit's components have too few rows to fix their own parameters.

A search that tries many starts finds a few rows that happen to lie close together, or near one
plane. A component on them has a high likelihood that says nothing about the table.
"""

import math

import numpy as np

from arrayclust.mixture.model.parameters import Parameters
from arrayclust.numerics.linalg import factor

# Fewer rows than this to a component, on average, leave too little to estimate any spread from.
ROWS_PER_COMPONENT = 3
# Components smaller than that only memorise their rows. They pass as outliers if there is one of
# them, or they hold at most this share of the table.
OUTLIERS = 0.05
# Small components that stand far apart are sound, up to this share of the table.
MOST_APART = 0.2
# With few rows, chance can narrow the fitted spreads. So the multiple of a group's reach that
# counts as far apart is 2 + SMALL_TABLE_ROWS / n.
SMALL_TABLE_ROWS = 1000
# A lead in score (half of BIC) "not worth more than a bare mention" (Kass and Raftery 1995).
BARE_MENTION = 1.0
# On normal clouds, the best of a search gains up to about this in 2 loglik for each parameter.
CHANCE_GAIN = 3.0
# A variance under this share of the components' usual one must rest on enough observed rows.
THIN = 0.1
# A component is short of a column only if under this share of its rows have it.
SCARCE = 1 / 3


def rows_needed(model: str, d: int) -> int:
    """The fewest rows for each component of this three-letter model."""
    if "V" not in model:
        # Only the mean is its own, so it may hold a single outlier.
        return 1
    # The fewest rows for a regular covariance. Common axes need d + 1 too, because they can turn to
    # suit any one component.
    least = d + 1 if model[1:] in ("VE", "EV", "VV") else 2
    # A volume of its own can shrink without bound, so it needs a wider margin.
    return least + (4 if model[0] == "V" else 1)


def is_overfitted(model: str, rows: np.ndarray, parameters: Parameters) -> bool:
    """`rows` is each component's share of the rows, as a count."""
    total, size, d = round(rows.sum()), len(rows), parameters.centre.shape[-1]
    shared_needs = rows_needed("VVV", d) if model[2] != "I" else 0
    if total < ROWS_PER_COMPONENT * max(size, 2) or total - size + 1 < shared_needs:
        return True
    needed = rows_needed(model, d)
    small = rows < max(needed, ROWS_PER_COMPONENT) - 0.5
    if 0 < rows[small].sum() <= MOST_APART * total:
        small &= ~_stand_apart(parameters, small, rows)
    few = rows[small]
    return bool(np.any(few < needed - 0.5) or (len(few) > 1 and few.sum() > OUTLIERS * total))


def _stand_apart(parameters: Parameters, small: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Mask of the components too far from all others to be a chance clump of their rows."""
    centre, covariance = parameters.centre[0], parameters.covariance[0]
    whiten = factor(covariance).whiten if covariance.ndim == 3 else covariance**-0.5
    (size, d), log_rows = centre.shape, math.log(rows.sum())
    # A small component's own spread is not to be trusted, so the largest one's stands in.
    whiten = whiten[np.where(small, np.argmax(rows), np.arange(size)) % len(whiten)]
    away = centre[None] - centre[:, None]
    white = away @ whiten.mT if whiten.ndim == 3 else away * whiten[:, None]
    squares = np.sum(white * white, axis=2) + np.diag(np.full(size, np.inf))
    # No row of a normal group is expected beyond this squared distance (Laurent and Massart 2000).
    reach = d + 2 * math.sqrt(d * log_rows) + 2 * log_rows
    return squares.min(axis=0) > (2 + SMALL_TABLE_ROWS / rows.sum()) * reach


def shortfall(count: np.ndarray, absent: np.ndarray, full: bool) -> np.ndarray:
    """How many more rows a component needs in each column, given the (..., d) `absent` ones."""
    needed = 2 * rows_needed("VVV" if full else "VVI", absent.shape[-1])
    return (np.minimum(needed, SCARCE * count) - (count - absent)).clip(0)


def thin_columns(covariance: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(G, d): the columns that a row must have to show each component's thinnest direction.

    None, for a component that is not thin.
    """
    if covariance.ndim == 2:
        relative = covariance / np.average(covariance, 0, rows)
        return (relative < THIN) & (relative == relative.min(axis=1, keepdims=True))
    covariance = np.broadcast_to(covariance, (len(rows), *covariance.shape[1:]))
    spread = np.sqrt(np.average(np.linalg.diagonal(covariance), 0, rows))
    values, axes = np.linalg.eigh(covariance / spread / spread[:, None])
    # Not knowing a column blurs the direction by about its share of it.
    return (axes[:, :, 0] ** 2 > values[:, :1]) & (values[:, :1] < THIN)


def rests_on_few_rows(model: str, thin: np.ndarray, missing: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a thin component could be chance, as few of its rows have all its `thin` columns.

    `missing` is the (n, d) mask, and `rows` is each row's (n, G) weight in each component.
    """
    # Where a component is short of a column, it has borrowed a spread.
    thin = thin & (shortfall(rows.sum(axis=0)[:, None], rows.T @ missing, model[2] != "I") == 0)
    support, width = np.sum(rows * ~(missing @ thin.T), axis=0), thin.sum(axis=1)
    if "V" not in model[1:]:
        return bool(support.sum() - len(thin) < 2 * rows_needed("VVV", width.max()))
    needed = np.array([2 * rows_needed(model, own) for own in width])
    return bool(np.any((support < needed) & (support < rows.sum(axis=0) - 0.5) & (width > 0)))


def chance_lead(
    model: str, size: int, *, total: float, rows: float, d: int, extra_parameters: int
) -> float:
    """The lead in score over one component that a single normal cloud could give this fit.

    BIC's penalty is enough for many rows. With few, each parameter fits more of the chance, as in
    the corrected AIC (Hurvich and Tsai 1989). With missing values, the `total` rows are worth
    fewer `rows`.
    """
    spare = max(rows - size - 1 - (1 if model[2] == "I" else d), 1)
    each = min(math.log(total), CHANCE_GAIN) * rows / spare - math.log(total)
    return max(max(extra_parameters, 0) * each / 2, BARE_MENTION)
