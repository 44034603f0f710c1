"""Peak memory beside a float32 table, in multiples of its size.

Scratch has a least size, which a large table dwarfs. It is lowered here, so that a small one does.
"""

import numpy as np
import pytest
from traits import set_traits

import arrayclust as ac
from arrayclust.hierarchy.engine.row_order import arrange


@pytest.mark.parametrize(
    ("work", "tables"),
    [
        # Average linkage under cosine distance has the same means.
        (lambda x: ac.hclust(x, "ward", memory_limit=0), 5),
        (lambda x: ac.hclust(x, "single", metric="cosine"), 3.5),
        (lambda x: ac.kmeans(x, init=x[:4], max_iter=2, tol=0), 1),
    ],
    ids=["ward", "single", "kmeans"],
)
def test_peak_memory_in_tables(cupy, device, launched, monkeypatch, rng, work, tables):
    set_traits(monkeypatch, least_listed_work=0, least_tracked_work=0)
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 1)
    monkeypatch.setattr("arrayclust.kernels.cuda.screening.FILLING_QUERIES", 64)
    monkeypatch.setattr("arrayclust.hierarchy.engine.plan.MOST_SENT_CELLS", 0)
    rows = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 512)) + rng.normal(size=(400, 512))
    rows[5] = rows[9]
    x, pool, used = cupy.asarray(rows, np.float32), cupy.get_default_memory_pool(), []

    class Watch(cupy.cuda.MemoryHook):
        def malloc_postprocess(self, **_):
            used.append(pool.used_bytes())

    before = pool.used_bytes()
    with Watch():
        work(x)
    assert (max(used) - before) / x.nbytes < tables


@pytest.mark.parametrize(("d", "is_boxed"), [(16, True), (384, False)])
def test_wide_groups_are_listed_and_not_boxed(cupy, monkeypatch, rng, d, is_boxed):
    """Boxes take twice the means' memory again. Among 50 groups a search would open 2% of them."""
    set_traits(monkeypatch, fewest_boxed_rows=0)
    monkeypatch.setattr("arrayclust.hierarchy.engine.row_order.share_opened", lambda *_: 0.02)
    reader = ac.dist(cupy.asarray(rng.normal(size=(40, d)))).reader()
    start = arrange(reader.space, cupy.ones(40), reader.backend, as_points=True)
    assert (start.opened < 1) == is_boxed
