"""From a turn to messages. This is all the wording that CarePath itself sends to a model."""

from __future__ import annotations

import asyncio
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import count, groupby
from typing import NamedTuple

from carepath.answers import Form, Value, instruction
from carepath.arms.turn import Exchange, Turn
from carepath.cohort.episode import Fill
from carepath.cohort.placeholders import EVIDENCE, PLACEHOLDER
from carepath.cutoff import Entry, Question, Scan
from carepath.errors import InputError
from carepath.request import Media, Message, Part, Video
from imaging import Picture, Presentation, Voxels
from imaging.records import spread

VERSION = 1
"""Raised with any change of wording, so that no run mixes two."""

Shown = Sequence[tuple[Entry, Sequence[Part]]]
"""Entries, each with the parts that show its scan."""


async def messages_of(turn: Turn) -> list[Message]:
    """The conversation so far, ending in this turn's question.

    Each entry goes into the first message at or after the task that first showed it. So with the
    history in place the conversation only grows, and without it everything is in one message.
    """
    alone = turn.question.standalone
    chat = [] if alone else [past for past in turn.history if not past.question.standalone]
    indices = [past.question.index for past in chat]
    groups: list[list[tuple[Entry, Sequence[Part]]]] = [[] for _ in range(len(chat) + 1)]
    scans = iter(await _scans(turn))
    for entry in turn.entries:
        groups[bisect_left(indices, entry.since)].append((entry, next(scans) if entry.scan else ()))
    messages = (m for pair in zip(chat, groups, strict=False) for m in _exchange(*pair, turn))
    return [*messages, _user_message(turn.question, groups[-1], turn)]


def heading_of(entry: Entry) -> str:
    when = f"[{entry.when}] " if entry.when else ""
    label = f": {entry.label}" if entry.label else ""
    return f"{when}{entry.kind.capitalize()}{label}{' (result pending)' if entry.pending else ''}"


def entry_text(entry: Entry) -> str:
    heading = heading_of(entry)
    return f"{heading}\n{entry.text}" if entry.text and not entry.pending else heading


def question_text(
    question: Question, history: Sequence[Exchange] = (), evidence: Sequence[Entry] = ()
) -> str:
    """The question with its options and instruction, or the task's own prompt, filled in."""
    if question.prompt is None:
        lines = [f"Question: {question.text}", *_option_lines(question.form)]
        return "\n".join([*lines, instruction(question.form)]).rstrip()
    values = {name: _filled(fill, history) for name, fill in question.fills.items()}
    values.setdefault(EVIDENCE, "\n".join(map(_list_item, evidence)))
    # One pass, so that a placeholder inside a model's answer or a note stays text.
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), question.prompt)


def thin(counts: Sequence[int], most: int) -> list[int]:
    """Share a picture budget: the scan with the most pictures gives one up, the oldest first."""
    kept = list(counts)
    for _ in range(sum(counts) - most):
        kept[kept.index(max(kept))] -= 1
    return kept


class Stack(NamedTuple):
    """One scan: how many pictures each of its sequences has, and whether they have names."""

    sequences: Sequence[int]
    named: bool


