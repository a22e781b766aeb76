"""Whose each DICOM file is, where its header, its folder and the spreadsheet may disagree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from carepath._util.wording import some
from carepath.handover.headers import Header
from carepath.handover.names import Name, Names
from carepath.handover.roster import TITLES, Key, folded, key_of, shape_of, unpadded
from carepath.handover.rows import Doubt

Group = tuple[Path, Header]
"""The files of one folder that have one header."""

_MOST_STUDIES = 20  # of a hand-over with one patient
_CALLED_PATIENT = re.compile(rf"(p|pat|{'|'.join(sorted(TITLES))})[-_ #]?\d")
_ADD = "Correct that, or add a row for the study to events.csv."


def find_owners(groups: Iterable[Group], names: Names) -> dict[Group, str | Doubt]:
    """Adds the patients to the roster, under their headers' ids and their folders' names."""
    by_id: defaultdict[Key, list[Group]] = defaultdict(list)
    for group in groups:
        by_id[key_of(group[1].patient)].append(group)
    nameless = by_id.pop((), [])
    for key, own in list(by_id.items()):
        if _are_several(own) or (len(by_id) == 1 and _is_everybodys(key, own, names)):
            nameless += by_id.pop(key)
    owners: dict[Group, str | Doubt] = {}
    for key, patient in _match(by_id, names).items():
        owners |= dict.fromkeys(by_id[key], patient)
        if isinstance(patient, str):
            names.roster.add(patient, by_id[key][0][1].patient)
            names.born[patient].update(h.born for _, h in by_id[key] if h.born)
    for (folder, header), owner in owners.items():
        if isinstance(owner, str) and (other := _filed_under(names.of_folder(folder), owner)):
            owners[folder, header] = Doubt(
                "the header and the folder name different patients",
                f"The header has {header.patient}, and the folder is that of {other}. {_ADD}",
            )
    _add_folder_names(owners, names)
    names.meet(names.of_folder(folder) for folder, _ in nameless)
    return owners | {group: _by_folder(*group, names) for group in nameless}


def _are_several(groups: list[Group]) -> bool:
    """An anonymiser may give many people one id. A name can change, so a birthday outweighs it."""
    born = {header.born for _, header in groups if header.born}
    sexes = {header.sex for _, header in groups if header.sex}
    called = {header.name for _, header in groups if header.name}
    return len(born) > 1 or len(sexes) > 1 or (len(called) > 1 and not born)


def _is_everybodys(key: Key, groups: list[Group], names: Names) -> bool:
    """Whether the only id in the headers lies in the folders of several patients."""
    paths = [names.of_folder(folder) for folder, _ in groups]
    ids = {first.key for name in paths for first in (name.mentions or name.strangers)[:1]}
    known = {first.key for name in paths for first in name.mentions[:1]}
    several = len(known) > 1 or len(_called_patients(paths)) > 1 or len(ids) > _MOST_STUDIES
    return several and key not in ids


def _called_patients(paths: Iterable[Name]) -> dict[Key, str]:
    """The unknown ids, such as P3 and `Patient 3`, that are plainly no study's number."""
    ids = filter(None, (name.stranger() for name in paths))
    return {key_of(each): each for each in ids if _CALLED_PATIENT.match(folded(each))}


def _by_folder(folder: Path, header: Header, names: Names) -> str | Doubt:
    try:
        patient = names.patient(names.of_folder(folder))
    except Doubt as doubt:
        if not header.patient:
            fix = doubt.fix.replace("its name", "its folder's name")
            return Doubt(doubt.reason, f"The header has no patient's id. {fix}")
        patient = None
    own = key_of(header.patient)
    if patient is None or key_of(patient) == own or patient in names.roster.exactly(own):
        return Doubt(
            "one id for several people",
            f"Headers with the id {header.patient} differ in birthday, sex or name. {_ADD}",
        )
    return patient


def _match(by_id: Mapping[Key, list[Group]], names: Names) -> dict[Key, str | Doubt]:
    """Each header's id as the spreadsheet spells it. A looser match must be one to one."""
    roster = names.roster
    taken = {patient for key in by_id for patient in roster.exactly(key)}
    offers: dict[Key, frozenset[str]] = {}
    claims: defaultdict[str, set[Key]] = defaultdict(set)
    for key in (key for key in by_id if not roster.exactly(key)):
        folders = [names.of_folder(folder) for folder in {f for f, _ in by_id[key]}]
        named = frozenset(p for name in folders for m in name.mentions[:1] for p in m.patients)
        if not named and len(called := _called_patients(folders)) > 1 and key not in called:
            named = frozenset(called.values())
        offers[key] = roster.but_for_zeros(key) or named
        for patient in offers[key]:
            claims[patient].add(key)
    matched: dict[Key, str | Doubt] = {}
    for key, groups in by_id.items():
        own = groups[0][1].patient
        patients = roster.exactly(key) or offers[key]
        if len(patients) > 1:
            fix = f"The header's id {own} could be any of {some(sorted(patients), 4)}. {_ADD}"
            matched[key] = Doubt("several patients", fix)
        elif not patients:
            matched[key] = own
        elif key not in offers:
            matched[key] = min(patients)
        elif (patient := min(patients)) in taken or len(claims[patient]) > 1:
            matched[key] = Doubt(
                "several patients",
                f"Scans with the id {own} and scans with another could both be those of "
                f"{patient}. {_ADD}",
            )
        else:
            matched[key] = patient
            if unpadded(key) == unpadded(key_of(patient)):
                names.respelt[patient] = own
    return matched


def _filed_under(name: Name, patient: str) -> str | None:
    """The other patient whose folder this is. A short number may be that of a visit or series."""
    if any(patient in each.patients for each in name.mentions):
        return None
    sure = (m for m in name.mentions if m.exact and m.leads)
    if first := next((m for m in sure if m.start == 0 or len("".join(m.key)) > 2), None):
        return some(sorted(first.patients), 4)
    shape = shape_of(key_of(patient))
    alike = (m for m in name.strangers if m.leads and len(shape) > 1 and shape_of(m.key) == shape)
    return next(map(name.spelt, alike), None)


def _add_folder_names(owners: Mapping[Group, str | Doubt], names: Names) -> None:
    """A patient's own folder gives them one more id, by which their documents are found.

    It holds their scans alone, and is named like an id or lies among other patients' folders.
    """
    within: defaultdict[Path, set[str]] = defaultdict(set)
    placed = {(folder, own) for (folder, _), own in owners.items() if isinstance(own, str)}
    for folder, patient in placed:
        for each in (folder, *folder.parents):
            within[each].add(patient)
    aliases = set()
    for folder, patient in placed:
        for each in reversed([folder, *folder.parents]):
            if len(within[each]) > 1 or names.root not in each.parents:
                continue
            name = names.of_part(each.name)
            plain = name.is_free() and len(within[each.parent]) > 1
            if alias := name.stranger() or (each.name if plain else None):
                aliases.add((patient, alias))
            if alias or name.mentions:
                break
    known = frozenset(names.roster.shapes)  # P099 is no other name for P017
    for patient, alias in aliases:
        if shape_of(key_of(alias)) not in known:
            names.roster.add(patient, alias)
