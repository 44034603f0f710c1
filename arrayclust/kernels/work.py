"""The size of a job in arithmetic steps, by which paths, batches and threads are chosen."""

from arrayclust.backend.gpu import Effort

# About how many calls to a GPU it takes to read a table, make one pass and give the result.
PASS_CALLS = 300
# What one pair of rows costs beside its columns, counted in columns.
PAIR_OVERHEAD = 16


def pair_work(pairs: int, width: int) -> int:
    return pairs * (width + PAIR_OVERHEAD)


def mixture_work(rows: int, components: int, width: int) -> int:
    return 16 * rows * components * (width + 4)


def all_pairs(n: int, width: int, *, returned: bool = False) -> Effort:
    """Measuring every pair of n rows; and sending the distances to the host, if `returned`."""
    return Effort(pair_work(n * n, width), PASS_CALLS, returned=n * n if returned else 0)
