"""Records of format version 4, with the keys that version 5 added. None means "not recorded"."""

from arrayclust.results.records import Record


def upgraded(kind: str, record: Record) -> tuple[str, Record]:
    if kind in ("KMeans", "Medoids", "Mixture"):
        record["how"]["sample_weight"] = None
    if kind == "Tree":
        record["min_samples"] = None
    if kind == "Mixture":
        record["scales"] = []
        record["how"] |= {"prior": None, "noise_volume": None}
    if kind == "Dominance":
        record["skewed"] = None
    how = record.get("how", {})
    for distances in (record, how.get("distances"), how.get("examples")):
        for term in (distances or {}).get("terms", ()):
            # Its `clipped` still says how it was made.
            term["tails"] = None
    return kind, record
