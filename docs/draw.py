"""Draws images/: each covariance model on the same three groups, and the guide's pictures."""

import os
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import arrayclust as ac

docs = Path(__file__).resolve().parent
os.chdir(docs / "images")

rng = np.random.default_rng(0)
groups = []
for centre, spread, angle in [
    ((0, 0), (2.4, 0.6), 0.5),
    ((9, 1), (1, 0.7), 2),
    ((4, 8), (2, 0.9), 1.3),
]:
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    groups.append(rng.normal(size=(150, 2)) * spread @ turn + centre)
x, labels = np.concatenate(groups), np.repeat(range(3), 150)

figure, axes = plt.subplots(2, 7, figsize=(13, 4.2), layout="constrained")
for model, ax in zip(ac.mclust(x, 3).bic_table.models, axes.flat, strict=True):
    ac.mclust(x, models=model, init=labels, tol=0, max_iter=1).plot("classification", ax=ax)
    ax.get_legend().remove()
    ax.collections[0].set(sizes=[3], alpha=0.4)
    ax.set(title=model, xlabel="", ylabel="", xticks=[], yticks=[], aspect="equal")
figure.savefig("shapes.png", dpi=80)

guide = (docs / "guide.md").read_text("utf-8")
exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), {})
