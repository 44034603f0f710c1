"""The first large call in a process: with no kernels on disk, with them, and when repeated."""

import os
import subprocess
import sys
import tempfile

from harness import machine

CALLS = {
    "ward, 20,000 x 3": "ac.hclust(x[:, :3], 'ward').heights.sum()",
    "complete, 20,000 x 3": "ac.hclust(x[:, :3]).heights.sum()",
    "average, 5,000 x 20": "ac.hclust(x[:5000], 'average').heights.sum()",
    "K-means, 20,000 x 20": "ac.kmeans(x, 8, n_init=3).inertia",
    "average, 1,500 x 10": "ac.hclust(x[:1500, :10], 'average').heights.sum()",
}
TIMED = """
import time, numpy as np, arrayclust as ac
x = np.random.default_rng(0).normal(size=(20_000, 20))
for _ in range(2):
    start, answer = time.perf_counter(), {}
    print(time.perf_counter() - start, answer)
"""

if __name__ == "__main__":
    print(f"{machine()}\n\n| Work | Cold cache | New process | Repeated |\n|---|---|---|---|")
    for title, call in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            command, env = [sys.executable, "-c", TIMED.format(call)], {"NUMBA_CACHE_DIR": cache}
            runs = [subprocess.check_output(command, env=os.environ | env).split() for _ in "12"]
        if len({*runs[0][1::2], *runs[1][1::2]}) > 1:
            sys.exit(f"{title}: the answers differ")
        times = (float(runs[run][at]) for run, at in ((0, 0), (1, 0), (1, 2)))
        print(f"| {title} | {' | '.join(f'{seconds:.2g} s' for seconds in times)} |", flush=True)
