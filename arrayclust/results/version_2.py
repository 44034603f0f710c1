"""Records of format version 2, with the keys that version 3 added."""

from arrayclust.results.records import Record


def upgraded(kind: str, record: Record) -> tuple[str, Record]:
    if kind == "Dominance":
        record["distance_shares"] = record["variance_shares"]
    distances = record if kind == "Dissimilarity" else record.get("how", {}).get("distances")
    if distances and distances["metric"] != "precomputed":
        distances["undefined"] = None
        if distances["metric"] != "gower":
            distances |= {"missing": None, "pairwise": False}
        for term in distances.get("terms", ()):
            term["clipped"] = False
    return kind, record
