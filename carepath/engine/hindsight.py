"""No request shows what its task's view lacks, wherever the arm got it from.

Ids and pictures are looked up. Text is compared sentence by sentence, in time linear in the record:
each text maps to the tasks at which it is surely allowed. Only where that leaves a doubt is the
request searched for who wrote what. A corpus is held to the editions in force in the same way.
This catches mistakes. It is no sandbox.
"""

import ast
import asyncio
import inspect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, reduce
from itertools import compress
from operator import and_
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from carepath import arms
from carepath.answers import write_answer
from carepath.arms.base import Arm, CombinedArm
from carepath.arms.context.passages import GAP
from carepath.arms.context.summary import CARRIED
from carepath.arms.corpus.arm import Consulting
from carepath.arms.corpus.index import Corpus
from carepath.arms.layout import entry_text, heading_of, question_text
from carepath.arms.turn import Turn
from carepath.cohort.cohort import Cohort
from carepath.cohort.episode import Episode
from carepath.cohort.gold import gold_of
from carepath.cohort.paths import source_of
from carepath.cohort.placeholders import PLACEHOLDER
from carepath.cutoff import FileScan, origin_of
from carepath.errors import InputError
from carepath.request import Media, Message, Reply, Tool
from imaging import Renderer

Tasks = int
"""A set of tasks, as a bit for each index."""
_ALL: Tasks = -1

_Text = tuple[str, Tasks, str | None, str]
"""A text, the tasks that may see it, the handle that opens it, and its entry's or task's id."""
_NAMES = {
    None: "the text of entry",
    "report": "the report of entry",
    "heading": "the heading of entry",
    "gold": "the question of task",
}

_ENDS = (". ", ".\n", "。", GAP)
_PREFIX = 6  # characters
_SHORT = 11  # bytes: a shorter sentence may be anyone's words, unless it stands by itself
_LONG = 40  # bytes: a sentence this long gives an entry away without the rest of it
_HOMES: WeakKeyDictionary[Corpus, dict[int, list[int]]] = WeakKeyDictionary()