def kept_of(scans: Sequence[Stack], most: int | None, *, aligned: bool) -> list[Sequence[int]]:
    """Which of each scan's pictures a budget leaves.

    Named sequences lose whole planes, so that slice n stays one place. So do `aligned` visits,
    which are told by their equal number of planes.
    """
    counts = [sum(scan.sequences) for scan in scans]
    if most is None or sum(counts) <= most:
        return [range(total) for total in counts]
    shares = thin(counts, most)
    kept: list[Sequence[int]] = list(map(spread, shares, counts))
    groups: dict[tuple[int, int], list[int]] = {}
    for at, (sequences, named) in enumerate(scans):
        if (named or aligned) and len(set(sequences)) == 1:
            groups.setdefault((sequences[0], 0 if aligned else at), []).append(at)
    for (depth, _), group in groups.items():
        each = sum(shares[at] for at in group) // sum(len(scans[at].sequences) for at in group)
        for at in group:
            starts = range(0, counts[at], depth)
            if not each:  # one plane, of as many sequences as fit
                kept[at] = [starts[n] + depth // 2 for n in spread(shares[at], len(starts))]
            else:
                kept[at] = [start + plane for start in starts for plane in spread(each, depth)]
    return kept


def sequences_of(pictures: Sequence[Picture]) -> list[list[Picture]]:
    return [list(run) for _, run in groupby(pictures, lambda p: p.place and p.place.sequence)]


def name_of(picture: Picture) -> str | None:
    """Of its sequence."""
    return picture.place.name if picture.place else None


def scan_parts(pictures: Sequence[Picture], presentation: Presentation) -> list[Part]:
    """One scan's pictures or clips, with each sequence after its name if it has one.

    A label counts the pictures sent, from the scan's first or from the last name. Slices that were
    asked for by number keep those numbers.
    """
    parts: list[Part] = []
    numbers = count(1)
    for sequence in sequences_of(pictures):
        if name := name_of(sequence[0]):
            parts.append(f"{name}:")
            numbers = count(1)
        if presentation.send_as == "video":
            # A clip has one size, and a lone picture is no clip.
            runs = (tuple(run) for _, run in groupby(sequence, lambda p: (p.width, p.height)))
            parts += (Video(run) if len(run) > 1 else run[0] for run in runs)
        elif presentation.slice_labels:
            for picture, number in zip(sequence, numbers, strict=False):
                asked = picture.place.number if presentation.indices and picture.place else None
                parts += picture, f"SLICE {asked or number}"
        else:
            parts += sequence
    return parts


async def _volume_parts(scan: Scan, presentation: Presentation) -> list[Part]:
    parts: list[Part] = []
    for volume in await voxels_of(scan, presentation):
        parts += (f"{name}:", volume) if (name := volume.geometry.name) else (volume,)
    return parts


async def voxels_of(scan: Scan, presentation: Presentation) -> tuple[Voxels, ...]:
    """A plug-in's scan may have pictures alone."""
    if not hasattr(scan, "voxels"):
        raise InputError(
            f"An arm shows a {type(scan).__name__}, which has no `voxels` method, so it cannot be "
            "played with send_as=volume. Add one, or set send_as=pictures."
        )
    return await scan.voxels(presentation)


async def _scans(turn: Turn) -> Sequence[Sequence[Part]]:
    """The parts of each scan in turn. Volumes go whole, whatever the picture budget."""
    scans, presentation = [entry.scan for entry in turn.entries if entry.scan], turn.presentation
    if not scans:  # so text needs no event loop
        return []
    if presentation.send_as == "volume":
        return await asyncio.gather(*(_volume_parts(scan, presentation) for scan in scans))
    drawing = [scan.pictures(presentation) for scan in scans]
    drawn = await asyncio.gather(*drawing) if len(scans) > 1 else [await drawing[0]]
    if turn.max_pictures is not None and (total := sum(map(len, drawn))) > turn.max_pictures:
        stacks = [Stack([*map(len, sequences_of(d))], any(map(name_of, d))) for d in drawn]
        kept = kept_of(stacks, turn.max_pictures, aligned=presentation.align_visits)
        turn.record["thinned"] = {"from": total, "to": sum(map(len, kept))}
        drawn = [tuple(d[at] for at in keep) for d, keep in zip(drawn, kept, strict=True)]
    return [scan_parts(pictures, presentation) for pictures in drawn]


def _exchange(past: Exchange, shown: Shown, turn: Turn) -> tuple[Message, Message]:
    """Every later turn repeats it, so it is laid out, and hashed, only when its sources change."""
    # The parts hold all that a scan gave, and a plug-in's scan may not bear comparing.
    bare = [(vars(entry) | {"scan": None} if entry.scan else entry, of) for entry, of in shown]
    sources = bare, turn.picture_label, turn.suffix
    for before, messages in past.laid_out:
        if before == sources:
            return messages
    reply = Message("assistant", (past.reply.strip() or "(no answer)",))
    messages = _user_message(past.question, shown, turn), reply
    if not past.question.fills:  # which rest on the history too
        past.laid_out[:] = [(sources, messages)]
    return messages


def _user_message(question: Question, shown: Shown, turn: Turn) -> Message:
    results = {entry.id for entry, _ in shown if not entry.pending}
    shown = [pair for pair in shown if not (pair[0].pending and pair[0].id in results)]
    own_prompt = question.prompt is not None
    inline = EVIDENCE in PLACEHOLDER.findall(question.prompt or "")
    parts: list[Part] = []
    numbers = count(1)
    for entry, scan in shown:
        # With a task's own prompt, bare pictures get no heading of ours.
        if not inline and (entry.text or not own_prompt):
            parts.append(entry_text(entry))
        for part in scan:
            if turn.picture_label and isinstance(part, Picture):
                parts.append(turn.picture_label.format(next(numbers)))
            parts.append(part)
    listed = [entry for entry, _ in shown if entry.text or entry.pending] if inline else []
    parts.append(question_text(question, turn.history, listed))
    if turn.suffix:
        parts.append(turn.suffix)
    ids = [entry.id for entry, scan in shown if entry.id and (entry.text or scan)]
    return Message("user", joined(parts), evidence=tuple(dict.fromkeys(ids)))


def joined(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Neighbouring texts become one, since chat templates differ in what they put between them."""
    runs: list[list[str] | Media] = []
    for part in parts:
        if not isinstance(part, str):
            runs.append(part)
        elif runs and isinstance(runs[-1], list):
            runs[-1].append(part)
        else:
            runs.append([part])
    return tuple("\n\n".join(run) if isinstance(run, list) else run for run in runs)


def _list_item(entry: Entry) -> str:
    when = f"[{entry.when}] " if entry.when else ""
    label = entry.label or (entry.kind if entry.pending else None)
    body = "result pending" if entry.pending else entry.text
    return f"- {when}{label}: {body}" if label else f"- {when}{body}"


def _option_lines(form: Form) -> list[str]:
    lines = [
        label if text in ("", label) else f"{label}. {text}" for label, text in form.options.items()
    ]
    for name, field in form.fields.items():
        if field.options:
            lines += [f"Options for {name}:", *_option_lines(field)]
    return lines


def _filled(fill: Fill, history: Sequence[Exchange]) -> str:
    past = next((past for past in history if past.question.id == fill.task), None)
    if past is None:
        return fill.unknown
    form, value = past.question.form.own or past.question.form, past.answer
    if fill.field is not None:
        form = form.fields[fill.field]
        value = value.get(fill.field) if isinstance(value, dict) else None
    return _written(value, form, fill) or fill.unknown


def _written(value: Value | None, form: Form, fill: Fill) -> str:
    if isinstance(value, Mapping):
        return fill.join.join(
            f"{name}: {_written(item, form.fields[name], fill) or fill.unknown}"
            for name, item in value.items()
        )
    labels = [value] if isinstance(value, str) else value or []
    return fill.join.join(
        fill.map.get(label) or form.options.get(label) or label
        for label in labels
        if label not in fill.omit
    )
