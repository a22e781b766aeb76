"""The record of whom an export holds, and which of a run's patients are among them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel, ValidationError

from carepath._util.files import read_jsonl
from carepath._util.hashing import digest
from carepath._util.resources import cache_folder
from carepath._util.wording import some
from carepath.cohort.episode import Episode
from carepath.cohort.paths import source_of
from carepath.errors import InputError
from carepath.scoring.about import Overlap
from imaging import ImagingError, Renderer

log = logging.getLogger("carepath")

RECORD = "patients.jsonl"
_TELLING = 400  # characters of notes. Two patients may have fewer in common by chance.
_TWINS = 2


class Patient(BaseModel):
    """A line of the record. No hash depends on an id or a path."""

    episode: str
    cluster: str
    content: list[str]
    """Hashes of the whole episode, of all its notes without their dates, and of each scan."""
    opening: str | None = None
    """A hash of its first notes, which twins share, as do episodes that go on from one another."""


def renderer_for(*, private: bool) -> Renderer:
    return Renderer(cache_folder() / "imaging", private=private)


def patient_of(episode: Episode, renderer: Renderer) -> Patient:
    scans = []
    for entry in (entry for entry in episode.timeline if entry.path):
        with suppress(ImagingError, OSError):  # a run outlives its cohort's files
            scans.append(renderer.fingerprint(source_of(entry)))
    notes = [(str(e.at), " ".join(e.text.split())) for e in episode.timeline if e.text]
    tasks = [(t.question, t.prompt, t.options, t.answer) for t in episode.tasks]
    content = [digest(notes, scans, tasks), *scans]
    lengths = accumulate(len(text) for _, text in notes)
    if first := next((n for n, length in enumerate(lengths, 1) if length >= _TELLING), 0):
        content.append(digest(sorted(text for _, text in notes)))
    opening = digest(notes[:first]) if first else None
    return Patient(episode=episode.id, cluster=episode.cluster, content=content, opening=opening)


def overlap_of(records: Sequence[Path], episodes: Iterable[Episode], renderer: Renderer) -> Overlap:
    """An episode also counts if another of its cluster does."""
    names: set[str] = set()
    hashes: set[str] = set()
    openings: defaultdict[str, set[str]] = defaultdict(set)
    for held in (patient for path in records for patient in _read(path)):
        names.update((held.episode, held.cluster))
        hashes.update(held.content)
        if held.opening:
            openings[held.opening].add(held.cluster)
    # What more patients than twins open with is a template.
    hashes.update(opening for opening, clusters in openings.items() if len(clusters) <= _TWINS)
    clusters: dict[str, str] = {}
    same, named = set(), set()
    for episode in episodes:
        patient = patient_of(episode, renderer)
        clusters[episode.id] = episode.cluster
        if not hashes.isdisjoint((*patient.content, patient.opening)):
            same.add(episode.cluster)
        elif not names.isdisjoint((episode.id, episode.cluster)):
            named.add(episode.cluster)
    named -= same
    by_content, by_name = ([e for e, c in clusters.items() if c in of] for of in (same, named))
    for found, how in ((by_content, "content"), (by_name, "id or cluster alone")):
        if found:
            log.warning("In the training data too, by %s: %s.", how, some(found))
    if not (same or named):
        log.info("None of the patients is in the training data that trained_on= names.")
    return Overlap(by_content=by_content, by_name=by_name)


def _read(path: Path) -> Iterator[Patient]:
    file = path / RECORD if path.is_dir() else path
    fix = f"Give trained_on= a folder that `export format=sft` wrote, or its {RECORD}."
    if not file.is_file():
        raise InputError(f"trained_on: {file} does not exist. {fix} trained_on=[] checks nothing.")
    line = 0
    for line, row in read_jsonl(file):
        try:
            yield Patient.model_validate(row)
        except ValidationError:
            raise InputError(f"{file}, line {line}: this is no patient's record. {fix}") from None
    if not line:
        raise InputError(f"{file} is empty. {fix}")
