"""Records of format version 5, with the keys that version 6 added.

A column's `zone` needs no step here, since a column without the key has none.
"""

from arrayclust.results.records import Record


def upgraded(kind: str, record: Record) -> tuple[str, Record]:
    if kind == "Profile":
        for part in filter(None, (record, record["overall"])):
            part |= {"ordered_levels": {}, "identifiers": [], "examples": {}}
    return kind, record
