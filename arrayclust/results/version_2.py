"""Records of format version 2, with the keys that version 3 added."""

import numpy as np

from arrayclust.results.records import Record


def upgraded(kind: str, record: Record) -> tuple[str, Record]:
    if kind == "Dominance":
        record["distance_shares"] = record["variance_shares"]
    if kind == "Mixture":
        _add_no_categories(record)
    distances = record if kind == "Dissimilarity" else record.get("how", {}).get("distances")
    if distances and distances["metric"] != "precomputed":
        distances["undefined"] = None
        if distances["metric"] != "gower":
            distances |= {"missing": None, "pairwise": False}
        for term in distances.get("terms", ()):
            term["clipped"] = False
    return kind, record


def _add_no_categories(record: Record) -> None:
    how, (size, d), widths = record["how"], record["means"].shape, None
    if (log_density := record["log_noise_density"]) is not None:
        # Only the noise's volume was kept. The plotted rows say how it is shared among the columns.
        ranges = np.ptp(how["plotted_rows"]["x"], axis=0)
        widths = np.log(np.where(ranges > 0, ranges, 1))
        widths -= (log_density + widths.sum()) / d
    record |= {"categories": [], "level_probabilities": np.empty((size, 0))}
    how |= {"noise_widths": widths, "missing_cells": np.zeros(d, dtype=np.int64), "library": None}
