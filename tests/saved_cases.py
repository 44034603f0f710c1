"""The results stored in saved/, and the answers that each must go on giving.

`python saved_cases.py saved/v3` stores a new format version; names after that store only those.
Stored files are never redone. v1 was written by arrayclust 0.1.1, and its marks.npz by 0.2.0.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import arrayclust as ac

STEP = np.arange(24)
NUMBERS = pd.DataFrame(
    {"a": STEP % 2 * 50 + np.sin(STEP), "b": np.cos(STEP**2) * 1e3}, index=[f"r{i}" for i in STEP]
)
MIXED = NUMBERS.assign(
    kind=["x", "y", None] * 8,
    band=pd.cut(STEP, 3),
    day=pd.date_range("2020", periods=24),
    rare=STEP % 5 == 0,
)
WIDE = NUMBERS.assign(c=STEP % 3, d=(STEP % 4 > 0) * 0.1 * STEP)
POSITIVE = MIXED.assign(b=MIXED["b"].abs(), size=["S", "L", "M"] * 8, code=STEP % 4, flat=1.5)
SKEWED = WIDE.assign(b=np.exp(WIDE["b"] / 300), d=WIDE["d"] ** 3)
NEW = pd.concat([POSITIVE, WIDE[["c", "d"]]], axis=1).iloc[::-1, ::-1]
NEW = NEW.assign(a=NEW["a"] + 0.1)
NAMED = "euclidean sqeuclidean manhattan chebyshev cosine correlation canberra hamming jaccard"
TYPES = {"a": "ordered", "b": "logratio", "size": ["S", "M", "L"], "code": "nominal"}

CASES = {
    **{name: lambda name=name: ac.hclust(WIDE, "average", metric=name) for name in NAMED.split()},
    "minkowski": lambda: ac.hclust(ac.dist(WIDE, "minkowski", p=3)),
    "minkowski-1": lambda: ac.hclust(ac.dist(WIDE * 1e-200, "minkowski", p=1), "centroid"),
    "minkowski-2": lambda: ac.hclust(ac.dist(WIDE, "minkowski", standardize="robust"), "ward"),
    "weighted": lambda: ac.hclust(WIDE, "ward", standardize=True, sample_weight=1 + STEP % 2),
    "dates": lambda: ac.hclust(MIXED[["a", "day"]], "single", metric="manhattan"),
    "categories": lambda: ac.hclust(POSITIVE[["size", "rare"]], metric="hamming"),
    "gower": lambda: ac.hclust(ac.gower(POSITIVE, TYPES, weights={"kind": 0, "a": 2}), "median"),
    "gower-missing": lambda: ac.hclust(ac.gower(MIXED, {"rare": "asymmetric", "b": "ordratio"})),
    "condensed": lambda: ac.hclust(ac.precomputed(ac.dist(WIDE).condensed()), "ward.D"),
    "square": lambda: ac.hclust(ac.precomputed(ac.dist(WIDE).square()), "weighted"),
    "two-rows": lambda: ac.hclust(ac.precomputed([3.0])),
    "given-tree": lambda: ac.Tree.from_linkage(ac.linkage(WIDE), list(WIDE.index)),
    "full": lambda: ac.mclust(NUMBERS, [1, 2], models=["EEE", "VVV"], criterion="icl"),
    "diagonal": lambda: ac.mclust(WIDE, 2, models="VVI", prior=True, standardize=True),
    "noise": lambda: ac.mclust(NUMBERS, 2, noise=[3]),
    "only-noise": lambda: ac.mclust(NUMBERS, 0, noise=True),
    "one-column": lambda: ac.mclust(NUMBERS[["a"]], [1, 2, 30], sample_weight=1 + STEP % 2),
    "marks": lambda: ac.mclust(WIDE),
    "kmeans": lambda: ac.kmeans(WIDE, 3),
    "kmeans-scaled": lambda: ac.kmeans(WIDE, 4, standardize="range", sample_weight=1 + STEP % 2),
    "pca": lambda: ac.pca(WIDE, 2),
    "pca-whitened": lambda: ac.pca(WIDE, standardize=True, whiten=True),
    "mahalanobis": lambda: ac.hclust(WIDE, "ward", metric="mahalanobis"),
    "dice": lambda: ac.hclust(WIDE, metric="dice", optimal_ordering=True),
    "silhouette": lambda: ac.silhouette(MIXED, ["u", "v"] * 12),
    "profile": lambda: ac.profile(MIXED, STEP % 3),
    "profile-survey": lambda: ac.profile(
        POSITIVE.assign(note=[f"note of row {i}" for i in STEP], number=STEP), STEP % 3
    ),
    "elbow": lambda: ac.elbow(WIDE, [1, 2, 3]),
    "dominance": lambda: ac.dominant_variables(WIDE),
    "balanced": lambda: ac.hclust(
        ac.gower(POSITIVE, weights="balanced", ranges="robust", undefined=1)
    ),
    "pairwise": lambda: ac.hclust(ac.dist(WIDE.mask(WIDE == 2), missing="pairwise", undefined=9)),
    "spearman": lambda: ac.hclust(WIDE, metric="spearman"),
    "pam": lambda: ac.pam(POSITIVE, 3, standardize=True),
    "dominance-mixed": lambda: ac.dominant_variables(MIXED),
    "mixed": lambda: ac.mclust(
        MIXED.drop(columns="day").assign(b=WIDE["d"].replace(0, np.nan)), 2, noise=[3]
    ),
    "classes": lambda: ac.mclust(POSITIVE[["kind", "size", "rare"]], [1, 2]),
    "stability": lambda: ac.stability(MIXED, 3, n_resamples=4),
    "choice": lambda: ac.choose_k(ac.hclust(WIDE, standardize=True), [1, 2, 3], min_size=2),
    "mixture-scaled": lambda: ac.mclust(WIDE, 2, models="EII", standardize="range"),
    "squashed": lambda: ac.hclust(MIXED.assign(b=MIXED["b"] ** 7), standardize=True),
    "pam-weighted": lambda: ac.pam(WIDE, 3, sample_weight=1 + STEP % 2),
    "mixture-prior": lambda: ac.mclust(
        NUMBERS, 2, prior={"dof": 9}, noise=True, noise_volume=1e9, sample_weight=1.5 + STEP % 2
    ),
    "kmeans-log": lambda: ac.kmeans(SKEWED, 3, standardize="log"),
    "pca-log": lambda: ac.pca(SKEWED, standardize="log"),
    "ward-log": lambda: ac.hclust(SKEWED, "ward", standardize="log"),
    "gower-log": lambda: ac.hclust(MIXED.assign(b=SKEWED["b"]), standardize="log"),
    "silhouette-log": lambda: ac.silhouette(SKEWED, STEP % 2, standardize="log"),
    "density": lambda: ac.hclust(WIDE, "single", min_samples=4),
    "mixture-types": lambda: ac.mclust(
        pd.concat([POSITIVE.drop(columns="flat")] * 3).assign(
            c=lambda t: np.minimum(t["a"] + np.arange(72) / 50, 3),
            d=np.exp(np.sin(np.arange(72))) * (np.arange(72) % 4 > 0),
        ),
        2,
        models="EEI",
        types={"b": "log", "c": "inflated", "d": "log"},
    ),
    "kmeans-zoned": lambda: ac.kmeans(
        NUMBERS.assign(day=MIXED["day"].dt.tz_localize("Asia/Tokyo")), 2, standardize=True
    ),
    "pca-without-scores": lambda: _estimated_pca(),
}


def _estimated_pca():
    from arrayclust.estimators import PCA

    return PCA(2).fit(WIDE).result_


def answers(result):
    """Everything that a user can ask of a result, by name."""
    if isinstance(result, ac.Medoids):
        found = _members(result, "labels medoids sizes within distances cost metric backend")
        found |= _members(result, "sample_weight")
        return found | {"new": result.predict(NEW), "summary": repr(result)}
    if not isinstance(result, ac.Tree | ac.Mixture | ac.KMeans | ac.PCA):
        return _members(result, " ".join(vars(result))) | {"summary": repr(result)}
    found = {"names": str(None if result.names is None else result.names.tolist())}
    found["standardized"] = str(result.standardized)
    if isinstance(result, ac.Tree):
        found |= _members(result, "linkage method metric min_samples backend run sample_weight")
        if (d := result.dissimilarity) is not None:
            found |= {"distances": d.condensed(), "types": str(d.types)}
            found["cophenetic"] = result.cophenetic_correlation()
            if d.metric != "precomputed":
                found["against"] = d.against(NEW.assign(**{c: NEW[c] * _unit(d) for c in "abcd"}))
    elif isinstance(result, ac.Mixture):
        found |= _members(result, "model loglik n_parameters criterion n_iter converged labels")
        found |= _members(result, "probabilities uncertainty notes columns means covariances")
        found |= _members(result, "proportions noise_proportion backend")
        found |= _members(result, "sample_weight _prior _noise_volume")
        for name in ("bic_table", "icl_table"):
            table = getattr(result, name)
            found |= {name: table.values, f"{name} text": f"{table.reasons} {table.top(99)}"}
        if result.logged:
            found |= _members(result, "types typical")
        if result.level_probabilities:
            found |= _members(result, "level_probabilities") | {"summary": repr(result)}
            found["drawn"] = str(result.sample(3)["kind"].tolist())
        found |= {"density": result.log_density(NEW), "new": result.predict_proba(NEW)}
    elif isinstance(result, ac.KMeans):
        found |= _members(result, "labels centers sizes within total n_iter converged columns")
        found |= _members(result, "sample_weight")
        found |= {"new": result.predict(NEW), "summary": repr(result)}
    else:
        found |= _members(result, "variances shares loadings center columns")
        found |= {
            "new": (scores := result.transform(NEW)),
            "back": result.inverse_transform(scores),
        }
        found["scores"] = getattr(result, "scores", "none")
    return found


def _unit(d):
    return 1e-200 if 0 < d.condensed().max() < 1e-100 else 1


def _members(result, names):
    values = {name: getattr(result, name) for name in names.split()}
    return {name: x if _is_plain(x) else str(x) for name, x in values.items()}


def _is_plain(x):
    return isinstance(x, float) or (isinstance(x, np.ndarray) and x.dtype != object)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    stored = dict(np.load(path)) if (path := folder / "answers.npz").exists() else {}
    for name in sys.argv[2:] or CASES:
        (result := CASES[name]()).save(folder / f"{name}.npz")
        stored |= {f"{name}: {key}": value for key, value in answers(result).items()}
    np.savez_compressed(path, **stored)
