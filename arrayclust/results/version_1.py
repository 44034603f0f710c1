"""Upgrading files of format version 1, which stored the classes' own fields, to records."""

import math
from typing import Any

import numpy as np

from arrayclust.results.records import Record

_MINKOWSKI_P = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}


def upgraded(old: dict[str, Any]) -> tuple[str, Record]:
    """The kind of result and its record. Each old object is a dict, with its name as "class"."""
    readers = {"Tree": _tree, "KMeans": _kmeans, "Mixture": _mixture, "PCA": _pca}
    return old["class"], readers[old["class"]](old)


def _same(old: Any, names: str) -> Record:
    return {name: old[name] for name in names.split()}


def _plain(old: Any) -> Any:
    return old and {key: value for key, value in old.items() if key != "class"}


def _schema(old: Any) -> Record:
    columns = [_plain(column) | {"declared": None} for column in old["columns"]]
    return {"columns": columns, "named": old["named"]}


def _tree(old: Any) -> Record:
    distances = old["dissimilarity"] and _dissimilarity(old["dissimilarity"])
    how = _same(old, "backend sample_weight") | {"run": _plain(old["run"]), "distances": distances}
    return _same(old, "linkage method metric names") | {"how": how}


def _dissimilarity(old: Any) -> Record:
    coder, points, measure = old["_coder"], old["_space"]["points"], old["_space"]["measure"]
    record = _same(old, "metric names") | {"frame_index": None}
    if old["metric"] == "precomputed":
        n, values = old["n"], measure["values"]
        return record | {"distances": values.reshape(n, n) if values.size == n * n else values}
    record["columns"] = _schema(coder["schema"])
    if old["metric"] == "gower":
        terms = [_plain(term) | {"column": j} for j, term in coder["terms"].items()]
        return record | {"rows": points, "terms": terms, "weights": coder["weight"]}
    p = (
        measure.get("p", _MINKOWSKI_P.get(coder["metric"]))
        if old["metric"] == "minkowski"
        else None
    )
    scaling = {"scaling": _plain(coder["scaling"]), "whitening": None}
    return record | scaling | {"rows": np.ldexp(points, -coder["shift"]), "p": p}


def _kmeans(old: Any) -> Record:
    how = _same(old, "n_iter backend") | {
        "scaling": _plain(old["_scaling"]),
        "fitted_centers": old["_centres"],
        "fitted_labels": old["_label_of"],
        "center_deviations": old["_profile"],
    }
    answer = _same(old, "labels centers sizes within total converged names")
    return answer | {"columns": _schema(old["_schema"]), "how": how}


def _mixture(old: Any) -> Record:
    distribution, parameters = old["_distribution"], old["_distribution"]["parameters"]
    how = _same(old, "n_iter notes backend") | {
        "mean_residues": parameters["residue"][0],
        "label_counts": old["_counts"],
        "plotted_rows": _plain(old["_shown"]),
        # Files from arrayclust 0.1 lack these notes on the fits.
        **{key: old["bic_table"].get(key, []) for key in ("reasons", "overfitted", "unpolished")},
    }
    return {
        **_same(old, "model loglik n_parameters criterion converged names"),
        **_same(old, "labels probabilities uncertainty"),
        "columns": _schema(distribution["schema"]),
        "proportions": parameters["proportion"][0],
        "noise_proportion": float(parameters["noise"][0]),
        "log_noise_density": distribution["log_noise_density"],
        "means": parameters["centre"][0],
        "covariances": parameters["covariance"][0],
        "models_tried": old["bic_table"]["models"],
        "sizes_tried": old["bic_table"]["n_components"],
        "bic": old["bic_table"]["values"],
        "icl": old["icl_table"]["values"],
        "how": how,
    }


def _pca(old: Any) -> Record:
    how = {"backend": old["backend"], "scaling": _plain(old["_scaling"]), "whitening": old["_gain"]}
    answer = _same(old, "variances shares loadings names") | {"scores": old.get("scores")}
    return answer | {"columns": _schema(old["_schema"]), "how": how}
