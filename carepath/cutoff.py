"""No hindsight: what could be known when each task was asked.

A view is built from copies of the visible fields alone. It holds no later evidence, no result of
a pending test, no gold, and no reference that leads back to the episode.

What a task orders is in no view up to that task. From later ones the loop takes out whatever its
answer did not order.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn, Protocol, TypeVar

from carepath._util.copying import copying, drawing
from carepath.answers import Form
from carepath.cohort.episode import Episode, Evidence, Fill, Kind, Role, Task
from carepath.cohort.orders import orders_of
from carepath.cohort.paths import source_of
from carepath.cohort.placeholders import fills_of
from carepath.cohort.times import Time, moment, not_after, write_time
from carepath.errors import InputError
from imaging import Description, Picture, Presentation, Renderer, Source, Voxels

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class ScanPicture(Picture):
    """A picture that says which files it was drawn from, so that a request can be checked."""

    origin: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class ScanVoxels(Voxels):
    origin: int | None = field(default=None, kw_only=True)


def origin_of(source: Source) -> int:
    """The same for the same files, within one process."""
    return hash(replace(source, mask=()))


def drawn_from(origin: int | None, pictures: Iterable[Picture]) -> tuple[Picture, ...]:
    tag: dict[str, Any] = {"origin": origin}
    return tuple(ScanPicture(**vars(picture) | tag) for picture in pictures)


def read_from(origin: int | None, volumes: Iterable[Voxels]) -> tuple[Voxels, ...]:
    tag: dict[str, Any] = {"origin": origin}
    return tuple(ScanVoxels(**vars(volume) | tag) for volume in volumes)


class Scan(Protocol):
    """An entry's images, drawn only when asked for. An image arm wraps or replaces one."""

    async def pictures(self, presentation: Presentation) -> tuple[Picture, ...]: ...

    async def voxels(self, presentation: Presentation) -> tuple[Voxels, ...]:
        """Each sequence whole. Only `send_as=volume` asks for it."""
        ...

    async def depth(self, presentation: Presentation) -> int:
        """How many slices there are to choose from in the presentation's plane."""
        ...


class FileScan:
    """A scan on disk. It is drawn off the event loop, once however many arms show it."""

    def __init__(self, source: Source, renderer: Renderer) -> None:
        self._source = source
        self._renderer = renderer
        self._drawn: dict[Presentation, asyncio.Future[tuple[Picture, ...]]] = {}
        self._read: dict[Presentation, asyncio.Future[tuple[Voxels, ...]]] = {}

    @cached_property
    def origin(self) -> int:
        return origin_of(self._source)

    async def pictures(self, presentation: Presentation) -> tuple[Picture, ...]:
        if presentation not in self._drawn:
            self._drawn[presentation] = asyncio.ensure_future(self._draw(presentation))
        return await self._drawn[presentation]

    async def voxels(self, presentation: Presentation) -> tuple[Voxels, ...]:
        if presentation not in self._read:
            reading = drawing(lambda: self._renderer.voxels(self._source, presentation))
            self._read[presentation] = asyncio.ensure_future(reading)
        return read_from(self.origin, await self._read[presentation])

    async def depth(self, presentation: Presentation) -> int:
        return (await asyncio.to_thread(self.describe, presentation)).depth

    def describe(self, presentation: Presentation) -> Description:
        return self._renderer.describe(self._source, presentation)

    async def _draw(self, presentation: Presentation) -> tuple[Picture, ...]:
        ready = await copying(lambda: self._renderer.copy_ready(self._source, presentation))
        drawn = ready or await drawing(lambda: self._renderer.render(self._source, presentation))
        return drawn_from(self.origin, drawn)


@dataclass(frozen=True)
class Entry:
    """A piece of visible evidence, or the notice that a test is pending. Its id is never sent."""

    id: str
    kind: Kind
    label: str | None
    at: Time
    when: str | None
    """The time as written to the model."""
    since: int
    """The index of the first task that showed it."""
    text: str | None = None
    scan: Scan | None = None
    pending: bool = False
    corrects: str | None = None


