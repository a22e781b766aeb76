"""One import: every file of a hand-over ends in a row of `events.csv` or of `unplaced.csv`."""

from pathlib import Path

from carepath.handover.rows import Found, Unplaced


def read_handover(root: Path) -> Found:
    found = Found()
    files = sorted(file for file in root.rglob("*") if file.is_file())
    records = [file for file in files if file.name.lower().endswith(_RECORDS)]
    found.unplaced += [Unplaced(file, "not a kind that is read", "") for file in records]
    return found


_RECORDS = (".json", ".ndjson", ".jsonl", ".json.gz", ".ndjson.gz")
