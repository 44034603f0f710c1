"""What comes after the tree: choosing k, profiles and pictures."""

import io
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Case, blobs, loans, main, measure

import arrayclust as ac

CUTS = range(1, 11)


def tree_of(make: Any, method: str) -> tuple[ac.Tree, np.ndarray]:
    tree = ac.hclust(make(), method, standardize=True)
    # Once before the timing, so that no kernel is loaded during it.
    ac.silhouette(tree.dissimilarity, labels := ac.cutree(tree, CUTS[-1]))
    return tree, labels


def ten_cuts(gap: bool, made: tuple[ac.Tree, np.ndarray]) -> float:
    return ac.choose_k(made[0], CUTS, gap=gap).silhouette[-1]


def one_silhouette(made: tuple[ac.Tree, np.ndarray]) -> float:
    return ac.silhouette(made[0].dissimilarity, made[1]).mean


def same_numbers(ours: Any, theirs: Any) -> str:
    return "the same" if np.allclose(ours, theirs, rtol=1e-9, atol=0) else "DIFFERS"


def cuts(title: str, make: Any, method: str, *, gap: bool = True) -> Case:
    runs = (
        partial(measure, work, partial(tree_of, make, method))
        for work in (partial(ten_cuts, gap), one_silhouette)
    )
    return Case(
        f"choose_k, ten cuts, {title}", next(runs), "one silhouette", next(runs), same_numbers
    )


def labelled(n: int, d: int) -> tuple[pd.DataFrame, np.ndarray]:
    return pd.DataFrame(blobs(n, d)), np.arange(n) % 8


def our_profile(made: tuple[pd.DataFrame, np.ndarray]) -> list[Any]:
    found = ac.profile(*made)
    return [list(own.values()) for own in (found.means, found.medians, found.spreads)]


def their_profile(made: tuple[pd.DataFrame, np.ndarray]) -> list[Any]:
    table, labels = made
    table.agg(statistics := ["mean", "median", "std"])
    return [table.groupby(labels).agg(name).to_numpy().T for name in statistics]


def drawn(figure: Any) -> None:
    import matplotlib.pyplot as plt

    figure.savefig(io.BytesIO())
    plt.close(figure)


def our_heatmap(x: np.ndarray) -> list[int]:
    drawn((ax := ac.heatmap(x, 20, scale=None)).figure)
    return [int(label.get_text()) for label in ax.get_xticklabels()]


def their_heatmap(x: np.ndarray) -> list[int]:
    import seaborn

    drawn((grid := seaborn.clustermap(x, method="ward")).figure)
    return grid.dendrogram_col.reordered_ind


def same_order(ours: list[int], theirs: list[int]) -> str:
    return "same order of columns" if ours == theirs else "DIFFERS"


def both_columns(ours: list[int]) -> str:
    return "both columns drawn" if sorted(ours) == [0, 1] else "DIFFERS"


def best_k(x: np.ndarray) -> tuple[int, int]:
    return (found := ac.choose_k(x, range(2, 26), method="ward")).best, found.silhouette_rows


def report_k(found: tuple[int, int]) -> str:
    return f"k = {found[0]}, from {found[1]:,} rows"


CASES = [
    cuts("5,000 x 8", partial(blobs, 5000, 8), "ward"),
    cuts("5,000 x 8, without the gap", partial(blobs, 5000, 8), "ward", gap=False),
    cuts("20,000 x 8", partial(blobs, 20_000, 8), "ward"),
    cuts("Gower, all 45,342 loans", loans, "complete"),
    Case(
        "Ward and choose_k, 25 cuts, 1,000,000 x 4",
        partial(measure, best_k, partial(blobs, 10**6, 4), 20_000),
        check=report_k,
    ),
    *(
        Case(
            f"profile, {n:,} x {d}",
            partial(measure, our_profile, partial(labelled, n, d)),
            "pandas",
            partial(measure, their_profile, partial(labelled, n, d)),
            same_numbers,
        )
        for n, d in ((10**6, 10), (50_000, 384))
    ),
    Case(
        "heatmap with its trees, 10,000 x 30",
        partial(measure, our_heatmap, partial(blobs, 10_000, 30), 5000),
        "seaborn",
        partial(measure, their_heatmap, partial(blobs, 10_000, 30), 100),
        same_order,
    ),
    Case(
        "heatmap with its trees, 1,000,000 x 2",
        partial(measure, our_heatmap, partial(blobs, 10**6, 2), 20_000),
        check=both_columns,
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)