@dataclass(frozen=True)
class Question:
    """A task without its gold. All arms share it, so its mappings are read-only."""

    id: str
    index: int
    phase: str
    role: Role
    group: str
    cutoff: Time
    text: str | None
    form: Form
    standalone: bool
    prompt: str | None
    fills: Mapping[str, Fill]


@dataclass(frozen=True)
class View:
    """One task and its evidence, in order of arrival.

    A pending notice that an earlier task showed stays beside the result that followed it.
    """

    episode: str
    question: Question
    entries: tuple[Entry, ...]


def views_of(episode: Episode, renderer: Renderer) -> list[View]:
    """The view of each task, in order, where everything is ordered."""
    scans: dict[tuple[Source, Source | None], FileScan] = {}

    def scan_of(evidence: Evidence) -> Scan:
        source = source_of(evidence, episode.timeline)
        return scans.setdefault((source, source.baseline), FileScan(source, renderer))

    questions = questions_of(episode.tasks)
    conversation: dict[tuple[str, bool], Entry] = {}
    views = []
    waiting = orders_of(episode).tasks
    for index, task in enumerate(episode.tasks):
        shown = {} if task.standalone else conversation
        for evidence, pending in _known(episode, task):
            if (evidence.id, pending) not in shown and evidence.id not in waiting:
                shown[evidence.id, pending] = _entry(evidence, index, pending, scan_of)
        views.append(View(episode.id, questions[index], tuple(shown.values())))
        waiting = {name: left for name, tasks in waiting.items() if (left := tasks - {task.id})}
    return views


def questions_of(tasks: Sequence[Task]) -> list[Question]:
    task_ids = {task.id for task in tasks}
    return [_question(task, index, fills_of(task, task_ids)) for index, task in enumerate(tasks)]


def _known(episode: Episode, task: Task) -> list[tuple[Evidence, bool]]:
    """Results by arrival, then pending tests by when they were taken: not by when they are due."""
    results, pending = [], []
    for evidence in episode.timeline:
        if task.shows is not None and evidence.id not in task.shows:
            continue
        if not_after(evidence.arrives, task.cutoff):
            results.append(evidence)
        elif not_after(evidence.at, task.cutoff):
            pending.append(evidence)
    results.sort(key=lambda evidence: moment(evidence.arrives))
    pending.sort(key=lambda evidence: moment(evidence.at))
    return [(evidence, False) for evidence in results] + [(evidence, True) for evidence in pending]


def _entry(
    evidence: Evidence, since: int, pending: bool, scan_of: Callable[[Evidence], Scan]
) -> Entry:
    when = write_time(evidence.at) if evidence.when is None else evidence.when
    heading = evidence.id, evidence.kind, evidence.label, evidence.at, when, since
    if pending:
        return Entry(*heading, pending=True)
    scan = scan_of(evidence) if evidence.path else None
    return Entry(*heading, text=evidence.text, scan=scan, corrects=evidence.corrects)


def _question(task: Task, index: int, fills: Mapping[str, Fill]) -> Question:
    return Question(
        id=task.id,
        index=index,
        phase=task.phase,
        role=task.role,
        group=task.group,
        cutoff=task.cutoff,
        text=task.question,
        form=_read_only(task.form),
        standalone=task.standalone,
        prompt=task.prompt,
        fills=_ReadOnly(
            {name: f.model_copy(update={"map": _ReadOnly(f.map)}) for name, f in fills.items()}
        ),
    )


def _read_only(form: Form) -> Form:
    fields = {name: _read_only(part) for name, part in form.fields.items()}
    return replace(form, options=_ReadOnly(form.options), fields=_ReadOnly(fields))


class _ReadOnly(dict[str, _Value]):
    """Unlike MappingProxyType, it can be pickled for a worker and written as JSON."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _ReadOnly, (dict(self),)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "A question's options, fields and fills are read-only, since all arms share them. "
            "Make a changed copy with dataclasses.replace."
        )

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse
