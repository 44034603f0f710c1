"""Whether the default mclust finds the best fit: on planted groups, and beside scikit-learn."""

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
from planted import FAMILIES, Misfit, Planted, misfit
from planted_columns import COLUMN_FAMILIES, Drawing
from sklearn.datasets import load_breast_cancer, load_digits, load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import arrayclust as ac
from arrayclust.mixture.search import explore

WANTED_SHARE = 0.95
# Likelihoods this close, for each row, are the same optimum.
SAME = 1e-5

warnings.filterwarnings("ignore", "The best fit ha")


def shortfall(table: Planted, search: bool, **options: int) -> float:
    """How far the fit ends below EM from the true labels, as a share of what is allowed.

    With `search` the model and size are not given, so BIC is compared.
    """
    true = ac.mclust(table.x, models=table.model, init=table.labels)
    if search:
        gap = (true.bic - ac.mclust(table.x, **options).bic) / 2
    else:
        gap = (
            true.loglik
            - ac.mclust(table.x, true.n_components, models=table.model, **options).loglik
        )
    return gap / (5 + len(table.x) / 10_000)


def planted(seeds: range, search: bool) -> bool:
    print("| Family | Tables | Reached | By R's start alone |\n|---|---|---|---|")
    reached = []
    for family in FAMILIES:
        tables = [family(np.random.default_rng(seed)) for seed in seeds]
        if tables := [table for table in tables if not search or table.labels.max() < 9]:
            ours = [shortfall(table, search) <= 1 for table in tables]
            alone = sum(reaches_alone(table, search) for table in tables)
            name = family.__name__.replace("_", " ")
            print(f"| {name} | {len(tables)} | {sum(ours)} | {alone} |", flush=True)
            reached += ours
    return bool(np.mean(reached) >= WANTED_SHARE)


def reaches_alone(table: Planted, search: bool) -> bool:
    try:
        return shortfall(table, search, n_init=1) <= 1
    except ValueError:
        return False


def columns(seeds: range) -> bool:
    """Right is an adjusted Rand index over 0.9, or one component for a cloud."""
    print('| Family | Tables | Right | With `types="numeric"` |\n|---|---|---|---|')
    found = []
    for family in COLUMN_FAMILIES:
        tables = [family(Drawing(seed)) for seed in seeds]
        ours, plain = ([is_right(*own, types) for own in tables] for types in ("auto", "numeric"))
        name = family.__name__.replace("_", " ")
        print(f"| {name} | {len(tables)} | {sum(ours)} | {sum(plain)} |", flush=True)
        found += ours
    return bool(np.mean(found) >= 0.9)


def is_right(table: pd.DataFrame, labels: np.ndarray, types: str) -> bool:
    fit = ac.mclust(table, types=types)
    return adjusted_rand_score(labels, fit.labels) > 0.9 if labels.any() else fit.n_components == 1


def stopping(seeds: range) -> bool:
    """What the searches that find their leader clear lose, beside the same ones going on."""
    losses = np.array([loss for seed in seeds if (loss := lost(misfit(seed))) is not None])
    worse = np.count_nonzero(losses > 0.5)
    print(f"{len(losses)} of {len(seeds)} searches stopped early, and {worse} of those lost by it.")
    return bool(worse <= 0.01 * len(losses))


def lost(table: Misfit) -> float | None:
    verdicts, is_clear = [], explore.is_clear

    def loglik() -> float:
        return ac.mclust(table.x, table.size, models=table.model, types="numeric").loglik

    try:
        with patch.object(
            explore, "is_clear", lambda *given: verdicts.append(is_clear(*given)) or verdicts[-1]
        ):
            stopped = loglik()
    except ValueError:
        return None
    with patch.object(explore, "is_clear", return_value=False):
        return loglik() - stopped if any(verdicts) else None


def patches() -> np.ndarray:
    cut = extract_patches_2d(
        load_sample_image("china.jpg"), (8, 8), max_patches=8000, random_state=0
    )
    return cut.reshape(len(cut), -1).astype(float)


REAL: dict[str, tuple[Callable[[], np.ndarray], list[int]]] = {
    "digits": (lambda: load_digits().data, [20, 50]),
    "breast cancer": (lambda: np.log1p(load_breast_cancer().data), [20]),
    "photo patches": (patches, [20, 50]),
}


def real_tables() -> Iterator[tuple[str, np.ndarray]]:
    for name, (load, widths) in REAL.items():
        for d in widths:
            yield name, ac.pca(load(), d).scores


def real(sizes: list[int]) -> bool:
    print("| Table | Components | Ours | Best of three | Ahead by | Time | Its time |")
    print("|---" * 7 + "|")
    ahead = []
    for name, x in real_tables():
        for size in sizes:
            start = time.perf_counter()
            ours = ac.mclust(x, size, models="EEE").loglik
            middle = time.perf_counter()
            peer = GaussianMixture(size, covariance_type="tied", n_init=3, random_state=0).fit(x)
            end, theirs = time.perf_counter(), peer.score(x) * len(x)
            ahead.append(ours >= theirs - SAME * len(x))
            print(
                f"| {name}, {len(x):,} x {x.shape[1]} | {size} | {ours:,.0f} | {theirs:,.0f} "
                f"| {ours - theirs:,.0f} | {middle - start:.2f} s | {end - middle:.2f} s |",
                flush=True,
            )
    return all(ahead)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["planted", "search", "columns", "real", "stopping"])
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[200, 220], help="first and past last"
    )
    chosen = parser.parse_args()
    if chosen.part == "real":
        sys.exit(not real([7, 10, 20, 50]))
    if chosen.part == "stopping":
        sys.exit(not stopping(range(*chosen.seeds)))
    if chosen.part == "columns":
        sys.exit(not columns(range(*chosen.seeds)))
    sys.exit(not planted(range(*chosen.seeds), search=chosen.part == "search"))
