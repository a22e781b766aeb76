"""A checked cohort, and the loader that makes one from any source."""

import json
import tempfile
import threading
import unicodedata
import weakref
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from carepath._util.files.text import cohort_text
from carepath._util.hashing import seed_from
from carepath._util.wording import count, some, suggest
from carepath.answers.matching import Matching
from carepath.cohort.constants import Constants, ConstantTally
from carepath.cohort.episode import PHASE_ROLES, Episode
from carepath.cohort.forms import SetQuestions
from carepath.cohort.needs import ModelNeeds
from carepath.cohort.paths import AllowedRoots
from carepath.cohort.shuffle import shuffle_options
from carepath.cohort.source import CohortSource, Draft, Findings
from carepath.cohort.validation import describe, validate
from carepath.errors import InputError

DEV_SHARE = 0.2


@dataclass
class Facts:
    """Counts about a cohort that give away no patient's answer."""

    episodes: int = 0
    tasks: int = 0
    rubric_tasks: int = 0
    prompted_tasks: int = 0
    notes: int = 0
    scans: int = 0
    synthetic: int = 0
    clinical: int = 0


class Cohort:
    """Episodes in order. They wait in a nameless scratch file, so memory stays flat."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.facts = Facts()
        self._tally = ConstantTally()
        self._constants: dict[Matching, Constants] = {}
        self._spans: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, episode: Episode) -> None:
        packed = pack(episode)
        with self._lock:
            self._spans[episode.id] = self._file.seek(0, 2), len(packed)
            self._file.write(packed)
        self._tally.add(episode)
        self._constants.clear()
        facts = self.facts
        facts.episodes += 1
        facts.tasks += len(episode.tasks)
        facts.rubric_tasks += sum(bool(task.rubric) for task in episode.tasks)
        facts.prompted_tasks += sum(task.prompt is not None for task in episode.tasks)
        facts.notes += sum(bool(entry.text) for entry in episode.timeline)
        facts.scans += sum(bool(entry.path) for entry in episode.timeline)
        facts.synthetic += episode.source == "synthetic"
        facts.clinical += episode.source == "clinical"

    @property
    def ids(self) -> list[str]:
        return list(self._spans)

    def constants(self, matching: Matching) -> Constants:
        """Each task group's best constant answer, for `constant_answer`."""
        if matching not in self._constants:
            self._constants[matching] = self._tally.result(self.__iter__, matching)
        return self._constants[matching]

    def packed(self, episode_id: str) -> bytes:
        start, size = self._spans[episode_id]
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.findings, [self.packed(name) for name in self._spans])

    def __getitem__(self, episode_id: str) -> Episode:
        return unpack(self.packed(episode_id))

    def __contains__(self, episode_id: object) -> bool:
        return episode_id in self._spans

    def __iter__(self) -> Iterator[Episode]:
        return (self[episode_id] for episode_id in self._spans)

    def __len__(self) -> int:
        return len(self._spans)


def _unpickle(findings: Findings, episodes: list[bytes]) -> Cohort:
    cohort = Cohort(findings)
    for packed in episodes:
        cohort.add(unpack(packed))
    return cohort


def pack(episode: Episode) -> bytes:
    return zlib.compress(json.dumps(episode.as_data()).encode(), 1)


def unpack(packed: bytes) -> Episode:
    return Episode.model_validate(json.loads(zlib.decompress(packed)))


def load_cohort(source: CohortSource, *, limit: int | None = None) -> Cohort:
    """Read, check and choose patients. Every fault is listed in one error."""
    findings = Findings()
    cohort, questions = Cohort(findings), SetQuestions()
    with cohort_text(source.encoding):
        found = _fill(cohort, questions, source, limit)
        if faults := findings.faults:
            heading = f"The cohort has {count(len(faults), 'fault')}:"
            raise InputError("\n".join([heading, *faults]))
        if len(cohort) == limit and questions.any_single:
            with suppress(InputError):  # a fault past the limit stops only a run that reaches it
                for data in source.survey():
                    questions.add_unchosen(data)
    findings.warnings[:] = dict.fromkeys(findings.warnings)
    if not cohort:
        raise InputError(_why_empty(source, findings, found=bool(found)))
    cohort = _in_one_form(cohort, questions) if questions.mixed else cohort
    return _shuffled(cohort) if source.shuffle_options else cohort


def _shuffled(written: Cohort) -> Cohort:
    cohort = Cohort(written.findings)
    for episode in shuffle_options(written, written.findings):
        cohort.add(episode)
    return cohort


def _in_one_form(mixed: Cohort, questions: SetQuestions) -> Cohort:
    cohort, groups = Cohort(mixed.findings), set()
    for episode, changed in map(questions.as_sets, mixed):
        cohort.add(episode)
        groups.update(changed)
    cohort.findings.warnings.append(
        f"Some answers to {some(sorted(groups))} are sets, so every patient is asked for all the "
        "options that apply. Asking only some would give part of their gold away."
    )
    return cohort


def _fill(cohort: Cohort, questions: SetQuestions, source: CohortSource, limit: int | None) -> int:
    """Adds the chosen patients, and returns how many ids were met."""
    findings = cohort.findings
    origins: dict[str, str] = {}
    wanted = None if source.ids is None else set(source.ids)
    needs = source.needs and ModelNeeds(source.needs)
    for draft in source.read(findings):
        name = _id_of(draft)
        if name in origins:
            findings.faults.append(
                f"{draft.origin}: id: duplicate id {name!r}, also in {origins[name]}. "
                "Give each patient their own."
            )
        if name is not None:
            origins[name] = draft.origin
        if name is not None and wanted is not None and name not in wanted:
            questions.add_unchosen(draft.data)
            continue
        episode = _checked(draft, source, findings)
        if episode and source.split in (None, split_of(episode)):
            cohort.add(needs.add_to(episode, findings) if needs else episode)
            questions.add(episode)
        else:
            questions.add_unchosen(draft.data)
        if len(cohort) == limit:
            findings.partial = True
            break
    else:
        findings.faults += [
            f"cohort.ids: there is no episode {name!r}. {suggest(name, origins)}"
            for name in source.ids or ()
            if name not in origins
        ]
    if needs and cohort:
        needs.check()
    findings.partial |= len(cohort) < len(origins)
    return len(origins)


def split_of(episode: Episode) -> str:
    """By cluster, so that twins stay together and a patient's side never changes."""
    return "dev" if seed_from("split", episode.cluster) / 2**31 < DEV_SHARE else "test"


def _id_of(draft: Draft) -> str | None:
    items = draft.data.items() if isinstance(draft.data, dict) else ()
    return next((str(v).strip() for k, v in items if k.lower() == "id" and v is not None), None)


def _checked(draft: Draft, source: CohortSource, findings: Findings) -> Episode | None:
    episode, parts, faults = validate(draft.data)
    if any(entry.path for entry in parts.timeline.values()):
        start = source.image_root or draft.base
        roots = AllowedRoots(start, [start, draft.base, *draft.roots])
        faults += roots.faults(parts.timeline)
        episode = episode and roots.place(episode)
    if faults or episode is None:
        findings.faults += describe(draft, faults)
        return None
    for phase in {task.phase for task in episode.tasks if "role" not in task.model_fields_set}:
        plain = unicodedata.normalize("NFKC", phase)
        if phase not in PHASE_ROLES and (near := suggest(plain, PHASE_ROLES)).startswith("Did"):
            fault = (
                f"The phase {phase!r} would not count towards strict success. {near} If it is "
                "meant so, give its tasks a `role`: diagnosis, treatment or none."
            )
            findings.faults += [fault] * (fault not in findings.faults)
    return episode


def _why_empty(source: CohortSource, findings: Findings, *, found: bool) -> str:
    if found:
        return "cohort.ids and cohort.split leave no patient. Choose others."
    passed_over = f" {some(findings.warnings, 3)}" if findings.warnings else ""
    return (
        f"{source.path or 'The cohort'} holds no episode. An episode is a YAML, JSON or JSONL "
        f"file with `id` and `tasks`. For spreadsheets, use cohort=tables.{passed_over}"
    )
