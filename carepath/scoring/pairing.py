"""Which runs have the same patients: the same record, tasks, gold and images."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from carepath._util.wording import count, some
from carepath.cohort.episode import Episode
from carepath.cohort.hashes import UNREAD, unread_hash
from carepath.errors import InputError
from carepath.scoring.baseline import Baseline
from carepath.scoring.ranking import Scored
from carepath.scoring.results import Results
from carepath.scoring.summary import Summariser


def shared_patients(runs: Mapping[str, Results], *, overlap: bool = False) -> set[str]:
    """Unless the `overlap` will do, runs that differ in any patient are refused."""
    return _shared(_hashes(runs), overlap)


def paired(runs: Mapping[str, Scored], patients: set[str] | None = None) -> dict[str, Scored]:
    """The runs with their `cohort`, and with rows that pair up. Give `patients` for only those."""
    groups = defaultdict[frozenset[tuple[str, str]], list[str]](list)
    for name, hashes in _hashes({name: run.results for name, run in runs.items()}).items():
        kept = (each for each in hashes.items() if patients is None or each[0] in patients)
        groups[frozenset(kept)].append(name)
    found = {}
    for number, (cohort, names) in enumerate(groups.items()):
        usual = runs[names[0]].table.patients
        alike = len(usual) == len(cohort) and all(runs[n].table.patients == usual for n in names)
        for name in names:
            run = runs[name] if alike else _of(runs[name], sorted(dict(cohort)))
            found[name] = replace(run, cohort=number)
    return {name: found[name] for name in runs}


def _of(run: Scored, patients: Sequence[str]) -> Scored:
    """With the outcomes of these patients, in this order. The summary stays the whole run's."""

    def episodes() -> Iterator[Episode]:
        return filter(None, map(run.results.store.episode, patients))

    summariser = Summariser(run.results)
    if len(patients) < len(run.table.patients):
        summariser.table.baseline = Baseline.of(run.results, episodes)
    for episode in episodes():
        summariser.add(run.results.of(episode))
    return replace(run, table=summariser.table)


def _hashes(runs: Mapping[str, Results]) -> dict[str, dict[str, str]]:
    """A stopped run has not hashed the scans of the patients that it never reached.

    Those go by the rest of their record, unless the other runs disagree on them.
    """
    hashes = {label: results.store.episode_hashes() for label, results in runs.items()}
    unread = {name for of in hashes.values() for name in of if of[name].startswith(UNREAD)}
    for name in list(unread):
        if (
            len({of[name] for of in hashes.values() if not of.get(name, UNREAD).startswith(UNREAD)})
            > 1
        ):
            unread.remove(name)
    for label, results in runs.items() if unread else ():
        for episode in results.store.episodes():
            if episode.id in unread:
                hashes[label][episode.id] = unread_hash(episode)
    return hashes


def _shared(hashes: Mapping[str, Mapping[str, str]], overlap: bool) -> set[str]:
    (first, own), *others = hashes.items()
    shared = {name for name in own if all(other.get(name) == own[name] for _, other in others)}
    faults = []
    for label, other in others:
        kinds = {
            f"only in {first}": [name for name in own if name not in other],
            f"only in {label}": [name for name in other if name not in own],
            f"changed in {label}": [n for n in own if other.get(n, own[n]) != own[n]],
        }
        faults += [f"  {kind}: {some(names)}" for kind, names in kinds.items() if names]
    if not shared:
        hint = "They have no patient in common. Run each model on the same cohort."
    elif faults and not overlap:
        hint = f"`carepath compare --overlap` uses the {count(len(shared), 'patient')} in common."
    else:
        return shared
    raise InputError("\n".join(["The runs' cohorts differ:", *dict.fromkeys(faults), hint]))
