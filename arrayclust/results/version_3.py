"""Records of format version 3, with the keys that version 4 added. None means "not recorded"."""

from arrayclust.results.records import Record


def upgraded(kind: str, record: Record) -> tuple[str, Record]:
    how = record.get("how", {})
    for distances in (record if kind == "Dissimilarity" else None, *map(how.get, _DISTANCES)):
        if distances and distances["metric"] == "gower":
            distances["standardized"] = None
    if kind == "Mixture":
        how |= {"scaling": None, "standardized": None}
    if kind == "Profile":
        names = "medians", "spreads", "differences", "level_shares", "missing"
        record |= {name: {} for name in names}
    return kind, _ADDED.get(kind, {}) | record


_DISTANCES = ("distances", "examples")
_ADDED: dict[str, Record] = {
    "Silhouette": {"names": None, "standardized": None},
    "Profile": dict.fromkeys(("typical_rows", "typical_names", "overall")),
    "Stability": {"standardized": None},
    "Elbow": {"standardized": None, "has_groups": None},
}
