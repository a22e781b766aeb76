"""One patient's facts as rows of `events.csv`.

A row's id, place and wording rest on nothing that is dated later, so that a later export gives the
same requests for the same cutoffs.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from carepath.cohort.times import moment
from carepath.handover.fhir.columns import Dated
from carepath.handover.fhir.facts import READERS, TAKEN, Fact, Facts, key_of
from carepath.handover.fhir.resource import LeftOutError, Resource, first, items
from carepath.handover.fhir.times import day, earliest, latest, local, offset, times
from carepath.handover.rows import Event

_VOID = {"entered-in-error", "refuted"}
_COPY = "a second copy"


def facts_of(facts: Facts) -> Dated:
    """Every fact with its resource, in order of time."""
    versions = defaultdict(list)
    for resource in [*facts.record.resources, *facts.inner]:
        if resource.type in READERS:
            versions[key_of(resource)].append(resource)
    found = [pair for group in versions.values() for pair in _of_versions(facts, group)]
    found = _once(facts, found)
    return sorted(_in_local_time(found), key=lambda pair: (*_order(pair[1]), pair[0].id))


def _of_versions(facts: Facts, versions: list[Resource]) -> Dated:
    """What a later version adds was not known before that version was stored."""
    states = "status docStatus verificationStatus.coding.code"
    about = [each.data for one in versions for each in (one, one.container) if each]
    if void := _VOID.intersection(map(str, items(about, states))):
        facts.left_out[versions[0].type, f"the status {min(void)}"] += len(versions)
        return []
    found: Dated = []
    seen: set[Fact] = set()
    for version in sorted(versions, key=lambda each: first(each.data, "meta.lastUpdated")):
        try:
            stored = times(version, "meta.lastUpdated") if seen else []
            if not (new := [fact for fact in facts.of(version) if fact not in seen]):
                raise LeftOutError(_COPY)
        except LeftOutError as reason:
            facts.left_out[version.type, str(reason)] += 1
            continue
        if not stored and {(f.at, f.label) for f in new} & {(f.at, f.label) for f in seen}:
            facts.left_out[version.type, "versions that differ and have no `lastUpdated`"] += 2
            return []
        seen.update(new)
        found += [(version, replace(fact, at=latest([fact.at, *stored]))) for fact in new]
    return found


def _once(facts: Facts, found: Dated) -> Dated:
    """A text that is there twice for one day or one encounter is shown once.

    It waits for the first report among its copies, and for the first copy that has an encounter.
    """
    groups: list[Dated] = []
    by_mark: dict[tuple[str, str], Dated] = {}
    documents = [pair for pair in found if pair[1].whole and not pair[1].withheld]
    for resource, fact in sorted(documents, key=lambda pair: _order(pair[1])):
        visits = facts.record.follow(resource, "encounter context.encounter", "Encounter")
        stamps = times(resource, f"{TAKEN} issued date context.period.start")
        marks = [(fact.text, m) for m in [*map(key_of, visits), *(str(day(s)) for s in stamps)]]
        if (group := next((by_mark[mark] for mark in marks if mark in by_mark), None)) is None:
            groups.append(group := [])
        else:
            facts.left_out[resource.type, _COPY] += 1
        group.append((resource, fact))
        by_mark |= dict.fromkeys(marks, group)
    kept = [pair for pair in found if not pair[1].whole or pair[1].withheld]
    for group in groups:
        reports = [pair for pair in group if pair[0].type == "DiagnosticReport"]
        visited = [pair for pair in group if items(pair[0].data, "encounter context.encounter")]
        waits = [group[0], *reports[:1], *visited[:1]]
        kept.append(max(waits, key=lambda pair: moment(pair[1].at)))
    return kept


def _in_local_time(found: Dated) -> Iterator[tuple[Resource, Fact]]:
    """East of Greenwich, a morning in UTC is the day before. So UTC takes the last such zone."""
    zone = timedelta(0)
    for resource, fact in sorted(found, key=lambda pair: _order(pair[1])):
        zone = max(offset(fact.at) or zone, timedelta(0))
        yield resource, replace(fact, at=local(fact.at, zone))


def _order(fact: Fact) -> tuple[object, str, str, str, str]:
    return moment(fact.at), fact.at.isoformat(), fact.kind, fact.label, fact.text


def events_of(facts: Facts, found: Dated) -> Iterator[Event]:
    """Lines with one time and one heading make one entry. Sex and year of birth open the record."""
    patients = [each for each in facts.record.resources if each.type == "Patient"]
    about = [each.data for each in patients]
    year = first(about, "birthDate")[:4]
    who = ", ".join(filter(None, [first(about, "gender").capitalize(), year and f"born {year}"]))
    told = [fact for _, fact in found if not fact.withheld]
    try:
        deaths = [day(when) for each in patients for when in times(each, "deceasedDateTime")]
        told += [Fact(max(deaths), "note", "Death", "The patient died.")] if deaths else []
    except LeftOutError as reason:
        facts.left_out["Patient", f"a death with {reason}"] += 1
    told.sort(key=_order)
    if told and who:
        told.insert(0, Fact(earliest(fact.at for fact in told), "note", "Patient", who))
    entries: defaultdict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    for fact in told:
        entries[str(fact.at), fact.kind, fact.label, fact.text * fact.whole].append(fact.text)
    for key, lines in entries.items():
        at, kind, label, _ = key
        name = f"{kind}-{at[:10]}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:8]}"
        text = "\n".join(lines)
        yield Event(patient=facts.record.patient, id=name, at=at, kind=kind, label=label, text=text)
