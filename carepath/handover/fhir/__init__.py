"""FHIR R4 with mCODE, as bundles or bulk NDJSON, into the tables of an import."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from carepath._util.progress import progress
from carepath.handover.fhir.columns import row_of
from carepath.handover.fhir.export import Export, is_fhir, resources_in
from carepath.handover.fhir.facts import READERS, SHOWN_BY_RESULTS, Fact, Facts, LeftOut
from carepath.handover.fhir.resource import Resource
from carepath.handover.fhir.timeline import events_of, facts_of
from carepath.handover.rows import Found, Unplaced

_CONSULTED = {"Patient", "Encounter", "Medication", "Binary"}


def read_fhir(files: Sequence[Path], turnaround: int | None = None) -> Found:
    """Raises `InputError` if a file of the export is damaged."""
    found = Found()
    with closing(Export()) as export:
        with progress("Reading FHIR files", len(files)) as advance:
            for file in sorted(files):
                if is_fhir(file):
                    for resource in resources_in(file):
                        export.add(resource)
                else:
                    fix = "Only FHIR R4 is read from JSON. If it holds evidence, add a row for it."
                    found.unplaced.append(Unplaced(file, "not FHIR", fix))
                advance()
        if export.types:
            _read_patients(export, found, turnaround)
    return found


def _read_patients(export: Export, found: Found, turnaround: int | None) -> None:
    left_out: LeftOut = Counter()
    unowned, doubts, withheld = export.types.copy(), list[str](), Counter[str]()
    with progress("Dating FHIR records", len(export)) as advance:
        for record in export.records():
            unowned.subtract(resource.type for resource in record.resources)
            facts = Facts(record, left_out, turnaround)
            dated = facts_of(facts)
            firsts: dict[Resource, Fact] = {}
            for resource, fact in dated:
                firsts.setdefault(resource, fact)
            withheld.update(resource.type for resource, fact in firsts.items() if fact.withheld)
            found.events += events_of(facts, dated)
            found.patients.append(row_of(facts, list(firsts.items()), doubts))
            advance()
    for kind, number in export.types.items():
        if kind in READERS or kind == "Patient":
            left_out[kind, "no one patient of this export"] += unowned[kind]
        elif kind not in _CONSULTED:
            left_out[kind, "a type that is not read"] += number
    found.notes.append(f"FHIR: read {_listed(export.types)}.")
    reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (kind, reason), number in (+left_out).items():
        if reason != SHOWN_BY_RESULTS:
            reasons[reason][kind] = number
    found.notes += [f"Left out, for {why}: {_listed(reasons[why])}." for why in sorted(reasons)]
    if withheld:
        found.notes.append(
            f"Left out, for no `issued` or `recordedDate`: {_listed(withheld)}. To show them, "
            "import with turnaround_days=N, the most days from a test or an onset to its record."
        )
    if doubts:
        found.notes.append(
            "Blank in patients.csv, where the export gives two values or only part of a date: "
            f"{_listed(Counter(doubts))}."
        )


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in sorted(counts.items()))
