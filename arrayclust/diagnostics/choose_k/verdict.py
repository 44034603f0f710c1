"""The rule by which `choose_k` names the best k of a given method."""

from typing import NamedTuple

import numpy as np

# Mean widths within this of each other differ only by rounding, so the smaller k wins.
TIED_WIDTHS = 1e-12
NO_GROUPS = "It has no gap or valley, and is no lumpier than a single cloud."


class KnownGroups(NamedTuple):
    """The table has `k` groups, or at least so many unless they are `counted`. 1 is none."""

    k: int
    counted: bool


def is_split(sizes: np.ndarray) -> bool:
    """Whether two groups are more than a few rows: the root of all, or a fair share of them."""
    total = sizes.sum()
    few = max(min(total**0.5, total / max(10, 2 * len(sizes))), 2)
    return bool(np.count_nonzero(sizes >= few - 1e-9) > 1)


def widest(widths: np.ndarray, splits: np.ndarray) -> int:
    """The place of the widest silhouette among the k that `splits` marks, or else among all.

    Taking off one far row gives a wide silhouette too, so such a k wins only if nothing else does.
    """
    among = splits if splits.any() else ~np.isnan(widths)
    return int(np.argmax(among & (widths >= widths[among].max(initial=-1) - TIED_WIDTHS)))


def best_k(
    k: list[int], widths: np.ndarray, splits: np.ndarray, known: KnownGroups | None
) -> tuple[int, str]:
    """`known` is what the table shows by any method, if that was asked."""
    if np.isnan(widths).all():
        return k[0], "No other number was tried."
    has_none = known is not None and known.k == 1
    if has_none and k[0] == 1:
        return 1, NO_GROUPS
    top, at = widest(widths, ~np.isnan(widths)), widest(widths, splits)
    reason = f"It has the widest silhouette, {widths[at]:.2f}."
    if at != top:
        reason = (
            f"Its silhouette is {widths[at]:.2f}. That of k={k[top]} is wider, but only takes off "
            "a few rows."
        )
    elif not splits[at]:
        reason += " But it only takes off a few rows."
    if has_none:
        reason += " But the table shows no groups."
    elif known is not None and known.counted and known.k != k[at]:
        reason += f" With no method or k given, choose_k finds {known.k} groups."
    return k[at], reason


def runner_up(k: list[int], widths: np.ndarray, splits: np.ndarray, best: int) -> int | None:
    """The other k with the widest silhouette; none if there are no groups."""
    others = np.where(np.array(k) == best, np.nan, widths)
    return (
        None
        if best == 1 or np.isnan(others).all()
        else k[widest(others, splits & ~np.isnan(others))]
    )
