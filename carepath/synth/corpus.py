"""The rule tables as a corpus: a document for each table, in each edition that it has."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from carepath._util.written import Kind, OutFolder
from carepath.synth.rules import Bounds, Row, Rules

EDITIONS = {"8": "2018-01-01", "9": "2025-01-01"}
"""When each came into force. A synthetic patient's whole timeline lies within their edition's."""

_SUBJECTS = {
    "t": "T category",
    "n": "N category",
    "m": "M category",
    "stage": "stage group",
    "grade": "grade of a side effect",
    "action": "action for a side effect",
    "plan": "treatment plan",
    "adverse": "finding of an adverse feature",
    "platinum": "platinum drug",
    "other_disease": "plan for another disease",
    "workup": "advice on a test",
}
_NOTICE = "The first rule that fits decides. No clinician has reviewed these synthetic rules."


def write_corpus(rules: Rules, out: Path) -> None:
    files, index = {}, [("file", "published", "replaces")]
    for table, rows in rules.tables.items():
        subject = _SUBJECTS.get(table) or _words(table).replace("/", " ")
        if not any("edition" in row.when for row in rows):
            files[f"{subject}.md"] = _document(subject, rows)
            index.append((f"{subject}.md", "", ""))
            continue
        before = ""
        for edition, published in EDITIONS.items():
            name = f"{subject} AJCC {edition}.md"
            held = [row for row in rows if edition in row.when.get("edition", (edition,))]
            files[name] = _document(subject, held)
            index.append((name, published, before))
            before = name
    csv.writer(listed := io.StringIO(), lineterminator="\n").writerows(index)
    folder = OutFolder(out, Kind("synthetic guideline", "corpus= folder"))
    folder.write(files | {"index.csv": listed.getvalue()}, only=True)


def _document(subject: str, rows: Sequence[Row]) -> str:
    lines = []
    for row in rows:
        conditions = " and ".join(_conditions(row))
        then = " or ".join(map(_words, row.right))
        lines.append(
            f"The {subject} is {then} {f'if {conditions}' if conditions else 'otherwise'}."
        )
    return "\n".join([*lines, _NOTICE, ""])


def _conditions(row: Row) -> Iterator[str]:
    for fact, wanted in row.when.items():
        if isinstance(wanted, Bounds):
            limits = wanted.model_dump(exclude_defaults=True).items()
            said = " and ".join(f"{_words(side)} {limit:g}" for side, limit in limits)
        else:
            said = " or ".join(map(_words, wanted))
        if fact != "edition":
            yield f"{fact.upper() if len(fact) == 1 else _words(fact)} is {said}"


def _words(name: str) -> str:
    return name.replace("_", " ")