class HindsightCheck:
    """For one patient, in all arms. Raises InputError before the request is sent.

    No task may see an entry that is `unordered`, nor even its heading.
    """

    def __init__(
        self,
        episode: Episode,
        turns: Sequence[Turn],
        cohort: Cohort,
        renderer: Renderer,
        unordered: Collection[str] = (),
    ) -> None:
        self._episode, self._cohort, self._unordered = episode, cohort, unordered
        self._indexes: dict[tuple[bool, bool], _Index] = {}
        self._unlisted: dict[Tasks, set[str]] = {}
        self._listed = {entry.id: 0 for entry in episode.timeline}
        self._results = self._listed.copy()
        self._scans: dict[str, FileScan] = {}
        self._headings: list[_Text] = []
        self._wording = [(question_text(t.question), _ALL << t.question.index) for t in turns]
        chat = [turn for turn in turns if not turn.question.standalone]
        in_chat = sum(1 << turn.question.index for turn in chat)
        # The conversation only grows, so its last view holds all the earlier ones.
        for turn in (*chat[-1:], *(turn for turn in turns if turn.question.standalone)):
            among = 1 << turn.question.index if turn.question.standalone else in_chat
            for entry in turn.entries:
                if entry.id in unordered:
                    self._headings.append((heading_of(entry), 0, "heading", entry.id))
                    continue
                self._listed[entry.id] |= (tasks := among >> entry.since << entry.since)
                self._wording.append((heading_of(entry), tasks))
                if not entry.pending:
                    self._results[entry.id] |= tasks
                if isinstance(entry.scan, FileScan):
                    self._scans[entry.id] = entry.scan
        self._origins: defaultdict[int, Tasks] = defaultdict(int)
        for evidence in (evidence for evidence in episode.timeline if evidence.path):
            scan = self._scans.get(evidence.id) or FileScan(source_of(evidence), renderer)
            self._scans[evidence.id] = scan
            self._origins[scan.origin] |= self._results[evidence.id]

    async def __call__(
        self,
        arm: CombinedArm,
        turn: Turn,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        replies: Sequence[Reply],
    ) -> None:
        """`turn` is the engine's own, and `replies` are the model's so far at this task."""
        task = 1 << turn.question.index
        texts = [f"{tool.description}\n{tool.parameters}" for tool in tools]
        media: list[Media] = []
        for message in messages:
            for part in message.parts:
                if isinstance(part, str):
                    texts.append(part)
                elif (origin := getattr(part, "origin", None)) is None or not (
                    self._origins.get(origin, _ALL) & task
                ):
                    media.append(part)
            texts += [call.arguments for call in message.tool_calls]
        leak = (
            self._leaked_id(arm, task, messages)
            or self._leaked_text(arm, turn, texts, replies)
            or self._leaked_edition(arm, turn, texts, replies)
            or (media and await self._leaked_picture(arm, turn, media))
        )
        if leak:
            raise InputError(
                f"Hindsight: at task {turn.question.id} of episode {turn.episode}, the arm "
                f"{arm.name} would show {leak}, which that task may not see. It was not sent. "
                "Build each request from its own turn alone, and keep nothing between turns. "
                "If these are the arm's own words, write them in its class or give them as a key."
            )

    def _leaked_id(self, arm: CombinedArm, task: Tasks, messages: Sequence[Message]) -> str | None:
        """An id that is not the patient's is the arm's own. A donor's may be the same as theirs."""
        if "donor" in arm.uses:
            return None
        if task not in self._unlisted:
            self._unlisted[task] = {name for name, at in self._listed.items() if not at & task}
        for message in messages:
            if leaked := self._unlisted[task].intersection(message.evidence):
                return f"entry {min(leaked, key=message.evidence.index)}"
        return None

    def _leaked_text(
        self, arm: CombinedArm, turn: Turn, texts: Iterable[str], replies: Sequence[Reply]
    ) -> str | None:
        task, uses = 1 << turn.question.index, arm.uses
        opens = "report" in uses, "gold" in uses
        if (index := self._indexes.get(opens)) is None:
            record = ((text, _ALL if by in uses else tasks) for text, tasks, by, _ in self._texts)
            index = self._indexes[opens] = _Index(record, self._wording)
        said = {past.reply.strip() for past in turn.history}
        doubtful = [text for text in texts if text not in said and not index.tasks(text) & task]
        if not doubtful:
            return None
        sent, allowed = "\n".join(doubtful), "\n".join(_allowed(arm, turn, replies))
        found = {
            hidden
            for sentence in set(_sentences(sent))
            for hidden in index.hidden_in(sentence, task)
            if hidden not in allowed and not _in_a_reference(hidden, arm, turn)
        }
        for text, tasks, handle, name in self._texts if found else ():
            sentences = _sentences(text)
            if tasks & task or not (leaked := found.intersection(sentences)):
                continue
            # Prompts share whole sentences with what any arm might add, so one proves nothing.
            telling = handle != "gold" and max(map(_size, leaked)) >= _LONG
            if (telling or all(s in sent for s in sentences)) and not self._opened(arm, leaked):
                return f"{_NAMES[handle]} {name}"
        return None

    def _leaked_edition(
        self, arm: CombinedArm, turn: Turn, texts: Sequence[str], replies: Sequence[Reply]
    ) -> str | None:
        """A note or a reply may use the very words of an edition that is not in force."""
        for corpus, in_force in _corpora(arm, turn):
            homes = {} if in_force.all() else _homes(corpus)
            for sentence in dict.fromkeys(_sentences("\n".join(texts))) if homes else ():
                if (places := homes.get(hash(sentence))) and not in_force[places].any():
                    opened = (text for text, _, handle, _ in self._texts if handle in arm.uses)
                    if not (
                        any(sentence in text for text in (*_allowed(arm, turn, replies), *opened))
                        or _in_a_reference(sentence, arm, turn)
                        or self._opened(arm, {sentence})
                    ):
                        return f"the text of the reference {corpus.documents[places[0]].id}"
        return None

    async def _leaked_picture(self, arm: CombinedArm, turn: Turn, media: list[Media]) -> str | None:
        """These come from a scan that the view lacks, or from the arm's own hands."""
        task = 1 << turn.question.index
        drawn = await asyncio.gather(*(s.pictures(turn.presentation) for s in self._scans.values()))
        hashes = {name: {p.sha256 for p in of} for name, of in zip(self._scans, drawn, strict=True)}
        if any(part.kind == "volume" for part in media):
            for name, scan in self._scans.items():
                hashes[name] |= {volume.sha256 for volume in await scan.voxels(turn.presentation)}
        visible = set().union(*(hashes[name] for name in hashes if self._results[name] & task))
        origins, sent = set(), set()
        for part in media:
            if fresh := ({each.sha256 for each in part.as_pictures()} or {part.sha256}) - visible:
                origins.add(getattr(part, "origin", None))
                sent |= fresh
        for name, scan in self._scans.items():
            shown = scan.origin in origins or sent & hashes[name]
            if shown and not self._results[name] & task and not self._lent(arm, scan):
                return f"a picture of entry {name}"
        return None

    @cached_property
    def _texts(self) -> list[_Text]:
        timeline, results = self._episode.timeline, self._results
        texts: list[_Text] = [(e.text, results[e.id], None, e.id) for e in timeline if e.text]
        for entry in timeline:
            if entry.report:
                handle = None if entry.id in self._unordered else "report"
                texts.append((entry.report, 0, handle, entry.id))
        for index, task in enumerate(self._episode.tasks):
            for text in filter(None, (task.question, task.prompt)):
                texts.append((PLACEHOLDER.sub("\n", text), _ALL << index, "gold", task.id))
        return texts + self._headings

    def _opened(self, arm: CombinedArm, sentences: set[str]) -> bool:
        """Whether the arm's handles open the same words: a gold answer, another patient's note."""
        left = sentences
        for other in self._cohort if {"gold", "donor"} & set(arm.uses) else ():
            whole = "donor" in arm.uses and other.id != self._episode.id
            golds = (write_answer(t.form, gold) for t in other.tasks if (gold := gold_of(t)))
            data = other.as_data()
            opened = "\n".join([*_strings(data if whole else data["tasks"]), *golds])
            if not (left := {sentence for sentence in left if sentence not in opened}):
                break
        return not left

    def _lent(self, arm: CombinedArm, scan: FileScan) -> bool:
        """Whether a donor has the very same files."""
        return "donor" in arm.uses and any(
            entry.path and origin_of(source_of(entry)) == scan.origin
            for other in self._cohort
            if other.id != self._episode.id
            for entry in other.timeline
        )


