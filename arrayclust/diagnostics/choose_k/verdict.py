"""The rule by which `choose_k` names the best k."""

from collections.abc import Callable

import numpy as np

from arrayclust.diagnostics.choose_k.gap import Gap
from arrayclust.diagnostics.silhouette.silhouette import reading_of

# Mean widths within this of each other differ only by rounding, so the smaller k wins.
TIED_WIDTHS = 1e-12


def is_large(sizes: np.ndarray) -> np.ndarray:
    """Which groups are more than a few rows: the root of all, or a tenth of them."""
    total = sizes.sum()
    return sizes >= max(min(total**0.5, total / 10), 2) - 1e-9


def is_split(sizes: np.ndarray) -> bool:
    return bool(np.count_nonzero(is_large(sizes)) > 1)


def best_k(
    k: list[int],
    widths: np.ndarray,
    splits: np.ndarray,
    gap: Gap | None,
    has_valley: Callable[[int], bool],
) -> tuple[int, str]:
    """The widest silhouette among the k that `split` the rows, unless they are only noise.

    Taking off one far row gives a wide silhouette too, so such a k wins only if nothing else does.
    `has_valley` takes a position in `k`.
    """
    if not (judged := ~np.isnan(widths)).any():
        return k[0], "No other number was tried."

    def widest(among: np.ndarray) -> int:
        return int(np.argmax(among & (widths >= widths[among].max() - TIED_WIDTHS)))

    def verdict(at: int) -> tuple[int, str]:
        reason = f"It has the widest silhouette, {widths[at]:.2f}: {reading_of(widths[at])}."
        if at != top:
            reason = (
                f"Its silhouette is {widths[at]:.2f}: {reading_of(widths[at])}. That of k={k[top]} "
                "is wider, but only takes off a few rows."
            )
        elif not splits[at]:
            reason += " But it only takes off a few rows."
        if at == len(k) - 1 > 0:
            reason += " Try larger k too."
        return k[at], reason

    top = widest(judged)
    at = widest(splits) if splits.any() else top
    # A sample's groups count only where the whole table splits too.
    if gap is None or (gap.shows_groups.any() and splits.any()) or has_valley(at):
        return verdict(at)
    if top != at and has_valley(top):
        return verdict(top)
    none = "For no k are the groups tighter than this method finds in noise."
    if not splits[top]:
        none += f" k={k[top]} only takes off a few rows."
    return (1, none) if k[0] == 1 else (k[at], f"{verdict(at)[1]} {none}")
