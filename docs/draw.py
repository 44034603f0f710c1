"""Draws images/: each covariance model on the same three groups, and the pages' pictures."""

import contextlib
import doctest
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import arrayclust as ac

docs = Path(__file__).resolve().parent
# A block of examples, and the image that follows it, if one does.
BLOCK = re.compile(r"^```pycon\n(.*?)^```\s*(?:^!\[[^]]*\]\((.*?)\))?", re.DOTALL | re.MULTILINE)


def save(figure, name, dpi):
    """Save with a palette of 256 colours, which makes the file much smaller."""
    figure.savefig(drawn := io.BytesIO(), dpi=dpi)
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(docs / name, optimize=True)
    plt.close("all")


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
save(figure, "images/shapes.png", dpi=80)

for page in sorted(docs.glob("*.md")):
    blocks, names = BLOCK.findall(page.read_text("utf-8")), {}
    if not any(image for _, image in blocks):
        continue
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for code, image in blocks:
            for example in doctest.DocTestParser().get_examples(code):
                exec(example.source, names)
            if image:
                save(plt.gcf(), image, dpi=75)