class _Index(dict[str, Tasks]):
    """For any sentence, the tasks that may see all of the record's sentences that it holds.

    The views' own `wording` is entered at once, so most requests need no search.
    """

    def __init__(
        self, record: Iterable[tuple[str, Tasks]], wording: Iterable[tuple[str, Tasks]]
    ) -> None:
        self._record = _entered(record, {"": _ALL})
        self._whole: dict[str, Tasks] = {}
        super().__init__(_entered(wording, self._record.copy()))

    def __missing__(self, sentence: str) -> Tasks:
        self[sentence] = reduce(and_, map(self._record.__getitem__, self._within(sentence)), _ALL)
        return self[sentence]

    def tasks(self, text: str) -> Tasks:
        """A conversation repeats its earlier messages, and arms each other's, so this remembers."""
        if (tasks := self._whole.get(text)) is None:
            tasks = self._whole[text] = reduce(and_, set(map(self.__getitem__, _sentences(text))))
        return tasks

    def hidden_in(self, sentence: str, task: Tasks) -> list[str]:
        if self[sentence] & task:
            return []
        found = [sentence] if sentence in self._record else self._within(sentence)
        return [other for other in found if not self._record[other] & task]

    @cached_property
    def _lengths(self) -> dict[str, set[int]]:
        """Of the record's sentences, by how they begin."""
        lengths = defaultdict(set)
        for sentence in self._record:
            if _size(sentence) >= _SHORT:
                lengths[sentence[:_PREFIX]].add(len(sentence))
        return lengths

    def _within(self, sentence: str) -> list[str]:
        lengths = self._lengths
        return [
            inner
            for at in range(len(sentence) - _PREFIX + 1)
            if sentence[at : at + _PREFIX] in lengths
            for length in lengths[sentence[at : at + _PREFIX]]
            if (inner := sentence[at : at + length]) in self._record
        ]


