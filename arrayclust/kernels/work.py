"""The size of a job in arithmetic steps, by which paths, batches and threads are chosen."""

# What one pair of rows costs beside its columns, counted in columns.
PAIR_OVERHEAD = 16


def pair_work(pairs: int, width: int) -> int:
    return pairs * (width + PAIR_OVERHEAD)


def mixture_work(rows: int, components: int, width: int) -> int:
    return 16 * rows * components * (width + 4)
