"""mclust with categories and missing values, beside StepMix and beside the complete table."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Case, blobs, loans, main, measure

import arrayclust as ac

NUMBERS, CATEGORIES = ["loan_amnt", "annual_inc", "revol_util", "dti"], ["home_", "purpose_"]
STEPS, GROUPS, MISSING = 30, 6, 0.1

warnings.filterwarnings("ignore", "The best fit has|Initializations did not converge")


def holes(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).random(shape) < MISSING


def incomplete_loans() -> pd.DataFrame:
    table = loans()[NUMBERS + CATEGORIES].astype(dict.fromkeys(CATEGORIES, "category"))
    return table.mask(holes(table.shape))


def coded_loans() -> np.ndarray:
    table = incomplete_loans()
    codes = table[CATEGORIES].apply(lambda column: column.cat.codes)
    return np.column_stack([table[NUMBERS], codes.where(codes >= 0)])


def incomplete_blobs(n: int, d: int) -> np.ndarray:
    return np.where(holes((n, d)), np.nan, blobs(n, d, GROUPS))


def our_steps(model: str, table: Any) -> float:
    start = np.random.default_rng(0).integers(0, GROUPS, len(table))
    fit = ac.mclust(table, types="numeric", init=start, models=model, tol=0, max_iter=STEPS)
    return fit.loglik / len(table)


def their_steps(x: np.ndarray) -> float:
    from stepmix import StepMix

    parts = {
        "numbers": {"model": "gaussian_diag_nan", "n_columns": len(NUMBERS)},
        "levels": {"model": "categorical_nan", "n_columns": len(CATEGORIES)},
    }
    options = {"max_iter": STEPS, "abs_tol": 0, "random_state": 0, "verbose": 0, "progress_bar": 0}
    return StepMix(GROUPS, measurement=parts, **options).fit(x).lower_bound_


def search(table: Any) -> str:
    fit = ac.mclust(table)
    return f"{fit.model}, {fit.n_components}"


def both(name: str, ours: Any, theirs: Any) -> str:
    return f"{name} {ours:.5} against {theirs:.5}" if name else f"{ours} against {theirs}"


def beside_complete(title: str, work: Any, name: str, n: int, d: int) -> Case:
    return Case(
        f"{title}, {n:,} x {d}",
        partial(measure, work, partial(incomplete_blobs, n, d), 3000),
        "the complete table",
        partial(measure, work, partial(blobs, n, d, GROUPS), 3000),
        partial(both, name),
    )


CASES = [
    Case(
        f"{STEPS} VVI steps, all loans, 4 numbers and 2 categories",
        partial(measure, partial(our_steps, "VVI"), incomplete_loans, 3000),
        "StepMix",
        partial(measure, their_steps, coded_loans),
        partial(both, "log-likelihood a row"),
    ),
    Case(
        "default search, the same loans",
        partial(measure, search, incomplete_loans, 3000),
        check=lambda found, *_: found,
    ),
    beside_complete(
        f"{STEPS} VVV steps", partial(our_steps, "VVV"), "log-likelihood a row", 100_000, 10
    ),
    beside_complete("default search", search, "", 1_000_000, 8),
    beside_complete("default search", search, "", 500, 8),
]

if __name__ == "__main__":
    main(__doc__, CASES)