def _corpora(arm: CombinedArm, turn: Turn) -> Iterator[tuple[Corpus, NDArray[np.bool_]]]:
    """Each with which of its documents are in force."""
    for part in arm.arms.values():
        if isinstance(part, Consulting) and (corpus := part.opened):
            yield corpus, corpus.in_force(part.day_of(turn.episode, turn.question.cutoff))


def _in_a_reference(sentence: str, arm: CombinedArm, turn: Turn) -> bool:
    """A later note may quote a guideline that is in force already."""
    documents = (d for c, in_force in _corpora(arm, turn) for d in compress(c.documents, in_force))
    return any(sentence in (d.text or "") or sentence in heading_of(d) for d in documents)


def _homes(corpus: Corpus) -> dict[int, list[int]]:
    """By the hash of each long sentence, the documents that hold it."""
    if corpus not in _HOMES:
        homes = _HOMES[corpus] = {}
        for place, document in enumerate(corpus.documents):
            for sentence in set(_sentences(entry_text(document))):
                if _size(sentence) >= _LONG:
                    homes.setdefault(hash(sentence), []).append(place)
    return _HOMES[corpus]


def _entered(texts: Iterable[tuple[str, Tasks]], index: dict[str, Tasks]) -> dict[str, Tasks]:
    """The index, with each sentence of the texts allowed at their tasks too."""
    grouped = defaultdict(list)
    for text, tasks in texts:
        grouped[tasks].append(text)
    for tasks, group in grouped.items():
        fresh = dict.fromkeys(_sentences("\n".join(group)), tasks)
        for repeated in fresh.keys() & index.keys():
            fresh[repeated] |= index[repeated]
        index |= fresh
    return index


def _sentences(text: str) -> list[str]:
    text += "\n"
    for end in _ENDS:
        text = text.replace(end, "\n")
    return list(map(str.strip, text.split("\n")))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _allowed(arm: CombinedArm, turn: Turn, replies: Sequence[Reply]) -> Iterator[str]:
    """All that a request may quote without a handle."""
    yield from map(entry_text, turn.entries)
    for question in (*(past.question for past in turn.history), turn.question):
        yield question_text(question, turn.history, turn.entries)
    yield from (past.reply for past in turn.history)
    if carried := turn.record.get(CARRIED):
        yield carried.summary
    for reply in replies:
        yield from (reply.text, reply.reasoning, *(call.arguments for call in reply.tool_calls))
    yield from _strings([arm.identity(), turn.suffix])
    yield _built_in_wording()
    yield from (_own_wording(kind) for part in arm.arms.values() for kind in type(part).__mro__)


@cache
def _built_in_wording() -> str:
    """Every string in the arms' source, so that no list of their phrases has to be kept."""
    files = Path(arms.__file__).parent.rglob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    return "\n".join(_strings([node.value for node in nodes if isinstance(node, ast.Constant)]))


@cache
def _own_wording(kind: type) -> str:
    """The strings written in a plug-in's class, and its module's string constants that it names."""
    if not issubclass(kind, Arm):
        return ""
    try:
        file = ast.parse(Path(inspect.getfile(kind)).read_bytes())
    except (OSError, TypeError, SyntaxError):  # a class typed into a notebook has no file
        return ""
    classes = (n for n in ast.walk(file) if isinstance(n, ast.ClassDef) and n.name == kind.__name__)
    nodes = [node for each in classes for node in ast.walk(each)]
    named = {node.id for node in nodes if isinstance(node, ast.Name)}
    for line in file.body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                nodes += [value] if value and name in named else []
    return "\n".join(_strings([node.value for node in nodes if isinstance(node, ast.Constant)]))


def _strings(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list | tuple):
        for item in data.values() if isinstance(data, Mapping) else data:
            yield from _strings(item)
